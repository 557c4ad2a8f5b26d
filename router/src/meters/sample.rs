//! The metrics that are read off the router at each scrape, and so end with what they describe.

use std::cmp::Reverse;

use databus_metrics::{self as metrics, OTHERS};
use databus_model::{Lag, LaneState, SourceReport};
use databus_pipeline::Lane;
use foldhash::HashMap;

use crate::{Shared, books::Counts, plan::Plan, reporter::source_report, source::Source};

const STATES: [(&str, LaneState); 5] = [
    ("catching_up", LaneState::CatchingUp),
    ("loading", LaneState::Loading),
    ("held", LaneState::Held),
    ("broken", LaneState::Broken),
    ("paused", LaneState::Paused),
];

pub fn sample(shared: &Shared) {
    let Some(loaded) = shared.loaded.load_full() else {
        return;
    };
    metrics::REVISION.of([]).set(loaded.revision.0 as f64);
    let limit = shared.options.lanes_with_metrics;
    for source in &loaded.sources {
        let plan = source.plan.load_full();
        let report = source_report(source, &plan);
        of_source(&report, &plan);
        of_destinations(&report, &plan);
        of_worst_lanes(&report, &plan, limit);
        of_books(source, &plan, limit);
    }
}

fn of_source(report: &SourceReport, plan: &Plan) {
    let source = [&*report.name];
    let live = live_lag(report);
    let own = (report.lanes.iter()).filter(|lane| plan.replay(lane.lane).is_none());
    let all = (report.owned.iter().map(|owned| owned.lag)).chain(own.map(|lane| lane.lag));
    let used = all.map(|lag| lag.retention_used).fold(0.0, f64::max);
    for (metric, value) in [
        (metrics::SOURCE_UP, f64::from(report.problem.is_none())),
        (metrics::PARTITIONS, report.partitions.unwrap_or(0) as f64),
        (metrics::PARTITIONS_OWNED, report.owned.len() as f64),
        (metrics::LIVE_LAG_EVENTS, live.events as f64),
        (metrics::LIVE_LAG_SECONDS, live.seconds as f64),
        (metrics::RETENTION_USED, used),
    ] {
        metric.of(source).set(value);
    }
}

fn of_destinations(report: &SourceReport, plan: &Plan) {
    let names = plan.outlets.keys().map(|name| &**name);
    let mut counts = HashMap::from_iter(names.map(|name| (name, [0; STATES.len()])));
    for lane in &report.lanes {
        // A source's own dead letters have no destination.
        let destination = plan.lane(lane.lane).map_or("", |lane| &lane.destination);
        let states = counts.entry(destination).or_default().iter_mut();
        for (count, (_, state)) in states.zip(STATES) {
            *count += u32::from(lane.state == state);
        }
    }
    for (destination, counts) in counts {
        for (count, (state, _)) in counts.into_iter().zip(STATES) {
            let labels = [&report.name, destination, state];
            metrics::LANES.of(labels).set(count);
        }
    }
}

/// Replays are left out: they are behind by design.
fn of_worst_lanes(report: &SourceReport, plan: &Plan, limit: usize) {
    let own = report.lanes.iter();
    let own = own.filter_map(|it| Some((it.lane, (plan.routes.lane(it.lane)?, it.state, it.lag))));
    let live = live_lag(report);
    let in_step = all_if_few(plan, limit).map(|lane| (lane.id, (lane, LaneState::Live, live)));
    let mut lanes = Vec::from_iter(HashMap::from_iter(in_step.chain(own)).into_values());
    lanes.sort_by_key(|(lane, state, lag)| {
        (
            Reverse((lag.is_expiring(), state.is_stuck(), lag.seconds)),
            lane.id,
        )
    });
    for (lane, state, lag) in lanes.into_iter().take(limit) {
        let labels = labels(&report.name, lane);
        metrics::LANE_HELD
            .of(labels)
            .set(f64::from(state.is_stuck()));
        metrics::LANE_LAG_EVENTS.of(labels).set(lag.events as f64);
        metrics::LANE_LAG_SECONDS.of(labels).set(lag.seconds as f64);
        if let Some(left) = lag.retention_seconds {
            metrics::LANE_RETENTION.of(labels).set(left as f64);
        }
    }
}

fn of_books(source: &Source, plan: &Plan, limit: usize) {
    let (name, mut rows) = (&source.definition.name, source.meters.series.snapshot());
    let undecodable = metrics::EVENTS_UNDECODABLE.of([name]);
    undecodable.increment(rows.undecodable);
    for lane in all_if_few(plan, limit) {
        rows.lanes.entry(lane.id).or_default();
    }
    for (&lane, counts) in &rows.lanes {
        if let Some(lane) = plan.routes.lane(lane) {
            of_row(labels(name, lane), counts);
        }
    }
    for (destination, counts) in &rows.others {
        of_row([name, OTHERS, OTHERS, destination], counts);
    }
}

fn of_row(labels: [&str; 4], counts: &Counts) {
    for (metric, count) in [
        (metrics::MATCHED, counts.matched),
        (metrics::DELIVERED, counts.settled.delivered),
        (metrics::DROPPED, counts.settled.dropped),
        (metrics::DEAD_LETTERED, counts.settled.dead_lettered),
        (metrics::RELEASED, counts.released),
    ] {
        metric.of(labels).increment(count);
    }
    metrics::PENDING.of(labels).set(counts.pending() as f64);
    metrics::STEP_SECONDS.of(labels).add(counts.step_time);
}

/// Where every lane fits, idle ones show too, so that `rate` sees their first events.
fn all_if_few(plan: &Plan, limit: usize) -> impl Iterator<Item = &Lane> {
    let all_fit = plan.routes.lanes().nth(limit).is_none();
    plan.routes.lanes().take_while(move |_| all_fit)
}

fn live_lag(report: &SourceReport) -> Lag {
    let partitions = report.owned.iter().map(|owned| owned.lag);
    partitions.fold(Lag::default(), Lag::merge)
}

fn labels<'a>(source: &'a str, lane: &'a Lane) -> [&'a str; 4] {
    [source, &lane.team, &lane.rule, &lane.destination]
}
