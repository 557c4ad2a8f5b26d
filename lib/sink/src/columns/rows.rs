//! Rows of typed values, in buffers that are reused from batch to batch.

use std::{fmt::NumBuffer, io::Write, ops::Range};

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};

use super::{Scratch, time};

#[derive(Default)]
pub struct Rows {
    buffers: Buffers,
    /// Where each row starts in them.
    starts: Vec<Start>,
    scratch: Scratch,
}

#[derive(Default)]
pub(super) struct Buffers {
    cells: Vec<Cell>,
    text: String,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Start {
    cells: usize,
    text: usize,
    bytes: usize,
}

/// A value, or where it lies in the buffers.
enum Cell {
    Plain(Value<'static>),
    String(Range<usize>),
    Json(Range<usize>),
    Binary(Range<usize>),
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    buffers: &'a Buffers,
    cells: &'a [Cell],
}

/// A value of a column's [`Type`](super::Type), or null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    String(&'a str),
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Float(f32),
    Double(f64),
    /// The number is `unscaled` divided by ten to the `scale`.
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    /// Microseconds since 1970, in the years 1 to 9999.
    Timestamp(i64),
    /// Days since 1970, in the same years.
    Date(i32),
    /// On one line.
    Json(&'a str),
    Binary(&'a [u8]),
}

impl Rows {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Panics past the last row.
    pub fn get(&self, index: usize) -> Row<'_> {
        let next = self.starts.get(index + 1);
        let buffers = &self.buffers;
        let end = next.map_or(buffers.cells.len(), |next| next.cells);
        let cells = &buffers.cells[self.starts[index].cells..end];
        Row { buffers, cells }
    }

    /// Keeps the first `len` rows.
    pub fn truncate(&mut self, len: usize) {
        if let Some(&start) = self.starts.get(len) {
            self.buffers.cells.truncate(start.cells);
            self.buffers.text.truncate(start.text);
            self.buffers.bytes.truncate(start.bytes);
            self.starts.truncate(len);
        }
    }

    /// Adds the row that `fill` pushes, unless that fails.
    #[inline]
    pub(super) fn add<E>(
        &mut self,
        fill: impl FnOnce(&mut Scratch, &mut Buffers) -> Result<(), E>,
    ) -> Result<(), E> {
        self.starts.push(Start {
            cells: self.buffers.cells.len(),
            text: self.buffers.text.len(),
            bytes: self.buffers.bytes.len(),
        });
        fill(&mut self.scratch, &mut self.buffers).inspect_err(|_| self.truncate(self.len() - 1))
    }
}

impl Buffers {
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        let mut keep = |text| {
            let start = self.text.len();
            self.text += text;
            start..self.text.len()
        };
        self.cells.push(match value {
            Value::String(text) => Cell::String(keep(text)),
            Value::Json(text) => Cell::Json(keep(text)),
            Value::Binary(bytes) => {
                self.bytes.extend(bytes);
                Cell::Binary(self.bytes.len() - bytes.len()..self.bytes.len())
            }
            Value::Null => Cell::Plain(Value::Null),
            Value::Bool(is) => Cell::Plain(Value::Bool(is)),
            Value::Int32(number) => Cell::Plain(Value::Int32(number)),
            Value::Int64(number) => Cell::Plain(Value::Int64(number)),
            Value::Float(number) => Cell::Plain(Value::Float(number)),
            Value::Double(number) => Cell::Plain(Value::Double(number)),
            Value::Decimal { unscaled, scale } => Cell::Plain(Value::Decimal { unscaled, scale }),
            Value::Timestamp(time) => Cell::Plain(Value::Timestamp(time)),
            Value::Date(day) => Cell::Plain(Value::Date(day)),
        });
    }
}

impl<'a> Row<'a> {
    /// One for each column, in their order.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.cells.iter().map(move |cell| match cell {
            Cell::Plain(value) => *value,
            Cell::String(range) => Value::String(&self.buffers.text[range.clone()]),
            Cell::Json(range) => Value::Json(&self.buffers.text[range.clone()]),
            Cell::Binary(range) => Value::Binary(&self.buffers.bytes[range.clone()]),
        })
    }
}

impl Value<'_> {
    /// Appends it as warehouses read it from text, with no quotes or escapes. Null is nothing, a
    /// time is `2027-01-31 23:59:59.5` in UTC, and binary is Base64.
    #[inline(always)]
    pub fn write_text(self, out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        match self {
            Self::Null => {}
            Self::String(text) | Self::Json(text) => out.extend(text.as_bytes()),
            Self::Bool(true) => out.extend(b"true"),
            Self::Bool(false) => out.extend(b"false"),
            Self::Int32(number) => write_integer(number.into(), out),
            Self::Int64(number) => write_integer(number, out),
            Self::Float(number) => _ = serde_json::to_writer(out, &number),
            Self::Double(number) => _ = serde_json::to_writer(out, &number),
            Self::Decimal { unscaled, scale } => write_decimal(unscaled, scale.into(), out),
            Self::Timestamp(microseconds) => time::write_timestamp(microseconds, out),
            Self::Date(days) => time::write_date(days, out),
            Self::Binary(bytes) => _ = EncoderWriter::new(out, &BASE64_STANDARD).write_all(bytes),
        }
    }
}

#[inline]
fn write_integer(number: i64, out: &mut Vec<u8>) {
    out.extend(number.format_into(&mut NumBuffer::new()).as_bytes());
}

fn write_decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = NumBuffer::new();
    let digits = unscaled.unsigned_abs().format_into(&mut buffer).as_bytes();
    if unscaled < 0 {
        out.push(b'-');
    }
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend(digits);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}
