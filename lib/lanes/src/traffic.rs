//! The parcels of one partition that their sinks have yet to answer for.
//!
//! Among many rules most lanes have one event in a pass, and an entry for each would cost more than
//! sending it. So lanes that go the same way may share one parcel, a convoy. Nearly every convoy is
//! delivered and forgotten whole. When more must be known of a lane, the convoys are disbanded:
//! each of their lanes gets an entry, as if the parcel were its own.

use std::{hint::black_box, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{
    Ack, LaneId,
    ack::Receipt,
    run::{Run, Stranded},
};

/// After this many checkpoints, a parcel sent by a route that its lane has left is given up on.
const OLD_ROUTE_PATIENCE: u32 = 2;

#[derive(Default)]
pub(crate) struct Traffic {
    /// Oldest first. A lane with an entry here joins no convoy, so its convoys are older still.
    by_lane: HashMap<LaneId, SmallVec<Parcel, 1>>,
    /// Oldest first.
    convoys: Vec<Parcel>,
    stranded: Arc<Stranded>,
}

/// Identifies the sink that a parcel went to. Two sinks keep no order between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route(pub u64);

#[derive(Clone)]
struct Parcel {
    first: i64,
    route: Route,
    receipt: Arc<Receipt>,
    checkpoints_seen: u32,
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.by_lane.is_empty() && self.convoys.is_empty()
    }

    /// Those with entries.
    pub fn lanes(&self) -> impl Iterator<Item = LaneId> {
        self.by_lane.keys().copied()
    }

    /// By the lane's entry.
    pub fn first_undelivered(&self, lane: LaneId) -> Option<i64> {
        first_undelivered(self.by_lane.get(&lane)?)
    }

    /// Whether the lane has had a failure that it has yet to go back to.
    pub fn is_void(&self, lane: LaneId) -> bool {
        let last = self.by_lane.get(&lane).and_then(|parcels| parcels.last());
        last.map_or_else(|| self.stranded.has(&[lane]), |it| it.is_void_for(lane))
    }

    /// A lane in a convoy is left for a later call.
    pub fn retain(&mut self, exists: impl Fn(LaneId) -> bool) {
        self.by_lane.retain(|&lane, _| exists(lane));
    }

    pub fn make_room(&mut self, lane: LaneId) {
        let last = self.by_lane.entry(lane).or_default().last();
        black_box(last.map(|parcel| parcel.is_void_for(lane)));
    }

    /// `None` if the parcel could overtake one that has failed, or that went by another route.
    pub fn add(&mut self, lane: LaneId, first: i64, route: Route) -> Option<Ack> {
        let parcels = self.by_lane.entry(lane).or_default();
        // Otherwise `settle` does it, away from the hot path.
        if parcels.last().is_some_and(|parcel| parcel.route != route) {
            parcels.retain(|parcel| parcel.is_undelivered());
        }
        let run = match parcels.last() {
            Some(last) if last.route != route || last.is_void_for(lane) => return None,
            Some(last) if !last.receipt.run.is_convoy() => last.receipt.run.clone(),
            _ if self.stranded.has(&[lane]) => return None,
            _ => Run::new([lane].into(), &self.stranded),
        };
        let (parcel, ack) = Parcel::new(first, route, run);
        parcels.push(parcel);
        Some(ack)
    }

    pub fn may_join_convoy(&self, lane: LaneId) -> bool {
        !self.by_lane.contains_key(&lane) && !self.stranded.has(&[lane])
    }

    pub fn add_convoy(&mut self, lanes: Vec<LaneId>, first: i64, route: Route) -> Ack {
        let (parcel, ack) = Parcel::new(first, route, Run::new(lanes.into(), &self.stranded));
        self.convoys.push(parcel);
        ack
    }

    pub fn disband_convoys(&mut self) {
        for convoy in self.convoys.drain(..).rev().filter(Parcel::is_undelivered) {
            for &lane in &convoy.receipt.run.lanes {
                let parcels = self.by_lane.entry(lane).or_default();
                parcels.insert(0, convoy.clone());
            }
        }
    }

    /// Forgets what is delivered. Gives the lanes that are to go back, each with where to.
    pub fn settle(&mut self, route_of: impl Fn(LaneId) -> Option<Route>) -> Vec<(LaneId, i64)> {
        self.convoys.retain(Parcel::is_undelivered);
        // Read first, since a convoy that stays whole may fail meanwhile.
        let mut recovered = self.stranded.lanes();
        if self.convoys.iter().any(|it| it.receipt.run.is_void()) {
            self.disband_convoys();
        }
        // After an outage or a start, it has room for every rule.
        self.by_lane.shrink_to(4 * self.by_lane.len());
        let mut rewinds = Vec::new();
        self.by_lane.retain(|&lane, parcels| {
            parcels.retain(|parcel| parcel.is_undelivered());
            let (Some(oldest), Some(last)) = (parcels.first(), parcels.last()) else {
                return false;
            };
            let answered = || !parcels.iter().any(|parcel| parcel.receipt.is_open());
            let given_up = oldest.checkpoints_seen >= OLD_ROUTE_PATIENCE
                && route_of(lane).is_some_and(|route| route != oldest.route);
            let rewind = given_up || last.is_void_for(lane) && answered();
            if rewind {
                parcels.iter().for_each(|it| it.receipt.run.make_void());
                rewinds.extend(first_undelivered(parcels).map(|offset| (lane, offset)));
            }
            !rewind
        });
        recovered.retain(|lane| !self.by_lane.contains_key(lane));
        (self.stranded).edit(|lanes| lanes.retain(|lane| !recovered.contains(lane)));
        rewinds
    }

    /// Notes a checkpoint, and gives the first offset that new parcels hold it back to. A convoy
    /// that is older, or has a lane that `is_apart`, is disbanded, since its lanes must be listed.
    pub fn age(&mut self, floor: i64, is_apart: impl Fn(LaneId) -> bool) -> Option<i64> {
        let is_new = |parcel: &Parcel| {
            parcel.checkpoints_seen == 0 && parcel.first >= floor && !parcel.receipt.is_kept()
        };
        let has_apart = |it: &Parcel| it.receipt.run.lanes.iter().any(|&lane| is_apart(lane));
        if self.convoys.iter().any(|it| !is_new(it) || has_apart(it)) {
            self.disband_convoys();
        }
        let parcels = self.by_lane.values_mut().flatten();
        let firsts = parcels.chain(&mut self.convoys).filter_map(|parcel| {
            let first = is_new(parcel).then_some(parcel.first);
            parcel.checkpoints_seen += 1;
            first
        });
        firsts.min()
    }
}

impl Parcel {
    fn new(first: i64, route: Route, run: Arc<Run>) -> (Self, Ack) {
        let receipt = Receipt::new(run);
        let ack = receipt.ack(first);
        let parcel = Self {
            first,
            route,
            receipt,
            checkpoints_seen: 0,
        };
        (parcel, ack)
    }

    fn is_void_for(&self, lane: LaneId) -> bool {
        self.receipt.run.is_void_for(&[lane])
    }

    fn is_undelivered(&self) -> bool {
        self.first_undelivered().is_some()
    }

    fn first_undelivered(&self) -> Option<i64> {
        if self.receipt.is_open() {
            Some(self.first)
        } else {
            self.receipt.failed_at()
        }
    }
}

fn first_undelivered(parcels: &[Parcel]) -> Option<i64> {
    parcels.iter().find_map(Parcel::first_undelivered)
}
