//! How long a reader waits for a sink that is only busy.

use std::time::Instant;

use databus_sink::Closed;

use crate::{
    allowance::{Allowance, seconds},
    outlet::Outlet,
};

/// A short wait for a busy sink is cheaper than reading the source again. It also delays everyone
/// else, so each sink has an allowance, which comes back at a small share of the time that passes.
const LIVE_SECONDS: f64 = 0.5;
const LIVE_SHARE: f64 = 0.04;

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Live,
    Until(Instant),
}

impl Patience {
    /// The seconds that the live reader may wait for one sink.
    pub fn live_allowance() -> Allowance {
        Allowance::full(LIVE_SHARE, LIVE_SECONDS)
    }

    pub fn wait(self, outlet: &Outlet, closed: Closed) -> Result<(), Closed> {
        let start = Instant::now();
        let longest = match self {
            Self::Live => seconds(outlet.live_waiting.left()),
            Self::Until(deadline) => deadline.saturating_duration_since(start),
        };
        if !closed.busy || longest.is_zero() {
            return Err(closed);
        }
        let outcome = outlet.sink.recheck(&closed, longest);
        if self == Self::Live {
            outlet.live_waiting.spend(start.elapsed().as_secs_f64());
        }
        outcome
    }
}
