//! An amount that comes back at a steady rate: of waiting, of plugin time, of bytes or of events.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Spending more than is left is allowed, and is a debt that delays what comes next.
pub struct Allowance {
    pub per_second: f64,
    pub most: f64,
    left: Mutex<(f64, Instant)>,
}

impl Allowance {
    pub fn full(per_second: f64, most: f64) -> Self {
        Self {
            per_second,
            most,
            left: Mutex::new((most, Instant::now())),
        }
    }

    pub fn empty(per_second: f64, most: f64) -> Self {
        let allowance = Self::full(per_second, most);
        allowance.spend(most);
        allowance
    }

    pub fn left(&self) -> f64 {
        self.spend(0.0)
    }

    /// Returns what is left.
    pub fn spend(&self, amount: f64) -> f64 {
        let (left, since) = &mut *self.left.lock();
        let now = Instant::now();
        let earned = (now - std::mem::replace(since, now)).as_secs_f64() * self.per_second;
        *left = (*left + earned).min(self.most) - amount;
        *left
    }
}

/// Zero for a negative number.
pub fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
