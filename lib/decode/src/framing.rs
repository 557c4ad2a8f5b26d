//! Confluent's framing: which schema a value was written with, before the value or in a header.

use std::{borrow::Cow, fmt};

use databus_model::Event;

use crate::avro::{Meaning, Schema, Type, write_bytes};

/// Holds the id, where the value does not.
pub const SCHEMA_HEADER: &str = "__value_schema_id";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

/// The schema's id, and the value without it.
pub fn split<'a>(event: &Event<'a>) -> Result<(SchemaId, &'a [u8]), &'static str> {
    let value = event.value.ok_or("the value is null")?;
    match event.headers.get(SCHEMA_HEADER) {
        Some(header) => (leading_id(header).map(|(id, _)| (id, value)))
            .ok_or("the header __value_schema_id holds no schema's id"),
        None => leading_id(value).ok_or(
            "the value is not Avro in Confluent's framing: it does not start with a schema's id",
        ),
    }
}

/// What follows the frame, as Avro. For the schema `bytes`, Confluent leaves the length out.
#[inline]
pub fn datum<'a>(schema: &Schema, payload: &'a [u8]) -> Cow<'a, [u8]> {
    if !matches!(schema[schema.root], Type::Bytes(Meaning::Plain)) {
        return payload.into();
    }
    let mut datum = Vec::new();
    write_bytes(payload, &mut datum);
    datum.into()
}

/// No JSON starts as a frame does, so a value with its id in a header, or with none, stays whole.
pub fn without_prefix<'a>(event: &Event<'a>) -> Event<'a> {
    let rest = |value| leading_id(value).map_or(value, |(_, rest)| rest);
    Event {
        value: event.value.map(rest),
        ..*event
    }
}

fn leading_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => (rest.split_first_chunk())
            .map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest)),
        (1, rest) => (rest.split_first_chunk())
            .map(|(id, rest)| (SchemaId::Guid(u128::from_be_bytes(*id)), rest)),
        _ => None,
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Guid(guid) => f.write_str(&crate::json::uuid(guid)),
        }
    }
}
