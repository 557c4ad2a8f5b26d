//! What the operator lets a team read and write. Each grant is a team's name, or a map.

use std::{fmt, marker::PhantomData};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::{Name, Step, resource::is_default, rule::present};

/// A team's name alone allows the topics `TEAM.*`, the paths `TEAM/*` or a webhook, and no table
/// or index.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Grant {
    Team(Name),
    Listed { name: Name, allow: Vec<String> },
}

/// A team's name alone lets it read every event as it is.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum SourceGrant {
    Team(Name),
    Narrowed(Narrowing),
}

/// The team sees only the events that match `when`, and only as `steps` leave them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Narrowing {
    pub name: Name,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "is_default"
    )]
    pub when: Option<Value>,
    /// Built-in plugins only, without named values, since the team could replace either.
    /// The team never sees their configuration, whose text may hold `${NAME}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
}

impl Grant {
    pub fn team(&self) -> &Name {
        let (Self::Team(name) | Self::Listed { name, .. }) = self;
        name
    }
}

impl SourceGrant {
    pub fn team(&self) -> &Name {
        let (Self::Team(name) | Self::Narrowed(Narrowing { name, .. })) = self;
        name
    }

    pub fn when(&self) -> Option<&Value> {
        match self {
            Self::Team(_) => None,
            Self::Narrowed(narrowing) => narrowing.when.as_ref(),
        }
    }

    /// As written. Run [`Step::expanded`] of each.
    pub fn steps(&self) -> &[Step] {
        match self {
            Self::Team(_) => &[],
            Self::Narrowed(narrowing) => &narrowing.steps,
        }
    }

    /// Whether the team may see every event as it is in Kafka.
    pub fn is_whole(&self) -> bool {
        self.when().is_none() && self.steps().is_empty()
    }
}

impl<'de> Deserialize<'de> for Grant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Listed {
            name: Name,
            allow: Vec<String>,
        }
        let visitor = NameOrMap("{name: TEAM, allow: [GLOB]}", PhantomData);
        Ok(match deserializer.deserialize_any(visitor)? {
            Written::Name(name) => Self::Team(name),
            Written::Map(Listed { name, allow }) => Self::Listed { name, allow },
        })
    }
}

impl<'de> Deserialize<'de> for SourceGrant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor = NameOrMap("{name: TEAM, when: CONDITION, steps: [STEP]}", PhantomData);
        Ok(match deserializer.deserialize_any(visitor)? {
            Written::Name(name) => Self::Team(name),
            Written::Map(narrowing) => Self::Narrowed(narrowing),
        })
    }
}

enum Written<T> {
    Name(Name),
    Map(T),
}

/// By hand, because a derived untagged enum cannot say which field is wrong. Holds the map's form.
struct NameOrMap<T>(&'static str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for NameOrMap<T> {
    type Value = Written<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a team's name, or {}", self.0)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        name.parse().map(Written::Name).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, name: u64) -> Result<Self::Value, E> {
        self.visit_str(&name.to_string())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(map)).map(Written::Map)
    }
}
