//! The independent checker: judges what became of numbered events by the destination alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Deserialize;

use crate::{Reader, Record, Topic};

pub struct Audit {
    missing: BTreeSet<u64>,
    arrived: HashSet<u64>,
    /// The last first arrival, by source and destination partition.
    latest: HashMap<(i32, i32), u64>,
    repeats: usize,
}

#[derive(Deserialize)]
struct Numbered {
    n: u64,
    from: i32,
}

impl Audit {
    pub fn expecting(numbers: impl IntoIterator<Item = u64>) -> Self {
        Self {
            missing: numbers.into_iter().collect(),
            arrived: HashSet::new(),
            latest: HashMap::new(),
            repeats: 0,
        }
    }

    /// Refuses a record that was not expected, or that first arrives after a later one.
    pub fn note(&mut self, record: &Record) -> Result<(), String> {
        let Numbered { n, from } = serde_json::from_str(&record.text())
            .map_err(|error| format!("{record:?} is not a numbered event: {error}"))?;
        if !self.arrived.insert(n) {
            self.repeats += 1;
            return Ok(());
        }
        if !self.missing.remove(&n) {
            return Err(format!("{record:?} should not have arrived"));
        }
        match self.latest.insert((from, record.partition), n) {
            Some(later) if later > n => Err(format!("{record:?} first arrived after {later}")),
            _ => Ok(()),
        }
    }

    /// How many arrivals were repeats, unless events are still missing.
    pub fn verdict(&self) -> Result<usize, String> {
        let first: Vec<_> = self.missing.iter().take(10).collect();
        match self.missing.len() {
            0 => Ok(self.repeats),
            count => Err(format!(
                "{count} events are missing, starting with {first:?}"
            )),
        }
    }
}

impl Topic {
    /// Waits until just these numbered events have arrived, in order. Returns the repeats.
    #[track_caller]
    pub fn expect_at_least_once(&self, numbers: impl IntoIterator<Item = u64>) -> usize {
        let mut audit = Audit::expecting(numbers);
        let mut reader = Reader::new(self);
        while !(reader.is_at_end() && audit.missing.is_empty() || reader.has_stalled()) {
            if let Some(Err(fault)) = reader.poll().map(|record| audit.note(&record)) {
                panic!("in {}, {fault}", self.name);
            }
        }
        match audit.verdict() {
            Ok(repeats) => repeats,
            Err(fault) => panic!("in {}, {fault}", self.name),
        }
    }

    #[track_caller]
    pub fn expect_once(&self, numbers: impl IntoIterator<Item = u64>) {
        let repeats = self.expect_at_least_once(numbers);
        assert_eq!(repeats, 0, "{} has repeats", self.name);
    }
}
