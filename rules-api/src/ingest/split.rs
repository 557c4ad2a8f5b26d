//! Finds the events in a body: one, an array of them, or one on each line.

use databus_decode::{Decoder, Row};
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::too_large;
use crate::Problem;

/// In one request.
pub const MAX_EVENTS: usize = 100_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// One value, an array of them, or JSON Lines.
    Json,
    JsonLines,
    /// Of text, whose spaces count.
    Lines,
    Whole,
}

pub struct Piece<'a> {
    pub value: &'a [u8],
    /// The one that it starts on, from 1.
    pub line: usize,
    /// Where it starts in the body.
    pub start: usize,
}

/// Names the cause, where every line would only be bad.
pub fn check_start(text: &[u8], must_be_json_lines: bool) -> Result<(), Problem> {
    let start = text.trim_prefix(BYTE_ORDER_MARK);
    let first = start.trim_ascii_start().split(|&byte| byte == b'\n').next();
    let is_open = matches!(
        first.unwrap_or_default().trim_ascii(),
        b"{" | b"[" | [b'[', .., b',' | b'{']
    );
    let advice = match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "is in UTF-16: save it as UTF-8",
        [0x1f, 0x8b, ..] => "is gzip: decompress it, or say so with `Content-Encoding: gzip`",
        _ if must_be_json_lines && is_open => {
            "is JSON over several lines: write each event on one, as `jq -c` does"
        }
        _ => return Ok(()),
    };
    Err(Problem::unreadable(format!("the text {advice}")))
}

pub fn split<'a>(
    body: &'a [u8],
    shape: Shape,
    decoder: Option<&Decoder>,
) -> Result<Vec<Piece<'a>>, Problem> {
    let text = body.trim_prefix(BYTE_ORDER_MARK);
    let (text, mut places) = (text.trim_ascii(), Places::new(body));
    match shape {
        Shape::Whole if body.is_empty() => Ok(Vec::new()),
        Shape::Whole => Ok(vec![places.piece(body)]),
        Shape::Json if text.is_empty() || is_json_lines(text) => lines(body, true, None),
        Shape::Json if text.starts_with(b"[") => elements(&text[1..], places),
        Shape::Json => Ok(vec![places.piece(text)]),
        Shape::JsonLines | Shape::Lines => lines(body, shape == Shape::JsonLines, decoder),
    }
}

/// One value over several lines has neither a first nor a last line that is JSON by itself.
fn is_json_lines(text: &[u8]) -> bool {
    let is_json = |line| serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let breaks = memchr::memchr(b'\n', text).zip(memchr::memrchr(b'\n', text));
    breaks.is_some_and(|(first, last)| {
        is_json(&text[..first]) || (!text.starts_with(b"[") && is_json(&text[last..]))
    })
}

fn lines<'a>(
    body: &'a [u8],
    trims: bool,
    decoder: Option<&Decoder>,
) -> Result<Vec<Piece<'a>>, Problem> {
    let (mut pieces, mut next) = (Vec::new(), (0, 1));
    while let (start, line) = next
        && let Some(rest) = body.get(start..)
    {
        let row = decoder.map_or_else(|| Row::line(rest), |decoder| decoder.first_row(rest));
        next = (start + row.length + 1, line + row.lines);
        let text = &rest[..row.length];
        // Files that were joined have a mark at the start of each part.
        let text = text.trim_prefix(BYTE_ORDER_MARK);
        let value = match text.trim_ascii() {
            [] => continue,
            trimmed if trims => trimmed,
            _ => text.trim_suffix(b"\r"),
        };
        add(&mut pieces, Piece { value, line, start })?;
    }
    Ok(pieces)
}

/// `rest` follows the opening bracket.
fn elements<'a>(mut rest: &'a [u8], mut places: Places<'a>) -> Result<Vec<Piece<'a>>, Problem> {
    let mut pieces = Vec::new();
    if rest.trim_ascii_start() == b"]" {
        return Ok(pieces);
    }
    loop {
        rest = rest.trim_ascii_start();
        let number = pieces.len() + 1;
        let broken = |line, why: &str| {
            Problem::unreadable(format!("line {line}: event {number} of the array {why}"))
        };
        let mut values = Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        if let Some(Err(error)) = values.next() {
            let (line, why) = (
                places.piece(rest).line + error.line() - 1,
                error.to_string(),
            );
            let (why, _) = why.split_once(" at line ").unwrap_or((&why, ""));
            return Err(broken(line, &format!("is not valid JSON: {why}")));
        }
        let (value, after) = rest.split_at(values.byte_offset());
        add(&mut pieces, places.piece(value))?;
        rest = match after.trim_ascii_start() {
            b"]" => return Ok(pieces),
            [b',', rest @ ..] => rest,
            other => {
                let why = "is followed by neither a comma nor the end of the array and the body";
                return Err(broken(places.piece(other).line, why));
            }
        };
    }
}

fn add<'a>(pieces: &mut Vec<Piece<'a>>, piece: Piece<'a>) -> Result<(), Problem> {
    if pieces.len() == MAX_EVENTS {
        return Err(too_large(format!(
            "the body has over {MAX_EVENTS} events, which is the limit: send it in parts"
        )));
    }
    pieces.push(piece);
    Ok(())
}

/// Counts lines, for parts of a body that come in order.
struct Places<'a> {
    body: &'a [u8],
    counted: usize,
    line: usize,
}

impl<'a> Places<'a> {
    fn new(body: &'a [u8]) -> Self {
        Self {
            body,
            counted: 0,
            line: 1,
        }
    }

    fn piece(&mut self, value: &'a [u8]) -> Piece<'a> {
        let start = value.as_ptr().addr() - self.body.as_ptr().addr();
        self.line += memchr::memchr_iter(b'\n', &self.body[self.counted..start]).count();
        self.counted = start;
        let line = self.line;
        Piece { value, line, start }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(body: &str, shape: Shape) -> Result<Vec<(usize, &str)>, String> {
        let pieces = split(body.as_bytes(), shape, None).map_err(|problem| problem.detail)?;
        let pieces = pieces.into_iter();
        Ok(Vec::from_iter(
            pieces.map(|it| (it.line, str::from_utf8(it.value).unwrap())),
        ))
    }

    #[test]
    fn json_is_one_event_an_array_or_lines() {
        for (body, expected) in [
            ("\n{\n \"a\": 1\n}\n", &[(2, "{\n \"a\": 1\n}")][..]),
            (
                "\u{feff}[1,\r\n {\"a\": [2]} ,3]",
                &[(1, "1"), (2, "{\"a\": [2]}"), (2, "3")],
            ),
            ("[ ]", &[]),
            ("[1]\n\n[2]\t\r\n", &[(1, "[1]"), (3, "[2]")]),
            ("{\"a\":\n{}", &[(1, "{\"a\":"), (2, "{}")]),
        ] {
            assert_eq!(found(body, Shape::Json).unwrap(), expected, "{body:?}");
        }
        assert_eq!(found("[1]", Shape::JsonLines).unwrap(), [(1, "[1]")]);
        assert_eq!(found(" a\t\r\n \n", Shape::Lines).unwrap(), [(1, " a\t")]);
    }

    #[test]
    fn a_broken_array_is_refused_with_the_line() {
        for (body, start) in [
            ("[\n1,\n{\n\"a\" 2}\n]", "line 4: event 2 "),
            ("[\n1,\n]", "line 3: event 2 "),
            ("[\n1\n2]", "line 3: event 1 "),
            ("[1,", "line 1: event 2 "),
            ("[", "line 1: event 1 "),
            ("[1] 2", "line 1: event 1 "),
        ] {
            let refusal = found(body, Shape::Json).unwrap_err();
            assert!(refusal.starts_with(start), "{body:?}: {refusal}");
        }
    }
}
