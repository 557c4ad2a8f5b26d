//! The id of a delivery, and the header that carries it along with the trail of rules it passed.

use std::fmt;

use databus_model::{Event, ID_HEADER};

const ID_DIGITS: usize = 32;
const MARK_DIGITS: usize = 8;

/// The same on every retry and replay: 96 bits of hash, then the mark of the rule that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeliveryId(pub u128);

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
