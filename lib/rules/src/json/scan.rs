//! The one pass over an event's bytes: it validates them and notes where each value lies.

use std::{cell::OnceCell, hint::cold_path};

use super::{
    Json, Kind, Node,
    stops::{Marks, Stops},
};

/// How deeply an event's arrays and objects may nest.
const MAX_DEPTH: usize = 1024;

const FIRST_NODES: usize = 256;

/// Scans JSON texts, reusing its buffers from one to the next.
#[derive(Default)]
pub struct Scanner {
    /// Every value in the order of the text. A member's name comes just before its value.
    /// Those after the last value are left over from other texts.
    pub(super) nodes: Vec<Node>,
    /// The strings with escapes, by node. Each is decoded when it is first read.
    pub(super) escaped: Vec<(u32, OnceCell<String>)>,
    marks: Marks,
}

/// One try at a text. It never grows `nodes`, which would slow every write to them down.
struct Reader<'a> {
    bytes: &'a [u8],
    stops: Stops<'a>,
    nodes: &'a mut [Node],
    count: usize,
    depth: usize,
    escaped: &'a mut Vec<(u32, OnceCell<String>)>,
    /// A try that ends early without one has run out of nodes.
    error: Option<InvalidJson>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{flaw} at byte {}", offset + 1)]
pub struct InvalidJson {
    flaw: Flaw,
    offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum Flaw {
    #[error("invalid UTF-8")]
    Encoding,
    #[error("a byte-order mark")]
    ByteOrderMark,
    #[error("the text ends too early")]
    Truncated,
    #[error("expected a value")]
    Value,
    #[error("expected a name in double quotes")]
    Name,
    #[error("expected ':'")]
    Colon,
    #[error("expected ',' or '{}'", char::from(*.0))]
    Separator(u8),
    #[error("more text after the value")]
    Trailing,
    #[error("an invalid number")]
    Number,
    #[error("an invalid escape")]
    Escape,
    #[error("an unescaped control character in a string")]
    Control,
    #[error("nesting deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("longer than the limit of 4 GiB")]
    Size,
}

impl Scanner {
    pub fn scan<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Json<'a>, InvalidJson> {
        if bytes.len() >= u32::MAX as usize {
            return Err(Flaw::Size.at(u32::MAX as usize));
        }
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| {
            let valid = bytes.utf8_chunks().next();
            Flaw::Encoding.at(valid.map_or(0, |chunk| chunk.valid().len()))
        })?;
        let stops = self.marks.stops_of(bytes);
        loop {
            self.escaped.clear();
            let mut reader = Reader {
                bytes,
                stops,
                nodes: &mut self.nodes,
                count: 0,
                depth: 0,
                escaped: &mut self.escaped,
                error: None,
            };
            if reader.text().is_some() {
                return Ok(Json::root(text, self));
            }
            if let Some(error) = reader.error {
                return Err(match error.offset {
                    0 if text.starts_with('\u{feff}') => Flaw::ByteOrderMark.at(0),
                    offset if offset >= bytes.len() => Flaw::Truncated.at(bytes.len()),
                    _ => error,
                });
            }
            let room = (self.nodes.len() * 2).max(FIRST_NODES);
            self.nodes.resize_with(room, Node::default);
        }
    }
}

/// Each method takes the offset of what it reads, and gives the offset after that.
impl Reader<'_> {
    fn text(&mut self) -> Option<usize> {
        let end = self.value(0)?;
        match blank_end(self.bytes, end) {
            end if end == self.bytes.len() => Some(end),
            more => self.fail(Flaw::Trailing, more),
        }
    }

    #[inline(always)]
    fn value(&mut self, mut at: usize) -> Option<usize> {
        loop {
            return match self.bytes.get(at) {
                Some(b'"') => self.string(at),
                Some(b'-' | b'0'..=b'9') => match number_end(self.bytes, at) {
                    Ok(end) => self.push(Kind::Number, at, end),
                    Err(offset) => self.fail(Flaw::Number, offset),
                },
                Some(b'{') => self.container::<b'}'>(Kind::Object, at),
                Some(b'[') => self.container::<b']'>(Kind::Array, at),
                Some(&byte) if is_blank(byte) => {
                    at = blank_end(self.bytes, at);
                    continue;
                }
                _ => self.word(at),
            };
        }
    }

    #[inline(never)]
    fn container<const CLOSER: u8>(&mut self, kind: Kind, start: usize) -> Option<usize> {
        if self.depth == MAX_DEPTH {
            return self.fail(Flaw::Depth, start);
        }
        let (bytes, index) = (self.bytes, self.count);
        let mut at = self.push(kind, start, start + 1)?;
        self.depth += 1;
        if !skip(bytes, &mut at, CLOSER) {
            loop {
                if CLOSER == b'}' {
                    at = self.name(at)?;
                }
                at = self.value(at)?;
                if skip(bytes, &mut at, b',') {
                    continue;
                }
                if bytes.get(at) != Some(&CLOSER) {
                    return self.fail(Flaw::Separator(CLOSER), at);
                }
                at += 1;
                break;
            }
        }
        self.depth -= 1;
        let node = &mut self.nodes[index];
        (node.end, node.next) = (at as u32, self.count as u32);
        Some(at)
    }

    /// A member's name and its colon.
    #[inline(always)]
    fn name(&mut self, mut at: usize) -> Option<usize> {
        if !skip(self.bytes, &mut at, b'"') {
            return self.fail(Flaw::Name, at);
        }
        at = self.string(at - 1)?;
        if !skip(self.bytes, &mut at, b':') {
            return self.fail(Flaw::Colon, at);
        }
        Some(at)
    }

    #[inline(always)]
    fn string(&mut self, start: usize) -> Option<usize> {
        let at = self.stops.next(start + 1);
        match self.bytes.get(at) {
            Some(b'"') => self.push(Kind::String, start, at + 1),
            _ => self.escaped_string(start, at),
        }
    }

    /// Its first stop, at `at`, is not its closing quote.
    #[cold]
    fn escaped_string(&mut self, start: usize, mut at: usize) -> Option<usize> {
        loop {
            at += match &self.bytes[at..] {
                [b'"', ..] => break,
                [
                    b'\\',
                    b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                    ..,
                ] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
                {
                    6
                }
                [b'\\', ..] => return self.fail(Flaw::Escape, at),
                _ => return self.fail(Flaw::Control, at),
            };
            at = self.stops.next(at);
        }
        self.escaped.push((self.count as u32, OnceCell::new()));
        self.push(Kind::Escaped, start, at + 1)
    }

    #[inline(always)]
    fn word(&mut self, at: usize) -> Option<usize> {
        let (kind, length) = match &self.bytes[at..] {
            rest if rest.starts_with(b"null") => (Kind::Null, 4),
            rest if rest.starts_with(b"true") => (Kind::True, 4),
            rest if rest.starts_with(b"false") => (Kind::False, 5),
            _ => return self.fail(Flaw::Value, at),
        };
        self.push(kind, at, at + length)
    }

    /// Notes a value and returns its end.
    #[inline(always)]
    fn push(&mut self, kind: Kind, start: usize, end: usize) -> Option<usize> {
        let node = self.nodes.get_mut(self.count)?;
        self.count += 1;
        *node = Node {
            start: start as u32,
            end: end as u32,
            next: self.count as u32,
            kind,
            ..Node::default()
        };
        Some(end)
    }

    #[inline(always)]
    fn fail(&mut self, flaw: Flaw, offset: usize) -> Option<usize> {
        cold_path();
        self.error = Some(flaw.at(offset));
        None
    }
}

impl Flaw {
    fn at(self, offset: usize) -> InvalidJson {
        InvalidJson { flaw: self, offset }
    }
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline(always)]
fn blank_end(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).copied().is_some_and(is_blank) {
        at += 1;
    }
    at
}

/// Moves past white space, and past `wanted` if that comes next.
#[inline(always)]
fn skip(bytes: &[u8], at: &mut usize, wanted: u8) -> bool {
    loop {
        match bytes.get(*at) {
            Some(&byte) if byte == wanted => break,
            Some(&byte) if is_blank(byte) => *at = blank_end(bytes, *at),
            _ => return false,
        }
        cold_path();
    }
    *at += 1;
    true
}

/// Fails with the offset of the flaw.
#[inline(always)]
fn number_end(bytes: &[u8], start: usize) -> Result<usize, usize> {
    let digits = |from: usize| {
        let at = digits_end(bytes, from);
        (at > from).then_some(at).ok_or(at)
    };
    let first = start + usize::from(bytes[start] == b'-');
    let mut at = digits(first)?;
    if bytes[first] == b'0' && at > first + 1 {
        return Err(first);
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        let signed = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits(at + 1 + usize::from(signed))?;
    }
    Ok(at)
}

/// Reads eight at a time, since the processor would guess the end of a loop over bytes wrongly.
#[inline(always)]
fn digits_end(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::as_array) {
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        match (values.wrapping_add(ONES * (128 - 10)) | values) & (ONES * 128) {
            0 => at += 8,
            others => return at + others.trailing_zeros() as usize / 8,
        }
    }
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    at
}

/// Whether all of `text` is one JSON number.
pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && number_end(text.as_bytes(), 0) == Ok(text.len())
}
