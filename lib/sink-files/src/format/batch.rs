//! Events converted for a layout, and not yet in a file. This is the only place that refuses one.

use databus_decode::avro::Reader;
use databus_model::FileFormat;
use databus_sink::columns::{Record, Row, Rows};

use super::{
    Layout, avro,
    layout::{Shape, Table},
    lines, orc,
    parquet::Column,
};

/// Keep one and [`truncate`](Self::truncate) it, so that its buffers are reused.
pub struct Batch {
    pub(crate) layout: Layout,
    /// The events of a columnar format.
    rows: Rows,
    /// The events of any other, as they will be written, and where each one ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Where Parquet could refuse a row of the source's own schema, these try each one.
    trial: Vec<Column>,
}

impl Batch {
    pub fn new(layout: &Layout) -> Self {
        let trial = match &layout.0.shape {
            Shape::Own(Some(own)) if layout.0.format == FileFormat::Parquet => {
                Column::of_rows(&own.schema)
            }
            _ => Vec::new(),
        };
        Self {
            trial: if trial.iter().any(Column::can_refuse) {
                trial
            } else {
                Vec::new()
            },
            layout: layout.clone(),
            rows: Rows::default(),
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Adds an event, or changes nothing and gives the reason for a dead letter.
    pub fn push(&mut self, record: &Record) -> Result<(), String> {
        self.push_changed(record, None)
    }

    /// The same for one that a step made of `original`, a value of the layout's own schema.
    pub fn push_changed(&mut self, record: &Record, original: Option<&[u8]>) -> Result<(), String> {
        let converted = self.convert(record, original);
        self.end(converted)
    }

    /// The same for a valid value of the layout's own schema.
    pub fn push_avro(&mut self, datum: &[u8]) -> Result<(), String> {
        self.bytes.extend(datum);
        let tried = self.try_last();
        self.end(tried)
    }

    fn try_last(&mut self) -> Result<(), String> {
        let Shape::Own(Some(own)) = &self.layout.0.shape else {
            return Ok(());
        };
        let row = &mut Reader(&self.bytes[self.start(self.len())..]);
        Column::append_row(&mut self.trial, &own.schema, row)
    }

    fn end(&mut self, converted: Result<(), String>) -> Result<(), String> {
        match converted {
            Ok(()) => self.ends.push(self.bytes.len()),
            Err(_) => self.truncate(self.len()),
        }
        converted
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Keeps the first `len` events.
    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.rows.truncate(len);
        self.bytes.truncate(self.start(self.len()));
    }

    pub(super) fn row(&self, index: usize) -> Row<'_> {
        self.rows.get(index)
    }

    pub(super) fn bytes(&self, index: usize) -> &[u8] {
        &self.bytes[self.start(index)..self.ends[index]]
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    fn convert(&mut self, record: &Record, original: Option<&[u8]>) -> Result<(), String> {
        let out = &mut self.bytes;
        let (columns, table) = match &self.layout.0.shape {
            Shape::Json => return lines::write_json(record, out),
            Shape::Raw => return lines::write_raw(record, out),
            // Only a trial has no schema, and its events are JSON.
            Shape::Own(None) => return Ok(()),
            Shape::Own(Some(own)) => {
                let written = own.schema.rewrite_avro(record.json()?.raw(), original, out);
                written.map_err(|why| {
                    format!("the changed value does not fit schema {}: {why}", own.id)
                })?;
                return self.try_last();
            }
            Shape::Table(columns, table) => (columns, table),
        };
        if !matches!(table, Table::Parquet(_) | Table::Orc) {
            self.rows.truncate(0);
        }
        columns.convert(record, &mut self.rows)?;
        let row = self.rows.get(self.rows.len() - 1);
        match table {
            Table::Objects => lines::write_object(columns, row, out),
            Table::Delimited(delimited) => delimited.write_row(columns, row, out)?,
            Table::Avro => avro::write_row(columns, row, out),
            Table::Parquet(_) => {}
            Table::Orc => orc::check_row(columns, row)?,
        }
        Ok(())
    }
}
