//! Rows of typed values, in buffers that are reused from batch to batch.

use std::{io::Write, ops::Range};

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};

use super::time;

#[derive(Default)]
pub struct Rows {
    pub(super) cells: Vec<Cell>,
    pub(super) text: String,
    pub(super) bytes: Vec<u8>,
    /// Where each row starts in the three buffers.
    starts: Vec<Start>,
    /// Scratch: the parts of the current event that columns took.
    pub(super) taken: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
struct Start {
    cells: usize,
    text: usize,
    bytes: usize,
}

/// A value, or where it lies in the buffers.
pub(super) enum Cell {
    Plain(Value<'static>),
    String(Range<usize>),
    Json(Range<usize>),
    Binary(Range<usize>),
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows,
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
        let end = next.map_or(self.cells.len(), |next| next.cells);
        let cells = &self.cells[self.starts[index].cells..end];
        Row { rows: self, cells }
    }

    /// Keeps the first `len` rows.
    pub fn truncate(&mut self, len: usize) {
        if let Some(&start) = self.starts.get(len) {
            self.cells.truncate(start.cells);
            self.text.truncate(start.text);
            self.bytes.truncate(start.bytes);
            self.starts.truncate(len);
        }
    }

    pub(super) fn start_row(&mut self) {
        self.taken.clear();
        self.starts.push(Start {
            cells: self.cells.len(),
            text: self.text.len(),
            bytes: self.bytes.len(),
        });
    }
}

impl<'a> Row<'a> {
    /// One for each column, in their order.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.cells.iter().map(move |cell| match cell {
            Cell::Plain(value) => *value,
            Cell::String(range) => Value::String(&self.rows.text[range.clone()]),
            Cell::Json(range) => Value::Json(&self.rows.text[range.clone()]),
            Cell::Binary(range) => Value::Binary(&self.rows.bytes[range.clone()]),
        })
    }
}

impl Value<'_> {
    /// Appends it as warehouses read it from text, with no quotes or escapes. Null is nothing, a
    /// time is `2027-01-31 23:59:59.5` in UTC, and binary is Base64.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        // Writing to a vector cannot fail.
        match self {
            Self::Null => {}
            Self::String(text) | Self::Json(text) => out.extend(text.as_bytes()),
            Self::Bool(true) => out.extend(b"true"),
            Self::Bool(false) => out.extend(b"false"),
            Self::Int32(number) => out.extend(digits.format(number).as_bytes()),
            Self::Int64(number) => out.extend(digits.format(number).as_bytes()),
            Self::Float(number) => _ = serde_json::to_writer(out, &number),
            Self::Double(number) => _ = serde_json::to_writer(out, &number),
            Self::Decimal { unscaled, scale } => write_decimal(unscaled, scale.into(), out),
            Self::Timestamp(microseconds) => time::write_timestamp(microseconds, out),
            Self::Date(days) => time::write_date(days, out),
            Self::Binary(bytes) => _ = EncoderWriter::new(out, &BASE64_STANDARD).write_all(bytes),
        }
    }
}

fn write_decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs()).as_bytes();
    if unscaled < 0 {
        out.push(b'-');
    }
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend(digits);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}
