//! Encodes the row formats. Each block is compressed alone, so an open file holds no compressor:
//! text becomes a series of gzip members or zstd frames, and Avro has blocks of its own.

use std::{
    io::{self, Write},
    mem,
};

use databus_model::Compression;

use super::{
    Batch,
    avro::{self, SyncMarker},
    codec,
    file::{Encoder, Outbox},
};

/// Large enough that starting afresh costs little of the ratio.
const BLOCK_BYTES: usize = 256 << 10;

pub(super) struct Blocks {
    compression: Compression,
    /// Only Avro has one.
    sync: Option<SyncMarker>,
    block: Vec<u8>,
    rows: usize,
    out: Outbox,
}

impl Blocks {
    pub fn text(header: Vec<u8>, compression: Compression, out: Outbox) -> Self {
        Self {
            compression,
            sync: None,
            block: header,
            rows: 0,
            out,
        }
    }

    pub fn avro(sync: SyncMarker, compression: Compression, out: Outbox) -> Self {
        Self {
            sync: Some(sync),
            ..Self::text(Vec::new(), compression, out)
        }
    }

    fn compress(&self, block: Vec<u8>) -> io::Result<Vec<u8>> {
        match self.compression {
            Compression::None => Ok(block),
            Compression::Gzip if self.sync.is_none() => codec::gzip(&block),
            Compression::Gzip => codec::deflate(&block),
            Compression::Zstd => codec::zstd(&block),
            Compression::Snappy => {
                let mut compressed = codec::snappy(&block)?;
                compressed.extend(crc32fast::hash(&block).to_be_bytes());
                Ok(compressed)
            }
        }
    }
}

impl Encoder for Blocks {
    fn append(&mut self, batch: &Batch, index: usize) {
        self.block.extend(batch.bytes(index));
        self.rows += 1;
    }

    fn pending(&self) -> usize {
        // A row of Avro may have no bytes.
        self.block.len().max(self.rows)
    }

    fn is_full(&self) -> bool {
        self.block.len() >= BLOCK_BYTES
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.block.capacity()
    }

    fn flush(&mut self) -> io::Result<()> {
        let (block, rows) = (mem::take(&mut self.block), mem::take(&mut self.rows));
        let compressed = self.compress(block)?;
        let Some(sync) = &self.sync else {
            return self.out.write_all(&compressed);
        };
        let mut framed = Vec::new();
        avro::write_block(rows, &compressed, sync, &mut framed);
        self.out.write_all(&framed)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        // No bytes at all are not a gzip or zstd file.
        match self.out.written() {
            0 => self.flush(),
            _ => Ok(()),
        }
    }
}
