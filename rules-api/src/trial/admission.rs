//! Bounds the trials and searches that a server runs at once, so that no team takes all of them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use databus_model::Name;
use tokio::{sync::Semaphore, time::timeout};

use crate::{Problem, blocking};

const OF_A_SERVER: usize = 12;
const OF_A_TEAM: usize = 4;
const PATIENCE: Duration = Duration::from_secs(30);

/// Memory is the process's, and so is the bound.
static ALL: Semaphore = Semaphore::const_new(OF_A_SERVER);
static TEAMS: Mutex<BTreeMap<Option<Name>, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());

/// Runs `work` off the async threads once there is room. Without a team it is the operator's.
pub async fn admitted<T: Send + 'static>(
    team: Option<Name>,
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let own = {
        let mut teams = TEAMS.lock().unwrap_or_else(PoisonError::into_inner);
        let own = teams.entry(team);
        Arc::clone(own.or_insert_with(|| Arc::new(Semaphore::new(OF_A_TEAM))))
    };
    let room = async { (own.acquire_owned().await, ALL.acquire().await) };
    let room = timeout(PATIENCE, room).await.map_err(|_| {
        let detail = format!(
            "a server runs {OF_A_TEAM} previews, taps, tests and searches at once for a team, \
             and {OF_A_SERVER} in all: try again"
        );
        Problem::new(StatusCode::TOO_MANY_REQUESTS, detail)
    })?;
    blocking(move || {
        // Held here, since the work goes on when its caller hangs up.
        let _room = room;
        work()
    })
    .await
}
