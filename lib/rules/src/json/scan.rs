//! The one pass over an event's bytes: it validates them and notes where each value lies.

use std::cell::{Cell, OnceCell};

use super::{Json, Kind, Node, stops::Stops};

/// How deeply an event's arrays and objects may nest.
const MAX_DEPTH: usize = 1024;

/// Stands for the end of the text, and for the closing bracket of the top level.
const END: u8 = 0;

/// Scans JSON texts, reusing its buffers from one to the next.
#[derive(Default)]
pub struct Scanner {
    /// Every value in the order of the text. A member's name comes just before its value.
    pub(super) nodes: Vec<Node>,
    /// The strings with escapes, by node. Each is decoded when it is first read.
    pub(super) escaped: Vec<(u32, OnceCell<String>)>,
    stops: Stops,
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
        self.nodes.clear();
        self.escaped.clear();
        self.stops.mark(bytes);
        self.read(bytes).map_err(|error| match error.offset {
            0 if text.starts_with('\u{feff}') => Flaw::ByteOrderMark.at(0),
            offset if offset >= bytes.len() => Flaw::Truncated.at(bytes.len()),
            _ => error,
        })?;
        Ok(Json::root(text, self))
    }

    fn read(&mut self, bytes: &[u8]) -> Result<(), InvalidJson> {
        let (mut at, mut depth) = (0, 0);
        // The innermost open container. Until it closes, its `next` is the one around it.
        let (mut open, mut closer) = (0, END);
        loop {
            match peek(bytes, &mut at) {
                b'"' => at = self.string(bytes, at)?,
                b'-' | b'0'..=b'9' => at = self.push(Kind::Number, at, number_end(bytes, at)?),
                opener @ (b'{' | b'[') => {
                    if depth == MAX_DEPTH {
                        return Err(Flaw::Depth.at(at));
                    }
                    let kind = if opener == b'{' {
                        Kind::Object
                    } else {
                        Kind::Array
                    };
                    let index = self.nodes.len();
                    at = self.push(kind, at, at + 1);
                    self.nodes[index].next = open as u32;
                    (open, closer, depth) = (index, kind.closer(), depth + 1);
                    if peek(bytes, &mut at) != closer {
                        if kind == Kind::Object {
                            at = self.name(bytes, at)?;
                        }
                        continue;
                    }
                }
                _ => at = self.word(bytes, at)?,
            }
            loop {
                let byte = peek(bytes, &mut at);
                if depth == 0 {
                    let done = at == bytes.len();
                    return done.ok_or(Flaw::Trailing.at(at));
                }
                if byte == b',' {
                    break;
                }
                if byte != closer {
                    return Err(Flaw::Separator(closer).at(at));
                }
                at += 1;
                let next = self.nodes.len() as u32;
                let node = &mut self.nodes[open];
                node.end = at as u32;
                open = std::mem::replace(&mut node.next, next) as usize;
                (closer, depth) = (self.nodes[open].kind.closer(), depth - 1);
            }
            at += 1;
            if closer == b'}' {
                at = self.name(bytes, at)?;
            }
        }
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    fn name(&mut self, bytes: &[u8], mut at: usize) -> Result<usize, InvalidJson> {
        if peek(bytes, &mut at) != b'"' {
            return Err(Flaw::Name.at(at));
        }
        at = self.string(bytes, at)?;
        if peek(bytes, &mut at) != b':' {
            return Err(Flaw::Colon.at(at));
        }
        Ok(at + 1)
    }

    #[inline(always)]
    fn string(&mut self, bytes: &[u8], start: usize) -> Result<usize, InvalidJson> {
        let at = self.stops.next(start + 1);
        if bytes.get(at) == Some(&b'"') {
            return Ok(self.push(Kind::String, start, at + 1));
        }
        let end = escaped_end(bytes, &self.stops, at)?;
        let index = self.nodes.len() as u32;
        self.escaped.push((index, OnceCell::new()));
        Ok(self.push(Kind::Escaped, start, end))
    }

    #[inline(always)]
    fn word(&mut self, bytes: &[u8], at: usize) -> Result<usize, InvalidJson> {
        let (kind, length) = match &bytes[at..] {
            rest if rest.starts_with(b"null") => (Kind::Null, 4),
            rest if rest.starts_with(b"true") => (Kind::True, 4),
            rest if rest.starts_with(b"false") => (Kind::False, 5),
            _ => return Err(Flaw::Value.at(at)),
        };
        Ok(self.push(kind, at, at + length))
    }

    /// Notes a value and returns its end.
    #[inline(always)]
    fn push(&mut self, kind: Kind, start: usize, end: usize) -> usize {
        self.nodes.push(Node {
            start: start as u32,
            end: end as u32,
            next: self.nodes.len() as u32 + 1,
            kind,
            settled: Cell::new(false),
            replaced: Cell::new(false),
        });
        end
    }
}

impl Flaw {
    fn at(self, offset: usize) -> InvalidJson {
        InvalidJson { flaw: self, offset }
    }
}

/// Moves past white space and gives the byte after it.
#[inline(always)]
fn peek(bytes: &[u8], at: &mut usize) -> u8 {
    loop {
        match bytes.get(*at) {
            Some(&byte) if byte > b' ' => return byte,
            Some(b' ' | b'\t' | b'\n' | b'\r') => *at += 1,
            _ => return END,
        }
    }
}

/// The end of a string whose first stop, at `at`, is not its closing quote.
#[inline(never)]
fn escaped_end(bytes: &[u8], stops: &Stops, mut at: usize) -> Result<usize, InvalidJson> {
    loop {
        at += match &bytes[at..] {
            [b'"', ..] => return Ok(at + 1),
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
            [b'\\', ..] => return Err(Flaw::Escape.at(at)),
            _ => return Err(Flaw::Control.at(at)),
        };
        at = stops.next(at);
    }
}

#[inline(always)]
fn number_end(bytes: &[u8], start: usize) -> Result<usize, InvalidJson> {
    let digits_end = |from: usize| {
        let mut at = from;
        while bytes.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        (at > from).then_some(at).ok_or(Flaw::Number.at(at))
    };
    let first = start + usize::from(bytes[start] == b'-');
    let mut at = digits_end(first)?;
    if bytes[first] == b'0' && at > first + 1 {
        return Err(Flaw::Number.at(first));
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        let signed = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits_end(at + 1 + usize::from(signed))?;
    }
    Ok(at)
}

/// Whether all of `text` is one JSON number.
pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && number_end(text.as_bytes(), 0) == Ok(text.len())
}
