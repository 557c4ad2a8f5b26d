//! The id of a delivery, and the header that carries it along with the trail of rules it passed.

use std::fmt;

use databus_model::{Event, ID_HEADER, ORIGIN_HEADER};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128, xxh3_128_with_seed};

const ID_DIGITS: usize = 32;
const MARK_DIGITS: usize = 8;
/// A hash, `@` and the mark of a topic.
const ORIGIN_LENGTH: usize = ID_DIGITS + 1 + MARK_DIGITS;
/// How many rules an event may pass, from one topic to the next.
const MAX_HOPS: usize = 16;

/// The same on every retry and replay: 96 bits of hash, then the mark of the rule that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeliveryId(pub u128);

/// What a rule, or one of its targets, adds to an id. It depends on names alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature(u128);

/// An event as one rule meets it.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    event: &'a Event<'a>,
    topic: u64,
    /// Stands for the rule and the topic together.
    mark: u32,
}

/// Which of a plugin's outputs an event is, through all steps.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage(u64);

impl Signature {
    pub fn of(names: &str) -> Self {
        Self(xxh3_128(names.as_bytes()))
    }
}

impl Lineage {
    /// A step's first output stands for the event itself.
    pub fn child(self, step: usize, place: usize) -> Self {
        let position = ((step as u64) << 32 | place as u64).to_le_bytes();
        match place {
            0 => self,
            _ => Self(xxh3_64_with_seed(&position, self.0)),
        }
    }
}

impl<'a> Origin<'a> {
    pub fn new(event: &'a Event<'a>, rule: Signature) -> Self {
        // Brokers before Kafka 2.8 give every topic the id zero.
        let name = xxh3_64(event.partition.topic.as_bytes());
        let topic = xxh3_64_with_seed(&event.partition.topic_id.0.to_le_bytes(), name);
        let mark = xxh3_64_with_seed(&rule.0.to_le_bytes(), topic) as u32;
        Self { event, topic, mark }
    }

    pub fn id(self, signature: Signature, lineage: Lineage) -> DeliveryId {
        let own = own_id(self.event).map(xxh3_128);
        let words = [
            own.map_or(self.event.partition.number as u64, |own| (own >> 64) as u64),
            own.map_or(self.event.offset as u64, |own| own as u64),
            signature.0 as u64,
            (signature.0 >> 64) as u64,
            lineage.0,
        ];
        let hash = xxh3_128_with_seed(words.map(u64::to_le_bytes).as_flattened(), self.topic);
        DeliveryId(hash << 32 | u128::from(self.mark))
    }

    /// Refuses an event that has come round to the same rule again.
    pub fn check_trail(self) -> Result<(), String> {
        let trail = trail(self.event);
        let own = || DeliveryId(self.mark.into()).hex();
        if trail.iter().any(|mark| own().ends_with(mark)) {
            let topic = &self.event.partition.topic;
            return Err(format!(
                "routing loop: this rule has already read the event from {topic}"
            ));
        }
        if trail.len() >= MAX_HOPS {
            return Err(format!(
                "routing loop: the event has passed {MAX_HOPS} rules, which is the limit"
            ));
        }
        Ok(())
    }
}

impl DeliveryId {
    pub fn hex(self) -> [u8; ID_DIGITS] {
        let mut digits = [0; ID_DIGITS];
        let (pairs, _) = digits.as_chunks_mut();
        for (pair, byte) in pairs.iter_mut().zip(self.0.to_be_bytes()) {
            *pair = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        }
        digits
    }
}

impl fmt::Display for DeliveryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Appends the value of the `databus-id` header: the id, then the marks that the event came with.
pub fn write_id_header(id: DeliveryId, source_event: &Event, out: &mut Vec<u8>) {
    out.extend_from_slice(&id.hex());
    out.extend_from_slice(trail(source_event).as_flattened());
}

/// The value of the `databus-origin` header for an event that is ingested to `topic`.
pub fn origin_header(hash: u128, topic: &str) -> [u8; ORIGIN_LENGTH] {
    let mut header = [b'@'; ORIGIN_LENGTH];
    header[..ID_DIGITS].copy_from_slice(&DeliveryId(hash).hex());
    header[ID_DIGITS + 1..].copy_from_slice(&topic_mark(topic));
    header
}

fn topic_mark(topic: &str) -> [u8; MARK_DIGITS] {
    let digits = DeliveryId(xxh3_64(topic.as_bytes()).into()).hex();
    std::array::from_fn(|at| digits[ID_DIGITS - MARK_DIGITS + at])
}

/// It counts only before the first rule, whose steps may have made many events of one. So may an
/// app that copies headers, and therefore an ingested one counts only in its own topic.
#[inline]
fn own_id<'a>(event: &Event<'a>) -> Option<&'a [u8]> {
    let own = event.headers.get(ORIGIN_HEADER)?;
    let is_carried = own.len() == ORIGIN_LENGTH
        && own[ID_DIGITS] == b'@'
        && !own.ends_with(&topic_mark(&event.partition.topic))
        && own[..ID_DIGITS].iter().all(u8::is_ascii_hexdigit);
    (!own.is_empty() && !is_carried && trail(event).is_empty()).then_some(own)
}

/// The marks of the rules that an event has passed, latest first.
fn trail<'a>(event: &Event<'a>) -> &'a [[u8; MARK_DIGITS]] {
    let header = event.headers.get(ID_HEADER).unwrap_or_default();
    let well_formed = header.len() >= ID_DIGITS
        && header.len().is_multiple_of(MARK_DIGITS)
        && header.iter().all(u8::is_ascii_hexdigit);
    if !well_formed {
        return &[];
    }
    header[ID_DIGITS - MARK_DIGITS..].as_chunks().0
}
