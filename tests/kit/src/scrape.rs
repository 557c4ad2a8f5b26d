//! One answer of `/metrics`.

use crate::{Client, Method};

#[derive(Debug)]
pub struct Scrape(pub String);

impl Client {
    pub fn scrape(&self) -> Scrape {
        Scrape(self.http(Method::GET, "/metrics", ""))
    }
}

impl Scrape {
    /// Each series, as its name with its labels, and its value.
    pub fn series(&self) -> impl Iterator<Item = (&str, f64)> {
        let lines = self.0.lines().filter(|line| !line.starts_with('#'));
        let pairs = lines.filter_map(|line| line.rsplit_once(' '));
        pairs.map(|(series, value)| (series, value.parse().unwrap()))
    }

    /// Over the metric's series that have these labels. It fails if there is none.
    #[track_caller]
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let sum = self.try_sum(name, labels);
        sum.unwrap_or_else(|| panic!("no {name} with {labels:?} in:\n{}", self.0))
    }

    pub fn try_sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let chosen = self.series().filter(|(series, _)| {
            let has =
                |(label, value): &(&str, &str)| series.contains(&format!("{label}=\"{value}\""));
            series.split('{').next() == Some(name) && labels.iter().all(has)
        });
        chosen.map(|(_, value)| value).reduce(|a, b| a + b)
    }
}
