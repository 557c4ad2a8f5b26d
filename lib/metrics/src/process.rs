//! What Linux knows about this process. Elsewhere these metrics are absent.

use std::{fs, time::Duration};

use crate::{CPU, MAX_FILES, MEMORY, OPEN_FILES, THREADS};

const TICK: Duration = Duration::from_millis(10);

pub fn sample() {
    let file = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
    let (status, limits, stat) = (file("status"), file("limits"), file("stat"));
    for (metric, text, label, unit) in [
        (MEMORY, &status, "VmRSS:", 1024.0),
        (THREADS, &status, "Threads:", 1.0),
        (MAX_FILES, &limits, "Max open files", 1.0),
    ] {
        let rest = text.lines().find_map(|line| line.strip_prefix(label));
        if let Some(Ok(number)) = rest
            .and_then(|rest| rest.split_whitespace().next())
            .map(str::parse::<f64>)
        {
            metric.of([]).set(number * unit);
        }
    }
    if let Some((_, after_name)) = stat.rsplit_once(')') {
        let times = after_name.split_whitespace().skip(11).take(2);
        let ticks: f64 = times.flat_map(str::parse::<f64>).sum();
        CPU.of([]).add(TICK.mul_f64(ticks));
    }
    if let Ok(descriptors) = fs::read_dir("/proc/self/fd") {
        OPEN_FILES.of([]).set(descriptors.count() as f64);
    }
}
