//! Prometheus's text format.

use std::{thread, time::Duration};

use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

use crate::{About, CATALOG, Kind, process};

const BUCKETS: [f64; 15] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0,
];
/// Samples wait in memory until then, if nobody scrapes.
const UPKEEP: Duration = Duration::from_secs(5);

pub struct Exporter(PrometheusHandle);

impl Exporter {
    /// Once in a process. Nothing is counted before it.
    pub fn install() -> Result<Self, BuildError> {
        let builder = PrometheusBuilder::new().set_buckets(&BUCKETS)?;
        let handle = builder.install_recorder()?;
        describe();
        let kept = handle.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(UPKEEP);
                kept.run_upkeep();
            }
        });
        Ok(Self(handle))
    }

    /// What `sample` sets is in this answer alone, so the series of a deleted rule end with it.
    pub fn render(&self, sample: impl FnOnce()) -> String {
        let passing = PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&passing, || {
            describe();
            process::sample();
            sample();
        });
        let text = self.0.render() + &passing.handle().render();
        let text = text.replace("_seconds_total gauge\n", "_seconds_total counter\n");
        // So that one scrape names every metric, also those that have no series now.
        let typed = text.lines().filter_map(|line| line.strip_prefix("# TYPE "));
        let present = Vec::from_iter(typed.filter_map(|line| line.split(' ').next()));
        let absent = all().filter(|metric| !present.contains(&metric.name));
        let headers = String::from_iter(absent.map(|metric| {
            let (name, help, kind) = (metric.name, metric.help, metric.kind.noun());
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
        }));
        text + &headers
    }
}

fn all() -> impl Iterator<Item = &'static About> {
    CATALOG.iter().flat_map(|(_, group)| *group)
}

fn describe() {
    for &About {
        name, kind, help, ..
    } in all()
    {
        match kind {
            Kind::Counter => metrics::describe_counter!(name, help),
            Kind::Seconds | Kind::Gauge => metrics::describe_gauge!(name, help),
            Kind::Histogram => metrics::describe_histogram!(name, help),
        }
    }
}
