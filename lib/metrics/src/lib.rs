//! Every metric, and their export. `catalog.rs` is also the source of the reference page.

mod catalog;
mod export;
mod process;

use std::marker::PhantomData;

pub use catalog::*;
pub use export::Exporter;
use metrics::Label;
pub use metrics::{Counter, Gauge, Histogram};

/// The label's value for all that is past a limit of series. No name can have an underscore.
pub const OTHERS: &str = "_others";

/// A metric with `N` labels. Finding a series is a look-up, so hot paths keep the handle.
pub struct Metric<Handle, const N: usize>(About, PhantomData<Handle>);

/// A counter of seconds. The recorder's counters are whole numbers, so it is kept as a gauge.
pub struct Seconds(Gauge);

#[derive(Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Counter,
    Seconds,
    Gauge,
    Histogram,
}

impl About {
    fn labelled(&self, values: &[&str]) -> Vec<Label> {
        let label = |(&name, value): (&&'static str, &&str)| Label::new(name, value.to_string());
        self.labels.iter().zip(values).map(label).collect()
    }
}

impl Kind {
    /// As Prometheus calls it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Counter | Self::Seconds => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
        }
    }
}

impl<const N: usize> Metric<Counter, N> {
    pub fn of(&self, labels: [&str; N]) -> Counter {
        metrics::counter!(self.0.name, self.0.labelled(&labels))
    }
}

impl<const N: usize> Metric<Seconds, N> {
    pub fn of(&self, labels: [&str; N]) -> Seconds {
        Seconds(metrics::gauge!(self.0.name, self.0.labelled(&labels)))
    }
}

impl<const N: usize> Metric<Gauge, N> {
    pub fn of(&self, labels: [&str; N]) -> Gauge {
        metrics::gauge!(self.0.name, self.0.labelled(&labels))
    }
}

impl<const N: usize> Metric<Histogram, N> {
    pub fn of(&self, labels: [&str; N]) -> Histogram {
        metrics::histogram!(self.0.name, self.0.labelled(&labels))
    }
}

impl Seconds {
    pub fn add(&self, time: std::time::Duration) {
        self.0.increment(time);
    }
}
