//! What is stored for one source partition.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// One rule's deliveries to one destination. The store hands these out from 1 and never twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaneId(pub u64);

impl LaneId {
    /// A source's own dead letters: the events that cannot be decoded.
    pub const UNDECODABLE: Self = Self(0);
}

/// The first offset that each lane has not yet acknowledged, dead-lettered or dropped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The offset of every lane that is not listed.
    pub live: i64,
    /// The other lanes, by offset. Most are behind; a replay's stay listed until it is over.
    pub apart: BTreeMap<i64, Vec<LaneId>>,
}

impl Checkpoint {
    /// Every lane live at `offset`.
    pub fn at(offset: i64) -> Self {
        Self {
            live: offset,
            apart: BTreeMap::new(),
        }
    }

    pub fn offset(&self, lane: LaneId) -> i64 {
        let listed = self.lanes().find(|&(other, _)| other == lane);
        listed.map_or(self.live, |(_, offset)| offset)
    }

    pub fn lanes(&self) -> impl Iterator<Item = (LaneId, i64)> {
        let groups = self.apart.iter();
        groups.flat_map(|(&offset, lanes)| lanes.iter().map(move |&lane| (lane, offset)))
    }
}

impl fmt::Display for LaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
