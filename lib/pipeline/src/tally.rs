//! Counts and times each call of a step, for previews. A router does not pay for it.

use std::time::{Duration, Instant};

use databus_plugin_host::Verdict;

/// Enough for a median.
const MAX_TIMES: usize = 1000;

#[derive(Default)]
pub struct StepTally {
    pub events: usize,
    /// Kept or emitted.
    pub passed: usize,
    pub dropped: usize,
    /// Faults included.
    pub rejected: usize,
    /// Of the first calls.
    pub times: Vec<Duration>,
}

/// By a step's place in its rule. `None` unless someone asked for them.
#[derive(Default)]
pub(crate) struct Tallies(pub Option<Vec<StepTally>>);

impl Tallies {
    /// When a call starts, if calls are tallied.
    #[inline]
    pub fn start(&self) -> Option<Instant> {
        self.0.is_some().then(Instant::now)
    }

    /// Without a verdict, the plugin failed.
    #[cold]
    pub fn add(&mut self, place: usize, started: Instant, verdict: Option<&Verdict>) {
        let (time, tallies) = (started.elapsed(), self.0.get_or_insert_default());
        tallies.resize_with(tallies.len().max(place + 1), StepTally::default);
        let tally = &mut tallies[place];
        tally.events += 1;
        match verdict {
            Some(Verdict::Keep) => tally.passed += 1,
            Some(Verdict::Emit(outputs)) => tally.passed += outputs.len(),
            Some(Verdict::Drop) => tally.dropped += 1,
            Some(Verdict::Reject(_)) | None => tally.rejected += 1,
        }
        if tally.times.len() < MAX_TIMES {
            tally.times.push(time);
        }
    }
}
