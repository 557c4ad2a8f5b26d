//! Encodes Parquet in an Avro source's own schema. Rows wait as Avro until a row group is full.

use std::{io, mem, sync::Arc};

use arrow_array::{RecordBatch, make_array};
use arrow_schema::SchemaRef;
use databus_decode::{Registered, avro::Reader};
use databus_model::Compression;
use parquet::arrow::ArrowWriter;

use super::{COLUMN_MEMORY, WRITER_MEMORY, nested::Column, open_writer};
use crate::format::{
    Batch,
    file::{Encoder, GROUP_BYTES, Outbox},
};

/// How much becomes arrays at a time.
const CHUNK_BYTES: usize = 512 << 10;
const CHUNK_ROWS: usize = 4096;

pub(in crate::format) struct OwnParquet {
    avro: Arc<Registered>,
    schema: SchemaRef,
    writer: Box<ArrowWriter<Outbox>>,
    rows: Vec<u8>,
    count: usize,
}

impl OwnParquet {
    pub fn new(avro: &Arc<Registered>, compression: Compression, out: Outbox) -> io::Result<Self> {
        let fields = Column::of_rows(&avro.schema).into_iter();
        let fields = Vec::from_iter(fields.map(|column| column.field));
        let schema = Arc::new(arrow_schema::Schema::new(fields));
        Ok(Self {
            avro: avro.clone(),
            writer: open_writer(&schema, compression, out)?,
            schema,
            rows: Vec::new(),
            count: 0,
        })
    }
}

impl Encoder for OwnParquet {
    fn append(&mut self, batch: &Batch, index: usize) {
        self.rows.extend(batch.bytes(index));
        self.count += 1;
    }

    fn pending(&self) -> usize {
        self.rows.len() + self.count
    }

    fn is_full(&self) -> bool {
        self.pending() >= GROUP_BYTES
    }

    fn memory(&self) -> usize {
        let groups = self.writer.flushed_row_groups().iter();
        let entries = groups.map(|group| group.num_columns()).sum::<usize>();
        WRITER_MEMORY
            + (self.schema.fields().len() + entries) * COLUMN_MEMORY
            + self.rows.capacity()
    }

    fn flush(&mut self) -> io::Result<()> {
        let (rows, avro) = (mem::take(&mut self.rows), &self.avro.schema);
        let mut reader = Reader(&rows);
        while self.count > 0 {
            let (mut columns, before) = (Column::of_rows(avro), reader.0.len());
            for _ in 0..self.count.min(CHUNK_ROWS) {
                Column::append_row(&mut columns, avro, &mut reader).map_err(io::Error::other)?;
                self.count -= 1;
                if before - reader.0.len() >= CHUNK_BYTES {
                    break;
                }
            }
            let arrays = columns.into_iter().map(|it| it.finish().map(make_array));
            let chunk = (arrays.collect::<Result<_, _>>())
                .and_then(|arrays| RecordBatch::try_new(self.schema.clone(), arrays));
            self.writer.write(&chunk.map_err(io::Error::other)?)?;
        }
        self.writer.flush()?;
        self.writer.sync()
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.writer.close()?;
        Ok(())
    }
}
