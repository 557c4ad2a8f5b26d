//! Appends JSON values to a buffer, the same way for every format.

use std::{fmt::NumBuffer, io::Write};

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use jiff::civil::Date;
use wide::u8x16;

const CHUNK: usize = 16;
const DAY: i64 = 86_400;
/// The years 1 to 9999, in days since 1970.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;

/// Text that is written for every event, such as `,"name":`.
#[derive(Debug)]
pub struct Literal {
    length: usize,
    /// Padded to whole chunks, which are copied without a call.
    chunks: Box<[[u8; CHUNK]]>,
}

impl Literal {
    pub fn new(text: &str) -> Self {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len().next_multiple_of(CHUNK), 0);
        Self {
            length: text.len(),
            chunks: bytes.as_chunks().0.into(),
        }
    }

    /// What goes before the value of an object's member.
    pub fn member(place: usize, name: &str) -> Self {
        let before = if place == 0 { "" } else { "," };
        Self::new(&format!("{before}{}:", serde_json::Value::from(name)))
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        for chunk in &self.chunks {
            out.extend_from_slice(chunk);
        }
        out.truncate(end);
    }
}

/// Writes the first `length` bytes of `text` as a string. Those after them only make it faster.
#[inline(always)]
pub fn write_string(text: &[u8], length: usize, out: &mut Vec<u8>) -> Result<(), &'static str> {
    out.push(b'"');
    let mut at = 0;
    while at < length {
        let Some(chunk) = text[at..].first_chunk::<CHUNK>() else {
            return finish_string(&text[at..length], out);
        };
        let (bytes, taken) = (u8x16::from_array(*chunk), (length - at).min(CHUNK));
        // The bytes' own top bits stand for what is not ASCII.
        let special = bytes
            | bytes.simd_eq(u8x16::splat(b'"'))
            | bytes.simd_eq(u8x16::splat(b'\\'))
            | bytes.simd_eq(bytes.min(u8x16::splat(0x1f)));
        if (special.to_bitmask().trailing_zeros() as usize) < taken {
            return finish_string(&text[at..length], out);
        }
        let end = out.len() + taken;
        out.extend_from_slice(chunk);
        out.truncate(end);
        at += taken;
    }
    out.push(b'"');
    Ok(())
}

fn finish_string(mut rest: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    if !rest.is_ascii() {
        simdutf8::basic::from_utf8(rest).map_err(|_| "text that is not UTF-8")?;
    }
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
    while let Some(at) = rest.iter().position(is_special) {
        out.extend_from_slice(&rest[..at]);
        match rest[at] {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte @ ..b' ' => _ = write!(out, "\\u{byte:04x}"),
            byte => out.extend_from_slice(&[b'\\', byte]),
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
    Ok(())
}

#[inline(always)]
pub fn write_integer(number: i64, out: &mut Vec<u8>) {
    match number {
        0..10 => out.push(b'0' + number as u8),
        10..100 => out.extend_from_slice(&two_digits(number)),
        _ => out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes()),
    }
}

/// In the fewest digits that its type reads back. What JSON has no number for is a string.
pub fn write_float(number: impl Into<f64> + serde::Serialize + Copy, out: &mut Vec<u8>) {
    match number.into() {
        finite if finite.is_finite() => _ = serde_json::to_writer(out, &number),
        f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
        f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
        _ => out.extend_from_slice(b"\"NaN\""),
    }
}

pub fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    _ = EncoderWriter::new(&mut *out, &BASE64_STANDARD).write_all(bytes);
    out.push(b'"');
}

pub fn uuid(bits: u128) -> String {
    let mut text = format!("{bits:032x}");
    for at in [20, 16, 12, 8] {
        text.insert(at, '-');
    }
    text
}

/// `"2027-01-31"`. Writes nothing and gives `None` outside the years 1 to 9999.
pub fn write_date(days: i64, out: &mut Vec<u8>) -> Option<()> {
    let date = date(days)?;
    out.push(b'"');
    out.extend_from_slice(&date);
    out.push(b'"');
    Some(())
}

/// `"23:59:59.500"`. Writes nothing and gives `None` outside one day.
pub fn write_time(seconds: i64, nanoseconds: u32, out: &mut Vec<u8>) -> Option<()> {
    (0..DAY).contains(&seconds).then(|| {
        out.push(b'"');
        write_clock(seconds, nanoseconds, out);
        out.push(b'"');
    })
}

/// `"2027-01-31T23:59:59.500"` with `zone` at its end, or else as [`write_date`].
pub fn write_timestamp(
    seconds: i64,
    nanoseconds: u32,
    zone: &str,
    out: &mut Vec<u8>,
) -> Option<()> {
    let date = date(seconds.div_euclid(DAY))?;
    out.push(b'"');
    out.extend_from_slice(&date);
    out.push(b'T');
    write_clock(seconds.rem_euclid(DAY), nanoseconds, out);
    out.extend(zone.bytes().chain(*b"\""));
    Some(())
}

fn date(days: i64) -> Option<[u8; 10]> {
    let since = DAYS.contains(&days).then_some(days * DAY)?;
    let date = Date::constant(1970, 1, 1).checked_add(jiff::SignedDuration::from_secs(since));
    let date = date.ok()?;
    let year = i64::from(date.year());
    let [[a, b], [c, d], [e, f], [g, h]] = [
        year / 100,
        year % 100,
        date.month().into(),
        date.day().into(),
    ]
    .map(two_digits);
    Some([a, b, c, d, b'-', e, f, b'-', g, h])
}

/// A fraction has 3, 6 or 9 digits, as few as it needs.
fn write_clock(seconds: i64, nanoseconds: u32, out: &mut Vec<u8>) {
    let [[a, b], [c, d], [e, f]] =
        [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    if nanoseconds > 0 {
        out.push(b'.');
    }
    let mut rest = nanoseconds;
    while rest > 0 {
        let group = rest / 1_000_000;
        out.extend([group / 100, group / 10 % 10, group % 10].map(|digit| b'0' + digit as u8));
        rest = rest % 1_000_000 * 1000;
    }
}

#[inline(always)]
fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + number as u8 / 10, b'0' + number as u8 % 10]
}
