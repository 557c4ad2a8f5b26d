//! A file that is being written, in memory. Its finished bytes can be taken while it is open.

use std::{
    io::{self, Write},
    mem,
    sync::Arc,
};

use databus_model::{Compression, FileFormat};
use parking_lot::Mutex;

use super::{
    Batch, Layout, avro,
    blocks::Blocks,
    layout::{Shape, Table},
    orc::Orc,
    parquet::{OwnParquet, Parquet},
};

/// What compression is taken to leave of the data, until a file has shown its own ratio.
const ASSUMED_RATIO: f64 = 0.25;

/// The size of a row group or a stripe, before encoding and compression.
pub(super) const GROUP_BYTES: usize = 32 << 20;

/// Its errors come from a library, never from an event. After one, drop the file.
pub struct OpenFile {
    layout: Layout,
    encoder: Box<dyn Encoder>,
    out: Outbox,
    rows: u64,
    /// The pending bytes that have been flushed, and what they became.
    flushed: (u64, u64),
}

/// Gathers rows, and writes them to an [`Outbox`] when told to.
pub(super) trait Encoder: Send {
    fn append(&mut self, batch: &Batch, index: usize);

    /// The size of the gathered rows before compression. Zero only when there are none.
    fn pending(&self) -> usize;

    /// Whether they make a whole block, row group or stripe.
    fn is_full(&self) -> bool;

    fn memory(&self) -> usize;

    fn flush(&mut self) -> io::Result<()>;

    /// Writes the end of the file, after the last flush.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl OpenFile {
    pub fn new(layout: &Layout) -> io::Result<Self> {
        let (out, compression) = (Outbox::default(), layout.0.compression);
        let avro = |schema: &str| {
            let sync = fastrand::u128(..).to_le_bytes();
            (out.clone()).write_all(&avro::header(schema, compression, &sync))?;
            io::Result::Ok(Box::new(Blocks::avro(sync, compression, out.clone())))
        };
        let encoder: Box<dyn Encoder> = match &layout.0.shape {
            Shape::Table(columns, Table::Avro) => avro(&avro::schema(columns))?,
            Shape::Own(None) => return Err(io::Error::other("no event has named a schema")),
            Shape::Own(Some(own)) if layout.0.format == FileFormat::Avro => avro(&own.schema.text)?,
            Shape::Own(Some(own)) => Box::new(OwnParquet::new(own, compression, out.clone())?),
            Shape::Table(_, Table::Parquet(schema)) => {
                Box::new(Parquet::new(schema, compression, out.clone()))
            }
            Shape::Table(columns, Table::Orc) => Box::new(Orc::new(layout, columns, out.clone())?),
            Shape::Table(columns, Table::Delimited(delimited)) => {
                let header = delimited.header(columns).map_err(io::Error::other)?;
                Box::new(Blocks::text(header, compression, out.clone()))
            }
            _ => Box::new(Blocks::text(Vec::new(), compression, out.clone())),
        };
        Ok(Self {
            layout: layout.clone(),
            encoder,
            out,
            rows: 0,
            flushed: (0, 0),
        })
    }

    /// Adds one of the batch's events. Panics if there is no such event, or if the batch's layout
    /// has another fingerprint.
    pub fn append(&mut self, batch: &Batch, index: usize) -> io::Result<()> {
        assert_eq!(batch.layout.fingerprint(), self.layout.fingerprint());
        self.encoder.append(batch, index);
        self.rows += 1;
        match self.encoder.is_full() {
            true => self.flush(),
            false => Ok(()),
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// About how long the file would be if it ended now, with the bytes already drained.
    pub fn size(&self) -> u64 {
        let ratio = match self.flushed {
            (0, _) if self.layout.0.compression == Compression::None => 1.0,
            (0, _) => ASSUMED_RATIO,
            (before, after) => after as f64 / before as f64,
        };
        self.out.written() + (self.encoder.pending() as f64 * ratio) as u64
    }

    /// About how many bytes it holds, those that wait to be drained included.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.encoder.memory() + self.out.0.lock().bytes.capacity()
    }

    /// Ends the current block, row group or stripe, which frees its rows once it is drained.
    pub fn flush(&mut self) -> io::Result<()> {
        let (pending, before) = (self.encoder.pending() as u64, self.out.written());
        if pending > 0 {
            self.encoder.flush()?;
            self.flushed.0 += pending;
            self.flushed.1 += self.out.written() - before;
        }
        Ok(())
    }

    /// How many bytes [`Self::drain`] would give.
    pub fn ready(&self) -> usize {
        self.out.0.lock().bytes.len()
    }

    /// How many bytes it has given.
    pub fn drained(&self) -> u64 {
        self.out.written() - self.ready() as u64
    }

    /// Takes the next bytes of the file, as far as they are final.
    pub fn drain(&mut self) -> Vec<u8> {
        self.out.take()
    }

    /// Gives all the bytes that were not drained.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.flush()?;
        self.encoder.finish()?;
        Ok(self.out.take())
    }
}

/// The final bytes of a file, shared between it and its encoder.
#[derive(Clone, Default)]
pub(super) struct Outbox(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    bytes: Vec<u8>,
    total: u64,
}

impl Outbox {
    pub fn written(&self) -> u64 {
        self.0.lock().total
    }

    fn take(&self) -> Vec<u8> {
        mem::take(&mut self.0.lock().bytes)
    }
}

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = self.0.lock();
        written.bytes.extend(bytes);
        written.total += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
