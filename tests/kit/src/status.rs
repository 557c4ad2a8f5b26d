//! What `databus status -o json` says, and waiting for it to say something.

use serde::Deserialize;

use crate::{Client, Method, TEAM, eventually};

#[derive(Debug, Deserialize)]
pub struct Status {
    pub lanes: Vec<LaneStatus>,
    gaps: Vec<Gap>,
}

#[derive(Debug, Deserialize)]
pub struct LaneStatus {
    pub rule: String,
    pub state: String,
    pub reason: Option<String>,
    pub lag: Option<Lag>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Lag {
    pub events: u64,
    pub seconds: i64,
    pub retention_seconds: Option<i64>,
}

#[derive(Debug, Deserialize)]
struct Gap {
    from: i64,
    to: i64,
}

impl Status {
    /// The first offset of each gap, and the first after it.
    pub fn gaps(&self) -> Vec<(i64, i64)> {
        self.gaps.iter().map(|gap| (gap.from, gap.to)).collect()
    }
}

impl LaneStatus {
    pub fn lags_by(&self, events: u64) -> bool {
        self.lag.is_some_and(|lag| lag.events == events)
    }
}

impl Client {
    #[track_caller]
    pub fn status(&self) -> Status {
        serde_json::from_str(&self.http(Method::GET, "/api/v1/status", "")).unwrap()
    }

    /// The rule's lane that is worst off.
    #[track_caller]
    pub fn lane(&self, rule: &str) -> LaneStatus {
        let mut lanes = self.status().lanes.into_iter();
        lanes
            .find(|lane| lane.rule == format!("{TEAM}/{rule}"))
            .unwrap()
    }

    #[track_caller]
    pub fn await_state(&self, rule: &str, state: &str) {
        eventually(|| self.lane(rule), |lane| lane.state == state);
    }

    /// Waits until the rule is held for a reason that mentions `cause`.
    #[track_caller]
    pub fn await_held(&self, rule: &str, cause: &str) {
        let explained =
            |lane: &LaneStatus| lane.reason.as_ref().is_some_and(|why| why.contains(cause));
        eventually(
            || self.lane(rule),
            |lane| lane.state == "held" && explained(lane),
        );
    }

    /// Waits until every lane is live, with no lag.
    #[track_caller]
    pub fn await_caught_up(&self) {
        let settled = |lane: &LaneStatus| lane.state == "live" && lane.lags_by(0);
        eventually(|| self.status(), |status| status.lanes.iter().all(settled));
    }
}
