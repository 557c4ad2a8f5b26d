//! An event as columns and templates read it, scanned once.

use std::{borrow::Cow, iter};

use databus_model::Event;
use databus_pipeline::Delivery;
use databus_rules::{Facts, InvalidJson, Json, Scanner};

/// How many characters of a value a message shows.
const EXCERPT: usize = 60;

pub struct Record<'a> {
    pub event: Event<'a>,
    /// For templates. It starts with no `time` and no variables.
    pub facts: Facts<'a>,
    flaw: Option<InvalidJson>,
}

impl<'a> Record<'a> {
    /// Takes only its origin from `source`: a grant or a step may have masked the rest.
    pub fn of(scanner: &'a mut Scanner, delivery: &Delivery<'a>, source: &Event<'a>) -> Self {
        let event = Event {
            key: delivery.key,
            value: delivery.value,
            headers: delivery.headers,
            ..*source
        };
        Self::scan(scanner, event, delivery.id.0)
    }

    /// `event` is as the steps left it, and `id` is its delivery's.
    pub fn scan(scanner: &'a mut Scanner, event: Event<'a>, id: u128) -> Self {
        let scanned = event.value.map(|value| scanner.scan(value)).transpose();
        let facts = Facts {
            value: scanned.unwrap_or_default(),
            time: None,
            timestamp: event.timestamp,
            topic: &event.partition.topic,
            partition: event.partition.number,
            offset: event.offset,
            id,
            variables: &[],
        };
        let flaw = scanned.err();
        Self { event, facts, flaw }
    }

    /// The value, or the reason to refuse an event where JSON is needed.
    pub fn json(&self) -> Result<Json<'a>, String> {
        self.facts.value.ok_or_else(|| match self.flaw {
            Some(flaw) => format!("the value is not JSON: {flaw}"),
            None => "the record has no value (a tombstone), and JSON is needed".into(),
        })
    }
}

/// The pieces of a JSON text between its line breaks. Joined, they are the same value.
pub fn without_line_breaks(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(json);
    iter::from_fn(move || {
        let text = rest?;
        let end = memchr::memchr2(b'\n', b'\r', text.as_bytes());
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// The start of a value that may be too long for a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(EXCERPT) {
        Some((cut, _)) => format!("{}...", &text[..cut]).into(),
        None => text.into(),
    }
}
