//! Turns events into the bytes of files. Nothing here reads or writes a file system.
//!
//! A [`Layout`] is compiled once. A [`Batch`] converts events for it and may refuse them. An
//! [`OpenFile`] takes what the batch accepted, and gives bytes.

mod avro;
mod batch;
mod blocks;
mod codec;
mod delimited;
mod file;
mod layout;
mod lines;
mod orc;
mod parquet;
mod varint;

pub use self::{batch::Batch, file::OpenFile, layout::Layout};
