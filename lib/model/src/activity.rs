//! What a router has lately done with a source's events, for `top`. Each figure is a rate a second.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

/// By source.
pub type RouterActivity = BTreeMap<Name, Activity>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub read: f32,
    /// Events that no rule matched.
    pub unmatched: f32,
    pub undecodable: f32,
    /// By `team/name`. Idle rules are left out.
    pub rules: BTreeMap<String, RuleRates>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleRates {
    pub matched: f32,
    /// Deliveries, of which one event may make several.
    pub delivered: f32,
    pub dropped: f32,
    /// Dead letters.
    pub rejected: f32,
    /// Time in the rule's steps. At 1, they keep one core busy.
    pub step_seconds: f32,
}

impl Activity {
    /// Adds another router's.
    pub fn add(&mut self, other: Self) {
        self.read += other.read;
        self.unmatched += other.unmatched;
        self.undecodable += other.undecodable;
        for (rule, rates) in other.rules {
            let sum = self.rules.entry(rule).or_default();
            sum.matched += rates.matched;
            sum.delivered += rates.delivered;
            sum.dropped += rates.dropped;
            sum.rejected += rates.rejected;
            sum.step_seconds += rates.step_seconds;
        }
    }
}
