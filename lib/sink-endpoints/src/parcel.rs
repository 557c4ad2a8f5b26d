//! One target's rows from one shipment, encoded, with the ack that answers for them.

use std::{sync::Arc, time::Instant};

use databus_lanes::Ack;
use databus_model::Event;
use databus_pipeline::{Delivery, DeliveryId};
use databus_rules::Scanner;
use databus_sink::{
    Sent, Shipment,
    columns::{Record, Rows},
};

use crate::{
    client::Input,
    lane::{Held, Lane, Opened},
    originals::Originals,
    progress::Position,
};

/// Room is made ahead for at most this many rows: a refusal may end a shipment after the first.
const ROWS_AHEAD: usize = 256;

/// Dropped, it acknowledges the rows that are done and fails the rest.
pub struct Parcel {
    pub opened: Arc<Opened>,
    pub since: Instant,
    pub held: Option<Held>,
    /// How many of the rows have been written or dead-lettered.
    pub done: usize,
    /// Those of whole events, in order.
    pub rows: Vec<Row>,
    body: Vec<u8>,
    originals: Originals,
    ack: Option<Ack>,
}

pub struct Row {
    pub position: Position,
    pub id: DeliveryId,
    /// In the body.
    end: usize,
    original: usize,
}

impl Parcel {
    /// One for each target that has any rows.
    pub fn pack(
        lane: &Arc<Lane>,
        shipment: &Shipment,
        targets: &[Arc<Opened>],
    ) -> (Vec<Self>, Sent) {
        let mut parcels = Vec::from_iter(targets.iter().map(|_| None));
        // For each target, the position of its next row.
        let mut positions = vec![Position::default(); targets.len()];
        let (mut scanner, mut rows) = (Scanner::default(), Rows::default());
        let (mut sent, mut bytes) = (Sent::default(), 0);
        for deliveries in shipment.deliveries.chunk_by(|a, b| a.event == b.event) {
            let index = deliveries[0].event;
            let (event, first) = (
                &shipment.events[index],
                Position::at(shipment.offsets[index]),
            );
            for delivery in deliveries {
                let target = delivery.file.expect("it is for an endpoint").target;
                let position = positions[target].max(first);
                positions[target] = position.next_row();
                let new = || Self::new(&targets[target], shipment, first.offset, delivery);
                let input = Input {
                    record: &Record::of(&mut scanner, delivery, event),
                    place: delivery.topic,
                    rows: &mut rows,
                };
                let parcel: &mut Self = parcels[target].get_or_insert_with(new);
                match parcel.push(input, position, event) {
                    Ok(size) => bytes += size,
                    Err(reason) => sent.refused.push((sent.handled, reason)),
                }
                sent.handled += 1;
            }
            if !sent.refused.is_empty() || bytes > lane.shared.limits.lane_bytes() / 4 {
                break;
            }
        }
        let mut parcels = Vec::from_iter(parcels.into_iter().flatten());
        parcels.retain(|parcel| !parcel.rows.is_empty());
        for parcel in &mut parcels {
            let rows = parcel.rows.capacity() * size_of::<Row>();
            let bytes = rows + parcel.body.capacity() + parcel.originals.size();
            parcel.held = Some(lane.hold(bytes, parcel.rows.len()));
        }
        (parcels, sent)
    }

    pub fn ack(&self) -> &Ack {
        self.ack.as_ref().expect("it is taken only on drop")
    }

    pub fn bytes_of(&self, row: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |before| self.rows[before].end);
        &self.body[start..self.rows[row].end]
    }

    /// Of the rows that are not done.
    pub fn bytes_left(&self) -> usize {
        let last_done = self.done.checked_sub(1);
        self.body.len() - last_done.map_or(0, |row| self.rows[row].end)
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

    fn new(opened: &Arc<Opened>, shipment: &Shipment, first: i64, sample: &Delivery) -> Self {
        let rows = shipment.deliveries.len().div_ceil(opened.own.rows.len());
        let rows = rows.min(ROWS_AHEAD);
        let bytes = rows * sample.size().min(1024);
        Self {
            opened: opened.clone(),
            since: Instant::now(),
            held: None,
            done: 0,
            rows: Vec::with_capacity(rows),
            body: Vec::with_capacity(bytes),
            originals: Originals::with_capacity(rows, bytes),
            ack: Some(shipment.ack.keep(first)),
        }
    }

    /// Returns about how many bytes it took.
    fn push(&mut self, input: Input, position: Position, event: &Event) -> Result<usize, String> {
        let (start, id) = (self.body.len(), DeliveryId(input.record.facts.id));
        let encoded = self.opened.writer.encode(input, &mut self.body);
        encoded.inspect_err(|_| self.body.truncate(start))?;
        let (original, copied) = match self.rows.last() {
            Some(last) if last.position.offset == position.offset => (last.original, 0),
            _ => (
                self.originals.push(event),
                event.value.map_or(0, <[u8]>::len),
            ),
        };
        self.rows.push(Row {
            position,
            id,
            end: self.body.len(),
            original,
        });
        Ok(self.body.len() - start + copied)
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
