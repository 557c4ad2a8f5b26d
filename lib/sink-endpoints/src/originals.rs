//! Copies of the source events that rows were made of, for the dead letter that any may become.

use std::ops::Range;

use databus_model::{Event, Headers, PartitionId};

pub struct Originals {
    events: Vec<Original>,
    /// More than one only in a redrive.
    partitions: Vec<PartitionId>,
    bytes: Vec<u8>,
}

struct Original {
    partition: usize,
    offset: i64,
    timestamp: i64,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    headers: Range<usize>,
}

impl Originals {
    /// With room for exactly these.
    pub fn for_events<'a>(events: impl Iterator<Item = &'a Event<'a>>) -> Self {
        let (count, bytes) = events.fold((0, 0), |(count, bytes), event| {
            let parts = [event.key, event.value, Some(event.headers.packed())];
            let size: usize = parts.into_iter().flatten().map(<[u8]>::len).sum();
            (count + 1, bytes + size)
        });
        Self {
            events: Vec::with_capacity(count),
            partitions: Vec::new(),
            bytes: Vec::with_capacity(bytes),
        }
    }

    /// Returns its index.
    pub fn push(&mut self, event: &Event) -> usize {
        if self.partitions.last() != Some(event.partition) {
            self.partitions.push(event.partition.clone());
        }
        let mut copy = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        self.events.push(Original {
            partition: self.partitions.len() - 1,
            offset: event.offset,
            timestamp: event.timestamp,
            key: event.key.map(&mut copy),
            value: event.value.map(&mut copy),
            headers: copy(event.headers.packed()),
        });
        self.events.len() - 1
    }

    pub fn get(&self, index: usize) -> Event<'_> {
        let (event, bytes) = (&self.events[index], |range| &self.bytes[range]);
        Event {
            partition: &self.partitions[event.partition],
            offset: event.offset,
            timestamp: event.timestamp,
            key: event.key.clone().map(bytes),
            value: event.value.clone().map(bytes),
            headers: Headers::from_packed(bytes(event.headers.clone())),
        }
    }

    /// Gives up the room that is left, and returns how many bytes it then holds.
    pub fn shrink(&mut self) -> usize {
        self.events.shrink_to_fit();
        self.bytes.shrink_to_fit();
        self.bytes.capacity() + self.events.capacity() * size_of::<Original>()
    }
}
