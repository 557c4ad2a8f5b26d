//! The events as a fixed struct that borrows its strings, and as Arrow's columns.

use std::{borrow::Cow, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const BATCH: usize = 1024;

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
pub struct Row<'a, Time> {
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

pub fn parse<Time>(event: &str, time: impl Fn(i64) -> Time) -> Row<'_, Time> {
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

pub fn microseconds(milliseconds: i64) -> i64 {
    milliseconds * 1000
}

pub fn record_batch(events: &[String]) -> RecordBatch {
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
