//! Replays and redrives: new lanes of a rule, each with a start and an end.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{LaneId, Name, PartitionId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub id: i64,
    pub team: Name,
    pub rule: Name,
    pub source: Name,
    pub reads: Reads,
    /// For each of the rule's own lanes, the replay's lane that delivers in its place.
    pub lanes: BTreeMap<LaneId, LaneId>,
    pub ranges: Vec<OffsetRange>,
    /// Events read a second, over all ranges.
    pub rate: Option<u32>,
    /// Its files take the place of those that hold its ranges now.
    #[serde(default)]
    pub replaces: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reads {
    Source,
    /// A redrive: the ranges are in the source's dead-letter topic.
    DeadLetters,
}

/// The offsets from `start` up to, but without, `end`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OffsetRange {
    pub partition: PartitionId,
    pub start: i64,
    pub end: i64,
}
