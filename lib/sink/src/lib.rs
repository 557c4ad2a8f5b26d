//! Sinks write to destinations. This is their trait, and the Kafka sink.

mod backoff;
pub mod columns;
pub mod formats;
mod kafka;

use std::{sync::Arc, time::Duration};

use databus_lanes::{Ack, Checkpoint, LaneId};
use databus_model::{DestinationKind, Event, Name, PartitionId};
use databus_pipeline::{Delivery, Lane};

pub use backoff::backoff;
pub use kafka::{KafkaOptions, KafkaSink};

/// A sink holds a bounded amount, and never blocks a sender. What it cannot take now stays in the
/// source, and the lane comes back for it.
pub trait Sink: Send + Sync {
    /// Takes the deliveries of whole events, in order, and answers for them through the ack.
    fn send(&self, shipment: &Shipment) -> Sent;

    /// Asks again about what stopped a shipment, waiting up to `patience` if it was only busy.
    fn recheck(&self, closed: &Closed, patience: Duration) -> Result<(), Closed>;

    /// Gets ready for topics that rules name outright.
    fn prepare(&self, topics: &[&str]);

    /// The topics that take nothing now, because something is wrong.
    fn failing(&self) -> Vec<Closed>;

    /// Why it cannot deliver what it has gathered for this lane, or would gather.
    fn trouble(&self, _lane: LaneId) -> Option<String> {
        None
    }

    /// Delivers now what it has gathered, for each lane of which `is_due` picks any part.
    fn flush(&self, _is_due: &dyn Fn(&Gathered) -> bool) {}

    /// The store now holds `checkpoint`, so nothing below it will be sent again.
    fn checkpointed(&self, _origin: &Origin, _checkpoint: &Checkpoint) {}
}

/// Makes the sink of any kind of destination. It returns at once.
pub trait Connector: Send + Sync {
    fn connect(&self, name: &Name, kind: &DestinationKind) -> Box<dyn Sink>;
}

/// One lane's events from one partition, which a sink holds back to write with later ones.
pub struct Gathered<'a> {
    pub origin: &'a Origin,
    pub lane: LaneId,
    /// Of the rule, at the first of them.
    pub version: u64,
}

/// A source partition, and one router's claim on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub source_id: i64,
    pub partition: PartitionId,
    pub epoch: i64,
}

/// One lane's deliveries from one batch.
pub struct Shipment<'a> {
    pub origin: &'a Origin,
    pub lane: LaneId,
    /// The rule's own lane, which differs in a replay. `None` for a source's dead letters.
    pub own: Option<&'a Lane>,
    pub deliveries: &'a [Delivery<'a>],
    /// The batch that the deliveries refer to.
    pub events: &'a [Event<'a>],
    /// Where each event was read. In a redrive, that is not the event's own offset.
    pub offsets: &'a [i64],
    /// A topic named outright is waited for. One that an event's fields name is not.
    pub fixed_topics: &'a [String],
    pub ack: &'a Ack,
}

#[derive(Default)]
pub struct Sent {
    /// How many deliveries were taken or refused. It never ends in mid-event.
    pub handled: usize,
    /// Those that the destination will never take, by index, with the reason. The sink stops after
    /// their event, so that its dead letters are written before anything later is sent.
    pub refused: Vec<(usize, String)>,
    pub closed: Option<Closed>,
}

/// Why a sink takes nothing more for a topic now.
#[derive(Clone, Debug)]
pub struct Closed {
    pub topic: Arc<str>,
    pub fixed: bool,
    pub reason: String,
    /// Nothing is known to be wrong, and a short wait may be enough.
    pub busy: bool,
}
