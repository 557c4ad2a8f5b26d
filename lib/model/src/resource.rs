//! The documents that people apply.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Destination, Name, NamedValue, Plugin, Rule, Source, Team};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
pub enum Resource {
    Team(Team),
    Source(Source),
    Destination(Destination),
    Plugin(Plugin),
    Value(NamedValue),
    Rule(Rule),
}

/// Ordered so that a kind refers only to earlier ones.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Kind {
    Team,
    Source,
    Destination,
    Plugin,
    Value,
    Rule,
}

/// What identifies a resource. Shown as `name` or `team/name`.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Key {
    pub kind: Kind,
    pub team: Option<Name>,
    pub name: Name,
}

impl Resource {
    pub fn key(&self) -> Key {
        let (kind, team, name) = match self {
            Self::Team(team) => (Kind::Team, None, &team.name),
            Self::Source(source) => (Kind::Source, None, &source.name),
            Self::Destination(destination) => (Kind::Destination, None, &destination.name),
            Self::Plugin(plugin) => (Kind::Plugin, Some(&plugin.team), &plugin.name),
            Self::Value(value) => (Kind::Value, Some(&value.team), &value.name),
            Self::Rule(rule) => (Kind::Rule, Some(&rule.team), &rule.name),
        };
        Key {
            kind,
            team: team.cloned(),
            name: name.clone(),
        }
    }
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Team,
        Self::Source,
        Self::Destination,
        Self::Plugin,
        Self::Value,
        Self::Rule,
    ];

    /// As in messages. With an `s`, as in the API's paths.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Team => "team",
            Self::Source => "source",
            Self::Destination => "destination",
            Self::Plugin => "plugin",
            Self::Value => "value",
            Self::Rule => "rule",
        }
    }

    pub fn belongs_to_a_team(self) -> bool {
        matches!(self, Self::Plugin | Self::Value | Self::Rule)
    }
}

impl Key {
    /// A team, a source or a destination.
    pub fn global(kind: Kind, name: &Name) -> Self {
        let (team, name) = (None, name.clone());
        Self { kind, team, name }
    }

    /// A plugin, a value or a rule.
    pub fn in_team(kind: Kind, team: &Name, name: &Name) -> Self {
        let (team, name) = (Some(team.clone()), name.clone());
        Self { kind, team, name }
    }

    /// The team that it belongs to, or is.
    pub fn owner(&self) -> Option<&Name> {
        match self.kind {
            Kind::Team => Some(&self.name),
            _ => self.team.as_ref(),
        }
    }

    /// With its kind: `rule growth/big-purchases`.
    pub fn described(&self) -> String {
        format!("{} {self}", self.kind.noun())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.team {
            Some(team) => write!(f, "{team}/{}", self.name),
            None => write!(f, "{}", self.name),
        }
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
