//! Encodes a shipment's deliveries, on the worker that brings them.

use std::sync::Arc;

use databus_pipeline::{Delivery, DeliveryId};
use databus_rules::{Scanner, prefetch};
use databus_sink::{
    Sent, Shipment,
    columns::{Record, Scratch},
};

use crate::{
    client::Input,
    lane::{Lane, Opened},
    originals::Originals,
    parcel::{Parcel, Row},
    progress::Position,
};

/// After this many rows, their size tells how much room the others need.
const SAMPLE: usize = 32;

/// One target's rows so far.
#[derive(Default)]
struct Draft {
    rows: Vec<Row>,
    body: Vec<u8>,
    /// Of its next delivery, whether or not that becomes a row.
    next: Position,
}

/// A parcel for each target that gets any rows.
pub fn pack(lane: &Arc<Lane>, shipment: &Shipment, targets: &[Arc<Opened>]) -> (Vec<Parcel>, Sent) {
    let by_event = || shipment.deliveries.chunk_by(|a, b| a.event == b.event);
    let event_of = |deliveries: &[Delivery]| &shipment.events[deliveries[0].event];
    let mut originals = Originals::for_events(by_event().map(event_of));
    let mut drafts = Vec::from_iter(targets.iter().map(|_| Draft::default()));
    let expected = shipment.deliveries.len() / targets.len();
    let (mut scanner, mut scratch) = (Scanner::default(), Scratch::default());
    let (mut sent, mut room) = (Sent::default(), lane.shared.limits.lane_bytes() / 4);
    for deliveries in by_event() {
        let (event, offset) = (event_of(deliveries), shipment.offsets[deliveries[0].event]);
        let next = shipment.deliveries.get(sent.handled + deliveries.len());
        next.and_then(|it| it.value).into_iter().for_each(prefetch);
        let original = originals.push(event);
        for delivery in deliveries {
            let target = delivery.file.expect("it is for an endpoint").target;
            let draft = &mut drafts[target];
            let input = Input {
                record: &Record::of(&mut scanner, delivery, event),
                place: delivery.topic,
                scratch: &mut scratch,
            };
            match draft.push(&targets[target], input, offset, original) {
                Ok(size) => room = room.saturating_sub(size),
                Err(reason) => sent.refused.push((sent.handled, reason)),
            }
            if draft.rows.len() == SAMPLE {
                draft.make_room(expected, room / targets.len());
            }
            sent.handled += 1;
        }
        if !sent.refused.is_empty() || room == 0 {
            break;
        }
    }

    let (shared_bytes, originals) = (originals.shrink(), Arc::new(originals));
    let filled = drafts.iter().filter(|draft| !draft.rows.is_empty()).count();
    let drafts = drafts.into_iter().zip(targets);
    let drafts = drafts.filter(|(draft, _)| !draft.rows.is_empty());
    let parcels = drafts.map(|(mut draft, opened)| {
        draft.rows.shrink_to_fit();
        draft.body.shrink_to_fit();
        let bytes = shared_bytes / filled + size_of_val(&*draft.rows) + draft.body.len();
        let held = lane.hold(bytes, draft.rows.len());
        let ack = shipment.ack.keep(draft.rows[0].position.offset);
        let body = draft.body.into();
        Parcel::new(opened, draft.rows, body, &originals, held, ack)
    });
    (parcels.collect(), sent)
}

impl Draft {
    /// Returns how many bytes it took.
    fn push(
        &mut self,
        opened: &Opened,
        input: Input,
        offset: i64,
        original: usize,
    ) -> Result<usize, String> {
        let position = self.next.max(Position::at(offset));
        self.next = position.next_row();
        let (start, id) = (self.body.len(), DeliveryId(input.record.facts.id));
        let encoded = opened.writer.encode(input, &mut self.body);
        encoded.inspect_err(|_| self.body.truncate(start))?;
        self.rows.push(Row {
            position,
            id,
            end: self.body.len(),
            original,
        });
        Ok(self.body.len() - start)
    }

    /// Growing step by step would copy the rows again and again.
    fn make_room(&mut self, rows: usize, most_bytes: usize) {
        self.rows.reserve(rows.saturating_sub(SAMPLE));
        let bytes = self.body.len() / SAMPLE * rows;
        self.body.reserve((bytes + bytes / 4).min(most_bytes));
    }
}
