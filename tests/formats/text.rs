//! The exact bytes of the formats that make lines.

use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::format::Batch;
use fastrand::Rng;
use serde_json::json;

use crate::{event, layout, sample, try_write};

const PAIR: &str =
    "columns: [{name: a, from: $.a, type: string}, {name: b, from: $.b, type: string}]";

fn written(yaml: &str, events: &[&str]) -> Result<String, String> {
    try_write(&layout(yaml), events).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn pair(options: &str, a: Option<&str>, b: Option<&str>) -> Result<String, String> {
    let yaml = format!("format: text, text: {{{options}}}, {PAIR}");
    written(&yaml, &[&json!({"a": a, "b": b}).to_string()])
}

#[test]
fn a_value_with_line_breaks_is_one_json_line() {
    let events = ["\n{\r\n \"a\": \"x\\ny\",\n \"b\": 1.50\n}\n", "[1]"];
    let expected = "{ \"a\": \"x\\ny\", \"b\": 1.50}\n[1]\n";
    assert_eq!(written("", &events).unwrap(), expected);
}

#[test]
fn json_lines_refuse_what_is_no_value() {
    for (value, reason) in [
        ("null", "the value is null"),
        ("", "not JSON: the text ends too early"),
        ("{}\n{}", "not JSON: more text after the value"),
        ("\u{feff}{}", "byte-order mark"),
    ] {
        assert!(
            written("", &[value]).unwrap_err().contains(reason),
            "{value}"
        );
    }
    let mut scanner = Scanner::default();
    let tombstone = Record::scan(&mut scanner, event(None), 0);
    for yaml in ["", "format: text", PAIR] {
        let refused = Batch::new(&layout(yaml)).push(&tombstone);
        assert!(refused.unwrap_err().contains("tombstone"));
    }
}

#[test]
fn json_lines_of_columns_nest_the_rest() {
    let yaml =
        "columns: [{name: at, from: $.t, type: timestamp}, {name: more, from: rest, type: json}]";
    assert_eq!(
        written(yaml, &[r#"{"z":1.50,"t":1.5,"a":[]}"#]).unwrap(),
        "{\"at\":\"1970-01-01 00:00:01.5\",\"more\":{\"z\":1.50,\"a\":[]}}\n"
    );
}

#[test]
fn text_without_options_is_each_value() {
    let lines = written("format: text", &["a b", "c\r\n", "d\n"]);
    assert_eq!(lines.unwrap(), "a b\nc\nd\n");
    assert!(written("format: text", &["a\rb"]).is_err());
}

#[test]
fn csv_quotes_only_what_needs_it() {
    assert_eq!(pair("header: true", Some("x"), None).unwrap(), "a,b\nx,\n");
    let line = pair("", Some(""), Some("\"x\",\n"));
    assert_eq!(line.unwrap(), "\"\",\"\"\"x\"\",\n\"\n");
}

#[test]
fn hive_escapes_keep_a_row_on_one_line() {
    let line = pair("quoting: hive, separator: '|'", Some("\\N|\r\n"), None);
    assert_eq!(line.unwrap(), concat!(r"\\N\|\r\n|\N", "\n"));
    let ambiguous = pair("quoting: hive, null_as: nil", Some("nil"), None);
    assert!(
        ambiguous
            .unwrap_err()
            .contains("column a: \"nil\" would be read as null")
    );
}

#[test]
fn any_value_comes_back_from_hive_escapes() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..1000 {
        let values = [(); 2].map(|()| sample::word(&mut rng));
        let line = pair("quoting: hive", Some(&values[0]), Some(&values[1])).unwrap();
        let mut characters = line.strip_suffix('\n').unwrap().chars();
        let mut fields = vec![String::new()];
        while let Some(character) = characters.next() {
            assert!(!matches!(character, '\n' | '\r'));
            let escaped = (character == '\\').then(|| characters.next().unwrap());
            let field = fields.last_mut().unwrap();
            match (character, escaped) {
                ('\u{1}', _) => fields.push(String::new()),
                (_, Some('n')) => field.push('\n'),
                (_, Some('r')) => field.push('\r'),
                (plain, None) | (_, Some(plain)) => field.push(plain),
            }
        }
        assert_eq!(fields, values);
    }
}

#[test]
fn without_quoting_exactly_the_values_that_would_be_misread_are_refused() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..1000 {
        let value = sample::word(&mut rng);
        let plain = format!("{value}||end\n");
        let survives = plain.split("||").next() == Some(&value)
            && !value.contains(['\n', '\r'])
            && value != r"\N";
        let line = pair("quoting: none, separator: '||'", Some(&value), Some("end"));
        assert_eq!(line.ok(), survives.then_some(plain), "{value:?}");
    }
}
