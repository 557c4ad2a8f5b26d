//! Bounds the requests that one team has under way, so that it cannot take all threads or memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use databus_model::Name;
use tokio::sync::Semaphore;

use super::Caller;

const AT_ONCE: usize = 16;

/// Threads and memory are the process's, and so is the bound.
static TURNS: Mutex<BTreeMap<Vec<Name>, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());

/// Runs `answer` in the caller's turn. Further requests wait, with their bodies unread.
pub async fn in_turn<T: Send + 'static>(
    caller: &Caller,
    answer: impl Future<Output = T> + Send + 'static,
) -> T {
    if caller.operator {
        return answer.await;
    }
    let turns = {
        let mut all = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        let own = all.entry(caller.teams.keys().cloned().collect());
        Arc::clone(own.or_insert_with(|| Arc::new(Semaphore::new(AT_ONCE))))
    };
    let turn = turns.acquire_owned().await;
    // A task of its own keeps the turn when the caller hangs up, since blocking work goes on then.
    let task = tokio::spawn(async move {
        let _turn = turn;
        answer.await
    });
    match task.await {
        Ok(answer) => answer,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
