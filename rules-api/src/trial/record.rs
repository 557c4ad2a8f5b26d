//! An event that owns its bytes.

use databus_model::{Event, Headers, PartitionId};

#[derive(Clone, Default)]
pub struct Record {
    pub partition: PartitionId,
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    /// Packed.
    pub headers: Vec<u8>,
    /// Why the value is still in its source's format, and not JSON.
    pub flaw: Option<String>,
}

impl Record {
    pub fn of(event: &Event) -> Self {
        Self {
            partition: event.partition.clone(),
            offset: event.offset,
            timestamp: event.timestamp,
            key: event.key.map(Vec::from),
            value: event.value.map(Vec::from),
            headers: event.headers.packed().into(),
            flaw: None,
        }
    }

    pub fn event(&self) -> Event<'_> {
        Event {
            partition: &self.partition,
            offset: self.offset,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: Headers::from_packed(&self.headers),
        }
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        let parts = self.key.iter().chain(&self.value).chain([&self.headers]);
        size_of::<Self>() + parts.map(Vec::len).sum::<usize>()
    }
}
