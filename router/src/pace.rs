//! Has a source be read no faster than its destination takes events, where that delays nobody.
//!
//! Once every topic that its rules write to has a queue, reading faster delivers nothing sooner.
//! All lanes would only fall behind, and a catch-up reader would read the same events again.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use databus_model::Name;
use databus_pipeline::{Routes, Snapshot};
use foldhash::HashMap;

use crate::{
    partition::Partition,
    source::{Concern, Source},
};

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

/// How many sources write to each destination.
pub struct Users<'a>(HashMap<&'a Name, usize>);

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
        let is_in_step = |it: &Arc<Partition>| it.progress.lock().ledger.is_all_in_step();
        self.all_in_step =
            source.plan.load().sole_destination.is_some() && source.owned().iter().all(is_in_step);
        let is_paced = self.waited_at.is_some_and(|at| at.elapsed() < MEMORY);
        source.health.lock().is_paced = is_paced;
        let is_well = !(is_paced && source.live_is_lagging.load(Relaxed));
        source.note(Concern::Pace, is_well.ok_or(WARNING));
    }
}

impl<'a> Users<'a> {
    pub fn count(snapshot: &'a Snapshot) -> Self {
        let mut users = HashMap::default();
        for destination in snapshot.all_routes().flat_map(Routes::destinations) {
            *users.entry(destination).or_default() += 1;
        }
        Self(users)
    }

    /// The destination of all a source's lanes, if it has no other users and knows all their topics.
    pub fn sole_destination(&self, routes: &Routes) -> Option<Name> {
        let mut own = routes.destinations();
        let destination = own.next().filter(|_| own.next().is_none())?;
        (self.0[destination] == 1 && !routes.has_templates()).then(|| destination.clone())
    }
}
