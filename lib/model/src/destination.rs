//! Where events go, and which teams may send them there.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Connection, Name, Sasl, resource::is_default};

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

/// A team's name alone allows the topics `TEAM.*`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Grant {
    Team(Name),
    Listed { name: Name, allow: Vec<String> },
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

impl Grant {
    pub fn team(&self) -> &Name {
        let (Self::Team(name) | Self::Listed { name, .. }) = self;
        name
    }
}

/// By hand, because a derived untagged enum cannot say which field is wrong.
impl<'de> Deserialize<'de> for Grant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(GrantVisitor)
    }
}

struct GrantVisitor;

impl<'de> de::Visitor<'de> for GrantVisitor {
    type Value = Grant;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a team's name, or {name: TEAM, allow: [GLOB]}")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Grant, E> {
        name.parse().map(Grant::Team).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, name: u64) -> Result<Grant, E> {
        self.visit_str(&name.to_string())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Grant, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Listed {
            name: Name,
            allow: Vec<String>,
        }
        let Listed { name, allow } =
            Listed::deserialize(de::value::MapAccessDeserializer::new(map))?;
        Ok(Grant::Listed { name, allow })
    }
}
