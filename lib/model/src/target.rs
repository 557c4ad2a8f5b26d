//! One entry of a rule's `to`: a topic, a path with the format of its files, a table or an index.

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
    /// `NAME` or `SCHEMA.NAME`, for a database.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// The columns of a unique key in PostgreSQL. A row replaces the one with the same key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upsert: Vec<String>,
    /// A template, for Elasticsearch or OpenSearch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: Option<String>,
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

/// What a target names on its destination.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlaceKind {
    Topic,
    Path,
    Table,
    Index,
    /// Nothing: the operator alone says where a webhook is.
    Webhook,
}

impl PlaceKind {
    /// Also the target's field, for all but a webhook.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Path => "path",
            Self::Table => "table",
            Self::Index => "index",
            Self::Webhook => "webhook",
        }
    }
}

impl Target {
    pub fn kind(&self) -> PlaceKind {
        self.named().0
    }

    /// Whether its files take their schema from an Avro source, for want of columns.
    pub fn has_own_schema(&self) -> bool {
        let is_typed = matches!(self.format, Some(FileFormat::Avro | FileFormat::Parquet));
        is_typed && self.columns.is_empty()
    }

    /// Its topic, path, table or index, as written.
    pub fn place(&self) -> &str {
        self.named().1
    }

    /// A field that it has and that does not go with its kind.
    pub fn misplaced_field(&self) -> Option<&'static str> {
        use PlaceKind::{Index, Path, Table, Topic, Webhook};

        let kind = self.kind();
        let has_template = !matches!(kind, Table | Webhook);
        let of_any = [
            ("topic", self.topic.is_some(), kind == Topic),
            ("key", self.key.is_some(), kind == Topic),
            ("table", self.table.is_some(), kind == Table),
            ("upsert", !self.upsert.is_empty(), kind == Table),
            ("index", self.index.is_some(), kind == Index),
            ("columns", !self.columns.is_empty(), kind != Topic),
            ("time", self.time.is_some(), has_template),
            ("time_zone", self.time_zone.is_some(), has_template),
        ];
        let of_paths = [
            ("name", self.name.is_some()),
            ("time_fallback", self.time_fallback.is_some()),
            (
                "format",
                self.format.is_some_and(|it| it != FileFormat::Json),
            ),
            ("compression", self.compression.is_some()),
            ("text", !is_default(&self.text)),
            ("evolution", self.evolution.is_some()),
            ("roll", !is_default(&self.roll)),
            ("success", self.success),
            ("lateness", self.lateness.is_some()),
            ("manifest", self.manifest),
        ];
        let of_paths = of_paths.map(|(field, is_set)| (field, is_set, kind == Path));
        let mut fields = of_any.into_iter().chain(of_paths);
        fields.find_map(|(field, is_set, belongs)| (is_set && !belongs).then_some(field))
    }

    fn named(&self) -> (PlaceKind, &str) {
        let places = [
            (PlaceKind::Path, &self.path),
            (PlaceKind::Topic, &self.topic),
            (PlaceKind::Table, &self.table),
            (PlaceKind::Index, &self.index),
        ];
        let mut places = places.into_iter();
        let named = places.find_map(|(kind, place)| Some((kind, place.as_deref()?)));
        named.unwrap_or((PlaceKind::Webhook, ""))
    }
}
