//! One entry of a rule's `to`: a topic, or a path with the format of its files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Column, Compression, Evolution, FileFormat, Name, Period, Roll, TextOptions,
    resource::is_default,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub destination: Name,
    /// A template, for a Kafka destination.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topic: Option<String>,
    /// A template. Defaults to the event's own key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// A template for the folder, for a destination of files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// A template for a file's name. It must hold `{id}`. Defaults to `part-{id}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The field that `{time:FORMAT}` reads. Defaults to the Kafka timestamp.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<String>,
    /// The zone that `{time:FORMAT}` writes in, such as `Europe/Paris`. Defaults to UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// Stands in a path for a time that is missing or absurd. Defaults to `unknown`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_fallback: Option<String>,
    /// For a path it defaults to `jsonl`. A topic gets events as they came, or with `json` as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub format: Option<FileFormat>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub compression: Option<Compression>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Box<TextOptions>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<Column>,
    /// Defaults to `backward`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evolution: Option<Evolution>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub roll: Box<Roll>,
    /// Write `_SUCCESS` into a folder once its period is complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success: bool,
    /// How long after its period a folder's events may still come. Defaults to `5m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lateness: Option<Period>,
    /// List each committed set of files in `_manifests/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifest: bool,
}

impl Target {
    /// Its topic or its path, as written.
    pub fn place(&self) -> &str {
        let place = self.topic.as_deref().or(self.path.as_deref());
        place.unwrap_or_default()
    }

    /// Whether its files take their schema from an Avro source, for want of columns.
    pub fn has_own_schema(&self) -> bool {
        let is_typed = matches!(self.format, Some(FileFormat::Avro | FileFormat::Parquet));
        is_typed && self.columns.is_empty()
    }

    /// A field that it has and that only goes with the other of `topic` and `path`.
    pub fn misplaced_field(&self) -> Option<&'static str> {
        let of_topics = [("topic", self.topic.is_some()), ("key", self.key.is_some())];
        let of_paths = [
            ("name", self.name.is_some()),
            ("time_fallback", self.time_fallback.is_some()),
            (
                "format",
                self.format.is_some_and(|it| it != FileFormat::Json),
            ),
            ("compression", self.compression.is_some()),
            ("text", !is_default(&self.text)),
            ("columns", !self.columns.is_empty()),
            ("evolution", self.evolution.is_some()),
            ("roll", !is_default(&self.roll)),
            ("success", self.success),
            ("lateness", self.lateness.is_some()),
            ("manifest", self.manifest),
        ];
        let foreign: &[_] = match self.path {
            Some(_) => &of_topics,
            None => &of_paths,
        };
        let found = foreign.iter().find(|(_, is_set)| *is_set);
        found.map(|(field, _)| *field)
    }
}
