//! What tests and benchmarks share: real services, the binary and the workload.

mod audit;
mod databus;
mod document;
mod endpoint;
mod inbox;
mod kafka;
mod kafka_proxy;
mod lake;
mod load;
mod process;
mod proxy;
mod reader;
mod record;
mod registry;
mod route;
mod scrape;
mod sender;
mod services;
mod status;
mod traffic;
mod tripwire;
mod wait;

pub use audit::Audit;
pub use databus::{Client, Databus, TOKEN, command, printed};
pub use document::{Document, TEAM};
pub use endpoint::{Server, ServerKind};
pub use inbox::{Inbox, Post};
pub use kafka::{Kafka, Topic};
pub use kafka_proxy::KafkaProxy;
pub use lake::Lake;
pub use load::{Arrivals, highest_rate, median, p99, quantile};
pub use process::{Process, run, succeed};
pub use proxy::Proxy;
pub use reader::Reader;
pub use record::Record;
pub use registry::{Health, Registry};
pub use reqwest::Method;
pub use route::{Proxied, Route};
pub use rustix::process::Signal;
pub use scrape::Scrape;
pub use sender::Sender;
pub use services::{
    PrivateBroker, TlsPostgres, certify, free_address, kafka_tool, postgres_url, sql, unique,
};
pub use status::{Lag, LaneStatus, Status};
pub use traffic::{Traffic, numbered, padded};
pub use tripwire::{Trip, Tripwire};
pub use wait::{PATIENCE, eventually, wait_until};

pub mod workload;
