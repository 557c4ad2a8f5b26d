//! All that one revision says about one source. A pass uses one plan from start to end.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use databus_model::{LaneId, Name, Replay, Revision};
use databus_pipeline::{Lane, Routes};
use foldhash::HashMap;

use crate::{
    outlet::Outlet,
    quota::{Quota, Quotas},
};

pub type Outlets = HashMap<Name, Arc<Outlet>>;

pub struct Plan {
    /// Equal in plans that give each lane the same sink.
    pub routing: u64,
    pub revision: Revision,
    pub routes: Arc<Routes>,
    pub outlets: Arc<Outlets>,
    pub quotas: Arc<Quotas>,
    pub replays: Vec<Arc<Replay>>,
    /// The destination that sets the source's [pace](crate::pace), if one does.
    pub sole_destination: Option<Name>,
    /// For each replay's lane: the replay, and the rule's own lane that it stands in for.
    stand_ins: HashMap<LaneId, (Arc<Replay>, LaneId)>,
}

impl Plan {
    pub fn new(
        revision: Revision,
        routes: Arc<Routes>,
        outlets: Arc<Outlets>,
        quotas: Arc<Quotas>,
        replays: Vec<Arc<Replay>>,
        sole_destination: Option<Name>,
    ) -> Self {
        static ROUTINGS: AtomicU64 = AtomicU64::new(0);
        let stand_ins = replays.iter().flat_map(|replay| {
            replay
                .lanes
                .iter()
                .map(|(&own, &lane)| (lane, (replay.clone(), own)))
        });
        Self {
            routing: ROUTINGS.fetch_add(1, Relaxed),
            revision,
            routes,
            outlets,
            quotas,
            stand_ins: stand_ins.collect(),
            replays,
            sole_destination,
        }
    }

    /// Most edits move no lane to another sink, and those leave the convoys in flight alone.
    pub fn following(mut self, before: &Self) -> Self {
        let stays = |lane: &Lane| {
            let old = before.routes.lane(lane.id);
            old.is_none_or(|old| old.destination == lane.destination)
        };
        if Arc::ptr_eq(&self.outlets, &before.outlets)
            && self.routes.lanes_since(Some(&before.routes)).all(stays)
        {
            self.routing = before.routing;
        }
        self
    }

    pub fn replay(&self, lane: LaneId) -> Option<&Arc<Replay>> {
        self.stand_ins.get(&lane).map(|(replay, _)| replay)
    }

    /// The rule's own lane: `lane` itself, unless it is a replay's.
    pub fn lane(&self, lane: LaneId) -> Option<&Lane> {
        self.routes
            .lane(self.stand_ins.get(&lane).map_or(lane, |&(_, own)| own))
    }

    pub fn outlet(&self, lane: &Lane) -> Option<&Outlet> {
        self.outlets.get(&lane.destination).map(Arc::as_ref)
    }

    /// The quota of the lane's team.
    pub fn quota(&self, lane: LaneId) -> Option<&Quota> {
        self.quotas.get(&self.lane(lane)?.team)
    }

    pub fn has(&self, lane: LaneId) -> bool {
        lane == LaneId::UNDECODABLE || self.lane(lane).is_some()
    }
}
