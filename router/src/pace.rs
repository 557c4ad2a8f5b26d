//! Has a source be read no faster than its destination takes events, where that delays nobody.
//!
//! Once every topic that its rules write to has a queue, reading faster delivers nothing sooner.
//! All lanes would only fall behind, and a catch-up reader would read the same events again.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use databus_model::Name;
use databus_pipeline::Routes;

use crate::source::{Concern, Source};

pub const STEP: Duration = Duration::from_millis(1);
/// How long after the last wait a backlog is still put down to the destination.
const MEMORY: Duration = Duration::from_secs(5);
const WARNING: &str = "its destination takes events more slowly than they can be read";

#[derive(Default)]
pub struct Pace {
    /// A lane that is behind, a replay or a redrive fills the sink too, and must not be waited for.
    all_in_step: bool,
    waited_at: Option<Instant>,
}

impl Pace {
    /// Whether the live reader should wait a step.
    pub fn is_ahead(&mut self, source: &Source) -> bool {
        let plan = source.plan.load();
        let sole = plan.sole_destination.as_ref().filter(|_| self.all_in_step);
        let outlet = sole.and_then(|name| plan.outlets.get(name));
        let is_crowded = outlet.is_some_and(|outlet| outlet.sink.is_crowded());
        if is_crowded {
            self.waited_at = Some(Instant::now());
        }
        is_crowded
    }

    pub fn review(&mut self, source: &Source) {
        let mut partitions = source.owned().into_iter();
        self.all_in_step = partitions.all(|it| it.progress.lock().ledger.is_all_in_step());
        let is_paced = self.waited_at.is_some_and(|at| at.elapsed() < MEMORY);
        source.health.lock().is_paced = is_paced;
        let is_well = !(is_paced && source.live_is_lagging.load(Relaxed));
        source.note(Concern::Pace, is_well.ok_or(WARNING));
    }
}

/// The destination of all a source's lanes, if it has no other users and knows all their topics.
pub fn sole_destination<'a>(
    routes: &Routes,
    all_sources: impl Iterator<Item = &'a Routes>,
) -> Option<Name> {
    let mut own = routes.destinations();
    let destination = own.next().filter(|_| own.next().is_none())?;
    let all = all_sources.flat_map(Routes::destinations);
    let is_sole = all.filter(|&other| other == destination).count() == 1;
    (is_sole && !routes.has_templates()).then(|| destination.clone())
}
