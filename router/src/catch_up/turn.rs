//! A turn: one reading of one partition, for lanes that are behind and whose gates are open.

use std::{
    fmt::Display,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use databus_kafka::{Batch, Error};
use databus_model::{Event, LaneId, Reads, Replay};
use databus_pipeline::Worker;
use foldhash::HashMap;

use super::redrive;
use crate::{
    holds::{Cause, Gate, Gates},
    outlet::Patience,
    partition::{Partition, Progress},
    plan::Plan,
    shipping::{Shipping, stand_in},
    source::{Beyond, Source},
};

const TURNS_IN_A_ROUND: usize = 16;
/// Each rule's plugin time in one batch, in a turn that it shares and in one of its own.
const SHARED_BUDGET: Duration = Duration::from_millis(200);
const OWN_BUDGET: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);

pub struct Turn<'a> {
    source: &'a Source,
    pub partition: Arc<Partition>,
    pub start: i64,
    id: databus_lanes::Turn,
    company: Company,
    /// How many more events a replay's rate allows.
    quota: usize,
}

/// Lanes share a turn only with their own kind.
#[derive(Clone, PartialEq)]
enum Company {
    Ordinary,
    /// The lanes of one slow rule, by its version.
    Slow(u64),
    Replay(i64),
}

struct Waiting {
    lane: LaneId,
    next: i64,
    served: Option<Instant>,
    company: Company,
    slow: bool,
}

/// Begins the turns of one round, for the lanes that have waited longest.
pub fn choose(source: &Source) -> Vec<Turn<'_>> {
    let plan = source.plan.load();
    let (mut gates, mut known) = (None, HashMap::<LaneId, Gate>::default());
    let mut waiting = |progress: &Progress| -> Vec<Waiting> {
        let open = progress.ledger.behind().filter_map(|(lane, next)| {
            let gates = gates.get_or_insert_with(|| Gates::new(source, &plan));
            let gate = known.entry(lane).or_insert_with(|| gates.of(lane));
            let company = company(&plan, progress, lane, gate.slow).filter(|_| gate.open)?;
            Some(Waiting {
                lane,
                next,
                served: progress.served.get(&lane).copied(),
                company,
                slow: gate.slow,
            })
        });
        open.collect()
    };
    let longest_wait = |partition: Arc<Partition>| {
        let served = waiting(&partition.settle(source))
            .iter()
            .map(|lane| lane.served)
            .min()?;
        Some((served, partition))
    };
    let mut partitions: Vec<_> = source
        .owned()
        .into_iter()
        .filter_map(longest_wait)
        .collect();
    partitions.sort_by_key(|(served, _)| *served);

    let mut turns = Vec::<Turn>::new();
    for (_, partition) in partitions.into_iter().take(TURNS_IN_A_ROUND) {
        let mut progress = partition.progress.lock();
        let lanes = waiting(&progress);
        let Some(leader) = lanes.iter().min_by_key(|lane| (lane.served, lane.next)) else {
            continue;
        };
        let fits = turns
            .first()
            .is_none_or(|first| !leader.slow && first.partition.reads == partition.reads);
        if fits && !partition.is_closed() {
            turns.push(Turn::begin(
                source,
                &partition,
                &mut progress,
                leader,
                &lanes,
            ));
            if leader.slow {
                break;
            }
        }
    }
    turns
}

/// `None` for a replay that must wait for its rate.
fn company(plan: &Plan, progress: &Progress, lane: LaneId, slow: bool) -> Option<Company> {
    match plan.replay(lane) {
        Some(replay) => progress
            .replays
            .get(&replay.id)?
            .quota()
            .map(|_| Company::Replay(replay.id)),
        None if slow => Some(Company::Slow(
            plan.lane(lane).map_or(0, |lane| lane.version),
        )),
        None => Some(Company::Ordinary),
    }
}

impl<'a> Turn<'a> {
    /// Lanes ahead of the leader come along from where the reading reaches them.
    fn begin(
        source: &'a Source,
        partition: &Arc<Partition>,
        progress: &mut Progress,
        leader: &Waiting,
        lanes: &[Waiting],
    ) -> Self {
        let along = lanes
            .iter()
            .filter(|lane| lane.company == leader.company && lane.next >= leader.next);
        let id = progress.ledger.begin_turn(along.map(|lane| lane.lane));
        progress.turns_open += 1;
        let quota = match leader.company {
            Company::Replay(replay) => progress.replays[&replay].quota().unwrap_or(1),
            _ => usize::MAX,
        };
        let (partition, company) = (partition.clone(), leader.company.clone());
        Self {
            source,
            partition,
            start: leader.next,
            id,
            company,
            quota,
        }
    }

    /// Routes one batch. Returns whether the turn wants the next.
    pub fn read(&mut self, batch: &Batch, worker: &mut Worker, deadline: Instant) -> bool {
        let plan = self.source.plan.load_full();
        let replay = plan
            .replays
            .iter()
            .find(|replay| self.company == Company::Replay(replay.id));
        if self.partition.is_closed()
            || replay.is_none() && matches!(self.company, Company::Replay(_))
        {
            return false;
        }
        let mut records: Vec<_> = batch.events().collect();
        let end = records
            .get(self.quota)
            .map_or(batch.offsets.end, |beyond| beyond.offset);
        records.truncate(self.quota);
        self.quota -= records.len();
        self.source.meters.reread.add(records.len());

        let mut reading = Reading {
            plan: &plan,
            replay: replay.map(Arc::as_ref),
            covers: batch.offsets.start..end,
            offsets: records.iter().map(|record| record.offset).collect(),
            events: &records,
            only: Vec::new(),
        };
        match replay.filter(|replay| replay.reads == Reads::DeadLetters) {
            None => self.route(&reading, worker, deadline),
            Some(replay) => {
                match redrive::open(self.source, &self.partition, &plan, replay, &records) {
                    Ok(letters) => {
                        let events: Vec<_> = letters.iter().map(redrive::Opened::event).collect();
                        reading.offsets = letters.iter().map(redrive::Opened::offset).collect();
                        reading.only = letters.iter().map(|letter| letter.only).collect();
                        self.route(
                            &Reading {
                                events: &events,
                                ..reading
                            },
                            worker,
                            deadline,
                        );
                    }
                    Err(error) => {
                        self.postpone(&error);
                        return false;
                    }
                }
            }
        }

        let progress = &mut *self.partition.progress.lock();
        if let Some(state) = replay.and_then(|replay| progress.replays.get_mut(&replay.id)) {
            state.spend(records.len());
        }
        let goes_on = progress
            .ledger
            .in_turn(self.id)
            .any(|(_, next)| next == end);
        let near = progress.ledger.begun() - end <= 2 * (end - batch.offsets.start);
        self.partition.want_meeting(
            progress,
            goes_on && near && self.company == Company::Ordinary,
        );
        goes_on && self.quota > 0
    }

    fn route(&self, reading: &Reading, worker: &mut Worker, deadline: Instant) {
        let Reading {
            plan,
            replay,
            events,
            offsets,
            only,
            ..
        } = reading;
        let pass = {
            let mut progress = self.partition.progress.lock();
            self.mark_served(&mut progress, reading.covers.end);
            progress.landmarks.note(
                reading.covers.start,
                events.first().map(|event| event.timestamp),
            );
            progress
                .ledger
                .begin_catch_up(self.id, reading.covers.clone())
        };
        let wants = |lane, index: usize| {
            only.get(index)
                .copied()
                .flatten()
                .is_none_or(|only| only == lane)
                && stand_in(*replay, lane).is_some_and(|lane| pass.wants(lane, offsets[index]))
        };
        let budget = if self.company == Company::Ordinary {
            SHARED_BUDGET
        } else {
            OWN_BUDGET
        };
        let output = worker.run(&plan.routes, events, wants, budget);
        let shipping = Shipping {
            source: self.source,
            partition: &self.partition,
            plan,
            pass: &pass,
            replay: *replay,
            events,
            offsets,
            patience: Patience::Until(deadline),
        };
        shipping.ship(&output);
        self.partition.progress.lock().ledger.finish(pass);
    }

    /// After a failed fetch. Lanes that retention has overtaken go on from the earliest offset.
    pub fn recover(&self, offset: i64, error: Error) {
        let beyond = if error.is_out_of_range() {
            self.source.locate(&self.partition, offset)
        } else {
            Err(error)
        };
        let start = match beyond {
            Ok(Beyond::Start(start)) => start,
            Ok(Beyond::End(end)) => {
                return self.postpone(&format!("{} now ends at {end}", self.partition.id()));
            }
            Err(error) => return self.postpone(&error),
        };
        let ledger = &mut self.partition.progress.lock().ledger;
        let mut overtaken = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (lane, next) in ledger.in_turn(self.id).filter(|&(_, next)| next < start) {
            overtaken.entry(next).or_default().push(lane);
        }
        for (from, lanes) in overtaken {
            self.source
                .report_gap(self.partition.id(), from, start, lanes);
        }
        ledger.finish(ledger.begin_catch_up(self.id, offset..start));
    }

    /// Leaves the lanes alone for a while, because the partition cannot be read.
    pub fn postpone(&self, why: &dyn Display) {
        let (plan, mut progress) = (self.source.plan.load(), self.partition.progress.lock());
        self.mark_served(&mut progress, i64::MAX);
        for (lane, _) in progress.ledger.in_turn(self.id) {
            let cause = Cause::Unready {
                reason: format!("cannot read the source: {why}"),
                retry_at: Instant::now() + RETRY,
            };
            self.source.holds.put(&plan, lane, cause);
        }
    }

    fn mark_served(&self, progress: &mut Progress, below: i64) {
        let (now, lanes) = (Instant::now(), progress.ledger.in_turn(self.id));
        progress.served.extend(
            lanes
                .filter(|&(_, next)| next < below)
                .map(|(lane, _)| (lane, now)),
        );
    }
}

/// The events of one batch that a turn routes.
struct Reading<'a> {
    plan: &'a Plan,
    replay: Option<&'a Replay>,
    covers: Range<i64>,
    events: &'a [Event<'a>],
    offsets: Vec<i64>,
    /// In a redrive: for each event, the one lane that it failed on, if it was only one.
    only: Vec<Option<LaneId>>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let progress = &mut *self.partition.progress.lock();
        progress.ledger.end_turn(self.id);
        progress.turns_open -= 1;
        self.partition.want_meeting(progress, false);
    }
}
