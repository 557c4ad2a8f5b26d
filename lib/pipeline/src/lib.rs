//! The way of an event through Databus: decode, match, steps and targets.

mod id;
mod output;

pub use id::{DeliveryId, write_id_header};
pub use output::{Cause, DeadLetter, Delivery, Stop};
