//! What a backlog costs a contender.
//!
//! The events wait in two open transactions. The first is committed as a warm-up, and then the
//! second is timed. So each process meets the same backlog, and sending it is not counted.

use databus_testkit::{Kafka, KafkaProxy, Process, Sender, wait_until};

use crate::{
    contender::Contender,
    workload::{Topics, Workload, record},
};

const EVENTS_TO_COUNT_READS: usize = 100_000;
/// A fetch ends in a part of a batch, which is fetched again. Large ones would blur the count.
const SMALL_BATCHES: &[(&str, &str)] = &[("batch.size", "16384")];

pub struct Cost {
    /// CPU time for each event.
    pub nanos: f64,
    /// The most that was resident, in MiB.
    pub memory: f64,
}

impl Cost {
    pub fn speed(&self) -> f64 {
        1e9 / self.nanos
    }
}

pub fn cost(workload: &Workload, contender: Contender, events: usize) -> Cost {
    let source = Kafka::a().brokers;
    let gauge = |process: &Process| (process.cpu_time(), process.peak_memory());
    let [(warm, _), (done, memory)] = work_off(workload, contender, &source, events, &[], gauge);
    let nanos = (done - warm).as_nanos() as f64 / events as f64;
    let rules = workload.rules.len();
    eprintln!("{contender:?}, {rules} rules: {nanos:.0} CPU ns an event, {memory} MiB");
    Cost {
        nanos,
        memory: memory as f64,
    }
}

/// The bytes that it fetches, against those of one plain consumer.
pub fn source_reads(workload: &Workload, contender: Contender) -> f64 {
    let fetched = |contender| {
        let proxy = KafkaProxy::new(&Kafka::a());
        let gauge = |_: &Process| proxy.counts().fetched_bytes as f64;
        let events = EVENTS_TO_COUNT_READS;
        work_off(
            workload,
            contender,
            &proxy.address,
            events,
            SMALL_BATCHES,
            gauge,
        )[1]
    };
    fetched(contender) / fetched(Contender::BareLoop { id_header: true })
}

/// Reads the gauge after the warm-up, and at the end.
fn work_off<T>(
    workload: &Workload,
    contender: Contender,
    source: &str,
    events: usize,
    sending: &[(&str, &str)],
    gauge: impl Fn(&Process) -> T,
) -> [T; 2] {
    let (topics, warm_up) = (Topics::create(), events / 2);
    let parts = [0..warm_up, warm_up..warm_up + events].map(|numbers| {
        let sender = Sender::transactional_with(&topics.input, sending);
        sender.begin(numbers.clone().map(|n| record(&workload.events, n)));
        (sender, workload.deliveries(0..numbers.end))
    });
    let process = contender.start(workload, &topics, source);
    let written = Kafka::a().counter(&topics.outputs);
    let readings = parts.map(|(sender, deliveries)| {
        sender.commit();
        wait_until(|| written() >= deliveries);
        gauge(&process)
    });
    drop(process);
    workload.check(&topics, warm_up + events);
    readings
}
