//! pyarrow, DuckDB and fastavro read back every format and compression.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use databus_sink_files::format::{Batch, Layout, OpenFile};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{FORMATS, layout, push, sample, try_write};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

fn python(arguments: &[&str]) -> String {
    let mut command = Command::new(Path::new(HERE).join("python"));
    let output = command.args(arguments).current_dir(HERE).output().unwrap();
    let (printed, errors) = (output.stdout, String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(printed).unwrap();
    assert!(output.status.success(), "{errors}{printed:.2000}");
    printed
}

/// The lines that `read.py` prints, by file.
fn read(folder: &Path, arguments: &[&str]) -> BTreeMap<String, Vec<Value>> {
    let printed = python(&[&["read.py", folder.to_str().unwrap()], arguments].concat());
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for line in printed.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let name = line["file"].as_str().unwrap().to_owned();
        files.entry(name).or_default().push(line);
    }
    files
}

/// Writes as a sink would: flushing and draining at any time, and with events to refuse.
fn write_unevenly(layout: &Layout, events: &[String]) -> Vec<u8> {
    let mut rng = Rng::with_seed(layout.fingerprint());
    let (mut batch, mut file) = (Batch::new(layout), OpenFile::new(layout).unwrap());
    let mut bytes = Vec::new();
    for events in events.chunks(97) {
        batch.truncate(0);
        for event in events {
            let before = batch.len();
            if rng.u8(..20) == 0 {
                push(&mut batch, event).unwrap();
                push(&mut batch, r#"{"n":1,"word":"refused","blob":7"#).unwrap_err();
                batch.truncate(before);
            }
            push(&mut batch, event).unwrap();
        }
        (0..batch.len()).for_each(|index| file.append(&batch, index).unwrap());
        match rng.u8(..8) {
            0 => file.flush().unwrap(),
            1 => bytes.extend(file.drain()),
            _ => {}
        }
    }
    bytes.extend(file.finish().unwrap());
    bytes
}

fn assert_read_back(format: &str, options: &str, readers: &[&str], arguments: &[&str]) {
    let (events, mut rows) = sample::events(1, 2400);
    let folder = tempfile::tempdir().unwrap();
    let (_, compressions) = FORMATS.iter().find(|known| known.0 == format).unwrap();
    for compression in *compressions {
        let columns = sample::COLUMNS;
        let layout = layout(&format!(
            "format: {format}, compression: {compression}, text: {{{options}}}, columns: {columns}"
        ));
        let path = |name| folder.path().join(format!("{name}{}", layout.extension()));
        fs::write(path(compression), write_unevenly(&layout, &events)).unwrap();
    }
    let mut types = BTreeMap::from(sample::TYPES);
    let declared = sample::TYPES.map(|(name, kind)| format!("--column={name}:{kind}"));
    let mut arguments = [&[format], arguments].concat();
    if matches!(format, "jsonl" | "text") {
        arguments.extend(declared.iter().map(String::as_str));
        types.insert("blob", "string");
    }
    if format == "jsonl" {
        // DuckDB prints a nested value in its own way; `text.rs` checks these bytes.
        arguments.pop();
        types.remove("rest");
        for row in &mut rows {
            row.as_object_mut().unwrap().remove("rest");
        }
    }
    for reader in readers {
        let files = read(
            folder.path(),
            &[&arguments, &["--reader", reader][..]].concat(),
        );
        assert_eq!(files.len(), compressions.len());
        for (name, lines) in files {
            assert_eq!(lines.len(), rows.len(), "{reader}, {name}");
            assert_eq!(lines[0]["types"], json!(types), "{reader}, {name}");
            for (line, row) in lines.iter().zip(&rows) {
                assert_eq!(line["row"], *row, "{reader}, {name}");
            }
        }
    }
}

#[test]
fn parquet_keeps_every_value_and_type() {
    assert_read_back("parquet", "", &["pyarrow", "duckdb"], &[]);
}

#[test]
fn orc_keeps_every_value_and_type() {
    assert_read_back("orc", "", &["pyarrow"], &[]);
}

#[test]
fn avro_keeps_every_value_and_type() {
    assert_read_back("avro", "", &["fastavro"], &[]);
}

#[test]
fn json_lines_of_columns_keep_every_value() {
    assert_read_back("jsonl", "", &["duckdb"], &[]);
}

#[test]
fn csv_keeps_every_value_and_tells_null_from_empty() {
    assert_read_back(
        "text",
        "header: true",
        &["pyarrow", "duckdb"],
        &["--header"],
    );
}

#[test]
fn other_separators_and_null_markers_keep_every_value() {
    let tabs = ["--separator=\t", "--null=NULL"];
    let options = r#"separator: "\t", null_as: "NULL""#;
    assert_read_back("text", options, &["pyarrow", "duckdb"], &tabs);
    assert_read_back("text", "separator: '||'", &["duckdb"], &["--separator=||"]);
}

#[test]
fn json_lines_arrive_byte_for_byte_across_compressed_blocks() {
    let events: Vec<_> = databus_testkit::workload::events(1).take(2000).collect();
    let folder = tempfile::tempdir().unwrap();
    for compression in FORMATS[0].1 {
        let layout = layout(&format!("compression: {compression}"));
        let path = folder.path().join(format!("a{}", layout.extension()));
        fs::write(path, try_write(&layout, &events).unwrap()).unwrap();
    }
    let files = read(folder.path(), &["jsonl"]);
    assert_eq!(files.len(), 3);
    for lines in files.values() {
        assert!(lines.iter().map(|line| &line["row"]["line"]).eq(&events));
    }
}

#[test]
fn long_values_and_files_without_rows_are_readable() {
    let long = "0123456789".repeat(60_000);
    for (format, compressions) in FORMATS {
        let folder = tempfile::tempdir().unwrap();
        for compression in compressions {
            let columns = "[{name: a, from: $, type: string, required: true}]";
            let layout = layout(&format!(
                "format: {format}, compression: {compression}, columns: {columns}"
            ));
            for events in [&[][..], &[json!(long).to_string()]] {
                let name = format!("{compression}-{}{}", events.len(), layout.extension());
                fs::write(
                    folder.path().join(name),
                    try_write(&layout, events).unwrap(),
                )
                .unwrap();
            }
        }
        let files = read(folder.path(), &[format]);
        assert_eq!(files.len(), compressions.len());
        for (name, lines) in files {
            assert!(
                lines.len() == 1 && lines[0]["row"].to_string().contains(&long),
                "{name}"
            );
        }
    }
}
