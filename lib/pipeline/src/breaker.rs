//! Holds a rule whose plugins keep failing, so that a bad version does not bury a whole topic.
//!
//! A held rule gets one event as a probe after each pause. A failed probe's event is a dead letter
//! like any other, so even a long run of events that no version can process comes to an end.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::Cause;

/// This many failed events running hold the rule.
const TOLERATED: u32 = 20;
pub(crate) const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Shared by all workers.
#[derive(Default)]
pub(crate) struct Breaker {
    failures: AtomicU32,
    hold: Mutex<Option<Hold>>,
}

struct Hold {
    reason: String,
    pause: Duration,
    retry_at: Instant,
}

impl Breaker {
    /// Whether the steps may run for an event. Of several workers that ask, one gets the probe.
    pub fn admit(&self, now: Instant) -> Result<(), Cause> {
        if self.failures.load(Relaxed) < TOLERATED {
            return Ok(());
        }
        let mut hold = self.hold.lock();
        let Some(hold) = hold.as_mut() else {
            return Ok(());
        };
        if now < hold.retry_at {
            return Err(Cause::PluginFailing {
                reason: format!(
                    "{TOLERATED} or more events running failed; the last in {}",
                    hold.reason
                ),
                retry_at: hold.retry_at,
            });
        }
        hold.retry_at = now + hold.pause;
        hold.pause = LONGEST_PAUSE.min(hold.pause * 2);
        Ok(())
    }

    pub fn succeeded(&self) {
        // Reading first keeps a healthy rule's workers from contending.
        if self.failures.load(Relaxed) > 0 {
            let mut hold = self.hold.lock();
            self.failures.store(0, Relaxed);
            *hold = None;
        }
    }

    pub fn failed(&self, reason: &str, now: Instant) {
        let mut hold = self.hold.lock();
        if self.failures.fetch_add(1, Relaxed) + 1 >= TOLERATED {
            let pause = hold.as_ref().map_or(FIRST_PAUSE, |hold| hold.pause);
            *hold = Some(Hold {
                reason: reason.to_owned(),
                pause,
                retry_at: now + pause,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tripped(now: Instant) -> Breaker {
        let breaker = Breaker::default();
        for _ in 0..TOLERATED {
            assert_eq!(breaker.admit(now), Ok(()));
            breaker.failed("a crash", now);
        }
        breaker
    }

    #[test]
    fn a_held_rule_gets_one_probe_after_each_ever_longer_pause() {
        let mut now = Instant::now();
        let breaker = tripped(now);
        for seconds in [1, 2, 4, 8, 16, 30, 30] {
            let Err(Cause::PluginFailing { retry_at, .. }) = breaker.admit(now) else {
                panic!("the rule is not held");
            };
            assert_eq!(retry_at - now, Duration::from_secs(seconds));
            now = retry_at;
            assert_eq!(breaker.admit(now), Ok(()));
            assert!(breaker.admit(now).is_err(), "a second worker got a probe");
            breaker.failed("a crash", now);
        }
    }

    #[test]
    fn one_success_lifts_the_hold_and_starts_the_count_again() {
        let now = Instant::now();
        let breaker = tripped(now);
        breaker.succeeded();
        for _ in 1..TOLERATED {
            breaker.failed("a crash", now);
        }
        assert_eq!(breaker.admit(now), Ok(()));
    }
}
