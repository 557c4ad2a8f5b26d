//! What writing a file costs for each event.

use std::{hint::black_box, time::Duration};

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds of CPU, and bytes.
pub type Cost = (usize, usize);

/// `write` gives the length of the file.
pub fn per_event(events: &[String], write: impl Fn(&[String]) -> usize) -> Cost {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = cpu_time();
    let bytes = black_box(write(events));
    let nanoseconds = (cpu_time() - start).as_nanos() as usize;
    (nanoseconds / events.len(), bytes / events.len())
}
