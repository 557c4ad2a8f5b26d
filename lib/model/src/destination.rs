//! Where events go, and which teams may send them there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FilesDestination, Grant, Name, connection::with_connection, resource::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kafka: Option<KafkaDestination>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<FilesDestination>,
    /// The same as `kafka.create_topics`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_topics: bool,
    /// The same as `kafka.exactly_once`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exactly_once: bool,
    /// Deliver the events of Avro, framed and delimited sources as JSON, not as they came.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: Option<crate::ValueFormat>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub teams: Vec<Grant>,
}

with_connection! {
    pub struct KafkaDestination {
        /// Create the topics that rules name, with the cluster's default settings.
        #[serde(default, skip_serializing_if = "is_default")]
        pub create_topics: bool,
        /// Write in transactions, so that a `read_committed` consumer sees each delivery once.
        #[serde(default, skip_serializing_if = "is_default")]
        pub exactly_once: bool,
    }
}

/// What a destination writes to.
#[derive(Clone, Debug, PartialEq)]
pub enum DestinationKind {
    Kafka(KafkaDestination),
    Files(FilesDestination),
}

impl Destination {
    /// Fails unless it has exactly one kind.
    pub fn kind(&self) -> Result<DestinationKind, &'static str> {
        match (&self.kafka, &self.files) {
            (Some(kafka), None) => Ok(DestinationKind::Kafka(KafkaDestination {
                create_topics: self.create_topics || kafka.create_topics,
                exactly_once: self.exactly_once || kafka.exactly_once,
                ..kafka.clone()
            })),
            (None, Some(_)) if self.create_topics => Err("`create_topics` is only for `kafka`"),
            (None, Some(files)) => Ok(DestinationKind::Files(files.clone())),
            _ => Err("a destination has either `kafka` or `files`"),
        }
    }

    /// The globs that `team` may write to. `*` stands for any text.
    pub fn allowed(&self, team: &Name) -> Vec<String> {
        let separator = if self.files.is_some() { '/' } else { '.' };
        let globs = self.teams.iter().flat_map(|grant| match grant {
            Grant::Team(name) if name == team => vec![format!("{team}{separator}*")],
            Grant::Listed { name, allow } if name == team => allow.clone(),
            _ => Vec::new(),
        });
        globs.collect()
    }
}
