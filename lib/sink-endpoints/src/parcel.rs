//! One target's rows from one shipment, encoded, with the ack that answers for them.

use std::{ops::Range, sync::Arc, time::Instant};

use bytes::Bytes;
use databus_lanes::Ack;
use databus_model::Event;
use databus_pipeline::DeliveryId;

use crate::{
    lane::{Held, Opened},
    originals::Originals,
    progress::Position,
};

/// Dropped, it acknowledges the rows that are done and fails the rest.
pub struct Parcel {
    pub opened: Arc<Opened>,
    pub since: Instant,
    pub held: Option<Held>,
    /// How many of the rows have been written or dead-lettered.
    pub done: usize,
    /// Those of whole events, in order.
    pub rows: Vec<Row>,
    body: Bytes,
    originals: Arc<Originals>,
    ack: Option<Ack>,
}

pub struct Row {
    pub position: Position,
    pub id: DeliveryId,
    /// In the body.
    pub end: usize,
    /// Among the originals.
    pub original: usize,
}

impl Parcel {
    pub fn new(
        opened: &Arc<Opened>,
        rows: Vec<Row>,
        body: Bytes,
        originals: &Arc<Originals>,
        held: Held,
        ack: Ack,
    ) -> Self {
        Self {
            opened: opened.clone(),
            since: Instant::now(),
            held: Some(held),
            done: 0,
            rows,
            body,
            originals: originals.clone(),
            ack: Some(ack),
        }
    }

    pub fn ack(&self) -> &Ack {
        self.ack.as_ref().expect("it is taken only on drop")
    }

    pub fn bytes_of(&self, rows: Range<usize>) -> Bytes {
        (self.body).slice(self.start_of(rows.start)..self.start_of(rows.end))
    }

    /// Of the rows that are not done.
    pub fn bytes_left(&self) -> usize {
        self.body.len() - self.start_of(self.done)
    }

    /// How many of the next rows fit in `bytes`.
    pub fn rows_within(&self, bytes: usize) -> usize {
        let end = self.start_of(self.done) + bytes;
        self.rows[self.done..].partition_point(|row| row.end <= end)
    }

    /// The progress once this row is written.
    pub fn position_after(&self, row: usize) -> Position {
        let next_event = Position::at(self.rows[row].position.offset + 1);
        let next = self.rows.get(row + 1);
        next.map_or(next_event, |next| next.position.min(next_event))
    }

    pub fn original(&self, row: usize) -> Event<'_> {
        self.originals.get(self.rows[row].original)
    }

    fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.rows[before].end)
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        if let Some(ack) = self.ack.take() {
            if let Some(undelivered) = self.rows.get(self.done) {
                ack.fail(undelivered.position.offset);
            }
            ack.done();
        }
    }
}
