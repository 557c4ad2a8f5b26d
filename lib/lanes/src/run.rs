//! How a failure reaches the parcels after it, so that none of them overtakes the failed event.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use foldhash::HashSet;
use smallvec::SmallVec;

use crate::{LaneId, letters::Unwritten, lock};

/// What all of one lane's own parcels in flight share. A convoy has one to itself.
#[derive(Default)]
pub(crate) struct Run {
    failed: AtomicBool,
    pub lanes: SmallVec<LaneId, 1>,
    /// `None` for a dead letter, which belongs to no ledger.
    stranded: Option<Arc<Stranded>>,
    pub unwritten: Unwritten,
}

/// The lanes of a partition that were in a convoy which failed, until they have gone back to it.
#[derive(Default)]
pub(crate) struct Stranded {
    /// Spares the lock, nearly always.
    has_any: AtomicBool,
    lanes: Mutex<HashSet<LaneId>>,
}

impl Run {
    pub fn new(lanes: SmallVec<LaneId, 1>, stranded: &Arc<Stranded>) -> Arc<Self> {
        Arc::new(Self {
            lanes,
            stranded: Some(stranded.clone()),
            ..Self::default()
        })
    }

    pub fn is_convoy(&self) -> bool {
        self.lanes.len() > 1
    }

    /// For any of its lanes.
    pub fn is_void(&self) -> bool {
        self.is_void_for(&self.lanes)
    }

    pub fn is_void_for(&self, lanes: &[LaneId]) -> bool {
        self.failed.load(SeqCst) || (self.stranded.as_ref()).is_some_and(|it| it.has(lanes))
    }

    pub fn make_void(&self) {
        if let Some(stranded) = &self.stranded
            && self.is_convoy()
            && !self.failed.load(SeqCst)
        {
            stranded.edit(|lanes| lanes.extend(&self.lanes));
        }
        self.failed.store(true, SeqCst);
    }
}

impl Stranded {
    pub fn lanes(&self) -> HashSet<LaneId> {
        lock(&self.lanes).clone()
    }

    /// Whether it has any of these.
    pub fn has(&self, lanes: &[LaneId]) -> bool {
        self.has_any.load(SeqCst) && {
            let stranded = lock(&self.lanes);
            lanes.iter().any(|lane| stranded.contains(lane))
        }
    }

    pub fn edit(&self, edit: impl FnOnce(&mut HashSet<LaneId>)) {
        let mut lanes = lock(&self.lanes);
        edit(&mut lanes);
        self.has_any.store(!lanes.is_empty(), SeqCst);
    }
}
