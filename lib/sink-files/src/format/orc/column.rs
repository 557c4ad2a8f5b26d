//! One column of the stripe that is being filled, and the streams that it becomes.

use std::mem;

use databus_sink::columns::{Type, Value};

use super::{super::varint, runs};

/// ORC counts seconds from the start of 2015.
const EPOCH: i64 = 1_420_070_400;

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Present = 0,
    Data = 1,
    Length = 2,
    Secondary = 5,
}

pub(super) struct Column {
    kind: Type,
    stripe: Gathered,
    /// How many values that are not null the earlier stripes hold.
    file_values: u64,
}

#[derive(Default)]
struct Gathered {
    present: Vec<bool>,
    truths: Vec<bool>,
    bytes: Vec<u8>,
    /// Integers, days, seconds, lengths or scales.
    numbers: Vec<i64>,
    nanoseconds: Vec<i64>,
}

impl Column {
    pub fn new(kind: Type) -> Self {
        Self {
            kind,
            stripe: Gathered::default(),
            file_values: 0,
        }
    }

    /// Gives about the number of bytes that the value takes.
    #[inline]
    pub fn append(&mut self, value: Value) -> usize {
        let stripe = &mut self.stripe;
        let before = stripe.len();
        stripe.present.push(!matches!(value, Value::Null));
        match value {
            Value::Null => {}
            Value::String(text) | Value::Json(text) => stripe.push_bytes(text.as_bytes()),
            Value::Binary(bytes) => stripe.push_bytes(bytes),
            Value::Bool(truth) => stripe.truths.push(truth),
            Value::Int32(number) | Value::Date(number) => stripe.numbers.push(number.into()),
            Value::Int64(number) => stripe.numbers.push(number),
            Value::Float(number) => stripe.bytes.extend(number.to_le_bytes()),
            Value::Double(number) => stripe.bytes.extend(number.to_le_bytes()),
            Value::Timestamp(microseconds) => stripe.push_time(microseconds),
            Value::Decimal { unscaled, scale } => {
                varint::write_signed(unscaled, &mut stripe.bytes);
                stripe.numbers.push(scale.into());
            }
        }
        stripe.len() - before
    }

    pub fn memory(&self) -> usize {
        let stripe = &self.stripe;
        let bytes = stripe.present.capacity() + stripe.truths.capacity() + stripe.bytes.capacity();
        let numbers = stripe.numbers.capacity() + stripe.nanoseconds.capacity();
        size_of::<Self>() + bytes + numbers * size_of::<i64>()
    }

    pub fn file_values(&self) -> u64 {
        self.file_values
    }

    pub fn take_streams(&mut self) -> Vec<(Stream, Vec<u8>)> {
        let stripe = mem::take(&mut self.stripe);
        let mut streams = match self.kind {
            Type::Bool => vec![(Stream::Data, runs::bits(&stripe.truths))],
            Type::Float | Type::Double => vec![(Stream::Data, stripe.bytes)],
            Type::Int32 | Type::Int64 | Type::Date => {
                vec![(Stream::Data, runs::signed(&stripe.numbers))]
            }
            Type::String | Type::Json | Type::Binary => vec![
                (Stream::Data, stripe.bytes),
                (Stream::Length, runs::unsigned(&stripe.numbers)),
            ],
            Type::Decimal { .. } => vec![
                (Stream::Data, stripe.bytes),
                (Stream::Secondary, runs::signed(&stripe.numbers)),
            ],
            Type::Timestamp => vec![
                (Stream::Data, runs::signed(&stripe.numbers)),
                (Stream::Secondary, runs::unsigned(&stripe.nanoseconds)),
            ],
        };
        let values = stripe.present.iter().filter(|&&present| present).count();
        if values < stripe.present.len() {
            streams.insert(0, (Stream::Present, runs::bits(&stripe.present)));
        }
        self.file_values += values as u64;
        streams
    }
}

impl Gathered {
    #[inline]
    fn len(&self) -> usize {
        let numbers = self.numbers.len() + self.nanoseconds.len();
        self.present.len() + self.truths.len() + self.bytes.len() + numbers * size_of::<i64>()
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.numbers.push(bytes.len() as i64);
    }

    fn push_time(&mut self, microseconds: i64) {
        let seconds = microseconds.div_euclid(1_000_000);
        let fraction = microseconds.rem_euclid(1_000_000);
        // Before 1970, readers take a second off a time that has milliseconds.
        let correction = i64::from(seconds < 0 && fraction >= 1000);
        self.numbers.push(seconds + correction - EPOCH);
        // The low three bits count the zeros that were cut from the nanoseconds, less one.
        self.nanoseconds.push(match fraction % 1000 {
            0 => (fraction / 1000) << 3 | 5,
            _ => fraction << 3 | 2,
        });
    }
}
