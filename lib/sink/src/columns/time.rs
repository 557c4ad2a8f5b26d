//! Times as microseconds and dates as days since 1970, read exactly and written as SQL takes them.

use std::ops::Range;

use databus_model::TimeUnit;
use databus_rules::Json;
use jiff::{
    SignedDuration,
    civil::{Date, DateTime, Time},
    fmt::temporal::{DateTimePrinter, Pieces},
};

use super::{
    convert::Misfit,
    number::{Digits, Remainder},
};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const DAY: i64 = 86_400_000_000;
/// The years 1 to 9999, which SQL's timestamps cover.
const YEARS: Range<i64> = -719_162 * DAY..2_932_897 * DAY;
/// As seconds this is in the year 5138, and as milliseconds in 1973.
const FIRST_MILLISECOND: i128 = 100_000_000_000;
const PRINTER: DateTimePrinter = DateTimePrinter::new().separator(b' ');
const NO_TIME: Misfit = Misfit::Expected("ISO 8601, nor a number of units since 1970");

/// Rounds down, so that a time stays in its hour and its day.
#[inline]
pub(super) fn timestamp(json: Json, unit: Option<TimeUnit>, round: bool) -> Result<i64, Misfit> {
    let (microseconds, exact) = match json.as_str() {
        Some(text) => read_iso(text).ok_or(NO_TIME)?,
        None => read_number(json.raw(), unit)?,
    };
    if !exact && !round {
        return Err(Misfit::TooPrecise);
    }
    in_range(microseconds)
}

pub(super) fn date(json: Json) -> Result<i32, Misfit> {
    let text = json
        .as_str()
        .filter(|text| text.len() == "2027-01-31".len());
    let date = text.and_then(|text| text.parse::<Date>().ok());
    let date = date.ok_or(Misfit::Expected("a date such as \"2027-01-31\""))?;
    in_range(date.duration_since(EPOCH.date()).as_micros()).map(day)
}

pub(super) fn in_range(microseconds: i128) -> Result<i64, Misfit> {
    let narrowed = i64::try_from(microseconds).ok();
    narrowed
        .filter(|microseconds| YEARS.contains(microseconds))
        .ok_or(Misfit::OutOfRange)
}

pub(super) fn day(microseconds: i64) -> i32 {
    microseconds.div_euclid(DAY) as i32
}

pub(super) fn write_timestamp(microseconds: i64, out: &mut Vec<u8>) {
    _ = PRINTER.print_datetime(&civil(microseconds), out);
}

pub(super) fn write_date(days: i32, out: &mut Vec<u8>) {
    let midnight = civil(i64::from(days).saturating_mul(DAY));
    _ = PRINTER.print_date(&midnight.date(), out);
}

fn civil(microseconds: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(microseconds))
}

/// Without an offset, a time is in UTC.
fn read_iso(text: &str) -> Option<(i128, bool)> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (Some(offset), _) => offset.seconds(),
        (None, None) => 0,
        (None, Some(_)) => return None,
    };
    let time = pieces.time().unwrap_or(Time::midnight());
    let local = pieces.date().to_datetime(time).duration_since(EPOCH);
    let nanoseconds = (local - SignedDuration::from_secs(offset.into())).as_nanos();
    Some((nanoseconds.div_euclid(1000), nanoseconds % 1000 == 0))
}

#[inline]
fn read_number(raw: &str, unit: Option<TimeUnit>) -> Result<(i128, bool), Misfit> {
    let scale = |whole: i128| match unit {
        None if whole.abs() < FIRST_MILLISECOND => 6,
        Some(TimeUnit::Seconds) => 6,
        None | Some(TimeUnit::Milliseconds) => 3,
        Some(TimeUnit::Microseconds) => 0,
        Some(TimeUnit::Nanoseconds) => -3,
    };
    if let Ok(whole) = raw.parse::<i64>().map(i128::from)
        && let Ok(scale) = u32::try_from(scale(whole))
    {
        return Ok((whole * 10_i128.pow(scale), true));
    }
    let digits = Digits::parse(raw).or(Err(NO_TIME))?;
    let (cut, remainder) = digits.scaled(scale(digits.scaled(0)?.0))?;
    let exact = remainder == Remainder::Nothing;
    Ok((cut - i128::from(digits.negative && !exact), exact))
}
