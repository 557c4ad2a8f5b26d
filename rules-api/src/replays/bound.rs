//! Where a replay starts or ends, as people write it.

use std::str::FromStr;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parse_duration;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub enum Bound {
    Earliest,
    Now,
    /// The same in every partition.
    Offset(i64),
    Time(Timestamp),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an offset, a time, `earliest` or `now`")]
enum Written {
    Number(i64),
    Text(String),
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let in_utc = || {
            TimeZone::UTC
                .to_timestamp(text.parse::<DateTime>().ok()?)
                .ok()
        };
        let ago = || {
            let age = text.trim_start_matches('-').trim_end_matches(" ago");
            Timestamp::now().checked_sub(parse_duration(age).ok()?).ok()
        };
        let bound = match (text, text.parse::<f64>()) {
            ("earliest", _) => Some(Self::Earliest),
            ("now" | "latest", _) => Some(Self::Now),
            (_, Ok(_)) => text
                .parse()
                .ok()
                .filter(|offset| *offset >= 0)
                .map(Self::Offset),
            _ => text
                .parse()
                .ok()
                .or_else(in_utc)
                .or_else(ago)
                .map(Self::Time),
        };
        bound.ok_or_else(|| {
            format!(
                "{text:?} is not a place in a topic: write an offset, a time such as \
                 2026-05-01T09:00Z, an age such as 2h, `earliest` or `now`"
            )
        })
    }
}

impl TryFrom<Written> for Bound {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Number(offset) => offset.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
    }
}

impl From<Bound> for Written {
    fn from(bound: Bound) -> Self {
        match bound {
            Bound::Earliest => Self::Text("earliest".to_owned()),
            Bound::Now => Self::Text("now".to_owned()),
            Bound::Offset(offset) => Self::Number(offset),
            Bound::Time(time) => Self::Text(time.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_zone_is_in_utc() {
        let midnight = Bound::Time("2026-05-01T00:00:00Z".parse().unwrap());
        for text in ["2026-05-01", "2026-05-01 00:00", "2026-05-01T02:00+02:00"] {
            assert_eq!(text.parse(), Ok(midnight));
        }
    }

    #[test]
    fn a_number_is_an_offset_and_a_duration_is_an_age() {
        assert_eq!("20260501".parse(), Ok(Bound::Offset(20_260_501)));
        for text in ["2d", "-48h", "2 days ago"] {
            let Ok(Bound::Time(time)) = text.parse() else {
                panic!("{text} is not a time");
            };
            assert_eq!(time.duration_until(Timestamp::now()).as_hours(), 48);
        }
        for text in ["-1", "1.5", "", "yesterday", "99999999999999999999"] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
    }
}
