//! Compresses one block at a time, so that no compressor belongs to a file.

use std::{
    cell::RefCell,
    io::{self, Write},
};

use flate2::write::{DeflateEncoder, GzEncoder};

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

pub(super) fn gzip(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(block)?;
    encoder.finish()
}

/// gzip without its header and checksum.
pub(super) fn deflate(block: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(block)?;
    encoder.finish()
}

pub(super) fn zstd(block: &[u8]) -> io::Result<Vec<u8>> {
    ZSTD.with_borrow_mut(|compressor| compressor.compress(block))
}

pub(super) fn snappy(block: &[u8]) -> io::Result<Vec<u8>> {
    Ok(snap::raw::Encoder::new().compress_vec(block)?)
}
