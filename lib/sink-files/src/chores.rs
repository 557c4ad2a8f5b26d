//! What every router does for a destination, whichever lanes it has. All of it may be done twice.

mod sweep;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::time::timeout;

use self::sweep::Sweeper;
use crate::{publish::each, sink::Shared};

const INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(3600);
const SUCCESS: &str = "_SUCCESS";

pub(crate) async fn run(shared: Arc<Shared>) {
    let (mut sweeper, mut was_failing) = (Sweeper::default(), false);
    let (mut next_sweep, mut next_upkeep) = (Instant::now(), Instant::now() + SWEEP_INTERVAL);
    while !shared.is_closed() {
        let mut outcomes = Vec::new();
        if Instant::now() >= next_sweep {
            outcomes.push(sweeper.sweep(&shared).await);
            let is_down = shared.trouble.lock().is_some();
            next_sweep = Instant::now() + if is_down { INTERVAL } else { SWEEP_INTERVAL };
        }
        if Instant::now() >= next_upkeep {
            outcomes.push(shared.store.forget_old_files().await.map_err(Into::into));
            next_upkeep = Instant::now() + UPKEEP_INTERVAL;
        }
        outcomes.push(remove_replaced(&shared).await);
        outcomes.push(write_markers(&shared).await);
        let failure = outcomes.into_iter().find_map(Result::err);
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            tracing::warn!(destination = %shared.name, "{error:#}");
        }
        was_failing = failure.is_some();
        if timeout(INTERVAL, shared.sweep.notified()).await.is_ok() {
            next_sweep = Instant::now();
        }
    }
}

/// A set that cannot be removed does not hold up the others.
async fn remove_replaced(shared: &Shared) -> Result<()> {
    let mut outcome = Ok(());
    for set in shared.store.doomed_files(&shared.name).await? {
        let storage = shared.storage()?;
        let remove = |path: String| async move { storage.remove(&path).await };
        match each(set.paths.clone(), remove).await.map(drop) {
            Ok(()) => shared.store.files_removed(&set).await?,
            failed if shared.trouble.lock().is_some() => return failed,
            failed => outcome = failed,
        }
    }
    outcome
}

/// A folder that cannot be written to does not hold up the others.
async fn write_markers(shared: &Shared) -> Result<()> {
    let mut outcome = Ok(());
    for marker in shared.store.complete_markers(&shared.name).await? {
        let path = format!("{}/{SUCCESS}", marker.folder);
        match shared.storage()?.touch(&path).await {
            Ok(()) => shared.store.forget_markers(&[marker]).await?,
            failed if shared.trouble.lock().is_some() => return failed,
            failed => outcome = failed,
        }
    }
    outcome
}
