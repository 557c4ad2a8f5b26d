//! Workers run the pipeline on live batches, any batch on any worker, and ship them in order.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use databus_kafka::Batch;
use databus_lanes::Pass;
use databus_model::Event;
use databus_pipeline::{Output, Worker};
use parking_lot::Mutex;

use crate::{
    Shared,
    partition::Partition,
    patience::Patience,
    plan::Plan,
    quota::{Ration, Reader},
    recovery,
    shipping::Shipping,
    source::Source,
};

pub const TIDY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Work {
    pub source: Arc<Source>,
    pub partition: Arc<Partition>,
    pub plan: Arc<Plan>,
    /// Its place among the partition's live batches.
    pub number: u64,
    pub pass: Pass,
    /// `None` for offsets that Kafka no longer holds.
    pub batch: Option<Batch>,
    pub _permit: Permit,
}

pub fn run(shared: &Shared, queue: &Receiver<Work>) {
    let mut worker = Worker::new();
    let mut tidied_at = Instant::now();
    loop {
        match queue.recv_timeout(TIDY_INTERVAL) {
            Ok(work) => route(&mut worker, work),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        shared.plugin_logs.add(worker.take_logs());
        if tidied_at.elapsed() >= TIDY_INTERVAL {
            worker.evict_idle();
            tidied_at = Instant::now();
        }
    }
}

fn route(worker: &mut Worker, work: Work) {
    let events = work.events();
    let wants = |lane, index: usize| work.pass.wants(lane, events[index].offset);
    let among = |lane| work.pass.meets(lane);
    let run =
        |it: &mut Worker| it.run_among(&work.plan.routes, &events, among, wants, work.ration());
    let Some(output) = recovery::run_pipeline(&work.source, worker, run) else {
        // The supervisor lets a closed partition go, and claims it anew from its checkpoint.
        work.partition.close();
        return work.partition.sequencer.abandon();
    };
    work.source.meters.add_batch(events.len(), &output);

    let partition = work.partition.clone();
    let mut due = partition.sequencer.hand_in(work, output);
    while let Some((work, output)) = due {
        ship(work, &output);
        due = partition.sequencer.shipped();
    }
}

fn ship(work: Work, output: &Output) {
    let events = work.events();
    let offsets: Vec<_> = events.iter().map(|event| event.offset).collect();
    let shipping = Shipping {
        source: &work.source,
        partition: &work.partition,
        plan: &work.plan,
        pass: &work.pass,
        replay: None,
        events: &events,
        offsets: &offsets,
        patience: Patience::Live,
        ration: work.ration(),
    };
    shipping.ship(output);
    work.partition.progress.lock().ledger.finish(work.pass);
}

impl Work {
    fn ration(&self) -> Ration<'_> {
        Ration {
            quotas: &self.plan.quotas,
            reader: Reader::Live,
        }
    }

    fn events(&self) -> Vec<Event<'_>> {
        self.batch
            .as_ref()
            .map(|batch| batch.events().collect())
            .unwrap_or_default()
    }
}

/// Puts one partition's batches back in order. No worker waits: whoever ships a batch also ships
/// those that are ready behind it.
#[derive(Default)]
pub struct Sequencer(Mutex<Line>);

#[derive(Default)]
struct Line {
    /// The batch that is being shipped, or is to be.
    next: u64,
    ready: BTreeMap<u64, (Work, Output)>,
    /// A batch will never be handed in, so none after it can be shipped.
    abandoned: bool,
}

impl Sequencer {
    /// Gives the batch back if it is its turn.
    fn hand_in(&self, work: Work, output: Output) -> Option<(Work, Output)> {
        let mut line = self.0.lock();
        if line.abandoned {
            return None;
        }
        if work.number == line.next {
            return Some((work, output));
        }
        line.ready.insert(work.number, (work, output));
        None
    }

    fn abandon(&self) {
        let mut line = self.0.lock();
        line.abandoned = true;
        line.ready.clear();
    }

    fn shipped(&self) -> Option<(Work, Output)> {
        let Line { next, ready, .. } = &mut *self.0.lock();
        *next += 1;
        ready.remove(next)
    }
}

/// Bounds the batches that one source has in memory.
pub struct Permits(Sender<()>, Receiver<()>);

pub struct Permit(Receiver<()>);

impl Permits {
    pub fn new(count: usize) -> Self {
        let (take, give_back) = crossbeam_channel::bounded(count);
        Self(take, give_back)
    }

    /// Waits until one is free.
    pub fn take(&self) -> Permit {
        self.0.send(()).expect("we hold the receiver");
        Permit(self.1.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.recv().unwrap_or_default();
    }
}
