//! Avro and Parquet files in an Avro source's own schema, as independent readers see them.

use std::process::Command;

use databus_decode::avro::Schema;
use databus_testkit::{Databus, Document, Lake, Record, Registry, eventually, succeed};
use serde_json::{Value, json};

use super::Archive;
use crate::source_formats::{ORDERS, orders};

impl Archive {
    /// A rule for each format, named after it.
    fn run_typed(&self, registry: &Registry, change: impl Fn(Document) -> Document) -> Databus {
        let rules = ["avro", "parquet"].map(|it| change(self.rule(it, json!({"format": it}))));
        let shared = [registry.source(&self.input), self.lake.destination()];
        Databus::running(shared.into_iter().chain(rules))
    }

    /// Waits for `count` rows, and sorts them by their `n`.
    fn rows(&self, format: &str, reader: &str, count: usize) -> Vec<Value> {
        let read = || {
            let folder = format!("growth/{format}");
            if self.lake.data(&folder).is_empty() {
                return Vec::new();
            }
            let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
            let mut python = Command::new(format!("{scripts}/python"));
            python
                .arg(format!("{scripts}/read.py"))
                .arg(self.lake.root().join(folder));
            let printed = succeed(python.args([format, "--reader", reader]), b"");
            let lines = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>();
            lines.map(|line| line.unwrap()["row"].take()).collect()
        };
        let mut rows = eventually(read, |rows: &Vec<Value>| rows.len() == count);
        rows.sort_by_key(|row| row["n"].as_i64());
        rows
    }
}

/// Makes records of a schema with the field `n` and these, from their JSON.
fn version(registry: &Registry, fields: Value) -> impl Fn(Value) -> Record + use<> {
    let fields = [
        &[json!({"name": "n", "type": "int"})],
        &fields.as_array().unwrap()[..],
    ]
    .concat();
    let written = json!({"type": "record", "name": "Row", "fields": fields});
    let (frame, schema) = (
        registry.register(&written),
        Schema::parse(&written.to_string(), &[]).unwrap(),
    );
    move |json| {
        let mut value = frame.clone();
        schema.write_avro(&json.to_string(), &mut value).unwrap();
        Record::new(value)
    }
}

#[test]
fn interleaved_versions_keep_their_types_through_a_step_that_masks_some() {
    let registry = Registry::start();
    let [input, _, plain] = orders(&registry);
    let archive = Archive {
        input,
        lake: Lake::disk(),
    };
    let program = r#"if .n % 4 < 2 then .user.email = "masked" end"#;

    let _databus = archive.run_typed(&registry, |rule| {
        rule.step("builtin/jq", json!({"program": program}))
    });

    let twins = Vec::from_iter(plain.contents().iter().map(Record::json));
    for (format, reader) in [
        ("avro", "fastavro"),
        ("parquet", "pyarrow"),
        ("parquet", "duckdb"),
    ] {
        for (row, mut twin) in archive
            .rows(format, reader, ORDERS)
            .into_iter()
            .zip(twins.clone())
        {
            if twin["n"].as_u64().unwrap() % 4 < 2 {
                twin["user"]["email"] = "masked".into();
            }
            // The reader prints typed values as text.
            twin["at"] = (twin["at"].as_str().unwrap().replace('T', " "))
                .replace('Z', ".000000")
                .into();
            twin["price"] = format!("{:.2}", twin["price"].as_f64().unwrap()).into();
            twin["weight"] = (twin["weight"].as_f64().unwrap() as f32).into();
            if format == "parquet" {
                let pairs = twin["counts"].as_object().unwrap().iter();
                twin["counts"] = json!(Vec::from_iter(pairs));
                twin["code"] = json!((!twin["code"].is_null()).then(|| twin["code"].to_string()));
            }
            assert_eq!(row, twin, "{reader}");
        }
    }
    assert_eq!(archive.input.dead_letters().contents(), []);
}

#[test]
fn parquet_nests_as_the_schema_does_and_refuses_a_decimal_past_its_precision() {
    let (archive, registry) = (Archive::new(Lake::disk(), 1), Registry::start());
    let record = |name, fields| json!({"type": "record", "name": name, "fields": fields});
    let list = |items| json!({"type": "array", "items": items});
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 1});
    let item = json!([
        {"name": "sold", "type": "boolean"},
        {"name": "prices", "type": list(price)},
        {"name": "part", "type": ["null", "Item"]},
    ]);
    let row = version(
        &registry,
        json!([
            {"name": "best", "type": ["null", record("Item", item)]},
            {"name": "all", "type": [list(json!(["Item", "null"])), "null"]},
        ]),
    );
    let _databus = archive.run_typed(&registry, |rule| rule);

    let part = json!({"sold": false, "prices": [], "part": null});
    archive.input.send([
        row(json!({"n": 0})),
        row(json!({"n": 1, "best": {"sold": true, "prices": [100]}})),
        row(json!({"n": 2, "best": {"sold": true, "prices": [1.5, -2], "part": part}, "all": [null, part]})),
    ]);

    let best = json!({"sold": true, "prices": ["1.5", "-2.0"], "part": part.to_string()});
    assert_eq!(
        archive.rows("parquet", "pyarrow", 2),
        [
            json!({"n": 0, "best": null, "all": null}),
            json!({"n": 2, "best": best, "all": [null, part]})
        ]
    );
    let cause = archive.input.dead_letters().read(1)[0].header("databus-cause");
    assert!(cause.unwrap().contains("over its 3 digits"));
}

#[test]
fn a_version_that_breaks_evolution_is_refused_across_restarts_until_the_mode_allows_it() {
    let (archive, registry) = (Archive::new(Lake::disk(), 1), Registry::start());
    let required = |name| json!({"name": name, "type": "int"});
    let first = version(&registry, json!([required("a")]));
    let second = version(&registry, json!([]));
    let third = version(&registry, json!([required("b"), required("a")]));
    let mut databus = archive.run_typed(&registry, |rule| rule);

    // The first is older although it comes later, so the second only has to read it.
    archive
        .input
        .send([second(json!({"n": 0})), first(json!({"n": 1, "a": 1}))]);
    archive.rows("avro", "fastavro", 2);
    databus.terminate();
    databus.restart();
    archive.input.send([
        third(json!({"n": 2, "b": 1, "a": 1})),
        second(json!({"n": 3})),
    ]);

    for letter in archive.input.dead_letters().read(2) {
        let cause = letter.header("databus-cause").unwrap();
        assert!(
            cause.starts_with("schema 3 breaks backward evolution"),
            "{cause}"
        );
        assert!(cause.contains("$.b"), "{cause}");
    }
    archive.rows("parquet", "pyarrow", 3);
    databus.apply([archive.rule("avro", json!({"format": "avro", "evolution": "forward"}))]);
    databus.cli(&["redrive", "growth/avro"]);
    assert_eq!(
        archive.rows("avro", "fastavro", 4)[2],
        json!({"n": 2, "b": 1, "a": 1})
    );
}

#[test]
fn a_version_must_read_every_earlier_one_and_not_only_the_last() {
    let (archive, registry) = (Archive::new(Lake::disk(), 1), Registry::start());
    let versions = [
        json!([{"name": "amount", "type": "long", "default": 0}]),
        json!([]),
        json!([{"name": "amount", "type": "string", "default": ""}]),
    ];
    let _databus = archive.run_typed(&registry, |rule| rule);

    (archive.input).send(versions.map(|fields| version(&registry, fields)(json!({"n": 0}))));

    let cause = archive.input.dead_letters().read(2)[0]
        .header("databus-cause")
        .unwrap();
    assert!(
        cause.contains("schema 3 cannot read files of schema 1"),
        "{cause}"
    );
}
