//! What a router counts as it goes, once a batch. `sample` has what is read at each scrape.

mod sample;

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use databus_lanes::Ack;
use databus_metrics::{self as metrics, Counter, Histogram};
use databus_model::{Name, Totals};
use databus_pipeline::Output;

pub use self::sample::sample;
use crate::{activity::Counters, books::Series};

const SAMPLE_INTERVAL_MS: u64 = 20;

pub struct SourceMeters {
    pub read: Meter,
    pub reread: Counter,
    pub sent: Meter,
    pub dropped: Meter,
    pub dead_letters: Meter,
    pub lost: Counter,
    pub rebalances: Counter,
    unmatched: Counter,
    pub pipeline_time: Histogram,
    pub ship_time: Histogram,
    pub checkpoint_time: Histogram,
    pub activity: Counters,
    pub series: Series,
}

/// A counter that can be read back, for the router's report.
pub struct Meter {
    total: AtomicU64,
    exported: Counter,
}

/// Times a few of one destination's parcels.
#[derive(Default)]
pub struct Stopwatch {
    /// In milliseconds since the first sample of any.
    next_at: AtomicU64,
}

impl SourceMeters {
    /// `lanes` is how many get series of their own.
    pub fn new(source: &Name, lanes: usize) -> Self {
        let meter = |exported| Meter {
            total: AtomicU64::new(0),
            exported,
        };
        let stage = |stage| metrics::STAGE_SECONDS.of([source, stage]);
        Self {
            read: meter(metrics::EVENTS_READ.of([source])),
            reread: metrics::EVENTS_REREAD.of([source]),
            sent: meter(metrics::DELIVERIES.of([source])),
            dropped: meter(Counter::noop()),
            dead_letters: meter(Counter::noop()),
            lost: metrics::OFFSETS_LOST.of([source]),
            rebalances: metrics::REBALANCES.of([source]),
            unmatched: metrics::EVENTS_UNMATCHED.of([source]),
            pipeline_time: stage("pipeline"),
            ship_time: stage("ship"),
            checkpoint_time: stage("checkpoint"),
            activity: Counters::default(),
            series: Series::new(lanes),
        }
    }

    /// For the live reader's batches only, so that no event counts twice.
    pub fn add_batch(&self, events: usize, output: &Output) {
        self.read.add(events);
        self.unmatched.increment(output.unmatched as u64);
        self.activity.add_batch(events, output);
    }

    pub fn totals(&self) -> Totals {
        Totals {
            read: self.read.total.load(Relaxed),
            delivered: self.sent.total.load(Relaxed),
            dropped: self.dropped.total.load(Relaxed),
            dead_letters: self.dead_letters.total.load(Relaxed),
        }
    }
}

/// A series that starts at one shows no increase.
pub fn add_destination(name: &Name) {
    metrics::STOPS.of([name, "failing"]).increment(0);
}

impl Meter {
    pub fn add(&self, count: usize) {
        if count > 0 {
            self.total.fetch_add(count as u64, Relaxed);
            self.exported.increment(count as u64);
        }
    }
}

impl Stopwatch {
    /// Read once for a whole pass.
    pub fn now() -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_millis() as u64
    }

    #[inline]
    pub fn is_due(&self, now: u64) -> bool {
        now >= self.next_at.load(Relaxed)
    }

    /// `timestamp` is that of the parcel's first event, unless it is replayed.
    pub fn time(&self, ack: &Ack, destination: &Name, timestamp: Option<i64>) {
        (self.next_at).store(Self::now() + SAMPLE_INTERVAL_MS, Relaxed);
        let write = metrics::WRITE_SECONDS.of([destination]);
        let delivery = metrics::DELIVERY_SECONDS.of([destination]);
        let began = Instant::now();
        ack.when_delivered(move || {
            write.record(began.elapsed());
            if let Some(timestamp) = timestamp.filter(|&timestamp| timestamp > 0) {
                let age = jiff::Timestamp::now().as_millisecond() - timestamp;
                delivery.record(age.max(0) as f64 / 1000.0);
            }
        });
    }
}
