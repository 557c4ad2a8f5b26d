//! Checks every event of a body as a router would read it, and gives each its key and origin.

use std::{ops::Range, time::Duration};

use databus_decode::Buffer;
use databus_model::{Event, Format, Headers, PartitionId};
use databus_rules::{Facts, Json, Scanner, Template};
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::{
    BadEvent, Ingested, MAX_BODY, OnInvalid, Terms,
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

pub struct Batch<'a> {
    terms: &'a Terms,
    outlet: &'a Outlet,
    events: Vec<Checked<'a>>,
    keys: String,
    id: String,
    pub summary: Ingested,
}

struct Checked<'a> {
    value: &'a [u8],
    key: Option<Range<usize>>,
    origin: Option<u128>,
}

impl<'a> Batch<'a> {
    /// Blocks.
    pub fn new(body: &'a [u8], terms: &'a Terms, outlet: &'a Outlet) -> Result<Self, Problem> {
        if terms.shape != Shape::Whole && terms.offset.unwrap_or(0) == 0 {
            // Some lines of one long value are JSON by themselves, and are no events.
            let skips_lines = terms.shape == Shape::JsonLines && terms.invalid == OnInvalid::Skip;
            check_start(body, skips_lines)?;
        }
        let mut pieces = split(body, terms.shape)?;
        if let (Some(decoder), Shape::Lines) = (&terms.decoder, terms.shape) {
            pieces.retain(|piece| !decoder.is_blank(piece.value));
        }
        if body.trim_ascii().is_empty() && pieces.is_empty() && terms.offset.is_none() {
            return Err(Problem::unreadable("the body holds no event"));
        }
        let mut batch = Self {
            terms,
            outlet,
            events: Vec::with_capacity(pieces.len()),
            keys: String::new(),
            id: String::new(),
            summary: Ingested::default(),
        };
        let (mut scanner, mut buffer) = (Scanner::default(), Buffer::default());
        let (partition, mut numbers) = (PartitionId::default(), 0..);
        for pieces in without_header(&pieces, terms)?.chunks(DECODED_AT_ONCE) {
            let events = Vec::from_iter(pieces.iter().map(|piece| event(&partition, piece)));
            let decoder = terms.decoder.as_ref();
            if let Some(decoder) = decoder {
                (decoder.prepare(events.iter().copied(), REGISTRY_PATIENCE))
                    .map_err(unavailable)?;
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
        if self.keys.len() > MAX_BODY {
            return Err(too_large("the events' keys are longer than a body may be"));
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
        let start = self.keys.len();
        let is_made = render("key", self.terms.key.as_ref(), facts, &mut self.keys)?;
        Ok(is_made.then_some(start..self.keys.len()))
    }

    /// A hash, since the header reaches teams that may see neither the sender nor that field.
    fn origin(
        &mut self,
        facts: &Facts,
        piece: &Piece,
        number: u64,
    ) -> Result<Option<u128>, String> {
        let Terms { id, offset, .. } = self.terms;
        self.id.clear();
        if !render("id", id.as_ref(), facts, &mut self.id)? {
            return Ok(None);
        }
        let place = match offset {
            _ if id.as_ref().is_some_and(Template::reads_fields) => [u64::MAX; 2],
            // A file that is written anew has other lines at the same offsets.
            Some(offset) => [
                offset.wrapping_add(piece.start as u64),
                xxh3_64(piece.value),
            ],
            None => [number, 0],
        };
        let own = xxh3_128_with_seed(self.id.as_bytes(), self.terms.sender);
        let words = [own as u64, (own >> 64) as u64, place[0], place[1]];
        let words = words.map(u64::to_le_bytes);
        Ok(Some(xxh3_128_with_seed(words.as_flattened(), 0)))
    }

    /// In JSON that is written over several lines.
    fn lines_before_flaw(&self, piece: &Piece) -> usize {
        let parsed = serde_json::from_slice::<IgnoredAny>(piece.value);
        let flaw = parsed.err().filter(|_| self.terms.shape == Shape::Json);
        flaw.map_or(0, |flaw| flaw.line().saturating_sub(1))
    }
}

/// Returns whether it made anything.
fn render(
    what: &str,
    template: Option<&Template>,
    facts: &Facts,
    out: &mut String,
) -> Result<bool, String> {
    let start = out.len();
    if let Some(template) = template {
        (template.render(facts, out)).map_err(|why| format!("cannot make the {what}: {why}"))?;
    }
    Ok(out.len() > start)
}

fn without_header<'a, 'b>(
    pieces: &'a [Piece<'b>],
    terms: &Terms,
) -> Result<&'a [Piece<'b>], Problem> {
    let (Some(decoder), [first, rest @ ..]) = (&terms.decoder, pieces) else {
        return Ok(pieces);
    };
    match decoder.is_header(first.value) {
        Ok(is_header) => Ok(if is_header { rest } else { pieces }),
        Err(why) => Err(Problem::unreadable(format!("line {}: {why}", first.line))),
    }
}

fn event<'a>(partition: &'a PartitionId, piece: &Piece<'a>) -> Event<'a> {
    Event {
        partition,
        offset: 0,
        timestamp: 0,
        key: None,
        value: Some(piece.value),
        headers: Headers::default(),
    }
}
