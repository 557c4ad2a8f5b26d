//! How the values of a source's events are written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ColumnKind, Quoting, Source, resource::is_default};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    /// In Confluent's framing. Needs `schema_registry`.
    Avro,
    /// One row of text. Needs `delimited`.
    Delimited,
    /// Any bytes. Rules choose them by `meta`.
    Raw,
}

/// What stands before a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    /// The id of a schema, if anything.
    Confluent,
}

/// What a destination gets in place of the source's own format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValueFormat {
    Json,
}

/// A server with the API of Confluent's Schema Registry. Any text in it may hold `${NAME}`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaRegistry {
    pub url: String,
    /// For HTTP basic authentication.
    #[serde(default, skip_serializing_if = "is_default")]
    pub username: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub password: Option<String>,
}

/// Rows of text, each of which reads as an object with a member for each column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delimited {
    pub columns: Vec<SourceColumn>,
    /// One or more characters. Defaults to a comma, or to U+0001 with `quoting: hive`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quoting: Quoting,
    /// Stands for null. Defaults to nothing with `quoting: csv`, and otherwise to `\N`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub null_as: Option<String>,
    /// Keep the spaces and tabs around text that is not in quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_spaces: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceColumn {
    pub name: String,
    /// Defaults to `string`.
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub kind: Option<ColumnKind>,
}

impl std::fmt::Debug for SchemaRegistry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SchemaRegistry")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}

impl Source {
    /// Whether a value may start with the id of a schema.
    pub fn is_framed(&self) -> bool {
        self.framing.is_some() || self.schema_registry.is_some()
    }

    /// Whether both make the same of any value.
    pub fn decodes_as(&self, other: &Self) -> bool {
        (self.format, self.framing) == (other.format, other.framing)
            && (&self.schema_registry, &self.delimited)
                == (&other.schema_registry, &other.delimited)
    }
}
