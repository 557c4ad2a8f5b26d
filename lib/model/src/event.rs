//! An event: one Kafka record, borrowed from wherever it was read.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// The one header that Databus adds to a delivery.
pub const ID_HEADER: &str = "databus-id";

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub partition: &'a PartitionId,
    pub offset: i64,
    /// Milliseconds since 1970, or -1 for none.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// A partition of one incarnation of a topic: a recreated topic has new ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub topic_id: TopicId,
    pub number: i32,
}

/// Kafka's id for a topic, written as 32 hexadecimal digits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "String", into = "String")]
pub struct TopicId(pub u128);

/// Headers in their order, packed into one run of bytes so that a batch needs one buffer.
/// Names may repeat and need not be UTF-8; a value may be null.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Headers<'a>(&'a [u8]);

const NULL: u32 = u32::MAX;

impl<'a> Headers<'a> {
    /// Reads back what [`Headers::pack`] wrote.
    pub fn from_packed(packed: &'a [u8]) -> Self {
        Self(packed)
    }

    /// Appends one header to `packed`.
    pub fn pack(packed: &mut Vec<u8>, name: &[u8], value: Option<&[u8]>) {
        for part in [Some(name), value] {
            let length = part.map_or(NULL, |bytes| bytes.len() as u32);
            packed.extend_from_slice(&length.to_le_bytes());
            packed.extend_from_slice(part.unwrap_or_default());
        }
    }

    pub fn packed(self) -> &'a [u8] {
        self.0
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let mut rest = self.0;
        let mut part = move || {
            let (length, tail) = rest.split_first_chunk()?;
            rest = tail;
            match u32::from_le_bytes(*length) {
                NULL => Some(None),
                length => rest.split_off(..length as usize).map(Some),
            }
        };
        std::iter::from_fn(move || Some((part()??, part()?)))
    }

    /// The value of the last header called `name`.
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        let named = self.iter().filter(|(other, _)| *other == name.as_bytes());
        named.last()?.1
    }
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.topic, self.number)
    }
}

impl fmt::Display for TopicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl From<TopicId> for String {
    fn from(id: TopicId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TopicId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(Self)
    }
}
