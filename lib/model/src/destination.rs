//! Where events go, and which teams may send them there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Endpoint, FilesDestination, Grant, Name, PlaceKind, Protocol, connection::with_connection,
    resource::is_default,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kafka: Option<KafkaDestination>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<FilesDestination>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub postgres: Option<Box<Endpoint>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub clickhouse: Option<Box<Endpoint>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub starrocks: Option<Box<Endpoint>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub elasticsearch: Option<Box<Endpoint>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub opensearch: Option<Box<Endpoint>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhook: Option<Box<Endpoint>>,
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
    Endpoint(Protocol, Box<Endpoint>),
}

impl Destination {
    /// Fails unless it has exactly one kind.
    pub fn kind(&self) -> Result<DestinationKind, &'static str> {
        let mut endpoints = self.endpoints();
        match (&self.kafka, &self.files, endpoints.next()) {
            (Some(kafka), None, None) => Ok(DestinationKind::Kafka(KafkaDestination {
                create_topics: self.create_topics || kafka.create_topics,
                exactly_once: self.exactly_once || kafka.exactly_once,
                ..kafka.clone()
            })),
            (None, ..) if self.create_topics => Err("`create_topics` is only for `kafka`"),
            (None, Some(files), None) => Ok(DestinationKind::Files(files.clone())),
            (None, None, Some((protocol, _)))
                if self.exactly_once
                    && !matches!(protocol, Protocol::Postgres | Protocol::Starrocks) =>
            {
                Err(
                    "`exactly_once` cannot be asked of this kind: `databus status` shows its guarantee",
                )
            }
            (None, None, Some((protocol, endpoint))) if endpoints.next().is_none() => Ok(
                DestinationKind::Endpoint(protocol, Box::new(endpoint.clone())),
            ),
            _ => Err(
                "a destination has either `kafka` or `files`, or one of `postgres`, `clickhouse`, \
                 `starrocks`, `elasticsearch`, `opensearch` and `webhook`",
            ),
        }
    }

    /// One at most, once it has passed its checks.
    pub fn endpoints(&self) -> impl Iterator<Item = (Protocol, &Endpoint)> {
        let all = [
            (Protocol::Postgres, &self.postgres),
            (Protocol::Clickhouse, &self.clickhouse),
            (Protocol::Starrocks, &self.starrocks),
            (Protocol::Elasticsearch, &self.elasticsearch),
            (Protocol::Opensearch, &self.opensearch),
            (Protocol::Webhook, &self.webhook),
        ];
        (all.into_iter()).filter_map(|(protocol, endpoint)| Some((protocol, endpoint.as_deref()?)))
    }

    pub(crate) fn endpoints_mut(&mut self) -> impl Iterator<Item = (Protocol, &mut Endpoint)> {
        let all = [
            (Protocol::Postgres, &mut self.postgres),
            (Protocol::Clickhouse, &mut self.clickhouse),
            (Protocol::Starrocks, &mut self.starrocks),
            (Protocol::Elasticsearch, &mut self.elasticsearch),
            (Protocol::Opensearch, &mut self.opensearch),
            (Protocol::Webhook, &mut self.webhook),
        ];
        (all.into_iter())
            .filter_map(|(protocol, endpoint)| Some((protocol, endpoint.as_deref_mut()?)))
    }

    /// What its targets name.
    pub fn takes(&self) -> PlaceKind {
        match self.endpoints().next().map(|(protocol, _)| protocol) {
            None if self.files.is_some() => PlaceKind::Path,
            None => PlaceKind::Topic,
            Some(Protocol::Elasticsearch | Protocol::Opensearch) => PlaceKind::Index,
            Some(Protocol::Webhook) => PlaceKind::Webhook,
            Some(_) => PlaceKind::Table,
        }
    }

    /// The globs that `team` may write to. `*` stands for any text.
    pub fn allowed(&self, team: &Name) -> Vec<String> {
        let default = || match self.takes() {
            PlaceKind::Topic => vec![format!("{team}.*")],
            PlaceKind::Path => vec![format!("{team}/*")],
            PlaceKind::Table | PlaceKind::Index => Vec::new(),
            PlaceKind::Webhook => vec!["*".to_owned()],
        };
        let globs = self.teams.iter().flat_map(|grant| match grant {
            Grant::Team(name) if name == team => default(),
            Grant::Listed { name, allow } if name == team => allow.clone(),
            _ => Vec::new(),
        });
        globs.collect()
    }
}
