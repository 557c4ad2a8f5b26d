//! How long plugins may run in one batch.

use std::time::Duration;

use databus_model::Name;

/// A rule stops after the event that uses up its own time, or its team's.
pub trait Budget {
    fn of_rule(&self) -> Duration;

    /// Whether a rule also stops between the calls for one event, which is then done again whole.
    fn interrupts(&self) -> bool {
        false
    }

    fn of_team(&self, _team: &Name) -> Duration {
        Duration::MAX
    }

    /// Tells what a team's plugins took, once the batch is over.
    fn charge(&self, _team: &Name, _time: Duration) {}
}

/// The time of each rule, with no limit for teams.
impl Budget for Duration {
    fn of_rule(&self) -> Duration {
        *self
    }
}
