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

#[test]
fn a_number_ends_at_any_byte_but_a_digit_however_long_it_is() {
    let mut scanner = Scanner::default();
    for (digits, byte) in (1..26).flat_map(|digits| (0..=255).map(move |byte| (digits, byte))) {
        let text = [b"[", &b"9".repeat(digits)[..], &[byte], b"0        ]"].concat();
        let valid = serde_json::from_slice::<&RawValue>(&text).is_ok();
        assert_eq!(scanner.scan(&text).is_ok(), valid, "{text:?}");
    }
}

#[test]
fn a_text_with_more_values_than_any_before_it_is_read_whole() {
    let mut scanner = Scanner::default();
    for count in [255, 256, 3, 5000] {
        let expected = Value::from_iter((0..count).map(|n| format!("\n{n}")));
        let text = expected.to_string();
        assert_eq!(rebuild(scanner.scan(text.as_bytes()).unwrap()), expected);
        let error = Scanner::default()
            .scan(text.replace(']', "}").as_bytes())
            .err();
        let place = format!("expected ',' or ']' at byte {}", text.len());
        assert_eq!(error.unwrap().to_string(), place);
    }
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    let text = r#"[{"a":"#.repeat(512) + "1" + &"}]".repeat(512);
    let scan = move || Scanner::default().scan(text.as_bytes()).is_ok();
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    assert!(thread.spawn(scan).unwrap().join().unwrap());
}
