//! Files that commit together, and the offsets that they answer for.

use std::{collections::hash_map::Entry, io, ops::Range, sync::Arc, time::Instant};

use databus_lanes::Ack;
use databus_model::PartitionId;
use databus_sink::{Origin, Shipment};
use foldhash::HashMap;

use super::{
    convert::{Converted, Row},
    file::{File, Part},
};
use crate::{format::Batch, sink::Shared, staging::Attempt};

/// A lane closes its files rather than open more than this.
pub const MAX_FILES: usize = 1000;

#[derive(Default)]
pub struct Set {
    pub files: Vec<File>,
    pub spans: Spans,
    /// The events' own offsets, which in a redrive are not where they were read.
    pub covers: HashMap<PartitionId, Range<i64>>,
    /// When its first file is old enough.
    pub due: Option<Instant>,
    /// Of the rule, at its first event.
    pub version: u64,
    /// The index of each file, by its target, schema, folder and name.
    places: HashMap<Vec<u8>, usize>,
}

pub type Spans = HashMap<PartitionId, Span>;

/// What a set holds of one partition. Its first ack answers for all: a failure rewinds to there.
pub struct Span {
    pub origin: Origin,
    pub next: i64,
    pub ack: Ack,
}

/// What a set took of a shipment.
pub struct Taken {
    pub rows: usize,
    pub is_full: bool,
    pub parts: Vec<Part>,
}

impl Set {
    /// Appends whole events from `rows`, until a file or the set is full.
    pub fn take(
        &mut self,
        shared: &Shared,
        attempt: Attempt,
        shipment: &Shipment,
        converted: &Converted,
        rows: &[Row],
    ) -> io::Result<Taken> {
        if self.files.is_empty() {
            self.version = converted.version;
        }
        let (mut key, mut touched, mut is_full) = (Vec::new(), Vec::new(), false);
        for of_event in rows.chunk_by(|a, b| a.event == b.event) {
            for row in of_event {
                let batch = &converted.batches[row.batch];
                write_key(row, batch, &mut key);
                let index = match self.places.get(&key) {
                    Some(&index) => index,
                    None => {
                        let staged = attempt.name(shared.store.id(), shipment.origin);
                        let event = &shipment.events[row.event];
                        self.add(
                            &key,
                            File::open(row, &batch.layout, event, staged, &shared.share)?,
                        )
                    }
                };
                let file = &mut self.files[index];
                file.content.append(batch, row.index)?;
                is_full |= file.is_full();
                touched.push(index);
            }
            is_full |= self.files.len() >= MAX_FILES;
            if is_full {
                break;
            }
        }
        let taken = touched.len();
        self.answer_for(shipment, &rows[..taken]);
        touched.sort_unstable();
        touched.dedup();
        let parts = touched.into_iter();
        let parts = parts.filter_map(|index| self.files[index].settle(&shared.share));
        Ok(Taken {
            rows: taken,
            is_full,
            parts: parts.collect(),
        })
    }

    /// Adds a later set, whose files take no more events.
    pub fn absorb(&mut self, later: Self) {
        self.files.extend(later.files);
        for (partition, span) in later.spans {
            match self.spans.entry(partition) {
                Entry::Vacant(new) => _ = new.insert(span),
                Entry::Occupied(mut earlier) => {
                    earlier.get_mut().next = span.next;
                    span.ack.done();
                }
            }
        }
        for (partition, offsets) in later.covers {
            self.cover(&partition, offsets);
        }
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.spans.values().map(|span| &span.origin)
    }

    /// Whether the router is going to send some of its events again.
    pub fn is_void(&self) -> bool {
        self.spans.values().any(|span| span.ack.is_void())
    }

    pub fn memory(&self) -> usize {
        self.files.iter().map(|file| file.held.bytes()).sum()
    }

    fn add(&mut self, key: &[u8], file: File) -> usize {
        let due = Instant::now() + file.target.writing.age;
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        self.places.insert(key.to_vec(), self.files.len());
        self.files.push(file);
        self.files.len() - 1
    }

    /// `rows` is not empty.
    fn answer_for(&mut self, shipment: &Shipment, rows: &[Row]) {
        let offset = |row: &Row| shipment.offsets[row.event];
        let next = offset(&rows[rows.len() - 1]) + 1;
        let span = self.spans.entry(shipment.origin.partition.clone());
        let span = span.or_insert_with(|| Span {
            origin: shipment.origin.clone(),
            next,
            ack: shipment.ack.keep(offset(&rows[0])),
        });
        span.next = next;

        let event = |row: &Row| &shipment.events[row.event];
        for run in rows.chunk_by(|a, b| std::ptr::eq(event(a).partition, event(b).partition)) {
            let offsets = run.iter().map(|row| event(row).offset);
            let widen = |(start, end): (i64, i64), it: i64| (start.min(it), end.max(it + 1));
            let (start, end) = offsets.fold((i64::MAX, 0), widen);
            self.cover(event(&run[0]).partition, start..end);
        }
    }

    fn cover(&mut self, partition: &PartitionId, offsets: Range<i64>) {
        let known = self.covers.entry(partition.clone());
        let known = known.or_insert(offsets.clone());
        *known = known.start.min(offsets.start)..known.end.max(offsets.end);
    }
}

/// A file keeps its target alive, so no other has the same address.
fn write_key(row: &Row, batch: &Batch, key: &mut Vec<u8>) {
    key.clear();
    key.extend(Arc::as_ptr(row.target).addr().to_ne_bytes());
    key.extend(batch.layout.fingerprint().to_ne_bytes());
    key.extend(row.folder.as_bytes());
    key.push(b'/');
    key.extend(row.place.name.as_bytes());
}
