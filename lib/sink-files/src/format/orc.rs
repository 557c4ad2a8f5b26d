//! Encodes ORC: stripes of flat columns in their direct encodings, then the file's tail.
//!
//! `orc-rust` is not used: it panics on decimals and on some ordinary runs of integers, and its
//! writer cannot move between threads. The numbers here are those of ORC's `orc_proto.proto`.

mod column;
mod message;
mod runs;

use std::{
    io::{self, Write},
    mem,
    ops::Range,
};

use databus_model::Compression;
use databus_sink::columns::{Columns, Row, Value};

use self::{column::Column, message::Message};
use super::{
    Batch, Layout, codec,
    file::{Encoder, GROUP_BYTES, Outbox},
};

const MAGIC: &[u8] = b"ORC";
/// How much of a stream is compressed at a time.
const BLOCK_BYTES: usize = 256 << 10;
/// In microseconds. Readers would take these for one second later.
const BEFORE_1970: Range<i64> = -999_000..0;

pub(super) struct Orc {
    layout: Layout,
    out: Outbox,
    columns: Vec<Column>,
    pending: usize,
    stripe_rows: u64,
    file_rows: u64,
    /// So far, the places of the stripes.
    footer: Message,
}

pub(super) fn check_row(columns: &Columns, row: Row) -> Result<(), String> {
    for (field, value) in columns.fields().iter().zip(row.values()) {
        if matches!(value, Value::Timestamp(time) if BEFORE_1970.contains(&time)) {
            let mut time = Vec::new();
            value.write_text(&mut time);
            return Err(format!(
                "column {} (timestamp): ORC cannot hold {}, in the last second before 1970",
                field.name,
                time.escape_ascii()
            ));
        }
    }
    Ok(())
}

impl Orc {
    pub fn new(layout: &Layout, columns: &Columns, mut out: Outbox) -> io::Result<Self> {
        out.write_all(MAGIC)?;
        let kinds = columns.fields().iter().map(|field| field.kind);
        Ok(Self {
            layout: layout.clone(),
            out,
            columns: kinds.map(Column::new).collect(),
            pending: 0,
            stripe_rows: 0,
            file_rows: 0,
            footer: Message::default(),
        })
    }

    /// Gives the length that `bytes` took in the file.
    fn write_stream(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let compress = match self.layout.0.compression {
            Compression::None => return self.out.write_all(bytes).map(|()| bytes.len() as u64),
            Compression::Gzip => codec::deflate,
            Compression::Zstd => codec::zstd,
            Compression::Snappy => codec::snappy,
        };
        let start = self.out.written();
        for block in bytes.chunks(BLOCK_BYTES) {
            let compressed = compress(block)?;
            let is_original = compressed.len() >= block.len();
            let body = if is_original { block } else { &compressed };
            let header = (body.len() as u32) << 1 | u32::from(is_original);
            self.out.write_all(&header.to_le_bytes()[..3])?;
            self.out.write_all(body)?;
        }
        Ok(self.out.written() - start)
    }
}

impl Encoder for Orc {
    fn append(&mut self, batch: &Batch, index: usize) {
        for (column, value) in self.columns.iter_mut().zip(batch.row(index).values()) {
            self.pending += column.append(value);
        }
        self.stripe_rows += 1;
    }

    fn pending(&self) -> usize {
        self.pending
    }

    fn is_full(&self) -> bool {
        self.pending >= GROUP_BYTES
    }

    fn memory(&self) -> usize {
        let columns = self.columns.iter().map(Column::memory).sum::<usize>();
        size_of::<Self>() + columns + self.footer.0.capacity()
    }

    fn flush(&mut self) -> io::Result<()> {
        let start = self.out.written();
        let mut footer = Message::default();
        for place in 0..self.columns.len() {
            for (kind, bytes) in self.columns[place].take_streams() {
                let length = self.write_stream(&bytes)?;
                footer.add(message::stream(kind, place, length));
            }
        }
        footer.add(message::stripe_encodings(self.columns.len()));
        let data_length = self.out.written() - start;
        let footer_length = self.write_stream(&footer.0)?;
        let rows = mem::take(&mut self.stripe_rows);
        self.footer
            .add(message::stripe(start, data_length, footer_length, rows));
        self.file_rows += rows;
        self.pending = 0;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut footer = mem::take(&mut self.footer);
        let fields = self.layout.columns().map_or(&[][..], Columns::fields);
        let counts = self.columns.iter().map(Column::file_values);
        footer.add(message::types(fields));
        footer.add(message::totals(self.out.written(), self.file_rows, counts));
        let footer_length = self.write_stream(&footer.0)?;
        let postscript = message::postscript(footer_length, self.layout.0.compression).0;
        self.out.write_all(&postscript)?;
        self.out.write_all(&[postscript.len() as u8])
    }
}
