//! Reads dates and times in ISO 8601.

use jiff::{
    civil::{DateTime, Time},
    fmt::temporal::Pieces,
};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Seconds since 1970, and the nanoseconds after those. Without an offset a time is in UTC.
pub fn instant(text: &[u8]) -> Option<(i64, u32)> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (None, Some(_)) => return None,
        (offset, _) => offset.map_or(0, |offset| offset.seconds()),
    };
    let time = pieces.time().unwrap_or(Time::midnight());
    let whole = Time::new(time.hour(), time.minute(), time.second(), 0).ok()?;
    let seconds = (pieces.date().to_datetime(whole).duration_since(EPOCH)).as_secs();
    Some((seconds - i64::from(offset), time.subsec_nanosecond() as u32))
}

/// Since 1970. Spreadsheets write a date with the time of midnight.
pub fn days(text: &[u8]) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let is_midnight = pieces.time().is_none_or(|time| time == Time::midnight());
    is_midnight.then(|| pieces.date().duration_since(EPOCH.date()).as_hours() / 24)
}
