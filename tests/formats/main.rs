//! The file formats, from an event's bytes to what independent readers make of a file.

mod files;
mod layouts;
mod memory;
mod readers;
mod sample;
mod text;

use std::sync::LazyLock;

use databus_model::{Column, Compression, Event, FileFormat, Headers, PartitionId, TextOptions};
use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::format::{Batch, Layout, OpenFile};
use serde::Deserialize;

static PARTITION: LazyLock<PartitionId> = LazyLock::new(|| PartitionId {
    topic: "events".into(),
    number: 3,
    ..PartitionId::default()
});

/// Every format with each compression that it has.
const FORMATS: [(&str, &[&str]); 5] = [
    ("jsonl", &["none", "gzip", "zstd"]),
    ("text", &["none", "gzip", "zstd"]),
    ("avro", &["none", "gzip", "zstd", "snappy"]),
    ("parquet", &["none", "gzip", "zstd", "snappy"]),
    ("orc", &["none", "gzip", "zstd", "snappy"]),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    format: FileFormat,
    compression: Option<Compression>,
    text: TextOptions,
    columns: Vec<Column>,
}

/// From the inside of a YAML map.
fn try_layout(yaml: &str) -> Result<Layout, String> {
    let written: Written = serde_saphyr::from_str(&format!("{{{yaml}}}")).unwrap();
    let (text, columns) = (&written.text, &written.columns);
    Layout::new(written.format, written.compression, text, columns)
        .map_err(|error| error.to_string())
}

fn layout(yaml: &str) -> Layout {
    try_layout(yaml).unwrap()
}

/// Each pair of [`FORMATS`], with the given columns.
fn every_layout(columns: &str) -> impl Iterator<Item = (String, Layout)> {
    FORMATS.iter().flat_map(move |(format, compressions)| {
        compressions.iter().map(move |compression| {
            let name = format!("format: {format}, compression: {compression}");
            let layout = layout(&format!("{name}, columns: {columns}"));
            (name, layout)
        })
    })
}

fn event(value: Option<&[u8]>) -> Event<'_> {
    Event {
        partition: &PARTITION,
        offset: 41,
        timestamp: 1_800_000_000_000,
        key: None,
        value,
        headers: Headers::default(),
    }
}

fn push(batch: &mut Batch, value: &str) -> Result<(), String> {
    let scanner = &mut Scanner::default();
    batch.push(&Record::scan(scanner, event(Some(value.as_bytes())), 0))
}

fn try_write(layout: &Layout, events: &[impl AsRef<str>]) -> Result<Vec<u8>, String> {
    let (mut batch, mut file) = (Batch::new(layout), OpenFile::new(layout).unwrap());
    for (index, event) in events.iter().enumerate() {
        push(&mut batch, event.as_ref())?;
        file.append(&batch, index).unwrap();
    }
    Ok(file.finish().unwrap())
}
