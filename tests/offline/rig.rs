//! A compiler and a worker, with a stand-in for the store.

use std::{
    process::Command,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use databus_model::{
    Bindings, Changes, Digest, Event, Headers, LaneId, PartitionId, Pin, Resource, Revision, Stored,
};
use databus_pipeline::{Compiler, Output, PluginCode, Routes, Stopped, Worker};
use databus_plugin_host::{Host, Options};
use databus_testkit::eventually;
use serde_json::{Value, json};

use crate::PROBE;

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let mut compiler = Command::new(env!("CARGO_BIN_EXE_databus"));
    compiler.args(["plugin", "compile"]);
    let options = Options {
        cache_dir: Some(concat!(env!("CARGO_TARGET_TMPDIR"), "/databus/compiled").into()),
        compiler: Some(compiler),
        ..Options::default()
    };
    Host::new(options).unwrap()
});
static PARTITION: LazyLock<PartitionId> = LazyLock::new(|| PartitionId {
    topic: "events".into(),
    ..PartitionId::default()
});

pub struct Rig {
    pub compiler: Compiler,
    pub worker: Worker,
    pub store: Arc<Store>,
    revision: i64,
}

#[derive(Default)]
pub struct Store {
    pub down: AtomicBool,
}

impl PluginCode for Store {
    fn fetch(&self, _: &Digest) -> Result<Vec<u8>, String> {
        match self.down.load(Relaxed) {
            true => Err("the store is down".into()),
            false => Ok(PROBE.to_vec()),
        }
    }
}

impl Rig {
    pub fn new() -> Self {
        let store = Arc::new(Store::default());
        Self {
            compiler: Compiler::new(HOST.clone(), store.clone(), || {}),
            worker: Worker::new(),
            store,
            revision: 0,
        }
    }

    /// One rule, with its lanes from 1.
    pub fn with_rule(fields: Value) -> Self {
        let mut rig = Self::new();
        rig.put(rule(1, fields));
        rig
    }

    pub fn put(&mut self, mut stored: Stored) {
        self.revision += 1;
        stored.revision = Revision(self.revision);
        self.compiler.apply(&Changes::putting([stored]));
    }

    pub fn routes_now(&mut self) -> Arc<Routes> {
        self.compiler.snapshot().routes(&"in".parse().unwrap())
    }

    pub fn stopped(&mut self) -> Vec<(u64, Stopped)> {
        let routes = self.routes_now();
        routes
            .stopped()
            .map(|(lane, why)| (lane.0, why.clone()))
            .collect()
    }

    /// Waits for plugins to load.
    pub fn routes(&mut self) -> Arc<Routes> {
        eventually(
            || self.stopped(),
            |stopped| stopped.iter().all(|(_, why)| *why != Stopped::Loading),
        );
        self.routes_now()
    }

    pub fn run(&mut self, events: &[Event]) -> Output {
        let routes = self.routes();
        self.worker.run(&routes, events, |_, _| true, Duration::MAX)
    }
}

/// A rule with `fields` in place of the defaults, and its lanes numbered from `number`.
pub fn rule(number: u64, fields: Value) -> Stored {
    let mut document =
        json!({"kind": "Rule", "team": "shop", "name": format!("r{number}"), "source": "in"});
    document["to"] = json!([{"destination": "a", "topic": "shop.a"}]);
    document
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().cloned().unwrap());
    let mut stored = resource(document);
    let Resource::Rule(rule) = &stored.resource else {
        unreachable!()
    };
    for (lane, target) in (number..).zip(&rule.to) {
        stored
            .bindings
            .lanes
            .entry(target.destination.clone())
            .or_insert(LaneId(lane));
    }
    let digest = Digest::of(PROBE);
    stored.bindings.pins = vec![Some(Pin { version: 1, digest }); rule.steps.len()];
    stored
}

pub fn resource(document: Value) -> Stored {
    Stored {
        id: 0,
        revision: Revision(0),
        resource: serde_json::from_value(document).unwrap(),
        bindings: Bindings::default(),
    }
}

pub fn probe(config: Value) -> Value {
    json!({"plugin": "probe", "config": config})
}

pub fn events<'a>(values: &[&'a str]) -> Vec<Event<'a>> {
    let event = |(offset, value): (i64, &&'a str)| Event {
        partition: &PARTITION,
        offset,
        timestamp: 1_800_000_000_000,
        key: None,
        value: Some(value.as_bytes()),
        headers: Headers::default(),
    };
    (0..).zip(values).map(event).collect()
}

/// Each lane with anything to say, the events that it delivers, and those that it buries.
pub fn outline(output: &Output, events: &[Event]) -> Value {
    let parcels = output.parcels().iter().map(|parcel| {
        let delivered: Vec<_> = output
            .deliveries(parcel, events)
            .map(|one| one.event)
            .collect();
        let dead: Vec<_> = parcel.dead.iter().map(|letter| letter.event).collect();
        json!([parcel.lane, delivered, dead])
    });
    parcels.collect()
}
