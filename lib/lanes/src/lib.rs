//! Which lanes are behind, and what may be checkpointed. No clock, no Kafka, no store.

mod ack;
mod checkpoint;
mod ledger;
mod letters;
mod pass;
mod run;
#[cfg(test)]
mod simulation;
mod traffic;

use std::sync::{Mutex, MutexGuard};

pub use ack::Ack;
pub use checkpoint::{Checkpoint, LaneId};
pub use ledger::{Ledger, Turn};
pub use letters::{Doubt, Letter};
pub use pass::Pass;
pub use traffic::Route;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}
