//! The Kafka sink. Senders reserve room under one lock, then write without it.

mod keeper;
mod outlet;
mod progress;
mod refusals;
mod session;
mod state;
mod topic;
mod transaction;

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use databus_kafka::{Record, TopicWriter};
use databus_lanes::Checkpoint;
use databus_model::{Connection, Headers, ID_HEADER};
use databus_pipeline::write_id_header;
use databus_rules::prefetch;
use parking_lot::{Condvar, Mutex};

use self::{
    session::Sessions,
    state::{Reserved, State},
};
use crate::{Closed, Origin, Sent, Shipment, Sink};

const USUAL_ID_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct KafkaOptions {
    pub connection: Connection,
    pub create_topics: bool,
    /// Write exactly once, under transactional ids that start with this.
    pub transactional_prefix: Option<String>,
}

pub struct KafkaSink(Arc<Shared>);

struct Shared {
    options: KafkaOptions,
    state: Mutex<State>,
    /// A topic's gate may have opened.
    opened: Condvar,
    /// The keeper may have work.
    wanted: Condvar,
    sessions: Sessions,
}

impl KafkaSink {
    /// Returns at once. A cluster that cannot be reached shows as closed topics.
    pub fn new(options: KafkaOptions) -> Self {
        let shared = Arc::new(Shared {
            options,
            state: Mutex::default(),
            opened: Condvar::new(),
            wanted: Condvar::new(),
            sessions: Sessions::default(),
        });
        spawn("sink-keeper", &shared, keeper::run);
        Self(shared)
    }
}

impl Sink for KafkaSink {
    fn send(&self, shipment: &Shipment) -> Sent {
        let (reserved, sent) = self.0.update(|state| state.reserve(shipment));
        match &self.0.options.transactional_prefix {
            Some(prefix) => self.0.enqueue(prefix, shipment, &reserved),
            None => self.0.write(shipment, &reserved),
        }
        sent
    }

    fn takes_convoys(&self) -> bool {
        // A transaction stores each lane's progress.
        self.0.options.transactional_prefix.is_none()
    }

    fn send_convoy(&self, shipment: &Shipment) -> bool {
        let reserved = self.0.update(|state| state.reserve_whole(shipment));
        let written = reserved.map(|reserved| self.0.write(shipment, &reserved));
        written.is_some()
    }

    fn recheck(&self, closed: &Closed, patience: Duration) -> Result<(), Closed> {
        let deadline = Instant::now() + patience;
        let mut state = self.0.state.lock();
        loop {
            let gate = state.gate(&closed.topic, closed.fixed);
            self.0.wake_keeper(&mut state);
            let busy = gate.as_ref().is_err_and(|closed| closed.busy);
            if !busy
                || patience.is_zero()
                || self.0.opened.wait_until(&mut state, deadline).timed_out()
            {
                return gate;
            }
        }
    }

    fn is_crowded(&self) -> bool {
        // A transaction gathers its records first, and needs the whole budget for that.
        self.0.options.transactional_prefix.is_none() && self.0.state.lock().is_crowded()
    }

    fn prepare(&self, topics: &[&str]) {
        self.0.update(|state| state.prepare(topics));
    }

    fn failing(&self) -> Vec<Closed> {
        self.0.state.lock().failing()
    }

    fn checkpointed(&self, origin: &Origin, checkpoint: &Checkpoint) {
        if let Some(prefix) = &self.0.options.transactional_prefix {
            self.0.sessions.checkpointed(prefix, origin, checkpoint);
        }
    }
}

impl Drop for KafkaSink {
    fn drop(&mut self) {
        self.0.update(State::close);
    }
}

impl Shared {
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        self.wake_keeper(&mut state);
        outcome
    }

    fn wake_keeper(&self, state: &mut State) {
        if std::mem::take(&mut state.needs_keeper) {
            self.wanted.notify_one();
        }
    }

    fn settle(&self, reports: impl IntoIterator<Item = databus_kafka::Report>) {
        self.update(|state| state.settle(reports));
        self.opened.notify_all();
    }

    fn write(&self, shipment: &Shipment, reserved: &[Reserved]) {
        let mut id = Vec::with_capacity(USUAL_ID_BYTES);
        for run in reserved {
            let writer = run.writer.as_ref().expect("an open topic has a writer");
            for index in run.deliveries.clone() {
                let delivery = &shipment.deliveries[index];
                let next = shipment.deliveries.get(index + 1);
                next.and_then(|it| it.value).into_iter().for_each(prefetch);
                id.clear();
                write_id_header(delivery.id, &shipment.events[delivery.event], &mut id);
                let record = Record {
                    key: delivery.key,
                    value: delivery.value,
                    timestamp: delivery.timestamp,
                    tag: run.tag(shipment.offsets[delivery.event]),
                };
                if let Err(report) = write(&writer.topic, record, delivery.headers, &id) {
                    self.settle([report]);
                }
            }
        }
    }
}

/// Writes the record with `id` as its only id header. A failure comes back as the record's report.
fn write(
    writer: &TopicWriter,
    record: Record,
    headers: Headers,
    id: &[u8],
) -> Result<(), databus_kafka::Report> {
    let own = headers
        .iter()
        .filter(|(name, _)| *name != ID_HEADER.as_bytes());
    let written = writer.write(record, own.chain([(ID_HEADER.as_bytes(), Some(id))]));
    written.map_err(|error| state::failure(record.tag, error))
}

fn spawn(name: &str, shared: &Arc<Shared>, run: impl FnOnce(&Arc<Shared>) + Send + 'static) {
    let shared = shared.clone();
    let guarded = move || {
        let _vital = crate::Vital;
        run(&shared);
    };
    let spawned = thread::Builder::new().name(name.to_owned()).spawn(guarded);
    spawned.expect("the system can start a thread");
}
