//! One rule in the router's own pipeline, so that what a step adds includes everything around it.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use databus_model::{Bindings, Changes, Digest, Event, LaneId, Resource, Revision, Rule, Stored};
use databus_pipeline::{Compiler, PluginCode, Routes, Stopped, Worker};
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
        Err("the rule uses only built-ins".to_owned())
    }
}

impl Routed {
    /// Its condition holds for every event, but makes the pipeline scan each.
    pub fn with_steps(host: &Host, steps: &[Value]) -> Self {
        let to = json!([{"destination": "out", "topic": "team.out"}]);
        let rule = json!({
            "team": "team", "name": "rule", "source": "in", "when": "$.ts > 0", "steps": steps, "to": to,
        });
        let rule: Rule = serde_json::from_value(rule).unwrap();
        let source = rule.source.clone();
        let stored = Stored {
            id: 1,
            revision: Revision(1),
            bindings: Bindings {
                lanes: [(rule.to[0].destination.clone(), LaneId(1))].into(),
                pins: vec![None; steps.len()],
                ..Bindings::default()
            },
            resource: Resource::Rule(rule),
        };
        let (wake, woken) = mpsc::channel();
        let wake = move || _ = wake.send(());
        let mut compiler = Compiler::new(host.clone(), Arc::new(NoUploads), wake);
        compiler.apply(&Changes {
            put: vec![stored],
            ..Changes::default()
        });
        loop {
            let routes = compiler.snapshot().routes(&source);
            let Some((_, stopped)) = routes.stopped().next() else {
                let (routes, worker) = (routes.clone(), Worker::new());
                return Self { routes, worker };
            };
            assert!(matches!(stopped, Stopped::Loading), "{stopped:?}");
            woken.recv().unwrap();
        }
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
