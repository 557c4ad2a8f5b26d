//! Where events come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Connection, Delimited, Format, Framing, Name, SchemaRegistry, SourceGrant,
    connection::with_connection, resource::is_default,
};

/// Topics that Databus writes for itself start with this. No pattern matches them.
pub const OWN_TOPICS: &str = "databus.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub name: Name,
    /// The cluster that has its topics.
    pub kafka: KafkaSource,
    /// Topic names. An entry that starts with `^` is a regular expression.
    pub topics: Vec<String>,
    /// How its values are encoded. Defaults to `json`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: Format,
    /// For `format: avro`. With `format: json` it means `framing: confluent`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema_registry: Option<SchemaRegistry>,
    /// For `format: json`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub framing: Option<Framing>,
    /// For `format: delimited`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delimited: Option<Delimited>,
    /// Where reading begins when the source is first loaded. Defaults to `latest`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Start,
    /// Where the events go that cannot be delivered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letters: DeadLetters,
    /// How it takes events over HTTP.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ingest: Box<crate::Ingest>,
    /// The teams that may read it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub teams: Vec<SourceGrant>,
}

with_connection! {
    pub struct KafkaSource {
        /// The consumer group. The default includes an id of the database.
        #[serde(default, skip_serializing_if = "is_default")]
        pub group: Option<String>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    #[default]
    Latest,
    Earliest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetters {
    /// Defaults to `databus.dead.SOURCE`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topic: Option<String>,
    /// Defaults to the source's own cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kafka: Option<Connection>,
}

impl Source {
    pub fn grant(&self, team: &Name) -> Option<&SourceGrant> {
        self.teams.iter().find(|grant| grant.team() == team)
    }

    /// For events that come from no topic: its first that is not a pattern, or else its name.
    pub fn likely_topic(&self) -> &str {
        let named = self.topics.iter().find(|topic| !topic.starts_with('^'));
        named.map_or(&self.name, String::as_str)
    }

    pub fn connection(&self) -> Connection {
        self.kafka.connection()
    }

    pub fn dead_letter_connection(&self) -> Connection {
        let elsewhere = self.dead_letters.kafka.clone();
        elsewhere.unwrap_or_else(|| self.connection())
    }

    pub fn dead_letter_topic(&self) -> String {
        let chosen = self.dead_letters.topic.clone();
        chosen.unwrap_or_else(|| format!("{OWN_TOPICS}dead.{}", self.name))
    }
}
