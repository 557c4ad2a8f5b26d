//! Plugins, the references that steps make to them, and the values that configure them.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Name, resource::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plugin {
    pub team: Name,
    pub name: Name,
    /// The code, relative to the document's file. `apply` uploads it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// The code, once uploaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Digest>,
}

/// A list, schema or key that many of a team's steps share.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedValue {
    pub team: Name,
    pub name: Name,
    pub value: serde_json::Value,
    /// A secret can be written and used, but never read back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: bool,
}

/// Written `builtin/NAME`, `NAME` or `NAME@VERSION`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = "^(builtin/[a-z0-9-]{1,100}|[a-z0-9-]{1,100}(@[0-9]+)?)$"))]
pub enum PluginRef {
    Builtin(Name),
    Team { name: Name, version: Option<u32> },
}

/// The SHA-256 of a plugin's code, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    pub fn of(code: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(code)))
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match hex::decode(&text) {
            Ok(bytes) if bytes.len() == Sha256::output_size() => Ok(Self(hex::encode(bytes))),
            _ => Err(format!("{text:?} is not a SHA-256 digest in hexadecimal")),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for PluginRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a plugin: write builtin/NAME, NAME or NAME@3");
        if let Some(name) = text.strip_prefix("builtin/") {
            return name.parse().map(Self::Builtin).map_err(|_| invalid());
        }
        let (name, version) = match text.split_once('@') {
            Some((name, version)) => (name, Some(version.parse().map_err(|_| invalid())?)),
            None => (text, None),
        };
        let name = name.parse().map_err(|_| invalid())?;
        Ok(Self::Team { name, version })
    }
}

impl TryFrom<String> for PluginRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<PluginRef> for String {
    fn from(plugin: PluginRef) -> Self {
        plugin.to_string()
    }
}

impl fmt::Display for PluginRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin/{name}"),
            Self::Team { name, version } => match version {
                Some(version) => write!(f, "{name}@{version}"),
                None => write!(f, "{name}"),
            },
        }
    }
}

impl fmt::Debug for NamedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NamedValue({}/{})", self.team, self.name)
    }
}
