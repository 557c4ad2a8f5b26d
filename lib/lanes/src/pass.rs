//! One reading of a range of offsets, and the lanes that it is for.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;

use crate::{LaneId, Turn};

/// Fixed when the batch is read, so that a worker needs no lock to consult it.
pub struct Pass {
    pub offsets: Range<i64>,
    pub(crate) audience: Audience,
}

pub(crate) enum Audience {
    /// Every lane, but those listed only from the given offset on.
    Live(Arc<HashMap<LaneId, i64>>),
    /// Only the lanes listed, each within its range.
    CatchUp(Turn, HashMap<LaneId, Range<i64>>),
}

impl Pass {
    pub fn is_live(&self) -> bool {
        matches!(self.audience, Audience::Live(_))
    }

    /// Whether the lane wants any of its offsets.
    pub fn meets(&self, lane: LaneId) -> bool {
        match &self.audience {
            Audience::Live(_) => self.wants(lane, self.offsets.end - 1),
            Audience::CatchUp(_, lanes) => (lanes.get(&lane))
                .is_some_and(|own| own.start < self.offsets.end && self.offsets.start < own.end),
        }
    }

    #[inline]
    pub fn wants(&self, lane: LaneId, offset: i64) -> bool {
        match &self.audience {
            Audience::Live(apart) => {
                apart.is_empty() || apart.get(&lane).is_none_or(|&first| offset >= first)
            }
            Audience::CatchUp(_, lanes) => lanes
                .get(&lane)
                .is_some_and(|range| range.contains(&offset)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Checkpoint, LaneId, Ledger};

    #[test]
    fn no_lane_falls_behind_by_missing_an_empty_pass() {
        let mut ledger = Ledger::resume(&Checkpoint::at(7));
        let pass = ledger.begin_live(7);
        ledger.stop(&pass, LaneId(1), 7);
        ledger.finish(pass);
        assert_eq!(ledger.behind().count(), 0);
    }
}
