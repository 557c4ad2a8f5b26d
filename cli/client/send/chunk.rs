//! Whole lines of a file, as many as go into one request.

use std::io::{self, BufRead, Read};

use databus_api::{MAX_INGEST_BYTES, MAX_INGEST_EVENTS};
use serde::{Deserialize, Serialize};

/// The buffer to read with.
pub const SIZE: usize = 1 << 20;
pub const MAX_LINE: usize = MAX_INGEST_BYTES - SIZE;
/// The most of an unfinished row that is kept for the next request.
const MAX_OPEN_ROW: usize = SIZE / 4;
const MAX_LINES: usize = MAX_INGEST_EVENTS / 2;

/// The start of a line.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    pub offset: u64,
    /// How many come before it.
    pub lines: u64,
}

pub struct Chunk {
    pub start: Place,
    pub end: Place,
    /// As they are in the file. Empty for one line that is too long to send.
    pub bytes: Vec<u8>,
}

impl Chunk {
    /// The next line, and those that have arrived with it. Unless the input `is_complete`, a last
    /// line without its line break is still being written.
    pub fn read(
        input: &mut io::BufReader<impl Read>,
        start: Place,
        is_complete: bool,
    ) -> io::Result<Option<Self>> {
        let (mut bytes, mut end) = (Vec::new(), start);
        let mut read_part = |bytes: &mut Vec<u8>| {
            bytes.clear();
            let length = (input.by_ref().take(MAX_LINE as u64)).read_until(b'\n', bytes)?;
            end.offset += length as u64;
            io::Result::Ok(length == MAX_LINE && !bytes.ends_with(b"\n"))
        };
        let is_overlong = read_part(&mut bytes)?;
        while is_overlong && read_part(&mut bytes)? {}
        if end.offset == start.offset || !(is_complete || bytes.ends_with(b"\n")) {
            return Ok(None);
        }
        end.lines += 1;
        if is_overlong {
            bytes.clear();
            return Ok(Some(Self { start, end, bytes }));
        }
        let breaks = memchr::memchr_iter(b'\n', input.buffer()).take(MAX_LINES - 1);
        if let Some((lines, last)) = (1..).zip(breaks).last() {
            bytes.extend_from_slice(&input.buffer()[..=last]);
            input.consume(last + 1);
            end.offset += last as u64 + 1;
            end.lines += lines;
        }
        Ok(Some(Self { start, end, bytes }))
    }

    /// Takes off the last lines if they end within quotes, as a row of CSV may that goes on.
    pub fn split_off_open_row(&mut self) -> Option<Self> {
        let at = open_row(&self.bytes).filter(|at| self.bytes.len() - at <= MAX_OPEN_ROW)?;
        let lines = memchr::memchr_iter(b'\n', &self.bytes[..at]).count();
        let start = Place {
            offset: self.start.offset + at as u64,
            lines: self.start.lines + lines as u64,
        };
        let (bytes, end) = (
            self.bytes.split_off(at),
            std::mem::replace(&mut self.end, start),
        );
        Some(Self { start, end, bytes })
    }

    /// Puts the lines that came just before in front of its own, or gives them back if they do not fit.
    pub fn prepend(&mut self, earlier: Self) -> Option<Self> {
        if self.bytes.is_empty()
            || earlier.bytes.len() + self.bytes.len() > MAX_INGEST_BYTES
            || self.end.lines - earlier.start.lines > MAX_INGEST_EVENTS as u64
        {
            return Some(earlier);
        }
        (self.start, self.bytes) = (earlier.start, [&earlier.bytes[..], &self.bytes].concat());
        None
    }
}

/// Where a last row starts whose quote is open. Only the server knows the format, and a wrong guess
/// here only moves lines to the next request.
fn open_row(text: &[u8]) -> Option<usize> {
    let (mut row, mut next, mut is_open) = (0, 0, false);
    for end in memchr::memchr_iter(b'\n', text) {
        let start = std::mem::replace(&mut next, end + 1);
        let line = &text[start..end];
        match line {
            _ if is_open => {}
            [b'{' | b'[', ..] => continue,
            _ => row = start,
        }
        // A quote neither opens just after a word, nor closes just before one.
        let is_word = |at: usize| line.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for at in memchr::memchr_iter(b'"', line) {
            is_open = match is_open {
                true => is_word(at + 1),
                false => !is_word(at.wrapping_sub(1)),
            };
        }
    }
    is_open.then_some(row)
}
