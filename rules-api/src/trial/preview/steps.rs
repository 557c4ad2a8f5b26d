//! What each step of a previewed rule did, and how long it took.

use databus_model::{PluginRef, Step};
use databus_pipeline::StepTally;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepFigures {
    pub plugin: PluginRef,
    /// The events that reached it.
    pub events: usize,
    /// Those that it kept or emitted.
    pub passed: usize,
    pub dropped: usize,
    /// Those that it rejected or failed on, whatever its `on_reject`.
    pub rejected: usize,
    /// The median time of a call, on this server. Unknown if no event reached it.
    pub microseconds: Option<f64>,
}

/// `tallies` ends at the last step that an event reached.
pub fn figures(steps: &[Step], mut tallies: Vec<StepTally>) -> Vec<StepFigures> {
    tallies.resize_with(steps.len(), StepTally::default);
    let of_step = |(step, mut tally): (&Step, StepTally)| {
        tally.times.sort_unstable();
        // The lower of two, since the first call also starts the plugin.
        let median = tally.times.get(tally.times.len().saturating_sub(1) / 2);
        StepFigures {
            plugin: step.plugin.clone(),
            events: tally.events,
            passed: tally.passed,
            dropped: tally.dropped,
            rejected: tally.rejected,
            microseconds: median.map(|time| time.as_secs_f64() * 1e6),
        }
    };
    steps.iter().zip(tallies).map(of_step).collect()
}
