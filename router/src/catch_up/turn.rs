//! A turn: one reading of one partition, for lanes that are behind and whose gates are open.

use std::{
    collections::BTreeMap,
    fmt::Display,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use databus_kafka::{Batch, Error};
use databus_model::{Event, LaneId, Reads, Replay};
use databus_pipeline::{Cause::OverBudget, Output, Worker};

use super::{
    crew::Crew,
    redrive,
    schedule::{Company, Served},
};
use crate::{
    holds::{Cause, Slow},
    partition::{Partition, Progress},
    patience::Patience,
    plan::Plan,
    quota::{Ration, Reader},
    recovery,
    shipping::{Shipping, stand_in},
    source::{Beyond, Source},
};

const RETRY: Duration = Duration::from_secs(1);
/// A slow rule gets this long for a batch, even if reading it used up the round.
const LEAST_TIME: Duration = Duration::from_millis(500);
const REGISTRY_PATIENCE: Duration = Duration::from_millis(20);

pub struct Turn<'a> {
    source: &'a Source,
    pub partition: Arc<Partition>,
    pub start: i64,
    id: databus_lanes::Turn,
    company: Company,
    from_lowest: bool,
    /// How many more events a replay's rate allows.
    quota: usize,
}

impl<'a> Turn<'a> {
    /// Starts at the lowest of the lanes' offsets. The others come along from where it reaches them.
    pub fn begin(
        source: &'a Source,
        partition: &Arc<Partition>,
        progress: &mut Progress,
        company: Company,
        lanes: &[(LaneId, i64)],
        from_lowest: bool,
    ) -> Self {
        progress.turns_open += 1;
        Self {
            source,
            partition: partition.clone(),
            start: lanes
                .iter()
                .map(|&(_, next)| next)
                .min()
                .unwrap_or_default(),
            id: progress
                .ledger
                .begin_turn(lanes.iter().map(|&(lane, _)| lane)),
            company,
            from_lowest,
            quota: progress.quota(company.replay).unwrap_or(1),
        }
    }

    /// Routes one batch. Returns whether the turn wants the next.
    pub fn read(&mut self, batch: &Batch, crew: &mut Crew, deadline: Instant) -> bool {
        let plan = self.source.plan.load_full();
        let replay = plan
            .replays
            .iter()
            .find(|replay| self.company.replay == Some(replay.id));
        if self.partition.is_closed() || replay.is_none() && self.company.replay.is_some() {
            return false;
        }
        let mut records: Vec<_> = batch.events().collect();
        let end = records
            .get(self.quota)
            .map_or(batch.offsets.end, |beyond| beyond.offset);
        records.truncate(self.quota);
        self.quota -= records.len();
        self.source.meters.reread.increment(records.len() as u64);

        let mut reading = Reading {
            plan: &plan,
            replay: replay.map(Arc::as_ref),
            covers: batch.offsets.start..end,
            offsets: records.iter().map(|record| record.offset).collect(),
            events: &records,
            only: Vec::new(),
        };
        match replay.filter(|replay| replay.reads == Reads::DeadLetters) {
            None if !self.has_schemas(&plan, &records) => return false,
            None => self.route(&reading, crew, deadline),
            Some(replay) => {
                match redrive::open(self.source, &self.partition, &plan, replay, &records) {
                    Ok(letters) => {
                        let events: Vec<_> = letters.iter().map(redrive::Opened::event).collect();
                        if !self.has_schemas(&plan, &events) {
                            return false;
                        }
                        reading.offsets = letters.iter().map(redrive::Opened::offset).collect();
                        reading.only = letters.iter().map(|letter| letter.only).collect();
                        self.route(
                            &Reading {
                                events: &events,
                                ..reading
                            },
                            crew,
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
        if let Some(state) = replay.and_then(|replay| progress.replays.get(&replay.id)) {
            state.spend(records.len());
        }
        let goes_on = progress
            .ledger
            .in_turn(self.id)
            .any(|(_, next)| next == end);
        let near = progress.ledger.begun() - end <= 2 * (end - batch.offsets.start);
        self.partition
            .want_meeting(progress, goes_on && near && replay.is_none());
        goes_on && self.quota > 0
    }

    /// Postpones the turn rather than wait for the registry, since other sources need this reader.
    fn has_schemas(&self, plan: &Plan, events: &[Event]) -> bool {
        let decoder = plan.routes.decoder();
        let prepared = decoder.map(|it| it.prepare(events.iter().copied(), REGISTRY_PATIENCE));
        (prepared.transpose().inspect_err(|why| self.postpone(why))).is_ok()
    }

    fn route(&self, reading: &Reading, crew: &mut Crew, deadline: Instant) {
        let Reading {
            plan,
            replay,
            events,
            offsets,
            only,
            ..
        } = reading;
        let whole = {
            let mut progress = self.partition.progress.lock();
            self.mark_served(&mut progress);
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
                && stand_in(*replay, lane).is_some_and(|lane| whole.wants(lane, offsets[index]))
        };
        let ration = Ration {
            quotas: &plan.quotas,
            reader: match self.company.slow {
                Some(Slow::Plugins(_)) => Reader::Own,
                _ => Reader::Shared,
            },
        };
        let among = |lane| stand_in(*replay, lane).is_some_and(|lane| whole.meets(lane));
        let (began, failed) = (Instant::now(), AtomicBool::new(false));
        let route = |worker: &mut Worker, part: Range<usize>| {
            let wants = |lane, index| wants(lane, part.start + index);
            let events = &events[part.clone()];
            let run = |it: &mut Worker| it.run_among(&plan.routes, events, among, wants, ration);
            recovery::run_pipeline(self.source, worker, run).unwrap_or_else(|| {
                failed.store(true, Relaxed);
                Output::default()
            })
        };
        // Rules that share a turn need their budgets for the whole batch, to tell the slow apart.
        let parts = match ration.reader == Reader::Own && !events.is_empty() {
            true => crew.together(events.len(), deadline.max(began + LEAST_TIME), route),
            false => crew.alone(events.len(), route),
        };
        if failed.into_inner() {
            return self.postpone(&"a worker failed on it");
        }
        // Parts are too short to use up a budget, which is what keeps a slow rule apart.
        if ration.reader == Reader::Own && began.elapsed() > Reader::Shared.rule_budget() {
            self.hold(Cause::Pipeline(OverBudget));
        }

        let mut from = reading.covers.start;
        for (part, output) in parts {
            let to = offsets.get(part.end).unwrap_or(&reading.covers.end);
            let covers = std::mem::replace(&mut from, *to)..*to;
            let pass = (self.partition.progress.lock().ledger).begin_catch_up(self.id, covers);
            let shipping = Shipping {
                source: self.source,
                partition: &self.partition,
                plan,
                pass: &pass,
                replay: *replay,
                events: &events[part.clone()],
                offsets: &offsets[part],
                patience: Patience::Until(deadline),
                ration,
            };
            shipping.ship(&output);
            self.partition.progress.lock().ledger.finish(pass);
        }
    }

    /// After a failed fetch. Lanes that retention has overtaken go on from the earliest offset.
    pub fn recover(&self, offset: i64, error: Error) {
        let beyond = if error.is_out_of_range() {
            self.source.locate(&self.partition, offset)
        } else {
            Err(error)
        };
        let start = match beyond {
            Ok(Beyond::Start(_)) if self.replaces_files() => {
                let why =
                    "Kafka has deleted events that only the old files hold: cancel the replay";
                return self.hold(Cause::Hopeless(why));
            }
            Ok(Beyond::Start(start)) => start,
            Ok(Beyond::End(end)) => {
                return self.postpone(&format!("{} now ends at {end}", self.partition.id()));
            }
            Err(error) => return self.postpone(&error),
        };
        let ledger = &mut self.partition.progress.lock().ledger;
        let mut overtaken = BTreeMap::<_, Vec<_>>::new();
        for (lane, next) in ledger.in_turn(self.id).filter(|&(_, next)| next < start) {
            overtaken.entry(next).or_default().push(lane);
        }
        let lanes = foldhash::HashSet::from_iter(overtaken.values().flatten().copied());
        (self.partition.books).release(self.source, |lane| lanes.contains(&lane));
        for (from, lanes) in overtaken {
            self.source
                .report_gap(self.partition.id(), from, start, lanes);
        }
        ledger.finish(ledger.begin_catch_up(self.id, offset..start));
    }

    /// Leaves the lanes alone for a while, because the partition cannot be read.
    pub fn postpone(&self, why: &dyn Display) {
        self.hold(Cause::Unready {
            reason: format!("cannot read the source: {why}"),
            retry_at: Instant::now() + RETRY,
        });
    }

    fn hold(&self, cause: Cause) {
        let (plan, mut progress) = (self.source.plan.load(), self.partition.progress.lock());
        self.mark_served(&mut progress);
        for (lane, _) in progress.ledger.in_turn(self.id) {
            self.source.holds.put(&plan, lane, cause.clone());
        }
    }

    fn replaces_files(&self) -> bool {
        let plan = self.source.plan.load();
        let mut replays = plan.replays.iter();
        replays.any(|replay| replay.replaces && self.company.replay == Some(replay.id))
    }

    fn mark_served(&self, progress: &mut Progress) {
        let served = Served {
            at: Instant::now(),
            from_lowest: self.from_lowest,
        };
        progress.served.insert(self.company, served);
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
