//! Sinks write to destinations. This is their trait, and the Kafka sink.

mod backoff;
pub mod columns;
pub mod formats;
pub mod inspection;
mod kafka;
mod vital;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use databus_lanes::{Ack, Checkpoint, LaneId};
use databus_model::{DestinationKind, Event, Guarantee, Name, PartitionId};
use databus_pipeline::{Delivery, DeliveryId, Lane};

pub use backoff::backoff;
pub use kafka::{KafkaOptions, KafkaSink};
pub use vital::{Vital, vital};

/// A sink holds a bounded amount, and never blocks a sender. What it cannot take now stays in the
/// source, and the lane comes back for it.
pub trait Sink: Send + Sync {
    /// Takes the deliveries of whole events, in order, and answers for them through the ack.
    fn send(&self, shipment: &Shipment) -> Sent;

    /// Whether it can do without knowing the lane of each delivery, while all goes well.
    fn takes_convoys(&self) -> bool {
        false
    }

    /// Takes the deliveries of several lanes to one topic: all of them now, or none.
    fn send_convoy(&self, _shipment: &Shipment) -> bool {
        false
    }

    /// Asks again about what stopped a shipment, waiting up to `patience` if it was only busy.
    fn recheck(&self, closed: &Closed, patience: Duration) -> Result<(), Closed>;

    /// Whether each of its topics has a queue that moves, and it needs no more for full speed.
    fn is_crowded(&self) -> bool {
        false
    }

    /// Gets ready for topics that rules name outright.
    fn prepare(&self, topics: &[&str]);

    /// The topics that take nothing now, because something is wrong.
    fn failing(&self) -> Vec<Closed>;

    /// Why it cannot deliver what it has gathered for this lane, or would gather.
    fn trouble(&self, _lane: LaneId) -> Option<String> {
        None
    }

    /// Asked about once a second for each rule's lane that gathers, whether or not it has events.
    fn standing(&self, _own: &Lane) -> Standing {
        Standing::default()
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

/// The source, for a sink that learns only later what became of a shipment. No call waits.
pub trait Upstream: Send + Sync {
    /// The first offset that the lane has not been given, or `None` if the claim has ended.
    fn given(&self, origin: &Origin, lane: LaneId) -> Option<i64>;

    /// Whether a catch-up, a replay or a redrive has more events to give the lane.
    fn has_backlog(&self, origin: &Origin, lane: LaneId) -> bool;

    /// Starts a dead letter. The ack awaits it, and fails if it cannot be written.
    fn bury(&self, rejection: &Rejection) -> Result<(), Closed>;

    /// Whether its dead letter is known to be written, whatever has become of its lane since.
    fn is_buried(&self, rejection: &Rejection) -> bool;
}

/// A delivery that its sink had taken, and that the destination will never take.
pub struct Rejection<'a> {
    pub origin: &'a Origin,
    pub lane: LaneId,
    pub own: &'a Lane,
    pub id: DeliveryId,
    /// As it was read, before any step.
    pub event: Event<'a>,
    /// Where it was read.
    pub offset: i64,
    pub reason: &'a str,
    pub ack: &'a Ack,
}

#[derive(Default)]
pub struct Standing {
    pub guarantee: Option<Guarantee>,
    /// What it has gathered is overdue, and so a backlog.
    pub is_late: bool,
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

/// One lane's deliveries from one batch. A convoy has those of several, and names one of them.
pub struct Shipment<'a> {
    pub origin: &'a Origin,
    pub upstream: &'a Weak<dyn Upstream>,
    pub lane: LaneId,
    /// The rule's own lane, which differs in a replay. `None` for a source's dead letters.
    pub own: Option<&'a Lane>,
    pub deliveries: &'a [Delivery<'a>],
    /// The batch that the deliveries refer to.
    pub events: &'a [Event<'a>],
    /// Where each event was read. In a redrive, that is not the event's own offset.
    pub offsets: &'a [i64],
    /// A topic named outright is waited for. One that an event's fields name is not.
    pub fixed_topics: &'a [Arc<str>],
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
