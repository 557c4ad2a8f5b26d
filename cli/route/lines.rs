//! Reads JSON Lines as batches of events, without waiting for more input than has arrived.

use std::{
    fmt,
    io::{BufRead, BufReader, Read},
    ops::Range,
};

use anyhow::Context;
use databus_decode::{Decoder, Row};
use databus_model::{Event, Headers, PartitionId};

const MAX_LINE: usize = 64 << 20;
const MAX_BATCH: usize = 256;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    /// Of the input, for errors.
    name: String,
    partition: PartitionId,
    /// How many lines have been read, blank ones included.
    read: i64,
    bytes: Vec<u8>,
    /// Each event's offset, and its place in `bytes`.
    spans: Vec<(i64, Range<usize>)>,
}

pub struct Batch<'a> {
    pub events: Vec<Event<'a>>,
    /// A line after the events, which was too long to keep.
    pub overlong: Option<Overlong>,
}

#[derive(Clone, Copy)]
pub struct Overlong {
    pub line: i64,
}

/// The line that an event was on. Its offset counts lines from zero.
pub fn number(event: &Event) -> i64 {
    event.offset + 1
}

impl Lines {
    pub fn new(input: Box<dyn Read>, name: String, topic: &str) -> Self {
        Self {
            input: BufReader::with_capacity(1 << 17, input),
            name,
            partition: PartitionId {
                topic: topic.into(),
                ..PartitionId::default()
            },
            read: 0,
            bytes: Vec::new(),
            spans: Vec::new(),
        }
    }

    pub fn next_batch(&mut self) -> anyhow::Result<Option<Batch<'_>>> {
        self.next_rows(None)
    }

    /// The same for a format whose events may have several lines.
    pub fn next_rows(&mut self, decoder: Option<&Decoder>) -> anyhow::Result<Option<Batch<'_>>> {
        let before = self.read;
        let overlong = self
            .fill(decoder)
            .with_context(|| format!("cannot read {}", self.name))?;
        let timestamp = jiff::Timestamp::now().as_millisecond();
        let events = self.spans.iter().map(|(offset, span)| Event {
            partition: &self.partition,
            offset: *offset,
            timestamp,
            key: None,
            value: Some(&self.bytes[span.clone()]),
            headers: Headers::default(),
        });
        let events = events.collect();
        Ok((self.read > before).then_some(Batch { events, overlong }))
    }

    fn fill(&mut self, decoder: Option<&Decoder>) -> std::io::Result<Option<Overlong>> {
        self.bytes.clear();
        self.spans.clear();
        let mut taken = 0;
        loop {
            let start = self.bytes.len();
            let mut limited = self.input.by_ref().take(MAX_LINE as u64 + 1);
            let length = limited.read_until(b'\n', &mut self.bytes)?;
            let is_overlong = length > MAX_LINE && !self.bytes.ends_with(b"\n");
            if is_overlong {
                self.input.skip_until(b'\n')?;
                self.bytes.truncate(start);
            }
            let is_last = length == 0 || is_overlong;
            while let rest @ [_, ..] = &self.bytes[taken..] {
                let row = decoder.map_or_else(|| Row::line(rest), |it| it.first_row(rest));
                if row.is_open && !is_last {
                    break;
                }
                self.add(taken, &row);
                taken = self.bytes.len().min(taken + row.length + 1);
            }
            if is_last {
                self.read += i64::from(is_overlong);
                return Ok(is_overlong.then_some(Overlong { line: self.read }));
            }
            let next_has_arrived = memchr::memrchr(b'\n', self.input.buffer()).is_some();
            if taken == self.bytes.len() && (self.spans.len() >= MAX_BATCH || !next_has_arrived) {
                return Ok(None);
            }
        }
    }

    fn add(&mut self, start: usize, row: &Row) {
        let line = &self.bytes[start..start + row.length];
        // Files that were joined have a mark at the start of each part.
        let text = line.trim_prefix(BYTE_ORDER_MARK);
        let start = start + line.len() - text.len();
        let text = text.trim_suffix(b"\r");
        if !text.iter().all(u8::is_ascii_whitespace) {
            self.spans.push((self.read, start..start + text.len()));
        }
        self.read += row.lines as i64;
    }
}

impl fmt::Display for Overlong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the line is longer than the limit of {} MiB",
            MAX_LINE >> 20
        )
    }
}
