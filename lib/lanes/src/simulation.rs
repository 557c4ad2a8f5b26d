//! Runs the real ledger through seeded schedules of faults, and checks after every step that
//! nothing is lost and that first arrivals are in order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;

use crate::{Ack, Checkpoint, LaneId, Ledger, Pass, Route, Turn};

const EVENTS: i64 = 120;
const TOPICS: u64 = 2;
const RULES: [LaneId; 3] = [LaneId(1), LaneId(2), LaneId(3)];
const REPLAY: LaneId = LaneId(4);
const REPLAYED: std::ops::Range<i64> = 10..70;

type Verdict = Result<(), String>;
type Pipe = VecDeque<(LaneId, i64, Ack)>;

/// Kafka, the store, and what is true of the gates.
struct World {
    rng: Rng,
    /// What each lane must deliver to each topic and has not yet.
    owed: BTreeMap<(LaneId, u64), BTreeSet<i64>>,
    matches: BTreeSet<(LaneId, i64, u64)>,
    row: (u64, Checkpoint),
    store_up: bool,
    calm: bool,
    paused: BTreeSet<LaneId>,
    closed_topics: BTreeSet<u64>,
    routes: BTreeMap<LaneId, u64>,
    /// A route that never answers again.
    dead_routes: BTreeSet<u64>,
    sabotage: fn(&mut Ledger) -> Checkpoint,
}

struct Router {
    epoch: u64,
    ledger: Ledger,
    routes: BTreeMap<LaneId, u64>,
    /// Changes when `routes` does.
    routing: u64,
    live: VecDeque<Sending>,
    catch_up: [Option<CatchUp>; 2],
    /// What a gapless producer holds for each route and topic.
    pipes: BTreeMap<(u64, u64), Pipe>,
}

struct CatchUp {
    turn: Turn,
    position: i64,
    sending: Option<Sending>,
}

/// A computed pass, sent one event a step so that anything can happen in between.
struct Sending {
    pass: Pass,
    paused: BTreeSet<LaneId>,
    parcels: Vec<(LaneId, u64, VecDeque<i64>)>,
    ack: Option<Ack>,
    /// Until the ledger has been told.
    routing: Option<u64>,
    /// Admitted, and not yet sent.
    convoy: Option<Convoy>,
}

struct Convoy {
    route: u64,
    lanes: Vec<(LaneId, ())>,
    ack: Ack,
}

impl World {
    fn new(seed: u64, sabotage: fn(&mut Ledger) -> Checkpoint) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut owed, mut matches) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for lane in lanes() {
            let share = rng.f32();
            for offset in if lane == REPLAY { REPLAYED } else { 0..EVENTS } {
                for topic in (0..TOPICS).filter(|_| rng.f32() < share) {
                    owed.entry((lane, topic)).or_default().insert(offset);
                    matches.insert((lane, offset, topic));
                }
            }
        }
        Self {
            rng,
            owed,
            matches,
            row: (0, Checkpoint::at(0)),
            store_up: true,
            calm: false,
            paused: BTreeSet::new(),
            closed_topics: BTreeSet::new(),
            routes: lanes().map(|lane| (lane, 0)).collect(),
            dead_routes: BTreeSet::new(),
            sabotage,
        }
    }

    fn topics(&self, lane: LaneId, offset: i64) -> Vec<u64> {
        (0..TOPICS)
            .filter(|&topic| self.matches.contains(&(lane, offset, topic)))
            .collect()
    }

    fn unlucky(&mut self, one_in: u32) -> bool {
        !self.calm && self.rng.u32(..one_in) == 0
    }

    fn arrive(&mut self, lane: LaneId, topic: u64, offset: i64) -> Verdict {
        let owed = self.owed.entry((lane, topic)).or_default();
        owed.remove(&offset);
        match owed.first().filter(|&&earlier| earlier < offset) {
            Some(earlier) => Err(format!("lane {lane}: {offset} arrived before {earlier}")),
            None => Ok(()),
        }
    }

    fn save(&mut self, epoch: u64, checkpoint: Checkpoint) -> Verdict {
        if !self.store_up || epoch != self.row.0 {
            return Ok(());
        }
        for (&(lane, _), owed) in &self.owed {
            let offset = offset_of(&checkpoint, lane);
            if let Some(lost) = owed.first().filter(|&&first| first < offset) {
                return Err(format!(
                    "lane {lane}: the checkpoint {offset} passes event {lost}"
                ));
            }
            if offset < offset_of(&self.row.1, lane) {
                return Err(format!("lane {lane}: the checkpoint goes back to {offset}"));
            }
        }
        self.row.1 = checkpoint;
        Ok(())
    }

    fn claim(&mut self) -> Option<Router> {
        if !self.store_up {
            return None;
        }
        self.row.0 += 1;
        let mut ledger = Ledger::resume(&self.row.1);
        ledger.replay(REPLAY, REPLAYED);
        Some(Router {
            epoch: self.row.0,
            ledger,
            routes: self.routes.clone(),
            routing: 0,
            live: VecDeque::new(),
            catch_up: [None, None],
            pipes: BTreeMap::new(),
        })
    }

    fn upset(&mut self, routers: &mut Vec<Router>) {
        let lane = LaneId(self.rng.u64(1..=REPLAY.0));
        match self.rng.u32(..8) {
            0 | 1 => toggle(&mut self.paused, lane),
            2 | 3 => toggle(&mut self.closed_topics, self.rng.u64(..TOPICS)),
            4 => self.store_up = !self.store_up,
            5 if !routers.is_empty() => drop(routers.remove(self.rng.usize(..routers.len()))),
            // A rebalance. The owner before may be frozen, and go on later as if it still were one.
            5 | 6 => routers.extend(self.claim()),
            _ => {
                // A rule moves to another destination, or a destination is connected anew.
                let (old, new, all) = (self.routes[&lane], self.rng.u64(1..), self.rng.bool());
                for (&other, route) in &mut self.routes {
                    if other == lane || all && *route == old {
                        *route = new;
                    }
                }
                if self.rng.bool() && !self.routes.values().any(|&route| route == old) {
                    self.dead_routes.insert(old);
                }
            }
        }
    }
}

impl Router {
    fn step(&mut self, world: &mut World) -> Verdict {
        match world.rng.u32(..20) {
            0 if self.live.len() < 3 && self.ledger.begun() < EVENTS => {
                let to = EVENTS.min(self.ledger.begun() + world.rng.i64(1..10));
                let pass = self.ledger.begin_live(to);
                self.live.push_back(self.compute(pass, world));
            }
            0..=5 => {
                let unsent = self
                    .live
                    .pop_front()
                    .and_then(|sending| self.send(sending, world));
                unsent
                    .into_iter()
                    .for_each(|sending| self.live.push_front(sending));
            }
            6..=10 => {
                let reader = world.rng.usize(..self.catch_up.len());
                let before = self.catch_up[reader].take();
                self.catch_up[reader] = self.catch_up(before, world);
            }
            11..=16 => return self.answer(world),
            17 => {
                self.routing += u64::from(self.routes != world.routes);
                self.routes = world.routes.clone();
            }
            18 => self.ledger.settle(|lane| Some(Route(self.routes[&lane]))),
            _ => return world.save(self.epoch, (world.sabotage)(&mut self.ledger)),
        }
        Ok(())
    }

    fn compute(&self, pass: Pass, world: &World) -> Sending {
        let parcel = |lane| {
            let wanted =
                |&offset: &i64| pass.wants(lane, offset) && !world.topics(lane, offset).is_empty();
            (
                lane,
                self.routes[&lane],
                pass.offsets.clone().filter(wanted).collect::<VecDeque<_>>(),
            )
        };
        let running = lanes().filter(|lane| !world.paused.contains(lane));
        let parcels = running
            .map(parcel)
            .filter(|(.., events)| !events.is_empty())
            .collect();
        Sending {
            pass,
            paused: world.paused.clone(),
            parcels,
            ack: None,
            routing: Some(self.routing),
            convoy: None,
        }
    }

    /// Returns what is left of the pass.
    fn send(&mut self, mut sending: Sending, world: &mut World) -> Option<Sending> {
        if let Some(routing) = sending.routing.take() {
            self.ledger.use_routing(&sending.pass, routing);
            self.admit_convoy(&mut sending, world);
            return Some(sending);
        }
        self.send_convoy(&mut sending, world);
        (self.ledger).make_room(sending.parcels.iter().map(|parcel| parcel.0));
        let Some((lane, route, events)) = sending.parcels.last_mut() else {
            for &lane in &sending.paused {
                self.ledger
                    .stop(&sending.pass, lane, sending.pass.offsets.start);
            }
            self.ledger.finish(sending.pass);
            return None;
        };
        let next = events.pop_front();
        if let (None, Some(first)) = (&sending.ack, next) {
            sending.ack = self
                .ledger
                .admit(&sending.pass, *lane, first, Route(*route));
        }
        if let (Some(ack), Some(offset)) = (&sending.ack, next) {
            let topics = world.topics(*lane, offset);
            let open = !topics
                .iter()
                .any(|topic| world.closed_topics.contains(topic));
            let over_budget = world.unlucky(30);
            if open && !over_budget && !ack.is_void() {
                for topic in topics {
                    let pipe = self.pipes.entry((*route, topic)).or_default();
                    // Some are kept, as by a sink that writes files.
                    let split = if offset % 3 == 0 {
                        Ack::keep
                    } else {
                        Ack::split
                    };
                    pipe.push_back((*lane, offset, split(ack, offset)));
                }
                return Some(sending);
            }
            self.ledger.stop(&sending.pass, *lane, offset);
        }
        sending.ack.take().into_iter().for_each(Ack::done);
        sending.parcels.pop();
        Some(sending)
    }

    fn admit_convoy(&mut self, sending: &mut Sending, world: &mut World) {
        let Some(&(_, route, _)) = world.rng.choice(&sending.parcels) else {
            return;
        };
        let alike = sending.parcels.iter().filter(|parcel| parcel.1 == route);
        let mut lanes = Vec::from_iter(alike.map(|parcel| (parcel.0, ())));
        lanes.retain(|_| world.rng.u8(..8) > 0);
        let ack = (self.ledger).admit_convoy(&sending.pass, &mut lanes, Route(route));
        sending.convoy = ack.map(|ack| Convoy { route, lanes, ack });
    }

    /// The sink takes all of it, or leaves its lanes to go alone.
    fn send_convoy(&mut self, sending: &mut Sending, world: &mut World) {
        let Some(Convoy { route, lanes, ack }) = sending.convoy.take() else {
            return;
        };
        if world.closed_topics.is_empty() && !ack.is_void() && !world.unlucky(10) {
            let joined = sending
                .parcels
                .extract_if(.., |it| lanes.contains(&(it.0, ())));
            for (lane, _, events) in joined {
                for offset in events {
                    for topic in world.topics(lane, offset) {
                        let pipe = self.pipes.entry((route, topic)).or_default();
                        pipe.push_back((lane, offset, ack.split(offset)));
                    }
                }
            }
        }
        ack.done();
    }

    fn catch_up(&mut self, reader: Option<CatchUp>, world: &mut World) -> Option<CatchUp> {
        let Some(mut reader) = reader else {
            let mut lanes: Vec<_> = self.ledger.behind().collect();
            lanes.sort_unstable();
            lanes.retain(|_| world.rng.bool());
            let position = lanes.iter().map(|&(_, next)| next).min()?;
            let turn = self
                .ledger
                .begin_turn(lanes.into_iter().map(|(lane, _)| lane));
            return Some(CatchUp {
                turn,
                position,
                sending: None,
            });
        };
        let has_lanes = self.ledger.in_turn(reader.turn).next().is_some();
        if let Some(sending) = reader.sending.take() {
            reader.sending = self.send(sending, world);
        } else if has_lanes && reader.position < EVENTS && !world.unlucky(6) {
            let offsets = reader.position..EVENTS.min(reader.position + world.rng.i64(1..25));
            reader.position = offsets.end;
            reader.sending =
                Some(self.compute(self.ledger.begin_catch_up(reader.turn, offsets), world));
        } else {
            self.ledger.end_turn(reader.turn);
            return None;
        }
        Some(reader)
    }

    /// One pipe delivers its first record, or fails them all, some perhaps after they were written.
    fn answer(&mut self, world: &mut World) -> Verdict {
        self.pipes.retain(|_, pipe| !pipe.is_empty());
        let answering = self
            .pipes
            .iter_mut()
            .filter(|((route, _), _)| !world.dead_routes.contains(route));
        let Some((&(_, topic), pipe)) = world.rng.choice(answering.collect::<Vec<_>>()) else {
            return Ok(());
        };
        if world.unlucky(25) {
            let written = world.rng.usize(..=pipe.len());
            let mut failed = pipe.drain(..).take(written);
            return failed.try_for_each(|(lane, offset, _)| world.arrive(lane, topic, offset));
        }
        let (lane, offset, ack) = pipe.pop_front().unwrap();
        ack.done();
        world.arrive(lane, topic, offset)
    }
}

fn lanes() -> impl Iterator<Item = LaneId> {
    RULES.into_iter().chain([REPLAY])
}

fn offset_of(checkpoint: &Checkpoint, lane: LaneId) -> i64 {
    let listed = checkpoint.lanes().find(|&(other, _)| other == lane);
    let unlisted = if lane == REPLAY {
        REPLAYED.start
    } else {
        checkpoint.live
    };
    listed.map_or(unlisted, |(_, offset)| offset)
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}

fn run(seed: u64, checkpoint: fn(&mut Ledger) -> Checkpoint) -> Verdict {
    let mut world = World::new(seed, checkpoint);
    let mut routers = Vec::from_iter(world.claim());
    let upset_one_in = world.rng.u32(10..200);
    for _ in 0..world.rng.u32(200..2000) {
        if routers.is_empty() || world.unlucky(upset_one_in) {
            world.upset(&mut routers);
        } else {
            let router = world.rng.usize(..routers.len());
            routers[router].step(&mut world)?;
        }
    }

    (world.calm, world.store_up) = (true, true);
    world.paused.clear();
    world.closed_topics.clear();
    let owner = routers
        .into_iter()
        .find(|router| router.epoch == world.row.0);
    let mut owner = owner.or_else(|| world.claim()).unwrap();
    let finished = Checkpoint {
        live: EVENTS,
        apart: [(REPLAYED.end, vec![REPLAY])].into(),
    };
    for _ in 0..50_000 {
        owner.step(&mut world)?;
        if world.row.1 == finished {
            return Ok(());
        }
    }
    Err(format!("the lanes never caught up: {:?}", world.row.1))
}

#[test]
fn no_schedule_loses_or_reorders_an_event() {
    for seed in 0..3000 {
        assert_eq!(run(seed, Ledger::checkpoint), Ok(()), "seed {seed}");
    }
}

fn is_caught_losing_events(checkpoint: fn(&mut Ledger) -> Checkpoint) -> bool {
    (0..50).any(|seed| run(seed, checkpoint).is_err_and(|why| why.contains("passes event")))
}

#[test]
fn a_checkpoint_that_forgets_the_lanes_behind_is_caught() {
    assert!(is_caught_losing_events(|ledger| Checkpoint::at(
        ledger.checkpoint().live
    )));
}

#[test]
fn a_checkpoint_that_does_not_wait_for_acknowledgements_is_caught() {
    assert!(is_caught_losing_events(|ledger| Checkpoint {
        live: ledger.live(),
        ..ledger.checkpoint()
    }));
}
