//! A worker on events in memory, where no cost of Kafka's hides that of decoding.

use std::{sync::Arc, time::Duration};

use databus_model::{Bindings, Digest, Event, Headers, LaneId, PartitionId, Stored};
use databus_pipeline::{PluginCode, Worker, compile_once};
use databus_plugin_host::{Host, Options};
use databus_testkit::{Kafka, PATIENCE};
use rustix::time::{ClockId, clock_gettime};

use crate::Twin;

/// As a router's, for events of this size.
const BATCH: usize = 2000;
const PASSES: usize = 20;

struct NoPlugins;

impl PluginCode for NoPlugins {
    fn fetch(&self, _: &Digest) -> Result<Vec<u8>, String> {
        Err("the rules have no steps".to_owned())
    }
}

pub fn costs(pair: &[Twin; 2]) -> [f64; 2] {
    let [own, json] = pair.each_ref().map(run);
    assert_eq!(own.1, json.1, "twins must match alike");
    [own.0, json.0]
}

/// The least CPU time for an event among the passes, and how many deliveries one pass makes.
pub fn run(twin: &Twin) -> (f64, usize) {
    let documents = twin.documents(&Kafka::at("unused:1").topic("in"), "growth.out");
    let stored = (0..).zip(documents).map(|(lane, document)| {
        let bindings = Bindings {
            lanes: [("out".parse().unwrap(), LaneId(lane))].into(),
            ..Bindings::default()
        };
        Stored::offline(serde_json::from_value(document.0).unwrap(), bindings)
    });
    let (host, source) = (
        Host::new(Options::default()).unwrap(),
        "in".parse().unwrap(),
    );
    let routes = compile_once(
        host,
        Arc::new(NoPlugins),
        stored.collect(),
        &source,
        PATIENCE,
    );
    let (partition, mut worker) = (PartitionId::default(), Worker::new());
    let events = Vec::from_iter((0..).zip(&twin.values).map(|(offset, value)| Event {
        partition: &partition,
        offset,
        timestamp: 0,
        key: None,
        value: Some(value),
        headers: Headers::default(),
    }));
    let mut deliver = |batch: &[Event]| {
        if let Some(decoder) = routes.decoder() {
            decoder.prepare(batch.iter().copied(), PATIENCE).unwrap();
        }
        let output = worker.run(&routes, batch, |_, _| true, Duration::MAX);
        let parcels = output.parcels().iter();
        let parcels = parcels.inspect(|parcel| assert_eq!(parcel.dead.first(), None));
        (parcels.map(|parcel| output.deliveries(parcel, batch).len())).sum::<usize>()
    };
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let passes = (0..PASSES).map(|_| {
        let began = now();
        let deliveries: usize = events.chunks(BATCH).map(&mut deliver).sum();
        (now() - began, deliveries)
    });
    let (time, deliveries) = passes.min().unwrap();
    (time.as_nanos() as f64 / events.len() as f64, deliveries)
}
