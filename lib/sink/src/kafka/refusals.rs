//! What a broker refused. The lane resends it, and is then told so.

use std::time::{Duration, Instant};

use databus_lanes::LaneId;
use databus_pipeline::{Delivery, DeliveryId};
use foldhash::HashMap;

const MAX_REMEMBERED: usize = 10_000;
/// All is forgotten after this long without a new refusal, since the topic may have changed.
const MEMORY: Duration = Duration::from_secs(60);

/// A refusal outlasts its first use: a lane comes back to one event for each of its deliveries
/// that is refused.
#[derive(Default)]
pub struct Refusals {
    reasons: HashMap<Attempt, String>,
    latest: Option<Instant>,
}

/// A redrive has a lane of its own, and a dead letter is tried at several sizes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attempt(LaneId, DeliveryId, usize);

impl Attempt {
    pub fn new(lane: LaneId, delivery: &Delivery) -> Self {
        Self(lane, delivery.id, delivery.size())
    }
}

impl Refusals {
    pub fn remember(&mut self, attempt: Attempt, reason: String, now: Instant) {
        if self.reasons.len() >= MAX_REMEMBERED || self.is_stale(now) {
            self.reasons.clear();
        }
        self.reasons.insert(attempt, reason);
        self.latest = Some(now);
    }

    pub fn of(&self, lane: LaneId, delivery: &Delivery, now: Instant) -> Option<String> {
        if self.is_stale(now) {
            return None;
        }
        self.reasons.get(&Attempt::new(lane, delivery)).cloned()
    }

    fn is_stale(&self, now: Instant) -> bool {
        self.latest.is_none_or(|at| now > at + MEMORY)
    }
}
