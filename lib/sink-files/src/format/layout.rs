//! A format with its compression and columns, checked and ready to write.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use databus_decode::Registered;
use databus_model::{Column, Compression, Evolution, FileFormat, TextOptions};
use databus_pipeline::Problem;
use databus_sink::columns::{Columns, Matching, check_evolution, problem};
use xxhash_rust::xxh3::xxh3_64;

use super::{delimited::Delimited, parquet};

/// Cheap to clone.
#[derive(Clone)]
pub struct Layout(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    pub shape: Shape,
    pub compression: Compression,
    pub format: FileFormat,
    extension: String,
    fingerprint: u64,
}

pub(super) enum Shape {
    /// Each value as a line of JSON.
    Json,
    /// Each value as a line, whatever it is. `text.line` has already replaced the value.
    Raw,
    Table(Columns, Table),
    /// Avro or Parquet in a schema of the source's. There is none until an event names it.
    Own(Option<Arc<Registered>>),
}

/// How rows of columns are written.
pub(super) enum Table {
    Objects,
    Delimited(Box<Delimited>),
    Avro,
    Parquet(SchemaRef),
    Orc,
}

impl Layout {
    /// A problem's field starts with the name of the argument at fault.
    pub fn new(
        format: FileFormat,
        compression: Option<Compression>,
        text: &TextOptions,
        columns: &[Column],
    ) -> Result<Self, Problem> {
        let compression = compression.unwrap_or(match format {
            FileFormat::Jsonl | FileFormat::Text => Compression::None,
            FileFormat::Avro | FileFormat::Parquet => Compression::Snappy,
            FileFormat::Orc => Compression::Gzip,
            FileFormat::Json => return Err(problem("format", "for files, write jsonl")),
        });
        let shape = Shape::new(format, text, columns)?;
        let written = serde_json::json!([format, compression, text, columns]);
        Ok(Self(Arc::new(Compiled {
            extension: extension(format, compression, &shape)?,
            fingerprint: xxh3_64(written.to_string().as_bytes()),
            shape,
            compression,
            format,
        })))
    }

    /// For the events of one schema, where a target has no columns.
    pub fn with_schema(&self, schema: &Arc<Registered>) -> Self {
        Self(Arc::new(Compiled {
            shape: Shape::Own(Some(schema.clone())),
            extension: self.0.extension.clone(),
            fingerprint: self.0.fingerprint ^ schema.schema.fingerprint,
            ..*self.0
        }))
    }

    /// Such as `.jsonl.gz`. Hive tells a text file's compression by it.
    pub fn extension(&self) -> &str {
        &self.0.extension
    }

    /// The same, in any process, for layouts that may share a file.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    pub fn columns(&self) -> Option<&Columns> {
        match &self.0.shape {
            Shape::Table(columns, _) => Some(columns),
            _ => None,
        }
    }

    /// Every reason why its files cannot join those of `old` in one table.
    pub fn check_evolution(&self, old: &Self, rule: Evolution) -> Vec<Problem> {
        let changed = |field, what: &str| {
            let advice = "write to a new path, or set evolution to none";
            let message = format!("{what}, so no table could read old and new files; {advice}");
            vec![problem(field, message)]
        };
        match (&old.0.shape, &self.0.shape) {
            _ if rule == Evolution::None => Vec::new(),
            _ if old.0.format != self.0.format => changed("format", "the format changed"),
            (Shape::Table(_, Table::Delimited(old)), Shape::Table(_, Table::Delimited(new)))
                if old != new =>
            {
                changed("text", "the separator, quoting, header or null_as changed")
            }
            (Shape::Table(old, _), Shape::Table(new, table)) => {
                let matching = match table {
                    Table::Objects | Table::Avro => Matching::ByName,
                    _ => Matching::ByPosition,
                };
                check_evolution(rule, matching, old, new)
            }
            (Shape::Table(..), _) => changed("columns", "the columns were removed"),
            (_, Shape::Table(..)) => changed("columns", "there were no columns before"),
            _ => Vec::new(),
        }
    }
}

impl Shape {
    fn new(format: FileFormat, text: &TextOptions, columns: &[Column]) -> Result<Self, Problem> {
        if format != FileFormat::Text && *text != TextOptions::default() {
            return Err(problem("text", "these options need format: text"));
        }
        if columns.is_empty() {
            return Self::without_columns(format, text);
        }
        if text.line.is_some() {
            let message = "a line comes from this template or from columns; remove one of them";
            return Err(problem("text.line", message));
        }
        let columns = Columns::new(columns)?;
        let table = match format {
            FileFormat::Jsonl | FileFormat::Json => Table::Objects,
            FileFormat::Text => Table::Delimited(Box::new(Delimited::new(text, &columns)?)),
            FileFormat::Avro => Table::Avro,
            FileFormat::Parquet => Table::Parquet(parquet::schema(&columns)),
            FileFormat::Orc => Table::Orc,
        };
        Ok(Self::Table(columns, table))
    }

    fn without_columns(format: FileFormat, text: &TextOptions) -> Result<Self, Problem> {
        let only_line = TextOptions {
            line: text.line.clone(),
            ..TextOptions::default()
        };
        match format {
            FileFormat::Jsonl => Ok(Self::Json),
            FileFormat::Text if *text != only_line => Err(problem(
                "text",
                "separator, quoting, header and null_as are for columns, and there are none",
            )),
            FileFormat::Text => Ok(Self::Raw),
            FileFormat::Avro | FileFormat::Parquet => Ok(Self::Own(None)),
            _ => Err(problem(
                "columns",
                "this format needs columns, such as [{name: event, from: $, type: json}]",
            )),
        }
    }
}

fn extension(
    format: FileFormat,
    compression: Compression,
    shape: &Shape,
) -> Result<String, Problem> {
    let stem = match (format, shape) {
        (FileFormat::Avro, _) => return Ok(".avro".into()),
        (FileFormat::Parquet, _) => return Ok(".parquet".into()),
        (FileFormat::Orc, _) => return Ok(".orc".into()),
        (FileFormat::Jsonl | FileFormat::Json, _) => ".jsonl",
        (_, Shape::Table(_, Table::Delimited(delimited))) => delimited.extension(),
        (FileFormat::Text, _) => ".txt",
    };
    match compression {
        Compression::None => Ok(stem.into()),
        Compression::Gzip => Ok(format!("{stem}.gz")),
        Compression::Zstd => Ok(format!("{stem}.zst")),
        Compression::Snappy => Err(problem(
            "compression",
            "Snappy has no framing for text that readers agree on; use gzip or zstd, \
             or the format avro, parquet or orc",
        )),
    }
}
