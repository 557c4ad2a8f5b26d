//! A clock cheap enough to read around every plugin call, and for every parcel.

use std::{cell::Cell, time::Instant};

use rustix::time::{ClockId, Timespec, clock_gettime};

#[cfg(target_os = "linux")]
const TICKS: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const TICKS: ClockId = ClockId::Monotonic;

/// Stands still between the kernel's ticks, a few milliseconds apart. A tick's time is charged to
/// the call that it falls in, which is fair over many calls.
pub fn now() -> Instant {
    thread_local!(static LAST: Cell<Option<(Timespec, Instant)>> = const { Cell::new(None) });
    let tick = clock_gettime(TICKS);
    match LAST.get() {
        Some((last_tick, instant)) if last_tick == tick => instant,
        _ => {
            let instant = Instant::now();
            LAST.set(Some((tick, instant)));
            instant
        }
    }
}
