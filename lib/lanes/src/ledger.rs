//! The progress of every lane in one source partition.
//!
//! A lane in step with the live reader has no entry here, so cost follows the lanes that have
//! events in flight or are behind, never the number of rules.
//!
//! The contract with readers: live passes may be computed in any order, but are admitted and
//! finished in the order in which they began, one at a time. A turn has one pass at a time.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;

use crate::{Ack, Checkpoint, LaneId, Pass, Route, pass::Audience, traffic::Traffic};

pub struct Ledger {
    /// Live passes have begun up to here.
    begun: i64,
    /// Live passes have finished up to here.
    live: i64,
    cursors: HashMap<LaneId, Cursor>,
    traffic: Traffic,
    /// The one that the convoys were sent under.
    routing: u64,
    /// What `cursors` means to a live pass. Built when first needed after a change.
    live_audience: Option<Arc<HashMap<LaneId, i64>>>,
    last_checkpoint: Checkpoint,
    turns: u64,
}

/// One catch-up reader's hold on some lanes that are behind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn(u64);

struct Cursor {
    /// The first offset that the lane has not been given.
    next: i64,
    /// Where a replay's lane ends. It never joins the live reader.
    end: Option<i64>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Behind,
    InTurn(Turn),
    /// At or past the live reader, which takes over from `next`.
    Joining,
}

impl Ledger {
    pub fn resume(checkpoint: &Checkpoint) -> Self {
        let cursor = |(lane, next)| {
            let state = if next < checkpoint.live {
                State::Behind
            } else {
                State::Joining
            };
            (
                lane,
                Cursor {
                    next,
                    end: None,
                    state,
                },
            )
        };
        Self {
            begun: checkpoint.live,
            live: checkpoint.live,
            cursors: checkpoint.lanes().map(cursor).collect(),
            traffic: Traffic::default(),
            routing: 0,
            live_audience: None,
            last_checkpoint: checkpoint.clone(),
            turns: 0,
        }
    }

    /// Where the live reader goes on from.
    pub fn begun(&self) -> i64 {
        self.begun
    }

    pub fn live(&self) -> i64 {
        self.live
    }

    /// The first offset that the lane has not been given, whatever its sink has answered.
    pub fn given(&self, lane: LaneId) -> i64 {
        let cursor = self.cursors.get(&lane);
        cursor.map_or(self.live, |cursor| cursor.next)
    }

    /// Whether the lane has yet to be given events that the live reader has passed, or its replay's.
    pub fn has_backlog(&self, lane: LaneId) -> bool {
        (self.cursors.get(&lane)).is_some_and(|it| it.next < it.end.unwrap_or(self.live))
    }

    /// Whether no lane is behind or replayed.
    pub fn is_all_in_step(&self) -> bool {
        self.cursors.is_empty()
    }

    /// Makes `lane` a replay of `offsets`. Call it for every replay before the first pass.
    pub fn replay(&mut self, lane: LaneId, offsets: Range<i64>) {
        let next = self
            .cursors
            .get(&lane)
            .map_or(offsets.start, |cursor| cursor.next);
        if self
            .cursors
            .get(&lane)
            .is_none_or(|cursor| cursor.end.is_none())
        {
            self.set(
                lane,
                Cursor {
                    next,
                    end: Some(offsets.end),
                    state: State::Behind,
                },
            );
        }
    }

    /// Forgets the lanes that no longer exist.
    pub fn retain(&mut self, exists: impl Fn(LaneId) -> bool) {
        self.cursors.retain(|&lane, _| exists(lane));
        self.traffic.retain(exists);
    }

    /// The live reader's next batch, which ends at `to`.
    pub fn begin_live(&mut self, to: i64) -> Pass {
        let first_wanted = |(&lane, cursor): (&LaneId, &Cursor)| match cursor.state {
            State::Joining => (lane, cursor.next),
            State::Behind | State::InTurn(_) => (lane, i64::MAX),
        };
        let audience = self
            .live_audience
            .get_or_insert_with(|| Arc::new(self.cursors.iter().map(first_wanted).collect()));
        let offsets = std::mem::replace(&mut self.begun, to)..to;
        Pass {
            offsets,
            audience: Audience::Live(audience.clone()),
        }
    }

    /// The lanes that a turn could take, each with its next offset.
    pub fn behind(&self) -> impl Iterator<Item = (LaneId, i64)> {
        let waiting = self.cursors.iter().filter(|&(&lane, cursor)| {
            cursor.state == State::Behind && !cursor.is_over() && !self.traffic.is_void(lane)
        });
        waiting.map(|(&lane, cursor)| (lane, cursor.next))
    }

    /// Takes lanes that [`Ledger::behind`] has just listed. Read from the lowest of their offsets.
    pub fn begin_turn(&mut self, lanes: impl IntoIterator<Item = LaneId>) -> Turn {
        self.turns += 1;
        let turn = Turn(self.turns);
        for lane in lanes {
            if let Some(cursor) = self.cursors.get_mut(&lane) {
                cursor.state = State::InTurn(turn);
            }
        }
        turn
    }

    /// The lanes that `turn` still holds, each with its next offset.
    pub fn in_turn(&self, turn: Turn) -> impl Iterator<Item = (LaneId, i64)> {
        let held = self
            .cursors
            .iter()
            .filter(move |(_, cursor)| cursor.state == State::InTurn(turn));
        held.map(|(&lane, cursor)| (lane, cursor.next))
    }

    /// A catch-up reader's batch. A lane gets it only if it holds that lane's next offset.
    pub fn begin_catch_up(&self, turn: Turn, offsets: Range<i64>) -> Pass {
        let reached = self
            .in_turn(turn)
            .filter(|(_, next)| offsets.contains(next));
        let wanted = |(lane, next)| (lane, next..self.cursors[&lane].end.unwrap_or(i64::MAX));
        let audience = Audience::CatchUp(turn, reached.map(wanted).collect());
        Pass { offsets, audience }
    }

    pub fn end_turn(&mut self, turn: Turn) {
        for cursor in self.cursors.values_mut() {
            if cursor.state == State::InTurn(turn) {
                cursor.state = State::Behind;
            }
        }
    }

    /// Call it before admitting the parcels of a pass. Under one `routing`, no lane changes its route.
    pub fn use_routing(&mut self, pass: &Pass, routing: u64) {
        if routing != self.routing {
            self.traffic.disband_convoys();
        }
        if pass.is_live() {
            self.routing = routing;
        }
    }

    /// Gives each lane its place for a parcel, which stays empty if it is not admitted. Among many
    /// rules each place is a wait for memory, and here they wait together.
    pub fn make_room(&mut self, lanes: impl Iterator<Item = LaneId>) {
        lanes.for_each(|lane| self.traffic.make_room(lane));
    }

    /// Asks to send the lane's parcel of this pass, whose first event is at `first`. Keep the ack
    /// until the sending is over. `None` means that a later pass will cover these events.
    pub fn admit(&mut self, pass: &Pass, lane: LaneId, first: i64, route: Route) -> Option<Ack> {
        if !self.follows(pass, lane) {
            return None;
        }
        let ack = self.traffic.add(lane, first, route);
        if ack.is_none() {
            self.stop(pass, lane, first);
        }
        ack
    }

    /// Lets `lanes` send all that they have of a live pass as one parcel, and go back together if
    /// any of it fails. It takes out those that must be admitted alone. At least two must remain.
    pub fn admit_convoy<T>(
        &mut self,
        pass: &Pass,
        lanes: &mut Vec<(LaneId, T)>,
        route: Route,
    ) -> Option<Ack> {
        lanes.retain(|&(lane, _)| {
            pass.is_live()
                && !self.cursors.contains_key(&lane)
                && self.traffic.may_join_convoy(lane)
        });
        let ids = Vec::from_iter(lanes.iter().map(|&(lane, _)| lane));
        (ids.len() > 1).then(|| self.traffic.add_convoy(ids, pass.offsets.start, route))
    }

    /// The lane got nothing of this pass from `offset` on, and so is behind.
    pub fn stop(&mut self, pass: &Pass, lane: LaneId, offset: i64) {
        if !pass.offsets.is_empty() && self.follows(pass, lane) {
            let cursor = self.cursors.get(&lane);
            let next = cursor.map_or(offset, |cursor| cursor.next.max(offset));
            let end = cursor.and_then(|cursor| cursor.end);
            self.set(
                lane,
                Cursor {
                    next,
                    end,
                    state: State::Behind,
                },
            );
        }
    }

    /// Every lane that the pass did not stop has been given all of it.
    pub fn finish(&mut self, pass: Pass) {
        let to = pass.offsets.end;
        let Audience::CatchUp(turn, lanes) = pass.audience else {
            self.live = to;
            let joined = |cursor: &Cursor| cursor.state == State::Joining && cursor.next <= to;
            if self.cursors.extract_if(|_, cursor| joined(cursor)).count() > 0 {
                self.live_audience = None;
            }
            return;
        };
        for (lane, wanted) in lanes {
            let held = |cursor: &&mut Cursor| cursor.state == State::InTurn(turn);
            let Some(cursor) = self.cursors.get_mut(&lane).filter(held) else {
                continue;
            };
            cursor.next = to.min(wanted.end);
            if cursor.is_over() {
                cursor.state = State::Behind;
            } else if cursor.end.is_none() && to >= self.begun {
                cursor.state = State::Joining;
                self.live_audience = None;
            }
        }
    }

    /// Takes in what the sinks have answered. A lane with a failure goes back to it, once the rest
    /// of its parcels are answered too, or were sent by a route that it has left.
    pub fn settle(&mut self, route_of: impl Fn(LaneId) -> Option<Route>) {
        for (lane, offset) in self.traffic.settle(route_of) {
            let cursor = self.cursors.get(&lane);
            let next = cursor.map_or(offset, |cursor| cursor.next.min(offset));
            let end = cursor.and_then(|cursor| cursor.end);
            self.set(
                lane,
                Cursor {
                    next,
                    end,
                    state: State::Behind,
                },
            );
        }
    }

    /// Whether every live pass has finished and every parcel is settled.
    pub fn is_idle(&self) -> bool {
        self.live == self.begun && self.traffic.is_empty()
    }

    /// What may be stored now. No lane's offset is lower than in the checkpoint before.
    ///
    /// Parcels sent since then hold the live offset back, which keeps the row short. A parcel
    /// that is still in flight the next time, or that its sink keeps, has its lane listed instead.
    pub fn checkpoint(&mut self) -> Checkpoint {
        let passed = self.last_checkpoint.apart.range(..=self.live).next_back();
        let floor = self
            .last_checkpoint
            .live
            .max(passed.map_or(i64::MIN, |(&offset, _)| offset));
        let is_apart = |lane| self.cursors.contains_key(&lane);
        let newest = self.traffic.age(floor, is_apart);
        let live = newest.map_or(self.live, |first| first.min(self.live));
        let mut checkpoint = Checkpoint::at(live);
        let in_step = self.traffic.lanes().filter(|&lane| !is_apart(lane));
        for lane in self.cursors.keys().copied().chain(in_step) {
            let cursor = self.cursors.get(&lane);
            let next = cursor.map_or(live, |cursor| cursor.next);
            let undelivered = self.traffic.first_undelivered(lane);
            let offset = undelivered.map_or(next, |offset| offset.min(next));
            if offset != live || cursor.is_some_and(|cursor| cursor.end.is_some()) {
                checkpoint.apart.entry(offset).or_default().push(lane);
            }
        }
        checkpoint
            .apart
            .values_mut()
            .for_each(|lanes| lanes.sort_unstable());
        self.last_checkpoint = checkpoint.clone();
        checkpoint
    }

    /// Whether the lane's next events are the ones in this pass.
    pub fn follows(&self, pass: &Pass, lane: LaneId) -> bool {
        let cursor = self.cursors.get(&lane);
        match &pass.audience {
            Audience::Live(_) => cursor.is_none_or(|cursor| {
                cursor.state == State::Joining && cursor.next < pass.offsets.end
            }),
            Audience::CatchUp(turn, lanes) => {
                let held = cursor.is_some_and(|cursor| cursor.state == State::InTurn(*turn));
                held && lanes.contains_key(&lane)
            }
        }
    }

    fn set(&mut self, lane: LaneId, cursor: Cursor) {
        let before = self.cursors.insert(lane, cursor);
        if before.is_none_or(|cursor| cursor.state == State::Joining) {
            self.live_audience = None;
        }
    }
}

impl Cursor {
    fn is_over(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sink_may_finish_what_it_keeps_of_a_deleted_lane() {
        let mut ledger = Ledger::resume(&Checkpoint::at(0));
        let pass = ledger.begin_live(10);
        let ack = ledger.admit(&pass, LaneId(1), 3, Route(0)).unwrap();
        ledger.finish(pass);
        (0..2).for_each(|_| drop(ledger.checkpoint()));

        ledger.settle(|_| None);
        assert!(!ack.is_void());
        ledger.settle(|_| Some(Route(1)));
        assert!(ack.is_void());
    }

    #[test]
    fn a_parcel_that_its_sink_keeps_never_holds_the_live_offset_back() {
        let (mut ledger, lane) = (Ledger::resume(&Checkpoint::at(0)), LaneId(1));
        let pass = ledger.begin_live(10);
        let ack = ledger.admit(&pass, lane, 3, Route(0)).unwrap();
        let _kept = ack.keep(3);
        ack.done();
        ledger.finish(pass);

        let checkpoint = ledger.checkpoint();
        assert_eq!((checkpoint.live, checkpoint.offset(lane)), (10, 3));
        assert_eq!(ledger.given(lane), 10);
    }
}
