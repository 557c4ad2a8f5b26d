//! One destination topic: whether it takes records, which ones, and how many at a time.
//!
//! A broker refuses whole batches. So after a refusal the topic is probed, one event at a time,
//! until the record to blame is found.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use databus_kafka::{Code, Error, TopicConfig};
use databus_model::Name;
use databus_pipeline::Delivery;

use super::{
    keeper::MAX_CREATED_TOPICS,
    outlet::{Shape, Writer},
};
use crate::{Closed, backoff};

/// Bytes in flight. A topic may always have its floor, so stuck topics never starve the others.
const TOPIC_FLOOR: usize = 128 << 10;
const TOPIC_BUDGET: usize = 16 << 20;
const SINK_BUDGET: usize = 96 << 20;
/// Enough in flight for full speed, with room left for the batches that are being routed.
pub const TOPIC_CROWD: usize = 6 << 20;
pub const SINK_CROWD: usize = 10 << 20;
const MOVING_FOR: Duration = Duration::from_millis(500);

const STALLED_AFTER: Duration = Duration::from_secs(3);
/// An event is refused only on what was learnt about its topic this recently.
const FRESH: Duration = Duration::from_secs(2);

const LARGEST_BATCH: usize = 1 << 20;
const SMALLEST_BATCH: usize = 256;
/// The least that a batch of one record, with its id header, takes beside its own bytes.
const FRAMING: usize = 112;

/// A topic that has not failed for this long shares a producer with the healthy ones again.
const SUSPECT_FOR: Duration = Duration::from_secs(60);

/// The team whose template gave a topic's name, or `None` if a rule names it outright.
pub type Namer = Option<Name>;

pub struct Topic {
    pub name: Arc<str>,
    pub namer: Namer,
    /// It is absent because its namer has had too many topics created.
    pub capped: bool,
    pub phase: Phase,
    pub writer: Option<Arc<Writer>>,
    pub bytes_in_flight: usize,
    /// When a rule last wanted it.
    pub used_at: Instant,
    config: TopicConfig,
    checked_at: Instant,
    progressed_at: Instant,
    batch_bytes: usize,
    /// How many more records go one by one.
    probes: usize,
    failed_at: Option<Instant>,
    failures_in_a_row: u32,
    /// Until a write is acknowledged.
    last_failure: Option<String>,
}

pub enum Phase {
    /// The keeper looks at it once nothing is in flight.
    Unchecked,
    Open,
    Absent,
    Failing {
        reason: String,
        retry_at: Instant,
    },
}

/// What a failed record says about itself.
#[derive(PartialEq)]
pub enum Blame {
    Refused,
    Other,
}

impl Topic {
    pub fn new(name: Arc<str>, namer: Namer, now: Instant) -> Self {
        Self {
            name,
            namer,
            capped: false,
            phase: Phase::Unchecked,
            writer: None,
            bytes_in_flight: 0,
            used_at: now,
            config: TopicConfig::default(),
            checked_at: now,
            progressed_at: now,
            batch_bytes: LARGEST_BATCH,
            probes: 0,
            failed_at: None,
            failures_in_a_row: 0,
            last_failure: None,
        }
    }

    pub fn is_probing(&self) -> bool {
        self.probes > 0
    }

    pub fn shape(&self) -> Shape {
        let limit = self
            .config
            .max_message_bytes
            .unwrap_or(LARGEST_BATCH)
            .max(1);
        // A power of two, so that topics with similar limits share a producer.
        let batch_bytes = 1 << self.batch_bytes.min(limit).ilog2();
        match (self.is_probing(), self.failed_at.is_some()) {
            (true, _) => Shape::OneByOne,
            (false, suspect) => Shape::Batched {
                batch_bytes,
                suspect,
            },
        }
    }

    /// Whether the topic can be given one more event, to write or to refuse.
    pub fn gate(&mut self, fixed: bool, sink_bytes: usize, now: Instant) -> Result<(), Closed> {
        self.used_at = now;
        if matches!(self.phase, Phase::Absent) && !fixed && !self.is_fresh(now) {
            self.phase = Phase::Unchecked;
        }
        if let Some(closed) = self.fault(fixed, now) {
            return Err(closed);
        }
        let budget = self.budget(sink_bytes);
        let waiting_for = match self.phase {
            Phase::Unchecked => "is being looked up",
            _ if self.bytes_in_flight >= budget => "takes events more slowly than they come",
            _ => return Ok(()),
        };
        Err(self.closed(fixed, true, format!("topic {} {waiting_for}", self.name)))
    }

    /// The bytes that it may have in flight, while the whole sink has these.
    pub fn budget(&self, sink_bytes: usize) -> usize {
        if self.is_probing() {
            1
        } else if sink_bytes < SINK_BUDGET {
            TOPIC_BUDGET
        } else {
            TOPIC_FLOOR
        }
    }

    pub fn fault(&self, fixed: bool, now: Instant) -> Option<Closed> {
        let stalled = self.bytes_in_flight > 0 && now > self.progressed_at + STALLED_AFTER;
        let reason = match &self.phase {
            Phase::Failing { reason, .. } => reason.clone(),
            Phase::Absent if fixed => self.absence(),
            _ if stalled => {
                let trouble = self
                    .writer
                    .as_ref()
                    .map(|writer| writer.topic.producer().trouble().to_string());
                let cause = (trouble.as_ref().or(self.last_failure.as_ref()))
                    .map(|error| format!(": {error}"))
                    .unwrap_or_default();
                format!("writes to topic {} are not acknowledged{cause}", self.name)
            }
            _ => return None,
        };
        Some(self.closed(fixed, false, reason))
    }

    /// Why the topic would never take `delivery`, if that can be told without sending it.
    pub fn objection(&self, delivery: &Delivery) -> Option<String> {
        let (name, size) = (&self.name, delivery.size() + FRAMING);
        if matches!(self.phase, Phase::Absent) {
            Some(self.absence())
        } else if let Some(limit) = self.config.max_message_bytes.filter(|&limit| size > limit) {
            Some(format!(
                "the record is too large for topic {name}: {size} bytes, and its max.message.bytes is {limit}"
            ))
        } else if self.config.compacted && delivery.key.is_none() {
            Some(format!(
                "topic {name} is compacted and the record has no key: set the target's key"
            ))
        } else {
            None
        }
    }

    pub fn has_moving_queue(&self, now: Instant) -> bool {
        self.bytes_in_flight >= TOPIC_FLOOR && now < self.progressed_at + MOVING_FOR
    }

    pub fn is_fresh(&self, now: Instant) -> bool {
        now < self.checked_at + FRESH
    }

    pub fn is_due(&self, now: Instant) -> bool {
        let due = match self.phase {
            Phase::Unchecked => true,
            Phase::Open => false,
            Phase::Absent => !self.is_fresh(now) && self.used_at > self.checked_at,
            Phase::Failing { retry_at, .. } => now >= retry_at,
        };
        due && self.bytes_in_flight == 0
    }

    pub fn learn(&mut self, config: TopicConfig) {
        self.config = config;
    }

    pub fn checked(&mut self, phase: Phase, now: Instant) {
        (self.phase, self.checked_at) = (phase, now);
    }

    pub fn recheck(&mut self) {
        if matches!(self.phase, Phase::Open) {
            self.phase = Phase::Unchecked;
        }
    }

    pub fn reserve(&mut self, bytes: usize, now: Instant) {
        if self.bytes_in_flight == 0 {
            self.progressed_at = now;
        }
        self.bytes_in_flight += bytes;
    }

    pub fn acknowledged(&mut self, probe: bool, now: Instant) {
        (self.progressed_at, self.failures_in_a_row) = (now, 0);
        self.last_failure = None;
        if self
            .failed_at
            .take_if(|at| now > *at + SUSPECT_FOR)
            .is_some()
        {
            self.recheck();
        }
        if probe && self.is_probing() {
            self.probes -= 1;
            if !self.is_probing() {
                self.recheck();
            }
        }
    }

    pub fn record_failed(
        &mut self,
        error: &Error,
        bytes: usize,
        probe: bool,
        now: Instant,
    ) -> Blame {
        if !is_at_fault(error) {
            self.recheck();
            return Blame::Other;
        }
        self.failed_at = Some(now);
        let too_large = matches!(
            error.code,
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge
        );
        let invalid = matches!(
            error.code,
            Code::InvalidRecord | Code::InvalidMessage | Code::InvalidTimestamp
        );
        if !(too_large || invalid || error.code == Code::InvalidDifferentRecord) {
            self.probes = self.probes.max(1);
            self.fail(format!("topic {}: {error}", self.name), now);
            return Blame::Other;
        }
        // A small record was too large only with its batch: the topic's limit is below ours.
        if too_large && !probe && bytes < self.batch_bytes && matches!(self.phase, Phase::Open) {
            self.batch_bytes = SMALLEST_BATCH.max(self.batch_bytes / 4);
        }
        self.probes = if probe { 0 } else { self.probes + 1 };
        self.recheck();
        if probe { Blame::Refused } else { Blame::Other }
    }

    /// The rest of a failed batch counts as the same failure.
    pub fn fail(&mut self, reason: String, now: Instant) {
        if matches!(self.phase, Phase::Failing { retry_at, .. } if now < retry_at) {
            return;
        }
        self.last_failure = Some(reason.clone());
        self.phase = Phase::Failing {
            reason,
            retry_at: now + backoff(self.failures_in_a_row),
        };
        self.failures_in_a_row += 1;
    }

    fn absence(&self) -> String {
        let advice = if self.capped {
            format!("create it, since this router has created its limit of {MAX_CREATED_TOPICS}")
        } else {
            "create it, or set create_topics on the destination".to_owned()
        };
        format!("topic {} does not exist: {advice}", self.name)
    }

    pub fn closed(&self, fixed: bool, busy: bool, reason: String) -> Closed {
        Closed {
            topic: self.name.clone(),
            fixed,
            reason,
            busy,
        }
    }
}

/// False for a record that only shared a producer or a transaction with one that failed.
pub fn is_at_fault(error: &Error) -> bool {
    !matches!(
        error.code,
        Code::PurgeQueue | Code::PurgeInflight | Code::Fatal | Code::State
    )
}
