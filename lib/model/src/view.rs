//! A resource as a team is shown it: nothing of other teams', and not how to reach Kafka.

use crate::{
    DeadLetters, Destination, Endpoint, FilesDestination, KafkaDestination, KafkaSource, Name,
    REDACTED, Resource, Source, SourceGrant,
};

impl Resource {
    /// `None` if it is neither theirs nor granted to them. `is_theirs` tells the viewer's teams.
    pub fn seen_by(self, is_theirs: impl Fn(&Name) -> bool) -> Option<Self> {
        match self {
            Self::Source(source) => source.seen_by(is_theirs).map(Self::Source),
            Self::Destination(destination) => destination.seen_by(is_theirs).map(Self::Destination),
            owned => is_theirs(owned.key().owner()?).then(|| owned.redacted()),
        }
    }
}

// Both name every field, so that a new one is not shown unless someone decides so.

impl Source {
    fn seen_by(mut self, is_theirs: impl Fn(&Name) -> bool) -> Option<Self> {
        self.teams.retain(|grant| is_theirs(grant.team()));
        for grant in &mut self.teams {
            if let SourceGrant::Narrowed(narrowing) = grant {
                let configs = narrowing.steps.iter_mut().flat_map(|step| &mut step.config);
                configs.for_each(|config| *config = REDACTED.into());
            }
        }
        let seen = Self {
            name: self.name,
            kafka: KafkaSource {
                brokers: REDACTED.to_owned(),
                ..KafkaSource::default()
            },
            topics: self.topics,
            format: self.format,
            schema_registry: self.schema_registry.map(|_| crate::SchemaRegistry {
                url: REDACTED.to_owned(),
                username: None,
                password: None,
            }),
            framing: self.framing,
            delimited: self.delimited,
            start: self.start,
            ingest: Box::new(crate::Ingest {
                // They may be other teams' sites.
                cors: Vec::new(),
                ..*self.ingest
            }),
            dead_letters: DeadLetters::default(),
            teams: self.teams,
        };
        Some(seen).filter(|seen| !seen.teams.is_empty())
    }
}

impl Destination {
    fn seen_by(mut self, is_theirs: impl Fn(&Name) -> bool) -> Option<Self> {
        self.teams.retain(|grant| is_theirs(grant.team()));
        let hidden = |endpoint: Box<Endpoint>| {
            Box::new(Endpoint {
                url: REDACTED.to_owned(),
                batch: endpoint.batch,
                ..Endpoint::default()
            })
        };
        let seen = Self {
            name: self.name,
            kafka: self.kafka.map(|kafka| KafkaDestination {
                brokers: REDACTED.to_owned(),
                create_topics: kafka.create_topics,
                exactly_once: kafka.exactly_once,
                ..KafkaDestination::default()
            }),
            files: self.files.map(|_| FilesDestination {
                url: REDACTED.to_owned(),
                ..FilesDestination::default()
            }),
            postgres: self.postgres.map(hidden),
            clickhouse: self.clickhouse.map(hidden),
            starrocks: self.starrocks.map(hidden),
            elasticsearch: self.elasticsearch.map(hidden),
            opensearch: self.opensearch.map(hidden),
            webhook: self.webhook.map(hidden),
            create_topics: self.create_topics,
            exactly_once: self.exactly_once,
            format: self.format,
            teams: self.teams,
        };
        Some(seen).filter(|seen| !seen.teams.is_empty())
    }
}
