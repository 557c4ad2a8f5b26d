//! The router: reads each source once, and keeps every lane going at its own pace.
//!
//! ```text
//! loader ── plan ──┐
//! supervisor ── partitions ── live reader ── workers ──┬── shipping ── sinks
//!      └── checkpoints     └── catch-up readers ───────┘
//! ```

mod activity;
mod allowance;
mod books;
mod buried;
mod catch_up;
mod dead_letters;
mod holds;
mod lag;
mod live;
mod loader;
mod meters;
mod outlet;
mod pace;
mod partition;
mod patience;
mod plan;
mod quota;
mod recovery;
mod reporter;
mod rotation;
mod shipping;
mod source;
mod supervisor;
mod threads;
mod upstream;
mod workers;

use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use arc_swap::ArcSwapOption;
use databus_plugin_host::Host;
use databus_sink::Connector;
use databus_store::Store;
use tokio::runtime::Handle;

use crate::{
    catch_up::Duty,
    loader::Loaded,
    reporter::PluginLogs,
    threads::{Bell, spawn},
};

#[derive(Clone, Debug)]
pub struct Options {
    pub workers: usize,
    /// Own every partition, join no consumer group, and commit nothing to Kafka.
    pub solo: bool,
    /// How many of each source's lanes get series of their own.
    pub lanes_with_metrics: usize,
}

pub struct Router {
    shared: Arc<Shared>,
    loader: JoinHandle<()>,
    /// They run until the sources have drained.
    others: Vec<JoinHandle<()>>,
}

/// What all of a router's threads share.
struct Shared {
    options: Options,
    store: Store,
    runtime: Handle,
    loaded: ArcSwapOption<Loaded>,
    plugin_logs: PluginLogs,
    /// How many threads are running slow plugins now.
    slow_threads: AtomicUsize,
    /// Rung when there is something new to report.
    news: Bell,
    reload: tokio::sync::Notify,
    draining: AtomicBool,
    drained: AtomicBool,
}

impl Router {
    /// Starts routing in threads of its own. Store calls run on the current tokio runtime.
    pub fn start(
        store: Store,
        host: Host,
        connector: impl Connector + 'static,
        options: Options,
    ) -> Self {
        let shared = Arc::new(Shared {
            options,
            store,
            runtime: Handle::current(),
            loaded: ArcSwapOption::empty(),
            plugin_logs: PluginLogs::default(),
            slow_threads: AtomicUsize::new(0),
            news: Bell::default(),
            reload: tokio::sync::Notify::new(),
            draining: AtomicBool::new(false),
            drained: AtomicBool::new(false),
        });
        // A series that starts at one shows no increase.
        for part in ["consumer", "producer", "worker"] {
            databus_metrics::REBUILDS.of([part]).increment(0);
        }
        let (work, queue) = crossbeam_channel::unbounded();
        let mut others = vec![spawn("reporter", &shared, reporter::run)];
        for _ in 0..shared.options.workers.max(1) {
            let queue = queue.clone();
            others.push(spawn("worker", &shared, move |shared| {
                workers::run(shared, &queue)
            }));
        }
        for _ in 0..shared.options.workers.max(1) {
            others.push(spawn("slow-catch-up", &shared, |shared| {
                catch_up::run(shared, Duty::SlowPlugins)
            }));
        }
        // At least two, so that one slow destination cannot take them all.
        for _ in 0..(shared.options.workers / 2).max(2) {
            others.push(spawn("catch-up", &shared, |shared| {
                catch_up::run(shared, Duty::Others)
            }));
        }
        let loader = spawn("loader", &shared, move |shared| {
            loader::run(shared, host, &connector, work)
        });
        Self {
            shared,
            loader,
            others,
        }
    }

    /// Ready once a revision is loaded, whatever the state of sources and destinations.
    pub fn readiness(&self) -> impl Fn() -> bool + Clone + Send + Sync + 'static {
        let shared = self.shared.clone();
        move || shared.loaded.load().is_some() && !shared.draining.load(Relaxed)
    }

    /// Sets the metrics that are read at each scrape.
    pub fn sampler(&self) -> impl Fn() + Send + Sync + 'static {
        let shared = self.shared.clone();
        move || meters::sample(&shared)
    }

    /// Stops reading, waits a few seconds for what is in flight, and stores the last checkpoints.
    pub async fn drain(self) {
        self.shared.draining.store(true, Relaxed);
        self.shared.reload.notify_one();
        let joining = tokio::task::spawn_blocking(move || {
            threads::join([self.loader]);
            self.shared.drained.store(true, Relaxed);
            self.shared.news.ring();
            threads::join(self.others);
        });
        joining.await.expect("joining threads does not panic");
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workers: thread::available_parallelism().map_or(1, NonZero::get),
            solo: false,
            lanes_with_metrics: 500,
        }
    }
}
