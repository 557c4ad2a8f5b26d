//! Whole lines of a file, as many as go into one request.

use std::io::{self, BufRead, Read};

use databus_api::{MAX_INGEST_BYTES, MAX_INGEST_EVENTS};
use serde::{Deserialize, Serialize};

/// The buffer to read with.
pub const SIZE: usize = 1 << 20;
pub const MAX_LINE: usize = MAX_INGEST_BYTES - SIZE;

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
        let breaks = memchr::memchr_iter(b'\n', input.buffer()).take(MAX_INGEST_EVENTS - 1);
        if let Some((lines, last)) = (1..).zip(breaks).last() {
            bytes.extend_from_slice(&input.buffer()[..=last]);
            input.consume(last + 1);
            end.offset += last as u64 + 1;
            end.lines += lines;
        }
        Ok(Some(Self { start, end, bytes }))
    }
}
