//! Tells the store how this router and its lanes are doing.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use databus_metrics::DATABASE_UP;
use databus_model::{
    Lag, LaneId, LaneReport, LaneState, PartitionReport, PluginLog, Reads, RouterReport,
    SourceReport,
};
use databus_sink::Standing;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{Shared, activity::Window, holds::Gates, loader::Loaded, plan::Plan, source::Source};

const INTERVAL: Duration = Duration::from_secs(1);
const MAX_WAITING_LOGS: usize = 10_000;

/// Lines that wait for the next report.
#[derive(Default)]
pub struct PluginLogs(Mutex<Vec<PluginLog>>);

/// What was last logged about a lane.
#[derive(Clone, Copy, Default, PartialEq)]
struct Alarm {
    stuck: bool,
    expiring: bool,
}

struct Reporter<'a> {
    shared: &'a Shared,
    name: String,
    alarms: HashMap<(i64, LaneId), Alarm>,
    window: Window,
}

pub fn run(shared: &Arc<Shared>) {
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let name = format!("{host}-{}", std::process::id());
    let mut reporter = Reporter {
        shared,
        name,
        alarms: HashMap::default(),
        window: Window::new(),
    };
    while !shared.drained.load(Relaxed) {
        // A store that is down is already logged, by whoever needs it more.
        if let Some(loaded) = shared.loaded.load_full() {
            let outcome = reporter.report(&loaded);
            DATABASE_UP.of([]).set(f64::from(outcome.is_ok()));
            if let Err(error) = outcome {
                tracing::debug!(%error, "cannot report");
            }
        }
        shared.news.wait(INTERVAL);
    }
    if let Err(error) = shared.runtime.block_on(shared.store.retire(&reporter.name)) {
        tracing::debug!(%error, "cannot retire");
    }
}

impl Reporter<'_> {
    fn report(&mut self, loaded: &Loaded) -> Result<()> {
        let before = std::mem::take(&mut self.alarms);
        let mut report = RouterReport {
            router: self.name.clone(),
            revision: loaded.revision,
            sources: Vec::new(),
        };
        let mut replaying = false;
        for source in &loaded.sources {
            let plan = source.plan.load();
            let of_source = source_report(source, &plan);
            for lane in &of_source.lanes {
                let key = (source.id, lane.lane);
                self.alarms.insert(
                    key,
                    raise_alarm(&plan, lane, before.get(&key).copied().unwrap_or_default()),
                );
            }
            replaying |= !plan.replays.is_empty();
            report.sources.push(of_source);
        }
        let (store, logs) = (
            &self.shared.store,
            std::mem::take(&mut *self.shared.plugin_logs.0.lock()),
        );
        self.shared.runtime.block_on(async {
            store.report(&report).await?;
            if let Some(activity) = self.window.close(loaded) {
                store.report_activity(&self.name, &activity).await?;
            }
            if !logs.is_empty() {
                store.append_plugin_logs(&logs).await?;
            }
            if replaying {
                store.finish_replays().await?;
            }
            Ok(())
        })
    }
}

pub fn source_report(source: &Source, plan: &Plan) -> SourceReport {
    let (mut owned, mut behind) = (Vec::new(), BTreeMap::<LaneId, Lag>::new());
    let standings = standings(source, plan);
    let failing = failing_lanes(source, plan);
    for partition in source.owned() {
        let (progress, end) = (partition.progress.lock(), partition.end.load(Relaxed));
        let (live, checkpoint) = (progress.ledger.live(), &progress.checkpoint);
        let lag = |offset, end| progress.landmarks.lag(offset, end, progress.retention);
        for (lane, offset) in checkpoint.lanes() {
            // Events that wait in an open file or batch are no backlog.
            let standing = plan.lane(lane).and_then(|own| standings.get(&own.id));
            let gathers = standing.is_some_and(|standing| !standing.is_late);
            let offset = match gathers && !failing.contains_key(&lane) {
                true => progress.ledger.given(lane),
                false => offset,
            };
            let replay_end = plan
                .replay(lane)
                .and_then(|replay| progress.replays.get(&replay.id))
                .map(|state| state.end);
            if plan.has(lane) && offset < replay_end.unwrap_or(checkpoint.live) {
                let total = behind.entry(lane).or_default();
                *total = total.merge(lag(offset, replay_end.unwrap_or(end.max(live))));
            }
        }
        if partition.reads == Reads::Source {
            owned.push(PartitionReport {
                partition: partition.id().clone(),
                lag: lag(live, end),
            });
        }
    }
    source.holds.retain(|lane| behind.contains_key(&lane));
    let health = source.health.lock();
    SourceReport {
        name: source.definition.name.clone(),
        problem: health.problem(),
        warning: health.warning(),
        is_paced: health.is_paced,
        missing_topics: health.missing_topics.clone(),
        partitions: health.partition_count,
        owned,
        lanes: lane_reports(source, plan, behind, &failing),
        guarantees: (standings.iter())
            .filter_map(|(&lane, standing)| Some((lane, standing.guarantee?)))
            .collect(),
        totals: source.meters.totals(),
    }
}

/// The lanes that are behind, and those that would be if an event came.
fn lane_reports(
    source: &Source,
    plan: &Plan,
    mut lanes: BTreeMap<LaneId, Lag>,
    failing: &HashMap<LaneId, String>,
) -> Vec<LaneReport> {
    for lane in plan
        .routes
        .stopped()
        .map(|(lane, _)| lane)
        .chain(failing.keys().copied())
    {
        lanes.entry(lane).or_default();
    }
    let gates = Gates::new(source, plan);
    let report = |(lane, lag)| {
        let gate = gates.of(lane);
        match failing
            .get(&lane)
            .filter(|_| gate.state == LaneState::CatchingUp)
        {
            Some(reason) => LaneReport {
                lane,
                state: LaneState::Held,
                reason: Some(reason.clone()),
                by_plugin: false,
                lag,
            },
            None => LaneReport {
                lane,
                state: gate.state,
                reason: gate.reason,
                by_plugin: gate.by_plugin,
                lag,
            },
        }
    };
    lanes.into_iter().map(report).collect()
}

/// Of the rules' lanes that gather events.
fn standings(source: &Source, plan: &Plan) -> HashMap<LaneId, Standing> {
    let lanes = plan.routes.gathering_lanes();
    lanes
        .filter_map(|own| Some((own.id, source.outlet(plan, own.id)?.sink.standing(own))))
        .collect()
}

/// The lanes whose files, endpoints or topics take nothing now, with the reason.
fn failing_lanes(source: &Source, plan: &Plan) -> HashMap<LaneId, String> {
    let gathering = plan.routes.gathering_lanes();
    let of_replays = plan.replays.iter().flat_map(|replay| replay.lanes.values());
    let lanes = gathering.map(|lane| lane.id).chain(of_replays.copied());
    let troubled = lanes.filter_map(|id| Some((id, source.outlet(plan, id)?.sink.trouble(id)?)));
    troubled.chain(lanes_of_failing_topics(plan)).collect()
}

fn lanes_of_failing_topics(plan: &Plan) -> HashMap<LaneId, String> {
    let topics = plan.outlets.iter().flat_map(|(destination, outlet)| {
        let failing = outlet.sink.failing().into_iter();
        failing.map(move |closed| ((destination, closed.topic), closed.reason))
    });
    let topics: HashMap<_, _> = topics.collect();
    if topics.is_empty() {
        return HashMap::default();
    }
    let failing = plan.routes.lanes().filter_map(|lane| {
        let reason = |topic: &Arc<str>| topics.get(&(&lane.destination, topic.clone()));
        Some((lane.id, lane.fixed_topics.iter().find_map(reason)?.clone()))
    });
    failing.collect()
}

/// Logs a lane's trouble when it starts, not at every report.
fn raise_alarm(plan: &Plan, report: &LaneReport, before: Alarm) -> Alarm {
    let left = report.lag.retention_seconds;
    let alarm = Alarm {
        stuck: report.state.is_stuck(),
        expiring: report.lag.is_expiring(),
    };
    let lane = || match plan.lane(report.lane) {
        Some(lane) => format!("{}/{} to {}", lane.team, lane.rule, lane.destination),
        None => "undecodable events".to_owned(),
    };
    if alarm.stuck && !before.stuck {
        tracing::warn!(lane = lane(), "held: {}", report.discreet_reason());
    }
    if alarm.expiring && !before.expiring {
        tracing::warn!(
            lane = lane(),
            seconds_left = left,
            "retention is about to overtake it"
        );
    }
    alarm
}

impl PluginLogs {
    pub fn add(&self, lines: Vec<PluginLog>) {
        if !lines.is_empty() {
            let mut waiting = self.0.lock();
            let room = MAX_WAITING_LOGS - waiting.len();
            waiting.extend(lines.into_iter().take(room));
        }
    }
}
