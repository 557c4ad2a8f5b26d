//! Reads the values of any source format as JSON text, which is all that rules and plugins see.
//!
//! A source has one [`Decoder`]. Whoever reads its events calls [`Decoder::prepare`], which may
//! have to wait for the schema registry, and then [`Decoder::decode`], which never does.

pub mod avro;
mod check;
mod delimited;
mod framing;
mod json;
mod registry;
#[cfg(test)]
mod tests;
mod time;

use std::{borrow::Cow, sync::Arc, time::Duration};

use databus_model::{Event, Format, Source};

pub use self::{check::check_format, delimited::Row, framing::SCHEMA_HEADER, registry::Registered};
use self::{
    delimited::{Delimited, Scratch},
    framing::SchemaId,
    registry::Registry,
};

/// A buffer that one batch has made larger than this is not kept for the next.
const KEPT_BYTES: usize = 16 << 20;

pub struct Decoder(Kind);

enum Kind {
    FramedJson,
    Avro(Registry),
    Delimited(Box<Delimited>),
    Raw,
}

/// Holds the JSON of one batch. Keep it for the next.
#[derive(Default)]
pub struct Buffer {
    text: Vec<u8>,
    /// Where each event's value ends.
    ends: Vec<usize>,
    scratch: Scratch,
}

/// A batch whose values are JSON.
pub struct Decoded<'a> {
    /// One that cannot be decoded has an empty value.
    pub events: Vec<Event<'a>>,
    /// By index, in order.
    flaws: Vec<(usize, String)>,
}

impl Decoder {
    /// `None` for plain JSON, which needs none. The source has passed [`check_format`].
    pub fn of(source: &Source) -> Option<Arc<Self>> {
        let registry = source.schema_registry.as_ref();
        let kind = match source.format {
            Format::Json if source.framing.is_none() && registry.is_none() => return None,
            Format::Json => Kind::FramedJson,
            Format::Avro => Kind::Avro(Registry::new(registry?.clone())),
            Format::Delimited => Kind::Delimited(Delimited::new(source.delimited.as_ref()?).into()),
            Format::Raw => Kind::Raw,
        };
        Some(Arc::new(Self(kind)))
    }

    pub fn format(&self) -> Format {
        match self.0 {
            Kind::FramedJson => Format::Json,
            Kind::Avro(_) => Format::Avro,
            Kind::Delimited(_) => Format::Delimited,
            Kind::Raw => Format::Raw,
        }
    }

    /// Gets the schemas that the events need. After an error they must not be decoded yet: the
    /// look-up goes on, so ask again.
    pub fn prepare<'a>(
        &self,
        events: impl IntoIterator<Item = Event<'a>>,
        patience: Duration,
    ) -> Result<(), String> {
        let Kind::Avro(registry) = &self.0 else {
            return Ok(());
        };
        let frames = events.into_iter().map(|event| framing::split(&event));
        let mut ids = Vec::from_iter(frames.filter_map(|frame| Some(frame.ok()?.0)));
        ids.dedup();
        ids.sort_unstable();
        ids.dedup();
        registry.learn(ids, patience)
    }

    /// Raw values, and tombstones, stay as they are.
    pub fn decode<'a>(&self, events: &[Event<'a>], buffer: &'a mut Buffer) -> Decoded<'a> {
        let mut flaws = Vec::new();
        let events = match &self.0 {
            Kind::Raw => events.to_vec(),
            Kind::FramedJson => events.iter().map(framing::without_prefix).collect(),
            Kind::Delimited(delimited) => buffer.fill(events, &mut flaws, |event, scratch, out| {
                delimited.write_json(event.value.unwrap_or_default(), scratch, out)
            }),
            Kind::Avro(registry) => {
                let mut schemas = foldhash::HashMap::<SchemaId, _>::default();
                buffer.fill(events, &mut flaws, |event, _, out| {
                    let (id, payload) = framing::split(event)?;
                    let found = schemas.entry(id).or_insert_with(|| registry.get(id));
                    let schema = &found.as_ref().map_err(String::clone)?.schema;
                    let written = schema.write_json(&framing::datum(schema, payload), out);
                    written.map_err(|flaw| format!("the value is not Avro of schema {id}: {flaw}"))
                })
            }
        };
        Decoded { events, flaws }
    }

    /// The memory to set aside for the events' JSON: Avro's limit, or an estimate for text.
    pub fn memory_for(&self, events: &[Event]) -> usize {
        let lengths = events.iter().filter_map(|event| Some(event.value?.len()));
        match self.0 {
            Kind::FramedJson | Kind::Raw => 0,
            Kind::Avro(_) => lengths.map(avro::json_limit).sum(),
            Kind::Delimited(_) => 4 * lengths.sum::<usize>(),
        }
    }

    /// The schema of an Avro event that was prepared for, and its value without the frame.
    pub fn datum<'a>(&self, event: &Event<'a>) -> Result<(Arc<Registered>, Cow<'a, [u8]>), String> {
        let Kind::Avro(registry) = &self.0 else {
            return Err("the source's format is not avro".to_owned());
        };
        let (id, payload) = framing::split(event)?;
        let found = registry.get(id)?;
        let datum = framing::datum(&found.schema, payload);
        Ok((found, datum))
    }

    /// The event that a file's text starts with: a line, or more if a cell in quotes has line breaks.
    pub fn first_row(&self, text: &[u8]) -> Row {
        match &self.0 {
            Kind::Delimited(delimited) => delimited.first_row(text),
            _ => Row::line(text),
        }
    }

    /// Whether a file's line is a spreadsheet's way to write a blank one: only separators.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        matches!(&self.0, Kind::Delimited(delimited) if delimited.is_blank(line))
    }

    /// Whether a file's first line only names the columns. Fails if it names them in another order.
    pub fn is_header(&self, line: &[u8]) -> Result<bool, String> {
        match &self.0 {
            Kind::Delimited(delimited) => delimited.is_header(line),
            _ => Ok(false),
        }
    }
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.format().fmt(f)
    }
}

impl Buffer {
    fn fill<'a>(
        &'a mut self,
        events: &[Event<'a>],
        flaws: &mut Vec<(usize, String)>,
        mut write: impl FnMut(&Event, &mut Scratch, &mut Vec<u8>) -> Result<(), String>,
    ) -> Vec<Event<'a>> {
        self.text.clear();
        self.text.shrink_to(KEPT_BYTES);
        self.ends.clear();
        for (index, event) in events.iter().enumerate() {
            let start = self.text.len();
            if event.value.is_some()
                && let Err(flaw) = write(event, &mut self.scratch, &mut self.text)
            {
                self.text.truncate(start);
                flaws.push((index, flaw));
            }
            self.ends.push(self.text.len());
        }
        let (text, mut start) = (&self.text[..], 0);
        let decoded = events.iter().zip(&self.ends).map(|(event, &end)| {
            let json = &text[std::mem::replace(&mut start, end)..end];
            Event {
                value: event.value.map(|_| json),
                ..*event
            }
        });
        decoded.collect()
    }
}

impl Decoded<'_> {
    /// Why the event at `index` cannot be decoded.
    pub fn flaw(&self, index: usize) -> Option<&str> {
        let place = self.flaws.binary_search_by_key(&index, |flaw| flaw.0);
        Some(&self.flaws[place.ok()?].1)
    }
}

/// The start of a value that may be too long for a message, in quotes.
fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if text.len() > SHOWN { "..." } else { "" };
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{start:?}{more}")
}
