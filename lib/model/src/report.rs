//! What routers tell the store about themselves, for `status` and `apply --wait`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Guarantee, LaneId, Name, PartitionId, Revision};

/// Written about once a second, and at once when the router starts to run a new revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouterReport {
    pub router: String,
    /// Every batch that the router starts from now on uses this revision or a later one.
    pub revision: Revision,
    pub sources: Vec<SourceReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceReport {
    pub name: Name,
    /// Why the router cannot read it, or cannot read all of it.
    pub problem: Option<String>,
    /// What is wrong with its consumer group, checkpoints or pace. Owned partitions are still read.
    pub warning: Option<String>,
    /// It is read only as fast as its destination takes events, so its lag is each lane's backlog.
    pub is_paced: bool,
    /// Topics that the source names and the cluster lacks.
    pub missing_topics: Vec<String>,
    /// How many partitions it has. `None` until its start is stored.
    pub partitions: Option<usize>,
    /// The partitions that this router has claimed and reads.
    pub owned: Vec<PartitionReport>,
    /// Every lane that is not live on this router.
    pub lanes: Vec<LaneReport>,
    /// Of the lanes to endpoints, once their tables are known.
    pub guarantees: Vec<(LaneId, Guarantee)>,
    /// Since this router started.
    pub totals: Totals,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionReport {
    pub partition: PartitionId,
    pub lag: Lag,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaneReport {
    /// A rule's lane, a replay's, or [`LaneId::UNDECODABLE`].
    pub lane: LaneId,
    pub state: LaneState,
    pub reason: Option<String>,
    /// Whether the reason has a plugin's words, which may quote an event.
    pub by_plugin: bool,
    /// Over this router's partitions.
    pub lag: Lag,
}

/// Ordered from best to worst, so that the worst of several routers is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneState {
    Live,
    CatchingUp,
    /// Its plugins are being compiled.
    Loading,
    /// A destination or a plugin is failing. The lane is tried again with back-off.
    Held,
    /// The rule does not load, and stays held until it, or what it uses, is changed.
    Broken,
    Paused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lag {
    /// Source events not yet dealt with, matching or not.
    pub events: i64,
    /// The age of the oldest of them.
    pub seconds: i64,
    /// How long until Kafka may delete the oldest of them, where that is known.
    pub retention_seconds: Option<i64>,
    /// The largest share of its own topic's retention that any of them has lived through, or 0.
    #[serde(default)]
    pub retention_used: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub read: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub dead_letters: u64,
}

/// Offsets that Kafka deleted before they were routed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub source: Name,
    pub partition: PartitionId,
    pub from: i64,
    pub to: i64,
    /// The lanes that missed them. Empty when the live reader did, and so every live lane.
    pub lanes: Vec<LaneId>,
    pub at: jiff::Timestamp,
}

/// A line that a plugin logged, or the reason why it failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PluginLog {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
    pub team: Name,
    pub rule: Name,
    /// `builtin/NAME` or `NAME@VERSION`.
    pub plugin: String,
    pub level: String,
    pub message: String,
}

impl LaneReport {
    /// The reason, fit for a log or a webhook.
    pub fn discreet_reason(&self) -> &str {
        match self.by_plugin {
            true => "a plugin keeps failing, and `databus status` says how",
            false => self.reason.as_deref().unwrap_or_default(),
        }
    }
}

impl LaneState {
    /// Whether the lane stands still although nobody asked it to.
    pub fn is_stuck(self) -> bool {
        matches!(self, Self::Held | Self::Broken)
    }
}

impl Lag {
    /// Whether it is time to warn that retention will overtake it.
    pub fn is_expiring(self) -> bool {
        self.retention_used > 0.75
    }

    /// The lag of two partitions together.
    pub fn merge(self, other: Self) -> Self {
        let deadlines = [self.retention_seconds, other.retention_seconds];
        Self {
            events: self.events + other.events,
            seconds: self.seconds.max(other.seconds),
            retention_seconds: deadlines.into_iter().flatten().min(),
            retention_used: self.retention_used.max(other.retention_used),
        }
    }
}
