//! How far behind an offset is, in events and in time.

use std::{collections::BTreeMap, time::Duration};

use databus_lanes::Checkpoint;
use databus_model::Lag;

/// The timestamps of a few events: enough to tell the age of each offset that a lane is at.
pub struct Landmarks {
    known: BTreeMap<i64, i64>,
    /// Offsets that lanes were left at by an earlier owner, for a catch-up reader to look at.
    pub unknown: Vec<i64>,
}

impl Landmarks {
    pub fn new(checkpoint: &Checkpoint) -> Self {
        let behind = checkpoint.apart.range(..checkpoint.live);
        Self {
            known: BTreeMap::new(),
            unknown: behind.map(|(&offset, _)| offset).collect(),
        }
    }

    /// `timestamp` is that of the first event at or after `offset`.
    pub fn note(&mut self, offset: i64, timestamp: Option<i64>) {
        if let Some(timestamp) = timestamp.filter(|&timestamp| timestamp > 0) {
            self.known.insert(offset, timestamp);
        }
    }

    pub fn keep_for(&mut self, checkpoint: &Checkpoint) {
        let mut kept = self.known.split_off(&checkpoint.live);
        let offsets = checkpoint.apart.keys().chain([&checkpoint.live]);
        kept.extend(offsets.filter_map(|&offset| self.nearest(offset)));
        self.known = kept;
    }

    pub fn lag(&self, offset: i64, end: i64, retention: Option<Duration>) -> Lag {
        if offset >= end {
            return Lag::default();
        }
        let now = jiff::Timestamp::now().as_millisecond();
        let age = self
            .nearest(offset)
            .map(|(_, timestamp)| (now - timestamp).max(0) / 1000);
        let left = |(retention, age): (Duration, i64)| (retention.as_secs() as i64 - age).max(0);
        let used = |(retention, age): (Duration, i64)| {
            (age as f64 / retention.as_secs_f64().max(1.0)).min(1.0)
        };
        Lag {
            events: end - offset,
            seconds: age.unwrap_or_default(),
            retention_seconds: retention.zip(age).map(left),
            retention_used: retention.zip(age).map_or(0.0, used),
        }
    }

    fn nearest(&self, offset: i64) -> Option<(i64, i64)> {
        self.known
            .range(..=offset)
            .next_back()
            .map(|(&offset, &timestamp)| (offset, timestamp))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lag(minutes_old: i64, minutes_kept: u64) -> Lag {
        let mut landmarks = Landmarks::new(&Checkpoint::at(0));
        let now = jiff::Timestamp::now().as_millisecond();
        landmarks.note(0, Some(now - minutes_old * 60_000));
        landmarks.lag(0, 1, Some(Duration::from_secs(minutes_kept * 60)))
    }

    #[test]
    fn each_topic_is_measured_against_its_own_retention() {
        assert!(!lag(600, 10_000).merge(lag(1, 60)).is_expiring());
        assert!(lag(600, 10_000).merge(lag(50, 60)).is_expiring());
        assert!(lag(9000, 10_000).merge(lag(1, 60)).is_expiring());
    }
}
