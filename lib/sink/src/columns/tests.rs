use databus_model::{Column, Event, Evolution, Headers, PartitionId};
use databus_rules::Scanner;
use fastrand::Rng;
use serde_json::{Value as Tree, json};

use super::*;

/// From `NAME FROM TYPE` and then options such as `round` or `scale=2`, for each column.
fn written(columns: &str) -> Vec<Column> {
    let column = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        let mut column = json!({"name": words[0], "from": words[1], "type": words[2]});
        for option in &words[3..] {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            column[name] = value.parse().unwrap_or(json!(value));
        }
        serde_json::from_value(column).unwrap()
    };
    columns.split(", ").map(column).collect()
}

/// The row's values as text, between bars.
fn convert(columns: &[Column], value: &str) -> Result<String, String> {
    let partition = PartitionId {
        topic: "events".into(),
        number: 3,
        ..PartitionId::default()
    };
    let mut headers = Vec::new();
    Headers::pack(&mut headers, b"trace.id", Some(b"t1"));
    let event = Event {
        partition: &partition,
        offset: 41,
        timestamp: 86_400_001,
        key: Some(b"\xff"),
        value: Some(value.as_bytes()),
        headers: Headers::from_packed(&headers),
    };
    let (mut scanner, mut rows) = (Scanner::default(), Rows::default());
    let record = Record::scan(&mut scanner, event, 0xab);
    let converted = Columns::new(columns).unwrap().convert(&record, &mut rows);
    assert_eq!(rows.len(), usize::from(converted.is_ok()));
    converted?;
    let text = |value: Value| {
        let mut text = Vec::new();
        value.write_text(&mut text);
        String::from_utf8(text).unwrap()
    };
    Ok(Vec::from_iter(rows.get(0).values().map(text)).join("|"))
}

fn read(kind: &str, value: &str) -> Result<String, String> {
    convert(&written(&format!("a $ {kind}")), value)
}

const MONEY: &str = "decimal precision=4 scale=2";
const ROUNDED_MONEY: &str = "decimal precision=4 scale=2 round";

#[test]
fn a_value_that_fits_is_kept_exactly() {
    let cases = [
        ("int64", "-9223372036854775808", "-9223372036854775808"),
        ("int64", "9007199254740993.0", "9007199254740993"),
        ("int32", "1.25e2", "125"),
        ("int32", "-0.0e99999999999", "0"),
        ("double", "0.10000000000000001", "0.1"),
        ("double", "9007199254740992", "9007199254740992.0"),
        ("double round", "9007199254740993", "9007199254740992.0"),
        ("float", "0.10000000149011612", "0.1"),
        (MONEY, "-0.050", "-0.05"),
        (MONEY, "9999e-2", "99.99"),
        (ROUNDED_MONEY, "-1.005", "-1.01"),
        (ROUNDED_MONEY, "0.0009", "0.00"),
        ("string", r#""\ud83e\udd80\ufffd""#, "🦀\u{fffd}"),
        ("json", "[1.0,\r\n2]", "[1.0,2]"),
        ("binary", r#""/w==""#, "/w=="),
        ("bool", "null", ""),
        (
            "timestamp",
            "1800000000.000001",
            "2027-01-15 08:00:00.000001",
        ),
        ("timestamp", "1800000000123", "2027-01-15 08:00:00.123"),
        ("timestamp unit=milliseconds", "1000", "1970-01-01 00:00:01"),
        (
            "timestamp unit=nanoseconds round",
            "-1",
            "1969-12-31 23:59:59.999999",
        ),
        (
            "timestamp",
            r#""2027-01-01T02:00:00+08:00""#,
            "2026-12-31 18:00:00",
        ),
        (
            "timestamp",
            r#""9999-12-31 23:59:59""#,
            "9999-12-31 23:59:59",
        ),
        ("date", r#""0001-01-01""#, "0001-01-01"),
        ("date round", "-1", "1969-12-31"),
    ];
    for (kind, value, expected) in cases {
        assert_eq!(read(kind, value).as_deref(), Ok(expected), "{kind} {value}");
    }
}

#[test]
fn nothing_is_coerced() {
    let cases = [
        ("int64", "1.5", "is not a whole number"),
        ("int64", "1e-99999999999", "is not a whole number"),
        ("int64", r#""7""#, "is not a number"),
        ("int64", "9223372036854775808", "is out of range"),
        ("int64", "1e99999999999", "is out of range"),
        ("int32", "2147483648", "is out of range"),
        ("double", "9007199254740993", "would lose digits"),
        ("double", "1e-999", "would lose digits"),
        ("double round", "1e999", "is out of range"),
        ("float", "16777217", "would lose digits"),
        (MONEY, "0.001", "would lose digits"),
        (MONEY, "100", "is out of range"),
        (ROUNDED_MONEY, "99.995", "is out of range"),
        ("string", "7", "is not a string"),
        ("string", r#""\ud83e""#, "half of a surrogate pair"),
        ("bool", r#""true""#, "is not true or false"),
        ("binary", r#""a?""#, "is not a Base64 string"),
        ("timestamp", "1800000000000000", "outside the years"),
        ("timestamp", r#""1800000000""#, "is not ISO 8601"),
        (
            "timestamp",
            r#""2027-01-01T00:00[Asia/Tokyo]""#,
            "is not ISO 8601",
        ),
        (
            "timestamp",
            r#""2027-01-01T00:00:00.0000001Z""#,
            "would lose digits",
        ),
        ("date", r#""2027-01-01T10:00:00""#, "is not a date"),
        ("date", r#""2027-02-29""#, "is not a date"),
    ];
    for (kind, value, reason) in cases {
        let message = read(kind, value).unwrap_err();
        let named = message.starts_with("column a (") && message.contains(value);
        assert!(named && message.contains(reason), "{kind}: {message}");
    }
}

#[test]
fn a_required_column_refuses_missing_and_null() {
    for (event, state) in [("{}", "missing"), (r#"{"b":null}"#, "null")] {
        let refused = convert(&written("a $.b json required"), event).unwrap_err();
        assert_eq!(refused, format!("column a is required, and $.b is {state}"));
    }
}

#[test]
fn the_kafka_record_fills_columns_without_json() {
    let columns = "a topic string, b partition int32, c offset int64, d timestamp timestamp, \
                   e key binary, f header.trace.id string, g header.none string, h id string";
    assert_eq!(
        convert(&written(columns), "not JSON").unwrap(),
        format!("events|3|41|1970-01-02 00:00:00.001|/w==|t1||{:032x}", 0xab)
    );
    let refused = convert(&written("a key string"), "").unwrap_err();
    assert!(refused.contains(r#"key is "\xff", which is not UTF-8"#));
}

#[test]
fn a_mistake_in_a_column_names_its_field() {
    for (columns, field) in [
        ("a $ json, A $ json", "columns[1].name"),
        ("1a $ json", "columns[0].name"),
        ("a-b $ json", "columns[0].name"),
        ("a user.id json", "columns[0].from"),
        ("a $.b[*] json", "columns[0].from"),
        ("a rest json, b rest json", "columns[1].from"),
        ("a offset int32", "columns[0].type"),
        ("a timestamp date", "columns[0].type"),
        ("a $ decimal", "columns[0].type"),
        ("a $ decimal precision=39 scale=0", "columns[0].precision"),
        ("a $ decimal precision=2 scale=3", "columns[0].scale"),
        ("a $ int64 scale=2", "columns[0].scale"),
        ("a $ int64 round", "columns[0].round"),
        ("a $ int64 unit=seconds", "columns[0].unit"),
    ] {
        assert_eq!(Columns::new(&written(columns)).unwrap_err().field, field);
    }
}

#[test]
fn any_float_fits_its_type_however_it_is_printed() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let number = f64::from_bits(rng.u64(..0x7ff << 52));
        for text in [format!("{number}"), format!("{number:.16e}")] {
            assert_eq!(read("double", &text).unwrap().parse(), Ok(number));
        }
        let number = f32::from_bits(rng.u32(..0xff << 23));
        assert_eq!(
            read("float", &format!("{number:e}")).unwrap().parse(),
            Ok(number)
        );
    }
}

#[test]
fn an_integer_fits_however_it_is_spelled() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let number = (rng.i128(..) >> rng.u8(60..128)) | 1;
        let (sign, digits) = (&"-"[..usize::from(number < 0)], number.abs().to_string());
        let zeros = "0".repeat(rng.usize(..50));
        let exponent = zeros.len() + digits.len();
        let expected = i64::try_from(number).ok().map(|number| number.to_string());
        for text in [
            format!("{sign}0.{zeros}{digits}E+{exponent}"),
            format!("{number}{zeros}e-{}", zeros.len()),
        ] {
            assert_eq!(read("int64", &text).ok(), expected, "{text}");
        }
        assert!(read("int64", &format!("{number}.{zeros}1")).is_err());
    }
}

#[test]
fn the_rest_keeps_digits_and_order() {
    let columns = written("r rest json, a $.a int32, b $.u.id int32, c $.l[0] int32");
    let event = r#"{"z":1.10,"a":1,"u":{"id":2},"l":[3],"b":18446744073709551616}"#;
    assert_eq!(
        convert(&columns, event).unwrap(),
        r#"{"z":1.10,"u":{},"l":[3],"b":18446744073709551616}|1|2|3"#
    );
}

const NAMES: [&str; 6] = ["a", "A", "userId", "q\"", "\\", ":,{"];

fn tree(rng: &mut Rng, depth: u8) -> Tree {
    if depth == 0 || (depth < 3 && rng.bool()) {
        let leaves = json!([1, 2.5, u64::MAX, ",", "2027-01-01", null, true, [1, {}]]);
        return leaves[rng.usize(..8)].clone();
    }
    let count = rng.usize(..=NAMES.len());
    let names = rng.choose_multiple(NAMES, count).into_iter();
    names.map(|name| (name, tree(rng, depth - 1))).collect()
}

#[test]
fn the_rest_is_the_event_without_its_columns() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let mut event = tree(&mut rng, 3);
        let text = match rng.bool() {
            true => format!("{event:#}"),
            false => event.to_string(),
        };
        let mut columns = written("r rest json");
        for number in 0..rng.u8(..8) {
            let [outer, inner] = [(); 2].map(|()| NAMES[rng.usize(..NAMES.len())]);
            let (from, parent, name) = match rng.bool() {
                true => (format!("$[{}]", json!(outer)), Some(&mut event), outer),
                false => {
                    let from = format!("$[{}][{}]", json!(outer), json!(inner));
                    (from, event.get_mut(outer), inner)
                }
            };
            if let Some(Tree::Object(parent)) = parent {
                parent.shift_remove(name);
            }
            columns.extend(written(&format!("c{number} {from} json")));
        }
        let row = convert(&columns, &text).unwrap();
        let rest: Tree = row.split('|').next().unwrap().parse().unwrap();
        assert_eq!(rest.to_string(), event.to_string(), "{text}");
        assert!(!row.contains('\n'));
    }
}

#[test]
fn a_proposal_has_the_narrowest_type_that_holds_the_sample() {
    let sample = [
        r#"{"ts":1800000000000,"user":{"ID":1800000000},"paidSum":1,"x":1,"no":null,"rest":true}"#,
        r#"{"paidSum":2.5,"x":"a","2 day":"2027-01-01","ref":"20270101","u":18446744073709551615}"#,
    ];
    let mut expected = written(
        "ts $.ts timestamp, user_id $.user.ID int64, paid_sum $.paidSum double, x $.x json, \
         rest $.rest bool, field_2_day ? date, ref $.ref string, \
         u $.u decimal precision=38 scale=0, rest_2 rest json",
    );
    expected[5].from = r#"$["2 day"]"#.into();
    assert_eq!(propose(sample.map(str::as_bytes)).unwrap(), expected);
    assert!(
        propose([&b"{}"[..], b"{"])
            .unwrap_err()
            .starts_with("event 2 ")
    );
    assert!(propose([&b"[1]"[..]]).is_err());
}

#[test]
fn every_event_of_a_sample_fits_the_proposal() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..200 {
        let mut sample = Vec::from_iter((0..rng.u8(..6)).map(|_| tree(&mut rng, 3).to_string()));
        sample.push(r#"{"b":1}"#.into());
        let columns = propose(sample.iter().map(String::as_bytes)).unwrap();
        for event in &sample {
            convert(&columns, event).unwrap();
        }
    }
}

fn broken(rule: Evolution, matching: Matching, old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|columns| Columns::new(&written(columns)).unwrap());
    let problems = check_evolution(rule, matching, &old, &new);
    problems.iter().map(ToString::to_string).collect()
}

#[test]
fn backward_and_forward_mirror_each_other_and_full_is_both() {
    // The old columns, the new ones, and whether each can read the other's files.
    let cases = [
        ("a $.a int32", "a $.b int32", true, true),
        ("a $ int32", "a $ int64", true, false),
        ("a $ float", "a $ double", true, false),
        ("a $ int64", "a $ double", false, false),
        ("a $ bool required", "a $ bool", true, false),
        ("a $ bool", "a $ bool, b $ bool", true, true),
        ("a $ bool", "a $ bool, b $ bool required", false, true),
        ("a $ bool", "b $ bool, a $ bool", false, false),
        ("a $ bool", "b $ bool", false, false),
        ("a $ bool, b $ bool", "b $ bool, a $ bool", false, false),
    ];
    for (old, new, backward, forward) in cases {
        let allows = |rule, old, new| broken(rule, Matching::ByPosition, old, new).is_empty();
        assert_eq!(allows(Evolution::Backward, old, new), backward, "{new}");
        assert_eq!(allows(Evolution::Forward, new, old), backward, "{new}");
        assert_eq!(allows(Evolution::Forward, old, new), forward, "{new}");
        assert_eq!(allows(Evolution::Backward, new, old), forward, "{new}");
        assert_eq!(allows(Evolution::Full, old, new), backward && forward);
        assert!(allows(Evolution::None, old, new));
    }
}

#[test]
fn a_column_put_in_the_middle_is_the_only_one_blamed() {
    let (old, new) = ("a $ bool, b $ bool", "a $ bool, x $ bool, b $ bool");
    assert_eq!(
        broken(Evolution::Backward, Matching::ByPosition, old, new),
        [
            "columns[1]: column x breaks backward evolution: it is new and takes the place of b, and \
          readers such as Redshift find this format's columns by position; add it after all the \
          old columns"
        ]
    );
    assert!(broken(Evolution::Full, Matching::ByName, old, new).is_empty());
}
