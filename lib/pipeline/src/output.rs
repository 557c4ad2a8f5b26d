//! What a batch of events came to: deliveries, dead letters and stops, by lane.

use std::time::Instant;

use databus_model::Headers;

use crate::DeliveryId;

/// One record for a destination.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The source event's index in the batch.
    pub event: usize,
    pub id: DeliveryId,
    pub topic: &'a str,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// May still hold an older `databus-id`, which the sink leaves out.
    pub headers: Headers<'a>,
    pub timestamp: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeadLetter {
    /// The source event's index in the batch.
    pub event: usize,
    pub id: DeliveryId,
    pub reason: String,
    /// Whether only this lane's target failed. Otherwise the rule or the source as a whole did,
    /// and every lane of the rule that wanted the event carries the same letter.
    pub target: bool,
}

/// Where a lane stopped in mid-batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    /// The first event not dealt with. The parcel holds nothing from there on.
    pub event: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The rule's plugins used up their time for this batch.
    OverBudget,
    /// A plugin failed on many events running, and is left alone until `retry_at`.
    PluginFailing { reason: String, retry_at: Instant },
}
