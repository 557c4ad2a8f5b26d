//! What the databases have in common.

use std::time::{Duration, Instant};

use databus_testkit::{
    Databus, Document, Method,
    ServerKind::{Postgres, Starrocks},
    Trip, eventually, printed,
};
use serde_json::{Value, json};

use super::rig::{Rig, UNSPEAKABLE, event};

pub fn a_missing_table_is_refused_with_sql_that_takes_every_type(rig: &Rig) {
    // A value, and a part of how every server prints it.
    let samples = [
        ("string", json!("some text"), "some text"),
        ("bool", json!(true), ""),
        ("int32", json!(i32::MIN), "-2147483648"),
        ("int64", json!(i64::MAX), "9223372036854775807"),
        ("float", json!(0.25), "0.25"),
        ("double", json!(1.0625), "1.0625"),
        ("decimal", json!(1234.56), "1234.56"),
        ("timestamp", json!("2027-01-31T12:34:56Z"), ":34:56"),
        ("date", json!("2027-02-28"), "2027-02-28"),
        ("json", json!({"nested": [1]}), "nested"),
        ("binary", json!("AAlcCv8="), ""),
    ];
    let column = |(kind, ..): &(&str, Value, &str)| {
        let mut column = json!({"name": kind, "from": format!("$.{kind}"), "type": kind});
        if *kind == "decimal" {
            (column["precision"], column["scale"]) = (json!(12), json!(2));
        }
        column
    };
    let rule = (rig.rule()).with("to.0.columns", samples.each_ref().map(column));
    let databus = Databus::running([Document::source(&rig.input), rig.destination()]);

    let refusal = databus.try_apply([rule.clone()], &[]);
    let said = printed(&refusal);
    assert!(
        refusal.status.code() == Some(2) && said.contains("does not exist"),
        "{said}"
    );
    let create = &said[said.find("CREATE TABLE").unwrap()..said.find(';').unwrap()];
    rig.server.sql(create);
    databus.apply([rule.clone()]);

    let whole = Value::from_iter(
        samples
            .iter()
            .map(|(kind, value, _)| (*kind, value.clone())),
    );
    rig.input.send([whole, json!({})]);
    let table = &rig.table;
    let read = || match rig.kind() {
        Starrocks => rig.server.http(Method::GET, &format!("rows/{table}"), ""),
        Postgres => rig.server.sql(&format!("SELECT * FROM {table}")),
        _ => (rig.server).sql(&format!("SELECT * FROM {table} FORMAT JSONEachRow")),
    };
    let rows = eventually(read, |rows| rows.lines().count() == 2);
    for (_, _, shown) in &samples {
        assert!(rows.contains(shown), "{shown} is not in {rows}");
    }
    rig.expect_no_letters();

    let misfit = rule.with("to.0.columns.3.type", "date");
    let said = printed(&databus.try_apply([misfit.with("to.0.columns.0.name", "absent")], &[]));
    for flaw in ["no column absent", "cannot hold date", "CREATE TABLE"] {
        assert!(said.contains(flaw), "{said}");
    }
}

pub fn a_table_that_is_dropped_or_altered_holds_the_rule(rig: &Rig) {
    let (databus, table) = (rig.run(), &rig.table);
    let drop_table = || rig.server.sql(&format!("DROP TABLE {table}"));
    rig.send(0..10);
    rig.expect(&databus, 0..10);

    drop_table();
    rig.send(10..100);
    databus.await_held("all", "does not exist");
    assert!(
        databus
            .refusal(&["check", "warehouse"])
            .contains("CREATE TABLE")
    );

    rig.server.sql(&match rig.kind() {
        Postgres => format!("CREATE TABLE {table} (n bigint)"),
        Starrocks => format!("CREATE TABLE {table} (`n` BIGINT)"),
        _ => format!("CREATE TABLE {table} (n Int64) ENGINE = Memory"),
    });
    databus.await_held("all", "no column id");

    drop_table();
    rig.create();
    rig.expect(&databus, 10..100);
    rig.expect_no_letters();
}

/// The batch that landed held events that the rule no longer matches, its last among them.
pub fn a_crash_and_an_edit_repeat_nothing(rig: &Rig) {
    let mut databus = rig.run();
    let on_one_partition = |numbers: std::ops::Range<u64>| numbers.map(|n| 2 * n);
    databus.pause("all");
    rig.send_events(on_one_partition(0..100).map(event));
    rig.arm(Trip::HoldAnswer);
    databus.resume("all");
    rig.wire.await_trip();
    rig.wire.cut();
    databus.restart();

    databus.apply([rig.rule().when("$.n < 100 || $.n >= 200")]);
    rig.wire.restore();
    rig.expect(&databus, on_one_partition(0..100));
    rig.send_events(on_one_partition(100..150).map(event));

    rig.expect(&databus, on_one_partition(0..150));
}

pub fn a_table_that_does_not_deduplicate_is_said_to_get_rows_at_least_once(rig: &Rig) {
    rig.create();
    let change = "RESET SETTING non_replicated_deduplication_window";
    rig.server
        .sql(&format!("ALTER TABLE {} {change}", rig.table));
    let databus = Databus::running([]);

    assert!(
        databus
            .apply(rig.documents())
            .contains("does not deduplicate")
    );

    eventually(
        || databus.cli(&["status"]),
        |it| it.contains("at least once"),
    );
}

/// Its parts would get new tokens, and land again.
pub fn a_batch_in_doubt_is_never_split(rig: &Rig) {
    let databus = rig.run();
    let alter = |change| {
        rig.server
            .sql(&format!("ALTER TABLE {} {change}", rig.table))
    };
    let numbers = || (0..100).map(|n| 2 * n);
    databus.pause("all");
    rig.send_events(numbers().map(event));
    rig.arm(Trip::HoldAnswer);
    databus.resume("all");
    rig.wire.await_trip();

    alter("ADD CONSTRAINT later CHECK n != 50");
    rig.wire.cut();
    rig.wire.restore();
    databus.await_held("all", "may have landed");

    alter("DROP CONSTRAINT later");
    rig.expect(&databus, numbers());
    rig.expect_no_letters();
}

pub fn a_failing_view_holds_the_rule_and_an_event_that_quotes_its_error_does_not(rig: &Rig) {
    let (databus, table) = (rig.run(), &rig.table);
    let mut quoting = event(1);
    quoting["level"] = json!("while pushing to view");
    rig.send_events([quoting]);
    rig.input.dead_letters().read(1);

    rig.server.sql(&format!(
        "CREATE MATERIALIZED VIEW {table}_view ENGINE = Memory AS SELECT toInt8(text) FROM {table}"
    ));
    rig.send(2..10);
    databus.await_held("all", "materialized view");

    rig.server.sql(&format!("DROP VIEW {table}_view"));
    rig.expect(&databus, 2..10);
}

pub fn a_failing_view_repeats_rows_ever_more_slowly(rig: &Rig) {
    let (databus, table) = (rig.run(), &rig.table);
    rig.server.sql(&format!(
        "CREATE MATERIALIZED VIEW {table}_view ENGINE = Memory AS SELECT toInt8(text) FROM {table}"
    ));
    rig.send(0..1);
    let sent_at = Instant::now();
    databus.await_held("all", "materialized view");

    eventually(|| rig.rows().len(), |&copies| copies >= 3);
    assert!(sent_at.elapsed() >= Duration::from_secs(12));
}

pub fn a_request_that_is_cut_in_a_later_row_stores_no_part_of_it(rig: &Rig) {
    let mut databus = rig.run();
    rig.wire.arm("[100]}", Trip::HoldRequest);
    rig.send_events((0..100).map(|n| event(2 * n)));
    rig.wire.await_trip();

    databus.process.kill();
    databus.restart();

    rig.expect(&databus, (0..100).map(|n| 2 * n));
    assert_eq!(rig.rows().len(), 100);
}

pub fn an_insert_that_is_declined_is_not_in_doubt(rig: &Rig) {
    let databus = rig.run();
    let most_parts = |parts: u32| {
        let change = format!("MODIFY SETTING max_parts_in_total = {parts}");
        (rig.server).sql(&format!("ALTER TABLE {} {change}", rig.table));
    };
    rig.send(0..1);
    rig.expect(&databus, 0..1);
    most_parts(1);

    let mut rude = event(4);
    rude["level"] = json!(UNSPEAKABLE);
    rig.send_events([event(2), rude, event(6)]);
    databus.await_held("all", "Too many parts");
    most_parts(1000);

    rig.expect(&databus, [0, 2, 6]);
    assert_eq!(rig.input.dead_letters().read(1)[0].json()["n"], 4);
}
