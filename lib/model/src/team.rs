//! A team: who belongs to it, and how much it may use.

use std::{fmt, num::NonZeroU64, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Period, resource::is_default};

/// The largest plugin that a server compiles.
pub const MAX_PLUGIN_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Team {
    pub name: Name,
    /// Who belongs to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Groups,
    /// How much it may use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quotas: Quotas,
    /// The webhook that hears when its rules are in trouble, and when they recover.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: Option<Notify>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// It is kept as a secret, and may hold `${NAME}` or `${file:PATH}`.
    pub url: String,
    /// Sent as a bearer token, and kept as a secret too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub token: Option<String>,
    /// How long a trouble must last before it is told, and its end too. The default is `10s`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Period>,
}

/// The groups of the OIDC provider whose members have each role in the team.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Groups {
    #[serde(skip_serializing_if = "is_default")]
    pub viewer: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub editor: Vec<String>,
}

/// An editor can do all that a viewer can. A writer can only send events.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[serde(alias = "ingest", alias = "write")]
    Writer,
    Viewer,
    Editor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// How many rules it may have.
    pub rules: u32,
    /// The size of one version of a plugin.
    pub plugin_bytes: usize,
    /// Rules whose condition the index cannot use, so that every event is tried on it.
    pub unindexed_conditions: u32,
    /// The share of a router's cores that its plugins may use: over 0, and at most 1.
    pub plugin_cpu: f64,
    /// On each router.
    pub delivered_bytes_per_second: NonZeroU64,
}

/// The quotas that are checked when something is applied. Routers keep the others.
#[derive(Clone, Copy)]
pub enum Quota {
    Rules,
    PluginBytes,
    UnindexedConditions,
}

impl Team {
    /// The error says who can raise the quota.
    pub fn check_quota(&self, quota: Quota, needed: usize) -> Result<(), String> {
        let (field, allowed, what) = match quota {
            Quota::Rules => ("rules", self.quotas.rules as usize, "rules"),
            Quota::PluginBytes => (
                "plugin_bytes",
                self.quotas.plugin_bytes,
                "bytes in a plugin",
            ),
            Quota::UnindexedConditions => (
                "unindexed_conditions",
                self.quotas.unindexed_conditions as usize,
                "conditions that the index cannot use (those that require no value, list, \
                 prefix or range of a field)",
            ),
        };
        if needed <= allowed {
            return Ok(());
        }
        Err(format!(
            "team {} may have {allowed} {what}, and this makes {needed}: the operator can raise \
             `quotas.{field}` in its Team document",
            self.name
        ))
    }

    pub fn named(name: Name) -> Self {
        Self {
            name,
            groups: Groups::default(),
            quotas: Quotas::default(),
            notify: None,
        }
    }
}

impl Notify {
    pub fn patience(&self) -> Duration {
        let after = self.after.as_ref();
        after.map_or(Duration::from_secs(10), |after| after.1)
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notify").finish_non_exhaustive()
    }
}

impl Groups {
    /// The highest role that membership of these groups gives.
    pub fn role_of(&self, memberships: &[String]) -> Option<Role> {
        [(Role::Editor, &self.editor), (Role::Viewer, &self.viewer)]
            .into_iter()
            .find(|(_, groups)| groups.iter().any(|group| memberships.contains(group)))
            .map(|(role, _)| role)
    }
}

impl Role {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Writer => "writer",
            Self::Viewer => "viewer",
            Self::Editor => "editor",
        }
    }
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            rules: 200_000,
            plugin_bytes: MAX_PLUGIN_BYTES,
            unindexed_conditions: 1000,
            plugin_cpu: 0.9,
            delivered_bytes_per_second: const { NonZeroU64::new(1 << 30).unwrap() },
        }
    }
}
