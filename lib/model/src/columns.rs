//! Typed columns, taken from an event's fields and from its Kafka record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::resource::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub name: String,
    /// A path such as `$.user.id`; `topic`, `partition`, `offset`, `timestamp`, `key`, `id` or
    /// `header.NAME`; or `rest`, the event without the fields that other columns take.
    pub from: String,
    #[serde(rename = "type")]
    pub kind: ColumnKind,
    /// Refuse an event whose value is missing or null.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// How many digits a decimal has in all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub precision: Option<u8>,
    /// How many of a decimal's digits follow the point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: Option<u8>,
    /// What a number counts, for a time. By default its size tells seconds from milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Option<TimeUnit>,
    /// Round a value that is more precise than the type, instead of refusing the event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    String,
    Bool,
    Int32,
    Int64,
    Float,
    Double,
    Decimal,
    Timestamp,
    Date,
    Json,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

/// Which edits of the columns are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evolution {
    /// Any.
    None,
    /// A table with the new columns can read the old files.
    #[default]
    Backward,
    /// A table with the old columns can read the new files.
    Forward,
    /// Both.
    Full,
}

impl Column {
    /// An optional column with no further options.
    pub fn new(name: &str, from: &str, kind: ColumnKind) -> Self {
        Self {
            name: name.into(),
            from: from.into(),
            kind,
            required: false,
            precision: None,
            scale: None,
            unit: None,
            round: false,
        }
    }
}
