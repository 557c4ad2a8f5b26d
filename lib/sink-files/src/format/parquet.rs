//! Encodes Parquet. Rows wait as Arrow arrays, and the library sees a row group only when it is
//! complete, so an open file holds no dictionaries, pages or compressors.

mod builder;
mod nested;
mod own;

use std::{io, mem, sync::Arc};

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use databus_model::Compression;
use databus_sink::columns::{Columns, Type};
use parquet::{
    arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions},
    basic::{self, GzipLevel, ZstdLevel},
    file::properties::{EnabledStatistics, WriterProperties},
};

use self::builder::Builder;
pub(super) use self::{nested::Column, own::OwnParquet};
use super::{
    Batch,
    file::{Encoder, GROUP_BYTES, Outbox},
};

/// Builders grow by doubling. Sealing them this often bounds the room that they leave unused.
const CHUNK_BYTES: usize = 512 << 10;
/// The library's write buffer and properties.
const WRITER_MEMORY: usize = 10 << 10;
/// A column's entry in the schema, or in one row group of the footer.
const COLUMN_MEMORY: usize = 800;

pub(super) struct Parquet {
    schema: SchemaRef,
    compression: Compression,
    out: Outbox,
    /// Opened for the first row group.
    writer: Option<Box<ArrowWriter<Outbox>>>,
    /// Empty between chunks.
    builders: Vec<Builder>,
    building_bytes: usize,
    chunks: Vec<Vec<ArrayRef>>,
    chunk_bytes: usize,
    chunk_memory: usize,
}

pub(super) fn schema(columns: &Columns) -> SchemaRef {
    let fields = columns.fields().iter().map(|field| {
        let kind = match field.kind {
            Type::String | Type::Json => DataType::Utf8,
            Type::Binary => DataType::Binary,
            Type::Bool => DataType::Boolean,
            Type::Int32 => DataType::Int32,
            Type::Int64 => DataType::Int64,
            Type::Float => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Type::Date => DataType::Date32,
        };
        Field::new(&field.name, kind, !field.required)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Parquet {
    pub fn new(schema: &SchemaRef, compression: Compression, out: Outbox) -> Self {
        Self {
            schema: schema.clone(),
            compression,
            out,
            writer: None,
            builders: Vec::new(),
            building_bytes: 0,
            chunks: Vec::new(),
            chunk_bytes: 0,
            chunk_memory: 0,
        }
    }

    fn seal_chunk(&mut self) {
        if self.builders.is_empty() {
            return;
        }
        let builders = mem::take(&mut self.builders);
        let mut arrays = Vec::with_capacity(builders.len());
        arrays.extend(builders.into_iter().map(Builder::finish));
        let sizes = arrays.iter().map(|array| array.get_array_memory_size());
        self.chunk_memory += sizes.sum::<usize>();
        self.chunk_bytes += mem::take(&mut self.building_bytes);
        self.chunks.push(arrays);
    }

    fn take_writer(&mut self) -> io::Result<Box<ArrowWriter<Outbox>>> {
        if let Some(writer) = self.writer.take() {
            return Ok(writer);
        }
        open_writer(&self.schema, self.compression, self.out.clone())
    }
}

fn open_writer(
    schema: &SchemaRef,
    compression: Compression,
    out: Outbox,
) -> io::Result<Box<ArrowWriter<Outbox>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(match compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Gzip => basic::Compression::GZIP(GzipLevel::default()),
            Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::default()),
            Compression::Snappy => basic::Compression::SNAPPY,
        })
        .set_max_row_group_row_count(None)
        // Page indexes would stay in memory until the file ends.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for field in schema.fields() {
        // The least and greatest of these would keep their whole chunk in memory as long.
        if matches!(field.data_type(), DataType::Decimal128(19.., _)) {
            let column = field.name().as_str().into();
            properties = properties.set_column_statistics_enabled(column, EnabledStatistics::None);
        }
    }
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(out, schema.clone(), options)?;
    Ok(Box::new(writer))
}

impl Encoder for Parquet {
    fn append(&mut self, batch: &Batch, index: usize) {
        if self.builders.is_empty() {
            let kinds = self.schema.fields().iter().map(|field| field.data_type());
            self.builders = kinds.map(Builder::new).collect();
        }
        for (builder, value) in self.builders.iter_mut().zip(batch.row(index).values()) {
            self.building_bytes += builder.append(value);
        }
        if self.building_bytes >= CHUNK_BYTES {
            self.seal_chunk();
        }
    }

    fn pending(&self) -> usize {
        self.chunk_bytes + self.building_bytes
    }

    fn is_full(&self) -> bool {
        self.chunk_bytes >= GROUP_BYTES
    }

    fn memory(&self) -> usize {
        // A builder's smallest buffers are two cache lines.
        let builders = self.builders.len() * (size_of::<Builder>() + 128) + 2 * self.building_bytes;
        let writer = self.writer.as_ref().map_or(0, |writer| {
            let entries = (1 + writer.flushed_row_groups().len()) * self.schema.fields().len();
            WRITER_MEMORY + entries * COLUMN_MEMORY
        });
        size_of::<Self>() + builders + self.chunk_memory + writer
    }

    fn flush(&mut self) -> io::Result<()> {
        self.seal_chunk();
        (self.chunk_bytes, self.chunk_memory) = (0, 0);
        let writer = self.take_writer()?;
        let writer = self.writer.insert(writer);
        for arrays in mem::take(&mut self.chunks) {
            let chunk = RecordBatch::try_new(self.schema.clone(), arrays);
            writer.write(&chunk.map_err(io::Error::other)?)?;
        }
        writer.flush()?;
        writer.sync()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.take_writer()?.close()?;
        Ok(())
    }
}
