//! Resources as routers load them: with what the store decided when they were applied.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Key, LaneId, Name, Packed, Packer, PluginRef, Replay, Resource, Rule};

/// Counts changes to the store, in commit order. An empty store is at zero.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Revision(pub i64);

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// Kept through edits. A resource that is deleted and applied again gets a new one.
    pub id: i64,
    /// The revision that last changed it.
    pub revision: Revision,
    pub resource: Resource,
    pub bindings: Bindings,
}

/// What the store fixes for a rule. Empty for every other kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bindings {
    /// The lane of each destination.
    pub lanes: BTreeMap<Name, LaneId>,
    /// The code of each step; `None` for a built-in.
    pub pins: Vec<Option<Pin>>,
    pub paused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub version: u32,
    pub digest: Digest,
}

/// Everything that changed after one revision, as of another. A key appears at most once.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub revision: Revision,
    /// What is put, but for the rules, which are too many to hold unpacked.
    pub put: Vec<Stored>,
    pub rules: Vec<Packed>,
    pub deleted: Vec<Key>,
    /// Every replay that is running, changed or not.
    pub replays: Vec<Replay>,
}

impl Changes {
    /// For resources that are compiled without having been stored.
    pub fn putting(resources: impl IntoIterator<Item = Stored>) -> Self {
        let mut packer = Packer::default();
        resources.into_iter().for_each(|stored| packer.push(stored));
        packer.finish()
    }
}

impl Revision {
    /// Later than any.
    pub const END: Self = Self(i64::MAX);
}

impl Stored {
    /// For a resource that is compiled without having been stored.
    pub fn offline(resource: Resource, bindings: Bindings) -> Self {
        Self {
            id: 0,
            revision: Revision::default(),
            resource,
            bindings,
        }
    }

    pub fn rule(&self) -> Option<&Rule> {
        match &self.resource {
            Resource::Rule(rule) => Some(rule),
            _ => None,
        }
    }
}

impl Bindings {
    /// Each step's plugin, with the version that is pinned.
    pub fn plugins(&self, resource: &Resource) -> Vec<PluginRef> {
        let Resource::Rule(rule) = resource else {
            return Vec::new();
        };
        let steps = rule.steps.iter().zip(&self.pins);
        let plugins = steps.map(|(step, pin)| match (step.plugin.clone(), pin) {
            (PluginRef::Team { name, .. }, Some(pin)) => {
                let version = Some(pin.version);
                PluginRef::Team { name, version }
            }
            (builtin, _) => builtin,
        });
        plugins.collect()
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
