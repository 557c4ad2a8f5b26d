//! Lengths of time and numbers of bytes. Each is read back as it was written.

use std::{str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Such as `30s`, `10m` or `1h30m`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(String, pub Duration);

/// Such as `500kB`, `128MB` or `1GiB`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct ByteSize(String, pub u64);

/// Reads `30s`, `5m`, `1h30m`, `2d`, or a number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelt = || {
        let span: jiff::Span = text.parse().ok()?;
        let duration = span
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?;
        duration.try_into().ok()
    };
    seconds
        .or_else(spelt)
        .ok_or_else(|| format!("{text:?} is not a duration: write 30s, 5m or 2h"))
}

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not a size: write 500kB, 128MB or 1GiB");
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit: u64 = match unit.to_ascii_lowercase().trim_end_matches('b') {
            "" => 1,
            "k" => 1_000,
            "m" => 1_000_000,
            "g" => 1_000_000_000,
            "ki" => 1 << 10,
            "mi" => 1 << 20,
            "gi" => 1 << 30,
            _ => return Err(invalid()),
        };
        let number = number.trim().parse::<f64>().ok().filter(|it| *it >= 0.0);
        let bytes = number.ok_or_else(invalid)? * unit as f64;
        Ok(Self(text.to_owned(), bytes as u64))
    }
}

impl TryFrom<String> for ByteSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(|duration| Self(text, duration))
    }
}

impl From<ByteSize> for String {
    fn from(size: ByteSize) -> Self {
        size.0
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.0
    }
}

#[cfg(test)]
mod tests {
    use super::ByteSize;

    #[test]
    fn sizes_have_decimal_and_binary_units() {
        let bytes = |text: &str| text.parse().ok().map(|size: ByteSize| size.1);
        assert_eq!(bytes("4096"), Some(4096));
        assert_eq!(bytes("128MB"), Some(128_000_000));
        assert_eq!(bytes("1.5 GiB"), Some(3 << 29));
        for text in ["", "MB", "-1MB", "1,5MB", "12 apples", "inf", "1e9"] {
            assert_eq!(bytes(text), None, "{text}");
        }
    }
}
