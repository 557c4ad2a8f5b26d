//! For benchmarks: when deliveries arrive, and the highest rate at which they keep up.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use crate::{Reader, Topic};

/// Reads a topic for as long as it is kept. A delivery keeps the time when its event was sent.
pub struct Arrivals(Arc<Mutex<Vec<i64>>>);

impl Arrivals {
    pub fn at(topic: &Topic) -> Self {
        let latencies = Arc::<Mutex<Vec<_>>>::default();
        let (shared, mut reader) = (Arc::downgrade(&latencies), Reader::new(topic));
        thread::spawn(move || {
            while let Some(latencies) = shared.upgrade() {
                if let Some(sent) = reader.poll().and_then(|record| record.timestamp) {
                    let now = jiff::Timestamp::now().as_millisecond();
                    latencies.lock().unwrap().push(now - sent);
                }
            }
        });
        Self(latencies)
    }

    /// The latency of each arrival since the last call, in milliseconds.
    pub fn take(&self) -> Vec<i64> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Offers ever more events a second, until `routed` says that under 95% of them got through.
pub fn highest_rate(mut routed: impl FnMut(u64) -> f64) -> u64 {
    let rates = std::iter::successors(Some(20_000), |rate| Some(rate * 5 / 4));
    let sustained = rates.take_while(|&rate| {
        let routed = routed(rate);
        eprintln!("offered {rate} events/s, routed {routed:.0}");
        routed >= rate as f64 * 0.95
    });
    sustained.last().expect("the lowest rate is sustained")
}

/// The value that this share of them lie below.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

pub fn p99(latencies: Vec<i64>) -> f64 {
    quantile(latencies.into_iter().map(|latency| latency as f64), 0.99)
}
