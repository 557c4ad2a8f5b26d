//! The way of an event through Databus: decode, match, steps and targets.
