//! The way of an event through Databus: decode, match, steps and targets.
//!
//! A [`Compiler`] turns stored resources into a [`Snapshot`], which holds each source's [`Routes`].
//! A [`Worker`] runs a batch of events through those, and gives an [`Output`].

mod breaker;
mod budget;
pub mod clock;
mod compiler;
mod id;
mod instances;
mod interner;
mod journey;
mod lane;
mod loader;
mod matcher;
mod meter;
mod narrowing;
mod once;
mod output;
mod plugin;
mod pool;
mod routes;
mod rule;
mod shards;
mod tally;
mod target;
mod values;
mod worker;

pub use databus_rules::PREFETCHED;

pub use self::{
    budget::Budget,
    compiler::{Compiler, Snapshot},
    id::{DeliveryId, origin_header, write_id_header},
    lane::{Course, Lane},
    loader::PluginCode,
    matcher::{Undecodable, metadata},
    once::compile_once,
    output::{Cause, DeadLetter, Delivery, FilePlace, Output, Parcel, Slip, Stop},
    plugin::check_step,
    routes::{Routes, Stopped},
    rule::{Problem, check_rule},
    tally::StepTally,
    target::{FileTarget, RowTarget, STAGING},
    values::Secrets,
    worker::Worker,
};
