use serde_json::{Value, json};

use super::random_text;
use crate::avro::Schema;

fn schema(written: &Value) -> Schema {
    Schema::parse(&written.to_string(), &[]).unwrap()
}

fn to_json(schema: &Schema, datum: &[u8]) -> Result<String, String> {
    let mut out = Vec::new();
    schema.write_json(datum, &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn long(number: i64) -> Vec<u8> {
    let (mut bits, mut bytes) = (((number << 1) ^ (number >> 63)) as u64, Vec::new());
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
    bytes
}

fn bytes(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = fields.iter();
    let fields = fields.map(|(name, kind)| json!({"name": name, "type": kind}));
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
}

/// A schema, a value, and its JSON.
#[rustfmt::skip]
fn examples() -> Vec<(Value, Vec<u8>, &'static str)> {
    let logical = |kind, logical| json!({"type": kind, "logicalType": logical});
    let fixed = |size, logical| json!({"type": "fixed", "name": "F", "size": size, "logicalType": logical});
    let decimal = |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    let minus_2_to_the_128 = [&[0xff][..], &[0; 16]].concat();
    vec![
        (json!("long"), long(i64::MIN), "-9223372036854775808"),
        (json!("long"), long(9007199254740993), "9007199254740993"),
        (json!("float"), 0.1_f32.to_le_bytes().into(), "0.1"),
        (json!("double"), f64::NEG_INFINITY.to_le_bytes().into(), r#""-Infinity""#),
        (json!("bytes"), bytes(&[0, 255]), r#""AP8=""#),
        (json!(["null", "int", "string"]), vec![0], "null"),
        (json!(["null", "int", "string"]), vec![4, 2, b'a'], r#""a""#),
        (json!({"type": "enum", "name": "E", "symbols": ["A", "B"]}), vec![2], r#""B""#),
        (json!({"type": "array", "items": "int"}), vec![0], "[]"),
        (json!({"type": "map", "values": "boolean"}), vec![2, 2, b'k', 1, 0], r#"{"k":true}"#),
        (logical("int", "date"), long(-1), r#""1969-12-31""#),
        (logical("int", "time-millis"), long(45_000_020), r#""12:30:00.020""#),
        (logical("long", "timestamp-millis"), long(1_800_000_000_000), r#""2027-01-15T08:00:00Z""#),
        (logical("long", "timestamp-micros"), long(-1), r#""1969-12-31T23:59:59.999999Z""#),
        (logical("long", "local-timestamp-nanos"), long(1), r#""1970-01-01T00:00:00.000000001""#),
        (logical("long", "timestamp-millis"), long(i64::MAX), "9223372036854775807"),
        (logical("long", "unheard-of"), long(7), "7"),
        (logical("bytes", "big-decimal"), bytes(&[2, 15, 2]), "1.5"),
        (decimal(9, 2), bytes(&1990_i16.to_be_bytes()), "19.90"),
        (decimal(9, 3), bytes(&[0xfb]), "-0.005"),
        (decimal(50, 1), bytes(&minus_2_to_the_128), "-34028236692093846346337460743176821145.6"),
        (fixed(16, "uuid"), vec![0xab; 16], r#""abababab-abab-abab-abab-abababababab""#),
        (fixed(12, "duration"), [1, 2, 3].map(u32::to_le_bytes).concat(), r#"{"months":1,"days":2,"milliseconds":3}"#),
        (record("a.L", &[("next", json!(["null", "L"]))]), vec![2, 0], r#"{"next":{"next":null}}"#),
    ]
}

#[test]
fn each_type_reads_as_a_person_would_write_it() {
    for (written, datum, expected) in examples() {
        let json = to_json(&schema(&written), &datum);
        assert_eq!(json.as_deref(), Ok(expected), "{written}");
    }
}

#[test]
fn an_array_may_come_in_blocks_that_tell_their_size() {
    let schema = schema(&json!({"type": "array", "items": "int"}));
    assert_eq!(to_json(&schema, &[3, 4, 2, 4, 2, 6, 0]).unwrap(), "[1,2,3]");
}

#[test]
fn any_string_is_escaped_as_json_has_it() {
    let schema = schema(&json!({"type": "array", "items": "string"}));
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..2000 {
        let texts = [(); 2].map(|()| random_text(&mut random));
        let [a, b] = texts.each_ref().map(|text| bytes(text.as_bytes()));
        let json = to_json(&schema, &[&[4], &a[..], &b, &[0]].concat());
        assert_eq!(json, Ok(json!(texts).to_string()));
    }
}

#[test]
fn a_broken_value_is_refused_with_its_field() {
    let nulls = json!({"type": "array", "items": "null"});
    let in_a_field = |kind: Value| record("R", &[("f", kind)]);
    for (kind, datum, cause) in [
        (json!("string"), vec![8, b'a'], "field f, it ends too early"),
        (json!("string"), vec![2, 0xe9], "not UTF-8"),
        (json!("string"), vec![1], "negative"),
        (json!("int"), long(1 << 31), "32 bits"),
        (json!("long"), vec![0xff; 11], "64 bits"),
        (json!("int"), vec![2, 2], "1 bytes follow"),
        (json!(["null", "int"]), vec![4], "no such choice"),
        (nulls, long(i64::MAX), "times as long"),
        (json!(["null", "R"]), vec![2; 5000], "nests deeper"),
    ] {
        let flaw = to_json(&schema(&in_a_field(kind)), &datum).unwrap_err();
        assert!(flaw.contains(cause), "{flaw}");
    }
}

#[test]
fn any_bytes_give_valid_json_or_a_flaw() {
    let mut random = fastrand::Rng::with_seed(9);
    for (written, datum, _) in examples() {
        let schema = schema(&written);
        for _ in 0..300 {
            let mut datum = datum.clone();
            let place = random.usize(..datum.len());
            datum[place] = random.u8(..);
            if let Ok(json) = to_json(&schema, &datum) {
                let scanner = &mut databus_rules::Scanner::default();
                assert!(scanner.scan(json.as_bytes()).is_ok(), "{json}");
            }
        }
    }
}

#[test]
fn a_type_from_another_schema_is_written_out_once() {
    let currency = json!({"type": "enum", "name": "Currency", "symbols": ["EUR"]});
    let money = record("pay.Money", &[("of", currency)]).to_string();
    let fields = [("in", json!("pay.Currency")), ("price", json!("pay.Money"))];
    let order = record("shop.Order", &fields).to_string();

    let whole = Schema::parse(&order, &[money]).unwrap();

    let alone = Schema::parse(&whole.text, &[]).unwrap();
    let json = to_json(&alone, &[0, 0]).unwrap();
    assert_eq!(json, r#"{"in":"EUR","price":{"of":"EUR"}}"#);
    assert_eq!(whole.text.matches("symbols").count(), 1);
    assert!(Schema::parse(&order, &[]).unwrap_err().contains("Currency"));
}

#[test]
fn each_type_is_written_back_from_its_json() {
    for (written, datum, json) in examples() {
        let mut out = Vec::new();
        schema(&written).write_avro(json, &mut out).unwrap();
        assert_eq!(out, datum, "{json}");
    }
}

#[test]
fn json_is_written_back_only_if_nothing_of_it_is_lost() {
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let inner = record("Inner", &[("n", json!("int"))]);
    let fields = [
        ("price", json!(["null", price])),
        ("inner", json!(["null", inner])),
        ("any", json!(["null", "float", "double", "long"])),
    ];
    let schema = schema(&record("R", &fields));
    let rewritten = |json| {
        let mut out = Vec::new();
        schema.write_avro(json, &mut out)?;
        to_json(&schema, &out)
    };
    for (json, part) in [
        (
            r#"{"price":1.5e1}"#,
            r#"{"price":15.00,"inner":null,"any":null}"#,
        ),
        (r#"{"any":0.123456789}"#, "0.123456789"),
        (r#"{"any":9007199254740993}"#, "9007199254740993"),
    ] {
        assert!(rewritten(json).unwrap().contains(part), "{json}");
    }
    for (json, cause) in [
        (r#"{"price":0.125}"#, "$.price is \"0.125\""),
        (r#"{"inner":{"n":"7"}}"#, "$.inner.n is"),
        (r#"{"inner":{}}"#, "$.inner.n is missing"),
        (r#"{"more":1}"#, "$.more is not in the schema"),
    ] {
        let flaw = rewritten(json).unwrap_err();
        assert!(flaw.starts_with(cause), "{flaw}");
    }
}

#[test]
fn a_schema_reads_another_as_the_specification_says() {
    let of = |fields: Value| schema(&json!({"type": "record", "name": "R", "fields": fields}));
    let typed = |kind: &Value| of(json!([{"name": "a", "type": kind}]));
    let choice = |symbols: &[&str]| json!({"type": "enum", "name": "E", "symbols": symbols});
    let time = |unit| json!({"type": "long", "logicalType": unit});
    for (wider, narrower) in [
        (json!("long"), json!("int")),
        (json!("double"), json!("float")),
        (json!(["null", "string"]), json!("string")),
        (json!(["null", "R", "int"]), json!(["R", "null"])),
        (choice(&["A", "B"]), choice(&["A"])),
    ] {
        assert_eq!(typed(&wider).reads(&typed(&narrower)), Ok(()));
        assert!(typed(&narrower).reads(&typed(&wider)).is_err(), "{wider}");
    }
    assert!(
        typed(&time("timestamp-micros"))
            .reads(&typed(&time("timestamp-millis")))
            .is_err()
    );

    let old = typed(&json!("int"));
    let new = |field: Value| of(json!([field])).reads(&old);
    assert_eq!(
        new(json!({"name": "b", "type": "int", "default": 0})),
        Ok(())
    );
    assert_eq!(
        new(json!({"name": "b", "type": "int", "aliases": ["a"]})),
        Ok(())
    );
    assert!(
        new(json!({"name": "b", "type": "int"}))
            .unwrap_err()
            .contains("$.b")
    );
}

#[test]
fn a_changed_value_keeps_the_branches_of_its_unions_or_is_refused() {
    let change = ["Created", "Deleted"].map(|name| record(name, &[("id", json!("int"))]));
    let fields = [
        ("changes", json!({"type": "array", "items": change})),
        (
            "more",
            json!({"type": "map", "values": ["string", "bytes", "long", "double"]}),
        ),
    ];
    let schema = schema(&record("R", &fields));
    let more = [
        &[4, 2, b'a', 2, 2, 7, 2, b'b', 6][..],
        &5_f64.to_le_bytes(),
        &[0],
    ]
    .concat();
    // Deleted 1, then Created 2.
    let original = [&[4, 2, 2, 0, 4, 0], &more[..]].concat();
    let rewritten = |ids: &[u8]| {
        let changes = Vec::from_iter(ids.iter().map(|id| json!({"id": id})));
        let json = json!({"changes": changes, "more": {"a": "Bw==", "b": 5}});
        let mut out = Vec::new();
        (schema.rewrite_avro(&json.to_string(), Some(&original), &mut out)).map(|()| out)
    };
    for (ids, changes) in [
        (&[3, 4][..], &[4, 2, 6, 0, 8, 0][..]),
        (&[2, 1], &[4, 0, 4, 2, 2, 0]),
        (&[1], &[2, 2, 2, 0]),
    ] {
        assert_eq!(rewritten(ids), Ok([changes, &more].concat()), "{ids:?}");
    }
    assert!(rewritten(&[3]).unwrap_err().contains("fits several types"));
}
