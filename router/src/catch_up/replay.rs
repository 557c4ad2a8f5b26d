//! What a partition remembers about a replay: its share of the rate, and the letters redriven.

use databus_model::{OffsetRange, PartitionId, Replay};
use foldhash::HashMap;

use crate::allowance::Allowance;

/// A turn waits for this many seconds' worth of events, and takes at most a second's worth.
const SMALLEST_TURN: f64 = 0.25;
const MAX_REMEMBERED_LETTERS: usize = 1_000_000;

pub struct ReplayState {
    pub end: i64,
    /// Of events. Each range gets its share by length, so routers need not agree on anything.
    rate: Option<Allowance>,
    /// For each failed event, the offset of its first dead letter.
    letters: HashMap<Failure, i64>,
}

/// An event's partition and offset, and the destination that it failed on, if only one.
pub type Failure = (PartitionId, i64, Option<String>);

impl ReplayState {
    pub fn new(replay: &Replay, range: &OffsetRange) -> Self {
        let length = |range: &OffsetRange| (range.end - range.start).max(1) as f64;
        let share = length(range) / replay.ranges.iter().map(length).sum::<f64>();
        let rate = replay.rate.map(|rate| f64::from(rate) * share);
        Self {
            end: range.end,
            rate: rate.map(|rate| Allowance::empty(rate, rate.max(1.0))),
            letters: HashMap::default(),
        }
    }

    /// How many events a turn may read now, or `None` if it should wait.
    pub fn quota(&self) -> Option<usize> {
        let Some(rate) = &self.rate else {
            return Some(usize::MAX);
        };
        let left = rate.left();
        (left >= (rate.per_second * SMALLEST_TURN).max(1.0)).then_some(left as usize)
    }

    pub fn spend(&self, events: usize) {
        if let Some(rate) = &self.rate {
            rate.spend(events as f64);
        }
    }

    /// Dead letters are written at least once, and each failed event is redriven once.
    pub fn is_first_letter(&mut self, failure: Failure, offset: i64) -> bool {
        if self.letters.len() >= MAX_REMEMBERED_LETTERS {
            self.letters.clear();
        }
        *self.letters.entry(failure).or_insert(offset) >= offset
    }
}
