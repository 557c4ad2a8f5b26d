//! From an event's sending to its arrival at a consumer of the output, under steady traffic.

use std::{thread, time::Duration};

use databus_testkit::{Arrivals, Traffic};

use crate::{
    contender::Contender,
    workload::{Topics, Workload, record},
};

const WARM_UP: Duration = Duration::from_secs(2);
const WINDOW: Duration = Duration::from_secs(5);

/// Of Databus, in events a second.
pub fn highest_rate(workload: &Workload) -> u64 {
    let events = workload.events.len();
    let fan_out = workload.deliveries(0..events) as f64 / events as f64;
    databus_testkit::highest_rate(|rate| {
        let arrived = latencies(workload, Contender::Databus, rate).len();
        arrived as f64 / fan_out / WINDOW.as_secs_f64()
    })
}

/// In milliseconds.
pub fn p99(workload: &Workload, contender: Contender, rate: u64) -> f64 {
    let p99 = databus_testkit::p99(latencies(workload, contender, rate));
    eprintln!("{contender:?}, {rate} events/s: p99 {p99} ms");
    p99
}

fn latencies(workload: &Workload, contender: Contender, rate: u64) -> Vec<i64> {
    let topics = Topics::create();
    let _process = contender.start(workload, &topics, &topics.input.kafka.brokers);
    let arrivals = Vec::from_iter(topics.outputs.iter().map(Arrivals::at));
    let events = workload.events.clone();
    let traffic = Traffic::start(&topics.input, rate, move |n| record(&events, n as usize));
    let [_, latencies] = [WARM_UP, WINDOW].map(|time| {
        thread::sleep(time);
        arrivals.iter().flat_map(Arrivals::take).collect()
    });
    traffic.stop();
    latencies
}
