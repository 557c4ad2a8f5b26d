//! Waits until the routers run a revision, and says why if they do not.

use std::time::Duration;

use databus_model::{LaneState, Name, RouterReport, parse_duration};
use databus_store::{Applied, Store};
use serde::{Deserialize, Deserializer, de::Error as _};
use tokio::time::{Instant, sleep};

use crate::{Caller, status::Coverage};

const LONGEST: Duration = Duration::from_secs(24 * 3600);
const FIRST_POLL: Duration = Duration::from_millis(2);
const SLOWEST_POLL: Duration = Duration::from_millis(30);

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// Waiting will not help.
    Broken(String),
    Passing(String),
}

/// Returns warnings, or the reason why the routers do not run it.
pub async fn until_running(
    store: &Store,
    caller: &Caller,
    applied: &Applied,
    patience: Duration,
) -> Result<Vec<String>, String> {
    let started = Instant::now();
    loop {
        let verdict = match caller.reports(store).await {
            Ok(reports) => judge(applied, &reports),
            Err(error) => Err(Obstacle::Passing(error.to_string())),
        };
        match verdict {
            Ok(warnings) => return Ok(warnings),
            Err(Obstacle::Broken(reason)) => return Err(reason),
            Err(Obstacle::Passing(reason)) if started.elapsed() >= patience.min(LONGEST) => {
                return Err(format!("after {patience:?}, {reason}"));
            }
            Err(Obstacle::Passing(_)) => {
                sleep((started.elapsed() / 8).clamp(FIRST_POLL, SLOWEST_POLL)).await;
            }
        }
    }
}

pub fn judge(applied: &Applied, reports: &[RouterReport]) -> Result<Vec<String>, Obstacle> {
    let (current, older): (Vec<_>, Vec<_>) = reports
        .iter()
        .partition(|report| report.revision >= applied.revision);
    let mut loading = None;
    let sources = current.iter().flat_map(|report| &report.sources);
    for lane in sources.flat_map(|source| &source.lanes) {
        match (applied.lanes.get(&lane.lane), lane.state) {
            (Some(rule), LaneState::Broken) => {
                let reason = lane.reason.as_deref().unwrap_or_default();
                return Err(Obstacle::Broken(format!(
                    "rule {rule} does not load: {reason}"
                )));
            }
            (Some(rule), LaneState::Loading) => loading = Some(rule),
            _ => {}
        }
    }

    let mut warnings = Vec::new();
    for source in &applied.sources {
        let is_gone = applied.deletes_source(source);
        let owns = |report: &&&RouterReport| Coverage::of(source, [**report]).owned > 0;
        let lagging = older
            .iter()
            .find(owns)
            .or(older.first().filter(|_| current.is_empty() && !is_gone));
        if let Some(RouterReport {
            router, revision, ..
        }) = lagging
        {
            return Err(Obstacle::Passing(format!(
                "router {router} still runs revision {revision}"
            )));
        }
        if !is_gone {
            warnings.extend(covered(source, &current)?);
        }
    }
    match loading {
        Some(rule) => Err(Obstacle::Passing(format!(
            "the plugins of rule {rule} are still compiling"
        ))),
        None => Ok(warnings),
    }
}

/// May give a warning about a source that is running.
fn covered(source: &Name, reports: &[&RouterReport]) -> Result<Option<String>, Obstacle> {
    let coverage = Coverage::of(source, reports.iter().copied());
    match coverage.trouble() {
        Some(trouble) if !coverage.is_complete() => Err(Obstacle::Passing(trouble)),
        trouble => Ok(trouble),
    }
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}
