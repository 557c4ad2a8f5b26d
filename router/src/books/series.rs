//! One source's totals: a row for each of its first lanes, and one for each destination's others.

use std::time::Duration;

use databus_model::{LaneId, Name};
use databus_pipeline::Lane;
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use crate::source::Source;

pub struct Series(Mutex<Rows>);

pub struct Rows {
    /// How many lanes may have a row of their own.
    limit: usize,
    lanes: HashMap<LaneId, Counts>,
    undecodable: Counts,
    others: Vec<Counts>,
    /// Places in `others`.
    destinations: HashMap<Name, usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Row {
    Lane(LaneId),
    Others(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub matched: u64,
    pub settled: Fates,
    pub released: u64,
    pub step_time: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Fates {
    pub delivered: u64,
    pub dropped: u64,
    pub dead_lettered: u64,
}

/// All rows at one moment.
pub struct Snapshot {
    pub lanes: HashMap<LaneId, Counts>,
    pub others: Vec<(Name, Counts)>,
    pub undecodable: u64,
}

impl Series {
    pub fn new(limit: usize) -> Self {
        Self(Mutex::new(Rows {
            limit,
            lanes: HashMap::default(),
            undecodable: Counts::default(),
            others: Vec::new(),
            destinations: HashMap::default(),
        }))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Rows> {
        self.0.lock()
    }

    /// Frees the rows of lanes that have ended.
    pub fn prune(&self, source: &Source) {
        let mut rows = self.lock();
        // Loaded under the lock: an older plan than some pass had would not know its new lanes.
        let plan = source.plan.load();
        rows.lanes.retain(|&lane, _| plan.has(lane));
    }

    pub fn snapshot(&self) -> Snapshot {
        let rows = self.lock();
        let others = rows.destinations.iter();
        let others = others.map(|(name, &place)| (name.clone(), rows.others[place]));
        Snapshot {
            lanes: rows.lanes.clone(),
            others: others.collect(),
            undecodable: rows.undecodable.settled.dead_lettered,
        }
    }
}

impl Rows {
    /// `None` stands for the source's own dead letters.
    pub fn find(&mut self, lane: Option<&Lane>) -> Row {
        let Some(lane @ &Lane { id, .. }) = lane else {
            return Row::Lane(LaneId::UNDECODABLE);
        };
        if self.lanes.contains_key(&id) {
            return Row::Lane(id);
        }
        if self.lanes.len() < self.limit {
            self.lanes.insert(id, Counts::default());
            return Row::Lane(id);
        }
        let known = self.destinations.get(&lane.destination).copied();
        Row::Others(known.unwrap_or_else(|| {
            let place = self.others.len();
            self.others.push(Counts::default());
            self.destinations.insert(lane.destination.clone(), place);
            place
        }))
    }

    /// `None` once its lane has ended.
    pub fn counts(&mut self, row: Row) -> Option<&mut Counts> {
        match row {
            Row::Lane(LaneId::UNDECODABLE) => Some(&mut self.undecodable),
            Row::Lane(lane) => self.lanes.get_mut(&lane),
            Row::Others(place) => self.others.get_mut(place),
        }
    }

    pub fn settle(&mut self, row: Row, fates: Fates) {
        if let Some(counts) = self.counts(row) {
            counts.settled.add(fates);
        }
    }
}

impl Counts {
    pub fn pending(&self) -> u64 {
        (self.matched).saturating_sub(self.settled.total() + self.released)
    }
}

impl Fates {
    pub fn total(self) -> u64 {
        self.delivered + self.dropped + self.dead_lettered
    }

    pub fn add(&mut self, more: Self) {
        self.delivered += more.delivered;
        self.dropped += more.dropped;
        self.dead_lettered += more.dead_lettered;
    }
}
