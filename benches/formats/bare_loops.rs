//! What a program written for these events alone would do: parse each into a fixed struct that
//! borrows its strings, and hand that to the format's library.

use std::{borrow::Cow, io::Write, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use jiff::Timestamp;
use orc_rust::compression::CompressionType;
use parquet::{
    basic::{Compression, ZstdLevel},
    file::properties::WriterProperties,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

const BATCH: usize = 1024;

#[derive(Deserialize)]
struct Parsed<'a> {
    id: &'a str,
    ts: i64,
    app: &'a str,
    event: &'a str,
    user: User,
    device: Device<'a>,
    geo: Geo<'a>,
    props: Props<'a>,
    test: bool,
}

#[derive(Deserialize)]
struct User {
    id: i64,
}

#[derive(Deserialize)]
struct Device<'a> {
    os: &'a str,
    #[serde(borrow)]
    agent: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Geo<'a> {
    country: &'a str,
}

#[derive(Deserialize)]
struct Props<'a> {
    level: i32,
    amount: Option<f64>,
    #[serde(borrow)]
    items: &'a RawValue,
}

#[derive(Serialize)]
struct Row<'a, Time> {
    id: &'a str,
    ts: Time,
    app: &'a str,
    event: &'a str,
    user_id: i64,
    os: &'a str,
    agent: Cow<'a, str>,
    country: &'a str,
    level: i32,
    amount: Option<f64>,
    items: &'a str,
    test: bool,
}

fn parse<Time>(event: &str, time: impl Fn(i64) -> Time) -> Row<'_, Time> {
    let parsed: Parsed = serde_json::from_str(event).unwrap();
    Row {
        id: parsed.id,
        ts: time(parsed.ts),
        app: parsed.app,
        event: parsed.event,
        user_id: parsed.user.id,
        os: parsed.device.os,
        agent: parsed.device.agent,
        country: parsed.geo.country,
        level: parsed.props.level,
        amount: parsed.props.amount,
        items: parsed.props.items.get(),
        test: parsed.test,
    }
}

fn microseconds(milliseconds: i64) -> i64 {
    milliseconds * 1000
}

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

fn record_batch(events: &[String]) -> RecordBatch {
    let rows: Vec<_> = events
        .iter()
        .map(|event| parse(event, microseconds))
        .collect();
    macro_rules! column {
        ($name:ident, $array:ty $(, $borrow:tt)?) => {{
            let values = rows.iter().map(|row| $($borrow)? row.$name);
            let array: ArrayRef = Arc::new(<$array>::from_iter_values(values));
            (stringify!($name), array, true)
        }};
    }
    let amounts = Float64Array::from_iter(rows.iter().map(|row| row.amount));
    let tests = BooleanArray::from(Vec::from_iter(rows.iter().map(|row| row.test)));
    let columns = [
        column!(id, StringArray),
        column!(ts, TimestampMicrosecondArray),
        column!(app, StringArray),
        column!(event, StringArray),
        column!(user_id, Int64Array),
        column!(os, StringArray),
        column!(agent, StringArray, &),
        column!(country, StringArray),
        column!(level, Int32Array),
        ("amount", Arc::new(amounts), true),
        column!(items, StringArray),
        ("test", Arc::new(tests), true),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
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

fn orc(events: &[String], compression: CompressionType) -> usize {
    let mut file = Vec::new();
    let builder = orc_rust::ArrowWriterBuilder::new(&mut file, record_batch(&[]).schema());
    let mut writer = builder.with_compression(compression).try_build().unwrap();
    for events in events.chunks(BATCH) {
        writer.write(&record_batch(events)).unwrap();
    }
    writer.close().unwrap();
    file.len()
}

pub fn orc_zlib(events: &[String]) -> usize {
    orc(events, CompressionType::Zlib)
}

pub fn orc_snappy(events: &[String]) -> usize {
    orc(events, CompressionType::Snappy)
}
