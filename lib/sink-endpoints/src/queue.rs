//! The rows that wait for one target, from one source partition, in order.

use std::collections::VecDeque;

use bytes::Bytes;
use databus_pipeline::DeliveryId;

use crate::{limits::Limits, parcel::Parcel, progress::Position};

/// Each of its parcels has rows left.
#[derive(Default)]
pub struct Queue {
    parcels: VecDeque<Parcel>,
    rows: usize,
    bytes: usize,
}

/// The first rows of a queue, for one request.
pub struct Batch {
    pub body: Bytes,
    pub ids: Vec<DeliveryId>,
    pub start: Position,
    /// The progress once it is written.
    pub end: Position,
}

impl Queue {
    pub fn push(&mut self, parcel: Parcel) {
        self.rows += parcel.rows.len();
        self.bytes += parcel.bytes_left();
        self.parcels.push_back(parcel);
    }

    pub fn first(&self) -> Option<&Parcel> {
        self.parcels.front()
    }

    /// The lane will send them again.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn drop_void(&mut self) {
        while let Some(void) = self.first().filter(|parcel| parcel.ack().is_void()) {
            self.uncount(void.rows.len() - void.done, void.bytes_left());
            self.parcels.pop_front();
        }
    }

    pub fn is_full(&self, limits: Limits) -> bool {
        self.rows >= limits.count || self.bytes >= limits.size
    }

    /// Each row, as its parcel and its index there.
    pub fn rows(&self) -> impl Iterator<Item = (&Parcel, usize)> {
        let parcels = self.parcels.iter();
        parcels.flat_map(|parcel| (parcel.done..parcel.rows.len()).map(move |row| (parcel, row)))
    }

    /// How many rows the next batch has: at least one, unless there is none.
    pub fn fitting(&self, limits: Limits) -> usize {
        let mut bytes = 0;
        let fits = |&(parcel, row): &(&Parcel, usize)| {
            let is_first = bytes == 0;
            bytes += parcel.bytes_of(row).len();
            self.is_like_first(parcel) && (is_first || bytes <= limits.size)
        };
        self.rows().take(limits.count).take_while(fits).count()
    }

    pub fn count_before(&self, end: Position) -> usize {
        let is_before = |&(parcel, row): &(&Parcel, usize)| parcel.rows[row].position < end;
        self.rows().take_while(is_before).count()
    }

    pub fn reaches(&self, end: Position) -> bool {
        let last = self.parcels.back();
        last.is_some_and(|last| last.position_after(last.rows.len() - 1) >= end)
    }

    /// Whether the first `count` rows were all encoded for the same columns.
    pub fn are_alike(&self, count: usize) -> bool {
        let mut rows = self.rows().take(count);
        rows.all(|(parcel, _)| self.is_like_first(parcel))
    }

    /// They no longer count against their lane's limit, which could keep out the rows they wait for.
    pub fn release_memory(&mut self) {
        (self.parcels.iter_mut()).for_each(|parcel| parcel.held = None);
    }

    /// `count` is at least one.
    pub fn batch(&self, count: usize) -> Batch {
        let size = self.rows().take(count);
        let size = size.map(|(parcel, row)| parcel.bytes_of(row).len()).sum();
        let (mut body, mut ids) = (Vec::with_capacity(size), Vec::with_capacity(count));
        let mut last = self.rows().next().expect("it has rows");
        let start = last.0.rows[last.1].position;
        for (parcel, row) in self.rows().take(count) {
            body.extend_from_slice(parcel.bytes_of(row));
            ids.push(parcel.rows[row].id);
            last = (parcel, row);
        }
        Batch {
            body: body.into(),
            ids,
            start,
            end: last.0.position_after(last.1),
        }
    }

    /// The first `count` rows are done.
    pub fn advance(&mut self, mut count: usize) {
        while let Some(parcel) = self.parcels.front_mut().filter(|_| count > 0) {
            let (rows, before) = (
                count.min(parcel.rows.len() - parcel.done),
                parcel.bytes_left(),
            );
            parcel.done += rows;
            count -= rows;
            let bytes = before - parcel.bytes_left();
            if parcel.done == parcel.rows.len() {
                self.parcels.pop_front();
            }
            self.uncount(rows, bytes);
        }
    }

    fn uncount(&mut self, rows: usize, bytes: usize) {
        self.rows -= rows;
        self.bytes -= bytes;
    }

    fn is_like_first(&self, parcel: &Parcel) -> bool {
        parcel.opened.fingerprint == self.parcels[0].opened.fingerprint
    }
}
