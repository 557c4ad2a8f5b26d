//! The scan, held against `serde_json`.

use serde_json::{Value, value::RawValue};

use super::random::Random;
use crate::{Json, Scanner, json::Kind};

fn rebuild(json: Json) -> Value {
    match json.kind() {
        Kind::Array => json.elements().map(rebuild).collect(),
        Kind::Object => json
            .members()
            .map(|(name, value)| (name, rebuild(value)))
            .collect(),
        Kind::String | Kind::Escaped => json.as_str().into(),
        _ => json.raw().parse().unwrap(),
    }
}

#[test]
fn the_scan_accepts_and_reads_what_serde_json_does() {
    let (mut random, mut scanner) = (Random::new(2), Scanner::default());
    let mut accepted = 0;
    for _ in 0..50_000 {
        let event = random.event(3);
        let bytes = random.damage(&event);
        let shown = String::from_utf8_lossy(&bytes);
        // A raw value is checked against the grammar alone, as the scan does.
        let valid = serde_json::from_slice::<&RawValue>(&bytes).is_ok();
        let scanned = scanner.scan(&bytes);
        assert_eq!(scanned.is_ok(), valid, "{shown}");
        if let (Ok(json), Ok(expected)) = (scanned, serde_json::from_slice::<Value>(&bytes)) {
            assert_eq!(rebuild(json), expected, "{shown}");
            accepted += 1;
        }
    }
    assert!((10_000..40_000).contains(&accepted), "{accepted} accepted");
}

#[test]
fn an_error_names_its_cause_and_its_byte() {
    let too_deep = "[".repeat(1_000_000);
    for (bytes, expected) in [
        (
            &b"{\"a\":1,}"[..],
            "expected a name in double quotes at byte 8",
        ),
        (b"{\"a\" 1}", "expected ':' at byte 6"),
        (b"[1 2]", "expected ',' or ']' at byte 4"),
        (b"[NaN]", "expected a value at byte 2"),
        (b"[01]", "an invalid number at byte 2"),
        (b"{\"a\":\"b", "the text ends too early at byte 8"),
        (b"{} {}", "more text after the value at byte 4"),
        (b"1\0", "more text after the value at byte 2"),
        (b"\"a\\x\"", "an invalid escape at byte 3"),
        (
            b"\"a\tb\"",
            "an unescaped control character in a string at byte 3",
        ),
        (b"\"a\xff\"", "invalid UTF-8 at byte 3"),
        (b"\xef\xbb\xbf{}", "a byte-order mark at byte 1"),
        (
            too_deep.as_bytes(),
            "nesting deeper than the limit of 1024 levels at byte 1025",
        ),
    ] {
        assert_eq!(
            Scanner::default().scan(bytes).err().unwrap().to_string(),
            expected
        );
    }
}
