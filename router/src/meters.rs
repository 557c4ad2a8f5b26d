//! Every metric that the router exports.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use databus_model::{LaneState, Name, Revision, SourceReport, Totals};
use metrics::{Counter, counter, gauge};

use crate::activity::Counters;

pub struct SourceMeters {
    pub read: Meter,
    pub reread: Meter,
    pub sent: Meter,
    pub dropped: Meter,
    pub dead_letters: Meter,
    pub lost: Meter,
    pub activity: Counters,
}

/// A counter that can be read back, for the router's report.
pub struct Meter {
    total: AtomicU64,
    exported: Counter,
}

impl SourceMeters {
    pub fn new(source: &Name) -> Self {
        let meter = |name: &'static str| Meter {
            total: AtomicU64::new(0),
            exported: counter!(name, "source" => source.to_string()),
        };
        Self {
            read: meter("databus_events_read_total"),
            reread: meter("databus_events_reread_total"),
            sent: meter("databus_deliveries_total"),
            dropped: meter("databus_dropped_total"),
            dead_letters: meter("databus_dead_letters_total"),
            lost: meter("databus_offsets_lost_total"),
            activity: Counters::default(),
        }
    }

    pub fn totals(&self) -> Totals {
        Totals {
            read: self.read.total.load(Relaxed),
            delivered: self.sent.total.load(Relaxed),
            dropped: self.dropped.total.load(Relaxed),
            dead_letters: self.dead_letters.total.load(Relaxed),
        }
    }
}

impl Meter {
    pub fn add(&self, count: usize) {
        if count > 0 {
            self.total.fetch_add(count as u64, Relaxed);
            self.exported.increment(count as u64);
        }
    }
}

pub fn revision_loaded(revision: Revision) {
    gauge!("databus_revision").set(revision.0 as f64);
}

pub fn rebalanced(source: &Name) {
    counter!("databus_rebalances_total", "source" => source.to_string()).increment(1);
}

pub fn reported(report: &SourceReport) {
    let source = report.name.to_string();
    let lag: i64 = report.owned.iter().map(|owned| owned.lag.events).sum();
    gauge!("databus_live_lag_events", "source" => source.clone()).set(lag as f64);
    gauge!("databus_partitions_owned", "source" => source.clone()).set(report.owned.len() as f64);
    let states = [
        ("catching_up", LaneState::CatchingUp),
        ("loading", LaneState::Loading),
        ("held", LaneState::Held),
        ("broken", LaneState::Broken),
        ("paused", LaneState::Paused),
    ];
    for (label, state) in states {
        let lanes = report
            .lanes
            .iter()
            .filter(|lane| lane.state == state)
            .count();
        gauge!("databus_lanes", "source" => source.clone(), "state" => label).set(lanes as f64);
    }
}
