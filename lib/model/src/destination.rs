//! Where events go, and which teams may send them there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Connection, Grant, Name, Sasl, resource::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub name: Name,
    pub kafka: KafkaDestination,
    /// The same as `kafka.create_topics`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_topics: bool,
    /// The same as `kafka.exactly_once`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exactly_once: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub teams: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaDestination {
    pub brokers: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sasl: Option<Sasl>,
    /// Create the topics that rules name, with the cluster's default settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_topics: bool,
    /// Write in transactions, so that a `read_committed` consumer sees each delivery once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exactly_once: bool,
}

impl Destination {
    pub fn connection(&self) -> Connection {
        Connection {
            brokers: self.kafka.brokers.clone(),
            sasl: self.kafka.sasl.clone(),
        }
    }

    pub fn creates_topics(&self) -> bool {
        self.create_topics || self.kafka.create_topics
    }

    pub fn is_exactly_once(&self) -> bool {
        self.exactly_once || self.kafka.exactly_once
    }

    /// The globs that `team` may write to. `*` stands for any text.
    pub fn allowed(&self, team: &Name) -> Vec<String> {
        let globs = self.teams.iter().flat_map(|grant| match grant {
            Grant::Team(name) if name == team => vec![format!("{team}.*")],
            Grant::Listed { name, allow } if name == team => allow.clone(),
            _ => Vec::new(),
        });
        globs.collect()
    }
}
