//! A cell of any type but `string`, checked and written as JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_model::ColumnKind;
use databus_rules::Scanner;

use crate::{json, time};

/// An error says what the text is instead.
#[inline]
pub fn write(
    text: &[u8],
    kind: ColumnKind,
    scanner: &mut Scanner,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    let text = text.trim_ascii();
    if text.is_empty() {
        out.extend_from_slice(b"null");
        return Ok(());
    }
    match kind {
        ColumnKind::String => json::write_string(text, text.len(), out),
        ColumnKind::Bool => write_bool(text, out).ok_or("not true or false"),
        ColumnKind::Int32 => (integer(text).filter(|&number| i32::try_from(number).is_ok()))
            .map(|number| json::write_integer(number, out))
            .ok_or("not a whole number of 32 bits"),
        ColumnKind::Int64 => (integer(text).map(|number| json::write_integer(number, out)))
            .ok_or("not a whole number of 64 bits"),
        ColumnKind::Float | ColumnKind::Double | ColumnKind::Decimal => {
            write_number(text, out).ok_or("not a number such as 1234.5")
        }
        ColumnKind::Timestamp => (write_number(text, out).or_else(|| write_timestamp(text, out)))
            .ok_or("not a time such as 2027-01-31T23:59:59Z, nor a number"),
        ColumnKind::Date => (time::days(text).and_then(|days| json::write_date(days, out)))
            .ok_or("not a date such as 2027-01-31"),
        ColumnKind::Json => {
            (scanner.scan(text).map(|_| out.extend_from_slice(text))).map_err(|_| "not valid JSON")
        }
        ColumnKind::Binary => match BASE64_STANDARD.decode(text) {
            Ok(_) => json::write_string(text, text.len(), out),
            Err(_) => Err("not Base64"),
        },
    }
}

fn write_bool(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let is_any = |words: [&[u8]; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_any([b"false", b"f", b"0", b"no"]) {
        out.extend_from_slice(b"false");
        return Some(());
    }
    is_any([b"true", b"t", b"1", b"yes"]).then(|| out.extend_from_slice(b"true"))
}

/// `7.0` is whole, as data frames write a column with gaps. `7.000` may be seven thousand.
#[inline]
fn integer(text: &[u8]) -> Option<i64> {
    let (is_negative, digits) = sign(text.trim_suffix(b".0"));
    let mut size = 0_u64;
    for byte in digits {
        let digit = byte.checked_sub(b'0').filter(|&digit| digit < 10)?;
        size = size.checked_mul(10)?.checked_add(digit.into())?;
    }
    match is_negative {
        _ if digits.is_empty() => None,
        true => 0_i64.checked_sub_unsigned(size),
        false => size.try_into().ok(),
    }
}

/// Keeps every digit, and mends what JSON forbids: `+1`, `01`, `.5` and `5.`.
fn write_number(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (is_negative, rest) = sign(text);
    let (mut whole, rest) = leading_digits(rest);
    let (fraction, exponent) = (rest.strip_prefix(b".")).map_or((&[][..], rest), leading_digits);
    let is_exponent = match exponent {
        [] => true,
        [b'e' | b'E', power @ ..] => matches!(leading_digits(sign(power).1), ([_, ..], [])),
        _ => false,
    };
    if !is_exponent || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    while let [b'0', rest @ ..] = whole {
        whole = rest;
    }
    out.extend(is_negative.then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend_from_slice(fraction);
    }
    out.extend(exponent.iter().copied());
    Some(())
}

fn write_timestamp(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (seconds, nanoseconds) = time::instant(text)?;
    json::write_timestamp(seconds, nanoseconds, "Z", out)
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
