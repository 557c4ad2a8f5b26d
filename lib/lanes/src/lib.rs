//! Which lanes are behind, and what may be checkpointed. No clock, no Kafka, no store.

mod ack;
mod checkpoint;
mod ledger;
mod letters;
mod pass;
#[cfg(test)]
mod simulation;

pub use ack::Ack;
pub use checkpoint::{Checkpoint, LaneId};
pub use ledger::{Ledger, Route, Turn};
pub use letters::{Doubt, Letter};
pub use pass::Pass;
