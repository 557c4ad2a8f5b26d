//! A destination's sink, and how long the live reader will wait for it.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use databus_lanes::Route;
use databus_sink::{Closed, KafkaOptions, KafkaSink, Sink};
use parking_lot::Mutex;

/// A short wait for a busy sink is cheaper than reading the source again. It also delays everyone
/// else, so each sink has an allowance, which comes back at a small share of the time that passes.
const ALLOWANCE: Duration = Duration::from_millis(500);
const REFILL_ONE_IN: u32 = 25;

pub struct Outlet {
    pub sink: Box<dyn Sink>,
    pub route: Route,
    pub options: KafkaOptions,
    allowance: Mutex<(Duration, Instant)>,
}

#[derive(Clone, Copy)]
pub enum Patience {
    Live,
    Until(Instant),
}

impl Outlet {
    pub fn new(options: KafkaOptions) -> Self {
        static ROUTES: AtomicU64 = AtomicU64::new(0);
        Self {
            sink: Box::new(KafkaSink::new(options.clone())),
            route: Route(ROUTES.fetch_add(1, Relaxed)),
            options,
            allowance: Mutex::new((ALLOWANCE, Instant::now())),
        }
    }

    /// Waits for a sink that is only busy.
    pub fn wait(&self, closed: Closed, patience: Patience) -> Result<(), Closed> {
        let start = Instant::now();
        let longest = match patience {
            Patience::Live => self.spend(Duration::ZERO),
            Patience::Until(deadline) => deadline.saturating_duration_since(start),
        };
        if !closed.busy || longest.is_zero() {
            return Err(closed);
        }
        let outcome = self.sink.recheck(&closed, longest);
        if matches!(patience, Patience::Live) {
            self.spend(start.elapsed());
        }
        outcome
    }

    /// Returns what is left.
    fn spend(&self, waited: Duration) -> Duration {
        let (left, since) = &mut *self.allowance.lock();
        let earned = std::mem::replace(since, Instant::now()).elapsed() / REFILL_ONE_IN;
        *left = (*left + earned).min(ALLOWANCE).saturating_sub(waited);
        *left
    }
}
