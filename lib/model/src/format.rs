//! How events are written into files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::resource::is_default;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    #[default]
    Jsonl,
    Text,
    Avro,
    Parquet,
    Orc,
    /// For a topic: the event as rules see it, whatever the source's format.
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Snappy,
}

/// The lines of a text file: a template, or columns between separators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextOptions {
    /// A template. Without it and without columns, a line is the event's value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: Option<String>,
    /// Goes between columns. Defaults to a comma, or to U+0001 with `quoting: hive`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quoting: Quoting,
    /// Start each file with the names of the columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header: bool,
    /// Stands for null. Defaults to nothing with `quoting: csv`, and otherwise to `\N`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub null_as: Option<String>,
}

/// What becomes of a value that holds the separator or a line break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    /// It goes in double quotes, and its own are doubled.
    #[default]
    Csv,
    /// A backslash escapes them.
    Hive,
    /// The event is refused.
    None,
}
