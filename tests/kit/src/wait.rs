//! Waiting for something to become true.

use std::{
    fmt::Debug,
    thread,
    time::{Duration, Instant},
};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Observes until `accept` likes what it sees, and returns that.
#[track_caller]
pub fn eventually<T: Debug>(mut observe: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let seen = observe();
        if accept(&seen) {
            return seen;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting; last seen: {seen:#?}");
        thread::sleep((waited / 8).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

#[track_caller]
pub fn wait_until(condition: impl FnMut() -> bool) {
    eventually(condition, |&holds| holds);
}
