//! The last half hour of each rule's rates and lag, for charts. Each server keeps its own, in memory.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{Extension, Json, extract::State};
use databus_model::{Key, LaneId, Name, RouterActivity, RouterReport, RuleRates, Stored};
use databus_store::Store;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::JoinSet;

use crate::{Problem, Shared, request::Named, status::Coverage, top};

const KEPT: Duration = Duration::from_secs(30 * 60);
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
/// Readings are spaced so that about this many figures are kept, however many rules are busy.
const FIGURES: u32 = 100_000;

/// Oldest first.
#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<VecDeque<Reading>>>);

/// Idle rules and live lanes take no room.
struct Reading {
    at: Timestamp,
    rates: HashMap<String, RuleRates>,
    lane_lags: HashMap<LaneId, i64>,
    source_lags: HashMap<Name, i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Moment {
    #[schemars(with = "String", extend("format" = "date-time"))]
    at: Timestamp,
    #[serde(flatten)]
    rates: RuleRates,
    /// In events, of the lane that was furthest behind. Unknown while no router read the source.
    lag: Option<i64>,
}

pub async fn get(
    State(service): Shared,
    Extension(timeline): Extension<Timeline>,
    Named(key): Named,
) -> Result<Json<Vec<Moment>>, Problem> {
    let rule = service.store.get(&key).await?;
    let readings = timeline.readings();
    let moments = readings.iter().map(|reading| reading.of(&key, &rule));
    Ok(Json(moments.collect()))
}

impl Timeline {
    /// Goes on until what it returns is dropped.
    pub fn record(&self, store: Store) -> JoinSet<()> {
        JoinSet::from_iter([self.clone().follow(store)])
    }

    /// While the store is down, there is a gap.
    async fn follow(self, store: Store) {
        loop {
            let mut pause = SHORTEST_PAUSE;
            if let (Ok(activity), Ok(reports)) =
                (store.fresh_activity().await, store.fresh_reports().await)
            {
                pause = self.add(Reading::new(activity, &reports));
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Returns how long to wait for the next.
    fn add(&self, reading: Reading) -> Duration {
        let figures = reading.rates.len() + reading.lane_lags.len() + reading.source_lags.len();
        let mut readings = self.readings();
        readings.retain(|old| old.at + KEPT > reading.at);
        readings.push_back(reading);
        (KEPT / FIGURES * figures as u32).clamp(SHORTEST_PAUSE, KEPT)
    }

    fn readings(&self) -> MutexGuard<'_, VecDeque<Reading>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reading {
    fn new(activity: Vec<RouterActivity>, reports: &[RouterReport]) -> Self {
        let sources = top::added_up(activity).into_values();
        let mut reading = Self {
            at: Timestamp::now(),
            rates: sources.flat_map(|source| source.rules).collect(),
            lane_lags: HashMap::new(),
            source_lags: HashMap::new(),
        };
        let sources = reports.iter().flat_map(|report| &report.sources);
        for source in BTreeSet::from_iter(sources.map(|source| &source.name)) {
            let coverage = Coverage::of(source, reports);
            let lanes = coverage.lanes().into_values();
            (reading.lane_lags).extend(lanes.map(|report| (report.lane, report.lag.events)));
            (reading.source_lags).extend(coverage.lag().map(|lag| (source.clone(), lag.events)));
        }
        reading
    }

    fn of(&self, key: &Key, rule: &Stored) -> Moment {
        let live = rule.rule().and_then(|it| self.source_lags.get(&it.source));
        let lanes = rule.bindings.lanes.values();
        let lags = lanes.filter_map(|lane| self.lane_lags.get(lane).or(live));
        let rates = self.rates.get(&key.to_string());
        Moment {
            at: self.at,
            rates: rates.copied().unwrap_or_default(),
            lag: lags.max().copied(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_a_bounded_number_of_figures_however_many_rules_are_busy() {
        for (rules, readings) in [(1, 360), (1000, 100), (20_000, 5)] {
            let (timeline, mut at) = (Timeline::default(), Timestamp::UNIX_EPOCH);
            while at < Timestamp::UNIX_EPOCH + 2 * KEPT {
                at += timeline.add(Reading {
                    at,
                    rates: (0..rules)
                        .map(|n| (n.to_string(), RuleRates::default()))
                        .collect(),
                    ..Reading::new(Vec::new(), &[])
                });
            }
            assert_eq!(timeline.readings().len(), readings);
        }
    }
}
