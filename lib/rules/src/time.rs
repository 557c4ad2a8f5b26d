//! Reads an event's own time from one of its fields.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{Json, json::is_number};

/// As seconds this is in the year 5138, and as milliseconds in 1973.
const FIRST_MILLISECOND: f64 = 1e11;

/// Takes seconds or milliseconds since 1970, or ISO 8601, which is in UTC unless it has an offset.
pub(crate) fn read_time(json: Json) -> Option<Timestamp> {
    let text = json.as_str().unwrap_or(json.raw());
    if is_number(text) {
        let number: f64 = text.parse().ok()?;
        let scale = if number.abs() < FIRST_MILLISECOND {
            1000.0
        } else {
            1.0
        };
        return Timestamp::from_millisecond((number * scale).floor() as i64).ok();
    }
    let civil = || {
        TimeZone::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    text.parse().ok().or_else(civil)
}
