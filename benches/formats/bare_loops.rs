//! What a program written for these events alone would do: parse each into a fixed struct that
//! borrows its strings, and hand that to the format's library.

use std::io::Write;

use jiff::Timestamp;
use parquet::{
    basic::{Compression, ZstdLevel},
    file::properties::WriterProperties,
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::rows::{BATCH, microseconds, parse, record_batch};

pub fn validated_lines(events: &[String]) -> usize {
    let mut file = Vec::new();
    for event in events {
        serde_json::from_str::<IgnoredAny>(event).unwrap();
        file.extend(event.as_bytes());
        file.push(b'\n');
    }
    file.len()
}

/// Compresses without so much as checking that the events are JSON.
fn write_lines(events: &[String], encoder: &mut impl Write) {
    let mut buffered = std::io::BufWriter::with_capacity(128 << 10, encoder);
    for event in events {
        buffered.write_all(event.as_bytes()).unwrap();
        buffered.write_all(b"\n").unwrap();
    }
}

pub fn gzip(events: &[String]) -> usize {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    write_lines(events, &mut encoder);
    encoder.finish().unwrap().len()
}

pub fn zstd(events: &[String]) -> usize {
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL).unwrap();
    write_lines(events, &mut encoder);
    encoder.finish().unwrap().len()
}

pub fn csv(events: &[String]) -> usize {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for event in events {
        let row = parse(event, |time| Timestamp::from_millisecond(time).unwrap());
        writer.serialize(row).unwrap();
    }
    writer.into_inner().unwrap().len()
}

pub fn avro(events: &[String]) -> usize {
    let fields = json!([
        {"name": "id", "type": "string"},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "app", "type": "string"},
        {"name": "event", "type": "string"},
        {"name": "user_id", "type": "long"},
        {"name": "os", "type": "string"},
        {"name": "agent", "type": "string"},
        {"name": "country", "type": "string"},
        {"name": "level", "type": "int"},
        {"name": "amount", "type": ["null", "double"]},
        {"name": "items", "type": "string"},
        {"name": "test", "type": "boolean"},
    ]);
    let schema = json!({"type": "record", "name": "Row", "fields": fields});
    let schema = apache_avro::Schema::parse(schema).unwrap();
    let codec = apache_avro::Codec::Snappy;
    let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    for event in events {
        writer.append_ser(parse(event, microseconds)).unwrap();
    }
    writer.into_inner().unwrap().len()
}

fn parquet(events: &[String], compression: Compression) -> usize {
    let schema = record_batch(&[]).schema();
    let properties = WriterProperties::builder().set_compression(compression);
    let writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()));
    let mut writer = writer.unwrap();
    for events in events.chunks(BATCH) {
        writer.write(&record_batch(events)).unwrap();
    }
    writer.into_inner().unwrap().len()
}

pub fn parquet_snappy(events: &[String]) -> usize {
    parquet(events, Compression::SNAPPY)
}

pub fn parquet_zstd(events: &[String]) -> usize {
    parquet(events, Compression::ZSTD(ZstdLevel::default()))
}
