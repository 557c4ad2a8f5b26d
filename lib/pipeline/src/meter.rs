//! One plugin instance's metrics. It adds them up, and publishes them once a batch.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use databus_metrics::{self as metrics, Counter, OTHERS, Seconds};
use databus_model::Name;
use parking_lot::Mutex;

/// The recorder never forgets a series, so these bounds are on all that a process has ever seen.
const MAX_PLUGINS: usize = 500;
/// For each plugin, over all versions and configurations, and for all plugins together.
const MAX_COUNTERS: usize = 64;
const MAX_ALL_COUNTERS: usize = 5000;

/// Reading the clock would be a large part of a call that is quicker than this.
const QUICK: Duration = Duration::from_micros(20);
const QUICK_STRIDE: u32 = 64;

static KNOWN: Mutex<Known> = Mutex::new(Known {
    plugins: BTreeMap::new(),
    counters: 0,
});

struct Known {
    /// By team and plugin, with the names of its counters.
    plugins: BTreeMap<[String; 2], BTreeSet<Arc<str>>>,
    counters: usize,
}

pub(crate) struct PluginMeter {
    /// The team and the plugin.
    labels: [String; 2],
    calls: u64,
    time: Duration,
    /// A timed call stands for this many, and the next is timed when `untimed` runs out.
    stride: u32,
    untimed: u32,
    exported: (Counter, Seconds),
    pub faults: Counter,
}

impl PluginMeter {
    /// `label` is `builtin/NAME` or `NAME@VERSION`.
    pub fn new(team: &Name, label: &str) -> Self {
        let mut labels = [team.to_string(), label.split('@').take(1).collect()];
        let plugins = &mut KNOWN.lock().plugins;
        if plugins.len() >= MAX_PLUGINS && !plugins.contains_key(&labels) {
            labels = [OTHERS; 2].map(String::from);
        }
        plugins.entry(labels.clone()).or_default();
        let series = labels.each_ref().map(String::as_str);
        Self {
            calls: 0,
            time: Duration::ZERO,
            stride: 1,
            untimed: 0,
            exported: (
                metrics::PLUGIN_CALLS.of(series),
                metrics::PLUGIN_SECONDS.of(series),
            ),
            faults: metrics::PLUGIN_FAULTS.of(series),
            labels,
        }
    }

    /// Counts a call. Pass the time that it returns, if any, to [`Self::timed`] afterwards.
    #[inline]
    pub fn call(&mut self) -> Option<Instant> {
        self.calls += 1;
        if self.untimed > 0 {
            self.untimed -= 1;
            return None;
        }
        Some(Instant::now())
    }

    pub fn timed(&mut self, began: Instant) {
        let took = began.elapsed();
        // A sample that the scheduler interrupted must not count for all the others.
        self.time += took + took.min(QUICK) * (self.stride - 1);
        self.stride = if took < QUICK { QUICK_STRIDE } else { 1 };
        self.untimed = self.stride - 1;
    }

    /// `counts` are the plugin's own.
    pub fn publish(&mut self, counts: impl IntoIterator<Item = (Arc<str>, u64)>) {
        self.exported.0.increment(std::mem::take(&mut self.calls));
        self.exported.1.add(std::mem::take(&mut self.time));
        for (counter, amount) in counts {
            let Known { plugins, counters } = &mut *KNOWN.lock();
            let names = plugins.get_mut(&self.labels).expect("it was added");
            if names.len() < MAX_COUNTERS && *counters < MAX_ALL_COUNTERS {
                *counters += usize::from(names.insert(counter.clone()));
            }
            let counter = names.get(&counter).map_or("other", |name| name);
            let [team, plugin] = &self.labels;
            let series = metrics::PLUGIN_COUNTS.of([team, plugin, counter]);
            series.increment(amount);
        }
    }
}
