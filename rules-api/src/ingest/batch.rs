//! Checks every event of a body as a router would read it, and gives each its key and origin.

use std::{hash::Hasher, ops::Range, time::Duration};

use databus_decode::Buffer;
use databus_model::{Event, Format, Headers, PartitionId};
use databus_rules::{Facts, Json, Scanner};
use serde::de::IgnoredAny;
use siphasher::sip128::{Hasher128, SipHasher};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    BadEvent, Ingested, MAX_BODY, OnInvalid, Terms,
    entrance::Room,
    pump::{Outlet, Record},
    split::{Piece, Shape, check_start, split},
    too_large, unavailable,
};
use crate::Problem;

const LISTED_ERRORS: usize = 100;
const DECODED_AT_ONCE: usize = 256;
const REGISTRY_PATIENCE: Duration = Duration::from_secs(5);
/// What an event takes here and in the Kafka client, beyond its own bytes.
const EVENT_OVERHEAD: usize = 400;
/// Of all keys and ids of a request.
const MAX_RENDERED: usize = 2 * MAX_BODY;

pub struct Batch<'a> {
    terms: &'a Terms,
    outlet: &'a Outlet,
    events: Vec<Checked<'a>>,
    keys: String,
    id: String,
    /// Has taken in the id, if that is the same for every event.
    request_id: Option<SipHasher>,
    rendered: usize,
    pub summary: Ingested,
}

struct Checked<'a> {
    value: &'a [u8],
    key: Option<Range<usize>>,
    origin: Option<u128>,
}

impl<'a> Batch<'a> {
    /// Blocks.
    pub fn new(
        body: &'a [u8],
        terms: &'a Terms,
        outlet: &'a Outlet,
        room: &Room,
    ) -> Result<Self, Problem> {
        if terms.shape != Shape::Whole && terms.is_at_start() {
            // Some lines of one long value are JSON by themselves, and are no events.
            let skips_lines = terms.shape == Shape::JsonLines && terms.invalid == OnInvalid::Skip;
            check_start(body, skips_lines)?;
        }
        let mut pieces = split(body, terms.shape, terms.decoder.as_deref())?;
        if let (Some(decoder), Shape::Lines) = (&terms.decoder, terms.shape) {
            pieces.retain(|piece| !decoder.is_blank(piece.value));
        }
        if body.trim_ascii().is_empty() && pieces.is_empty() && terms.offset.is_none() {
            return Err(Problem::unreadable("the body holds no event"));
        }
        let fixed_id = terms
            .id
            .as_ref()
            .filter(|id| id.is_fixed() && !id.start().is_empty());
        let mut batch = Self {
            terms,
            outlet,
            events: Vec::with_capacity(pieces.len()),
            keys: String::new(),
            id: String::new(),
            request_id: fixed_id.map(|id| with_text(terms.sender, id.start())),
            rendered: 0,
            summary: Ingested::default(),
        };
        let (mut scanner, mut buffer) = (Scanner::default(), Buffer::default());
        let (partition, mut numbers) = (PartitionId::default(), 0..);
        for pieces in without_header(&pieces, terms)?.chunks(DECODED_AT_ONCE) {
            let events = pieces.iter().map(|piece| event(&partition, piece, outlet));
            let (events, mut for_json) = (Vec::from_iter(events), room.another());
            let decoder = terms.decoder.as_ref();
            if let Some(decoder) = decoder {
                (decoder.prepare(events.iter().copied(), REGISTRY_PATIENCE))
                    .map_err(unavailable)?;
                for_json.take(decoder.memory_for(&events))?;
            }
            let decoded = decoder.map(|decoder| decoder.decode(&events, &mut buffer));
            let seen = decoded.as_ref().map_or(&events, |decoded| &decoded.events);
            for ((index, piece), number) in pieces.iter().enumerate().zip(&mut numbers) {
                let json = match decoded.as_ref().and_then(|decoded| decoded.flaw(index)) {
                    Some(flaw) => Err(flaw.to_owned()),
                    None if terms.format == Format::Raw => Ok(None),
                    None => (scanner
                        .scan(seen[index].value.unwrap_or_default())
                        .map(Some))
                    .map_err(|flaw| format!("the value is not valid JSON: {flaw}")),
                };
                batch.add(piece, number, json)?;
            }
        }
        batch.summary.accepted = batch.events.len();
        Ok(batch)
    }

    /// The memory that it needs beyond the body's.
    pub fn overhead(&self) -> usize {
        self.keys.len() + self.events.len() * EVENT_OVERHEAD
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.events.iter().map(|event| Record {
            key: event.key.clone().map(|key| &self.keys.as_bytes()[key]),
            value: event.value,
            origin: event.origin,
        })
    }

    fn add(
        &mut self,
        piece: &Piece<'a>,
        number: u64,
        json: Result<Option<Json>, String>,
    ) -> Result<(), Problem> {
        let facts = Facts {
            value: *json.as_ref().unwrap_or(&None),
            time: None,
            timestamp: self.terms.received_at.as_millisecond(),
            topic: &self.terms.topic,
            partition: 0,
            offset: number as i64,
            id: 0,
            variables: &[],
        };
        let (key, origin) = (self.key(&facts), self.origin(&facts, piece, number));
        if self.rendered > MAX_RENDERED {
            let limit = MAX_RENDERED >> 20;
            return Err(too_large(format!(
                "the events' keys and ids are over {limit} MiB in all"
            )));
        }
        let event = Checked {
            value: piece.value,
            key: key.clone().unwrap_or_default(),
            origin: origin.clone().unwrap_or_default(),
        };
        let key_length = event.key.as_ref().map(Range::len);
        let refusal = self.outlet.refusal(key_length, event.value.len());
        let kept = refusal.is_none() && self.terms.invalid == OnInvalid::Keep;
        let line = piece.line
            + json
                .as_ref()
                .map_or_else(|_| self.lines_before_flaw(piece), |_| 0);
        let is_too_large = self.outlet.is_too_large(key_length, event.value.len());
        let Some(reason) = refusal.or(json.err()).or(key.err()).or(origin.err()) else {
            self.events.push(event);
            return Ok(());
        };
        if self.terms.invalid == OnInvalid::Refuse {
            let detail = format!(
                "line {line}: {reason} (event {}; nothing was written)",
                number + 1
            );
            return Err(match is_too_large {
                true => too_large(detail),
                false => Problem::unreadable(detail),
            });
        }
        self.events.extend(kept.then_some(event));
        self.summary.invalid += 1;
        if self.summary.errors.len() < LISTED_ERRORS {
            self.summary.errors.push(BadEvent { line, reason, kept });
        }
        Ok(())
    }

    fn key(&mut self, facts: &Facts) -> Result<Option<Range<usize>>, String> {
        let Some(template) = &self.terms.key else {
            return Ok(None);
        };
        let start = self.keys.len();
        let made = template.render_within(self.outlet.limit, facts, &mut self.keys);
        self.rendered += self.keys.len() - start;
        made.map_err(|why| format!("cannot make the key: {why}"))?;
        Ok(Some(start..self.keys.len()).filter(|key| !key.is_empty()))
    }

    /// A keyed hash, since the header reaches teams that may see neither the sender nor that field.
    fn origin(
        &mut self,
        facts: &Facts,
        piece: &Piece,
        number: u64,
    ) -> Result<Option<u128>, String> {
        let Some(template) = &self.terms.id else {
            return Ok(None);
        };
        let mut hasher = match self.request_id {
            Some(hasher) => hasher,
            None => {
                self.id.clear();
                let made = template.render_within(self.outlet.limit, facts, &mut self.id);
                self.rendered += self.id.len();
                made.map_err(|why| format!("cannot make the id: {why}"))?;
                if self.id.is_empty() {
                    return Ok(None);
                }
                with_text(self.terms.sender, &self.id)
            }
        };
        let place = match self.terms.offset {
            _ if template.reads_fields() => [u64::MAX; 2],
            // A file that is written anew has other lines at the same offsets.
            Some(offset) => [
                offset.wrapping_add(piece.start as u64),
                xxh3_64(piece.value),
            ],
            None => [number, 0],
        };
        hasher.write(place.map(u64::to_le_bytes).as_flattened());
        Ok(Some(hasher.finish128().as_u128()))
    }

    /// In JSON that is written over several lines.
    fn lines_before_flaw(&self, piece: &Piece) -> usize {
        let parsed = serde_json::from_slice::<IgnoredAny>(piece.value);
        let flaw = parsed.err().filter(|_| self.terms.shape == Shape::Json);
        flaw.map_or(0, |flaw| flaw.line().saturating_sub(1))
    }
}

/// No UTF-8 has the byte that ends the text.
pub fn with_text(mut hasher: SipHasher, text: &str) -> SipHasher {
    hasher.write(text.as_bytes());
    hasher.write(&[0xff]);
    hasher
}

fn without_header<'a, 'b>(
    pieces: &'a [Piece<'b>],
    terms: &Terms,
) -> Result<&'a [Piece<'b>], Problem> {
    let decoder = terms.decoder.as_ref().filter(|_| terms.is_at_start());
    let (Some(decoder), [first, rest @ ..]) = (decoder, pieces) else {
        return Ok(pieces);
    };
    match decoder.is_header(first.value) {
        Ok(is_header) => Ok(if is_header { rest } else { pieces }),
        Err(why) => Err(Problem::unreadable(format!("line {}: {why}", first.line))),
    }
}

/// A value that its topic would refuse is not worth decoding.
fn event<'a>(partition: &'a PartitionId, piece: &Piece<'a>, outlet: &Outlet) -> Event<'a> {
    Event {
        partition,
        offset: 0,
        timestamp: 0,
        key: None,
        value: Some(piece.value).filter(|value| !outlet.is_too_large(None, value.len())),
        headers: Headers::default(),
    }
}
