//! The metrics that are read off the router at each scrape, and so end with what they describe.

use std::cmp::Reverse;

use databus_metrics::{self as metrics, OTHERS};
use databus_model::{Lag, LaneReport, LaneState, SourceReport};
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
        of_source(&report);
        of_destinations(&report, &plan);
        of_worst_lanes(&report, &plan, limit);
        of_books(source, &plan, limit);
    }
}

fn of_source(report: &SourceReport) {
    let source = [&*report.name];
    let live = report.owned.iter().map(|owned| owned.lag);
    let all = live.clone().chain(report.lanes.iter().map(|lane| lane.lag));
    let live = live.fold(Lag::default(), Lag::merge);
    let used = all.map(Lag::retention_used).fold(0.0, f64::max);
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
    let mut lanes = Vec::from_iter(own.filter_map(|it| Some((plan.routes.lane(it.lane)?, it))));
    let urgency = |it: &LaneReport| (it.lag.is_expiring(), it.state.is_stuck(), it.lag.seconds);
    lanes.sort_by_key(|(_, report)| Reverse(urgency(report)));
    for (lane, LaneReport { state, lag, .. }) in lanes.into_iter().take(limit) {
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
    // Where all fit, idle rules show as zero, so that `rate` sees their first events.
    if plan.routes.lanes().nth(limit).is_none() {
        for lane in plan.routes.lanes() {
            rows.lanes.entry(lane.id).or_default();
        }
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

fn labels<'a>(source: &'a str, lane: &'a Lane) -> [&'a str; 4] {
    [source, &lane.team, &lane.rule, &lane.destination]
}
