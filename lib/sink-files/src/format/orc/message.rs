//! ORC's footers, in Protocol Buffers. Parts of a message can be joined in any order.

use databus_model::Compression;
use databus_sink::columns::{Field, Type};

use super::{super::varint, BLOCK_BYTES, MAGIC, column::Stream};

const DIRECT_ENCODING: u64 = 0;
const STRUCT: u64 = 12;
const PROLEPTIC_GREGORIAN: u64 = 2;
/// Readers work around the faults of the writers that they know.
const UNREGISTERED_WRITER: u64 = u32::MAX as u64;
/// The first version for any writer but the original one.
const WRITER_VERSION: u64 = 6;

#[derive(Default)]
pub(super) struct Message(pub Vec<u8>);

impl Message {
    pub fn add(&mut self, part: Self) {
        self.0.extend(part.0);
    }

    fn number(mut self, tag: u32, number: u64) -> Self {
        varint::write_unsigned(tag << 3, &mut self.0);
        varint::write_unsigned(number, &mut self.0);
        self
    }

    fn bytes(mut self, tag: u32, bytes: &[u8]) -> Self {
        varint::write_unsigned(tag << 3 | 2, &mut self.0);
        varint::write_unsigned(bytes.len() as u64, &mut self.0);
        self.0.extend(bytes);
        self
    }

    fn nested(self, tag: u32, inner: Self) -> Self {
        self.bytes(tag, &inner.0)
    }
}

fn message() -> Message {
    Message::default()
}

/// `StripeFooter.streams`. Column 0 is the struct that holds the others.
pub(super) fn stream(kind: Stream, place: usize, length: u64) -> Message {
    let stream = message()
        .number(1, kind as u64)
        .number(2, place as u64 + 1)
        .number(3, length);
    message().nested(1, stream)
}

/// `StripeFooter.columns` and `writerTimezone`.
pub(super) fn stripe_encodings(columns: usize) -> Message {
    let encodings = (0..=columns).fold(message(), |footer, _| {
        footer.nested(2, message().number(1, DIRECT_ENCODING))
    });
    encodings.bytes(3, b"GMT")
}

/// `Footer.stripes`, for one that has no index.
pub(super) fn stripe(offset: u64, data_length: u64, footer_length: u64, rows: u64) -> Message {
    let stripe = message()
        .number(1, offset)
        .number(2, 0)
        .number(3, data_length)
        .number(4, footer_length)
        .number(5, rows);
    message().nested(3, stripe)
}

/// `Footer.types`.
pub(super) fn types(fields: &[Field]) -> Message {
    let (mut root, mut columns) = (message().number(1, STRUCT), message());
    for (id, field) in (1..).zip(fields) {
        root = root.number(2, id).bytes(3, field.name.as_bytes());
        columns = columns.nested(4, column_type(field.kind));
    }
    let mut types = message().nested(4, root);
    types.add(columns);
    types
}

/// The rest of `Footer`. `values` counts what is not null in each column.
pub(super) fn totals(length: u64, rows: u64, values: impl Iterator<Item = u64>) -> Message {
    let footer = message()
        .number(1, MAGIC.len() as u64)
        .number(2, length)
        .number(6, rows)
        .number(9, UNREGISTERED_WRITER)
        .number(11, PROLEPTIC_GREGORIAN);
    [rows]
        .into_iter()
        .chain(values)
        .fold(footer, |footer, values| {
            let has_null = values < rows;
            footer.nested(7, message().number(1, values).number(10, has_null.into()))
        })
}

/// `PostScript`, for version 0.11 of the format: the one with these encodings.
pub(super) fn postscript(footer_length: u64, compression: Compression) -> Message {
    let codec = match compression {
        Compression::None => 0,
        Compression::Gzip => 1,
        Compression::Snappy => 2,
        Compression::Zstd => 5,
    };
    message()
        .number(1, footer_length)
        .number(2, codec)
        .number(3, BLOCK_BYTES as u64)
        .bytes(4, &[0, 11])
        .number(5, 0)
        .number(6, WRITER_VERSION)
        .bytes(8000, MAGIC)
}

fn column_type(kind: Type) -> Message {
    let plain = |kind| message().number(1, kind);
    match kind {
        Type::Bool => plain(0),
        Type::Int32 => plain(3),
        Type::Int64 => plain(4),
        Type::Float => plain(5),
        Type::Double => plain(6),
        Type::String | Type::Json => plain(7),
        Type::Binary => plain(8),
        Type::Timestamp => plain(9),
        Type::Decimal { precision, scale } => plain(14)
            .number(5, precision.into())
            .number(6, scale.into()),
        Type::Date => plain(15),
    }
}
