//! The Databus router: readers, workers, checkpoints and dead letters.
