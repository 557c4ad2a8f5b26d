//! Databases, search clusters and webhooks. Each is a module behind [`client`]'s two traits; the
//! rest is shared.
//!
//! ```text
//! workers ── encode ── parcel ── queue ── courier ── progress ── write ── ack
//! ```

mod check;
mod clickhouse;
mod client;
mod courier;
mod http;
mod lane;
mod limits;
mod originals;
mod packing;
mod parcel;
mod postgres;
mod progress;
mod queue;
mod search;
mod sink;
mod starrocks;
mod suspects;
mod table;
mod text;
mod webhook;

pub use self::{
    check::{check_destination, check_rule, inspect, open_format},
    sink::EndpointSink,
};
