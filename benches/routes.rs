//! Rules in the router's own pipeline, with no broker and no store.

use std::{sync::Arc, time::Duration};

use databus_model::{
    Bindings, Digest, Event, Headers, LaneId, PartitionId, Resource, Revision, Rule, Stored,
};
use databus_pipeline::{PluginCode, Routes, Worker, compile_once};
use databus_plugin_host::Host;
use serde_json::{Value, json};

const BATCH: usize = 256;

pub struct Routed {
    routes: Arc<Routes>,
    worker: Worker,
}

struct NoUploads;

impl PluginCode for NoUploads {
    fn fetch(&self, _: &Digest) -> Result<Vec<u8>, String> {
        Err("the rules use only built-ins".to_owned())
    }
}

/// A rule for each condition, all with the same steps.
pub fn compile(host: &Host, conditions: &[&str], steps: &[Value]) -> Arc<Routes> {
    let to = json!([{"destination": "out", "topic": "team.out"}]);
    compile_to(host, conditions, steps, &to)
}

/// The same, with these targets.
pub fn compile_to(host: &Host, conditions: &[&str], steps: &[Value], to: &Value) -> Arc<Routes> {
    let stored = |(id, when)| {
        let name = format!("rule-{id}");
        let rule = json!({
            "team": "team", "name": name, "source": "in", "when": when, "steps": steps, "to": to,
        });
        let rule: Rule = serde_json::from_value(rule).unwrap();
        Stored {
            id,
            revision: Revision(1),
            bindings: Bindings {
                lanes: [(rule.to[0].destination.clone(), LaneId(id as u64))].into(),
                pins: vec![None; steps.len()],
                ..Bindings::default()
            },
            resource: Resource::Rule(rule),
        }
    };
    let rules = (1..).zip(conditions).map(stored).collect();
    let (code, source) = (Arc::new(NoUploads), "in".parse().unwrap());
    let routes = compile_once(host.clone(), code, rules, &source, Duration::MAX);
    assert_eq!(routes.stopped().next(), None);
    routes
}

impl Routed {
    pub fn new(routes: Arc<Routes>) -> Self {
        let worker = Worker::new();
        Self { routes, worker }
    }

    /// How many deliveries the events make.
    pub fn run(&mut self, events: &[Event]) -> usize {
        let deliveries = events.chunks(BATCH).map(|batch| {
            let output = (self.worker).run(&self.routes, batch, |_, _| true, Duration::MAX);
            let parcels = output.parcels().iter();
            parcels
                .map(|parcel| output.deliveries(parcel, batch).len())
                .sum::<usize>()
        });
        deliveries.sum()
    }
}

pub fn events<'a>(partition: &'a PartitionId, values: &'a [String]) -> Vec<Event<'a>> {
    let event = |(offset, value): (i64, &'a String)| Event {
        partition,
        offset,
        timestamp: 1_800_000_000_000,
        key: None,
        value: Some(value.as_bytes()),
        headers: Headers::default(),
    };
    (0..).zip(values).map(event).collect()
}
