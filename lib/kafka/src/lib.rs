//! The Kafka clients of Databus. Every call blocks.
//!
//! librdkafka has its batch calls and topic ids in C only, so the clients here use it directly.

mod batch;
mod cluster;
pub mod dead_letter;
mod embedded;
mod error;
mod fetcher;
mod member;
mod native;
mod producer;
mod settings;
#[cfg(target_os = "linux")]
mod spin;
mod topic_ids;

pub use batch::Batch;
pub use cluster::{Cluster, Place, Topic, TopicConfig, TopicSelection};
pub use embedded::EmbeddedBroker;
pub use error::{Code, Error, Result};
pub use fetcher::{Fetched, Fetcher, Pace};
pub use member::{Member, Rebalance};
pub use producer::{Guarantee, Producer, Record, Report, TopicWriter};
pub use settings::{PROPERTIES, check_property};
