//! `builtin/expiry`: rejects an event whose own time is too far from its Kafka timestamp.
//! The clock plays no part, so a backlog or a replay gets the same verdicts as live traffic.

use databus_plugin::{
    Event, Needs, Plugin, Result, Verdict,
    json::{Path, unquote},
    now,
};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    field: String,
    max_age: Option<Limit>,
    max_ahead: Option<Limit>,
    #[serde(default)]
    unit: Unit,
}

#[derive(Deserialize)]
#[serde(try_from = "Config")]
struct Expiry(Config);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Limit {
    text: String,
    duration: SignedDuration,
}

/// Of a time that is written as a number since 1970.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    S,
    #[default]
    Ms,
    Us,
    Ns,
}

impl TryFrom<Config> for Expiry {
    type Error = String;

    fn try_from(config: Config) -> Result<Self, String> {
        Path::singular(&config.field)?;
        if config.max_age.is_none() && config.max_ahead.is_none() {
            return Err("give `max_age`, `max_ahead` or both".to_owned());
        }
        Ok(Self(config))
    }
}

impl TryFrom<String> for Limit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let days = SpanRelativeTo::days_are_24_hours();
        match text.parse().and_then(|span: Span| span.to_duration(days)) {
            Ok(duration) if !duration.is_negative() => Ok(Self { text, duration }),
            _ => Err(format!(
                "{text:?} is not a duration such as 90s, 5m, 2h or 7d"
            )),
        }
    }
}

impl Plugin for Expiry {
    fn needs(&self) -> Needs {
        Needs::new().field(&self.0.field)
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let Self(config) = self;
        let field = &config.field;
        let text = (event.field_text(field)).ok_or_else(|| format!("{field} is missing"))?;
        let time = milliseconds(text, config.unit).ok_or_else(|| {
            format!("{field}: {text:.100} is neither a number nor a time like 2030-01-31T09:30:00Z")
        })?;
        let written = event.timestamp().unwrap_or_else(now);
        let age = SignedDuration::from_millis(written.saturating_sub(time));
        let (limit, name, side) = match age.is_negative() {
            false => (&config.max_age, "max_age", "before"),
            true => (&config.max_ahead, "max_ahead", "after"),
        };
        Ok(match limit {
            Some(limit) if age.abs() > limit.duration => Verdict::Reject(format!(
                "{field} is {:#} {side} the Kafka timestamp, and {name} is {}",
                age.abs(),
                limit.text
            )),
            _ => Verdict::Keep,
        })
    }
}

fn milliseconds(json: &str, unit: Unit) -> Option<i64> {
    let contents = unquote(json);
    let text = contents.as_deref().unwrap_or(json);
    let Ok(number) = text.parse::<f64>() else {
        return text.parse().ok().map(Timestamp::as_millisecond);
    };
    let milliseconds = match unit {
        Unit::S => number * 1e3,
        Unit::Ms => number,
        Unit::Us => number / 1e3,
        Unit::Ns => number / 1e6,
    };
    number.is_finite().then(|| milliseconds.round() as i64)
}

databus_plugin::export!(Expiry);

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use databus_plugin::testing::{self, Harness, Record};

    use super::*;

    /// 2001-09-09T01:46:40Z, so long ago that the clock would expire everything.
    const WRITTEN: i64 = 1_000_000_000_000;

    fn plugin(unit: &str) -> Harness<Expiry> {
        let limits = r#""max_age": "1d", "max_ahead": "5s""#;
        Harness::new(&format!(
            r#"{{"field": "$.t", {limits}, "unit": "{unit}"}}"#
        ))
        .unwrap()
    }

    fn verdict(unit: &str, time: impl std::fmt::Display) -> Verdict {
        plugin(unit).process(Record::new(format!(r#"{{"t":{time}}}"#)).timestamp(WRITTEN))
    }

    #[test]
    fn the_limits_are_inclusive_and_measured_from_the_kafka_timestamp() {
        assert_eq!(verdict("ms", WRITTEN - 86_400_000), Verdict::Keep);
        assert_eq!(verdict("ms", WRITTEN + 5000), Verdict::Keep);
        let old = "$.t is 24h 1ms before the Kafka timestamp, and max_age is 1d";
        assert_eq!(verdict("ms", WRITTEN - 86_400_001), Verdict::reject(old));
        let ahead = "$.t is 6s after the Kafka timestamp, and max_ahead is 5s";
        assert_eq!(verdict("ms", WRITTEN + 6000), Verdict::reject(ahead));
    }

    #[test]
    fn times_are_numbers_in_the_given_unit_or_rfc_3339() {
        for (unit, time) in [
            ("s", "1000000004.5"),
            ("s", r#""1000000000""#),
            ("us", "1e15"),
            ("ns", "1000000000000000001"),
            ("ms", r#""2001-09-09T09:46:40.1+08:00""#),
        ] {
            assert_eq!(verdict(unit, time), Verdict::Keep, "{time}");
        }
    }

    #[test]
    fn what_is_no_sensible_time_is_rejected() {
        for time in [
            "null",
            "{}",
            r#""NaN""#,
            r#""2001-09-09 01:46""#,
            "1e300",
            "-1e300",
        ] {
            assert_matches!(verdict("ms", time), Verdict::Reject(_), "{time}");
        }
        assert_eq!(
            plugin("ms").process("{}"),
            Verdict::reject("$.t is missing")
        );
    }

    #[test]
    fn a_record_without_a_timestamp_is_held_against_the_clock() {
        testing::set_now(WRITTEN);
        assert_eq!(plugin("s").process(r#"{"t":1e9}"#), Verdict::Keep);
        assert_ne!(plugin("s").process(r#"{"t":2e9}"#), Verdict::Keep);
    }

    #[test]
    fn a_wrong_config_says_what_to_change() {
        for (config, advice) in [
            (r#"{"field": "$.t"}"#, "give `max_age`"),
            (r#"{"field": "$.t", "max_age": "soon"}"#, "such as 90s"),
            (r#"{"field": "$.t", "max_age": "-1h"}"#, "such as 90s"),
        ] {
            let error = Harness::<Expiry>::new(config).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
