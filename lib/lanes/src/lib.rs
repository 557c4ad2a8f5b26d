//! Which lanes are behind, and what may be checkpointed. No clock, no Kafka, no store.

mod checkpoint;

pub use checkpoint::{Checkpoint, LaneId};
