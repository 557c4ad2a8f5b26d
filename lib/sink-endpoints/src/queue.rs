//! The rows that wait for one target, from one source partition, in order.

use std::{collections::VecDeque, ops::Range};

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
    pub body: Vec<Bytes>,
    pub ids: Vec<DeliveryId>,
    pub start: Position,
    /// The progress once it is written.
    pub end: Position,
}

impl Batch {
    pub fn empty(at: Position) -> Self {
        Self {
            body: Vec::new(),
            ids: Vec::new(),
            start: at,
            end: at,
        }
    }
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

    /// The row at `index`, as its parcel and its index there.
    pub fn row(&self, index: usize) -> (&Parcel, usize) {
        let (parcel, rows) = self.runs(index + 1).last().expect("it has rows");
        (parcel, rows.end - 1)
    }

    /// How many rows the next batch has: at least one.
    pub fn fitting(&self, limits: Limits) -> usize {
        let (mut count, mut room) = (0, limits.size);
        for (parcel, rows) in self.runs(limits.count) {
            let fitting = match self.is_like_first(parcel) {
                true => parcel.rows_within(room).min(rows.len()),
                false => 0,
            };
            count += fitting;
            if fitting < rows.len() {
                break;
            }
            room = room.saturating_sub(parcel.bytes_left());
        }
        count.max(1)
    }

    pub fn count_before(&self, end: Position) -> usize {
        let before = |(parcel, rows): (&Parcel, Range<usize>)| {
            parcel.rows[rows].partition_point(|row| row.position < end)
        };
        let counts = self.runs(usize::MAX).map(before);
        counts.take_while(|&count| count > 0).sum()
    }

    pub fn reaches(&self, end: Position) -> bool {
        let last = self.parcels.back();
        last.is_some_and(|last| last.position_after(last.rows.len() - 1) >= end)
    }

    /// Whether the first `count` rows were all encoded for the same columns.
    pub fn are_alike(&self, count: usize) -> bool {
        self.runs(count)
            .all(|(parcel, _)| self.is_like_first(parcel))
    }

    /// They no longer count against their lane's limit, which could keep out the rows they wait for.
    /// Returns how many bytes that takes off.
    pub fn release_memory(&mut self) -> usize {
        let held = self.parcels.iter_mut().filter_map(|it| it.held.take());
        held.map(|held| held.bytes).sum()
    }

    /// `count` is at least one.
    pub fn batch(&self, count: usize) -> Batch {
        let (mut body, mut ids) = (Vec::new(), Vec::with_capacity(count));
        for (parcel, rows) in self.runs(count) {
            ids.extend(parcel.rows[rows.clone()].iter().map(|row| row.id));
            body.push(parcel.bytes_of(rows));
        }
        let ((first, start), (last, end)) = (self.row(0), self.row(count - 1));
        Batch {
            body,
            ids,
            start: first.rows[start].position,
            end: last.position_after(end),
        }
    }

    /// The row at `index` alone, unless it is void or the queue is shorter.
    pub fn single(&self, index: usize) -> Option<Batch> {
        let (parcel, row) = (index < self.rows).then(|| self.row(index))?;
        (!parcel.ack().is_void()).then(|| Batch {
            body: vec![parcel.bytes_of(row..row + 1)],
            ids: vec![parcel.rows[row].id],
            start: parcel.rows[row].position,
            end: parcel.position_after(row),
        })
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

    /// The first `count` rows, by parcel.
    fn runs(&self, mut count: usize) -> impl Iterator<Item = (&Parcel, Range<usize>)> {
        self.parcels.iter().map_while(move |parcel| {
            let taken = count.min(parcel.rows.len() - parcel.done);
            count -= taken;
            (taken > 0).then_some((parcel, parcel.done..parcel.done + taken))
        })
    }

    fn uncount(&mut self, rows: usize, bytes: usize) {
        self.rows -= rows;
        self.bytes -= bytes;
    }

    fn is_like_first(&self, parcel: &Parcel) -> bool {
        parcel.opened.fingerprint == self.parcels[0].opened.fingerprint
    }
}
