//! PostgreSQL's upserts and progress, and through it what all endpoints share: replays, redrives,
//! quotas, and several routers.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use databus_testkit::{
    Databus, Document, Kafka, KafkaProxy, Record, ServerKind::Postgres, Signal, Traffic, Trip,
    eventually, postgres_url, printed, sql,
};
use serde_json::json;

use super::rig::{Rig, UNSPEAKABLE, event};
use crate::dead_letters::assert_cause;

#[track_caller]
fn await_answer(rig: &Rig, query: &str, answer: &str) {
    let query = query.replace("TABLE", &rig.table);
    eventually(|| rig.server.sql(&query), |said| said.trim() == answer);
}

fn alter(rig: &Rig, change: &str) {
    rig.server
        .sql(&format!("ALTER TABLE {} {change}", rig.table));
}

#[test]
fn an_upsert_keeps_the_last_row_of_each_key() {
    let rig = Rig::new(Postgres);
    let (databus, rule) = (rig.run(), rig.rule().with("to.0.upsert", ["id"]));
    let said = printed(&databus.try_apply([rule.clone()], &[]));
    assert!(
        said.contains("no unique key") && said.contains("PRIMARY KEY (\"id\")"),
        "{said}"
    );
    alter(&rig, "ADD UNIQUE (id)");
    databus.apply([rule]);
    let keyed = |n: u64| json!({"n": n, "id": n % 4, "level": "1"});
    let last_of_each = "SELECT string_agg(n::text, ' ' ORDER BY id) FROM TABLE";

    rig.send_events((0..1000).map(keyed));
    await_answer(&rig, last_of_each, "996 997 998 999");
    rig.send_events([json!({"n": 1000}), keyed(1002)]);

    await_answer(&rig, last_of_each, "996 997 1002 999");
    assert_cause(&rig.input.dead_letters().read(1)[0], "cannot hold null");
}

#[test]
fn a_value_that_an_extension_cannot_read_is_a_dead_letter_alone() {
    let rig = Rig::new(Postgres);
    rig.create();
    rig.server.sql("CREATE EXTENSION IF NOT EXISTS ltree");
    alter(&rig, "ALTER text TYPE ltree USING text::ltree");
    let databus = Databus::running(rig.documents());

    let events = [(0, "a.b"), (2, "a..b"), (4, "b")];
    rig.send_events(events.map(|(n, text)| json!({"n": n, "text": text})));

    rig.expect(&databus, [0, 4]);
    assert_cause(&rig.input.dead_letters().read(1)[0], "syntax error");
}

/// The login has the table's name, and may only insert.
fn run_with_own_login(rig: &Rig) -> Databus {
    let table = &rig.table;
    rig.create();
    rig.server.sql(&format!(
        "CREATE ROLE {table} LOGIN PASSWORD 'secret'; CREATE SCHEMA AUTHORIZATION {table};
         CREATE TABLE {table}.databus_progress (stream text PRIMARY KEY, version bigint, progress text);
         GRANT ALL ON {table}.databus_progress TO {table};
         GRANT INSERT ON {table} TO {table}; ALTER TABLE {table} ADD UNIQUE (id)"
    ));
    let [source, destination, rule] = rig.documents();
    Databus::running([source, destination.with("postgres.username", table), rule])
}

#[test]
fn a_row_that_a_policy_denies_is_a_dead_letter_alone() {
    let rig = Rig::new(Postgres);
    let (databus, table) = (run_with_own_login(&rig), &rig.table);
    rig.server.sql(&format!(
        "GRANT ALL ON {table} TO {table}; ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
         CREATE POLICY picky ON {table} USING (n <> 2)"
    ));
    databus.apply([rig.rule().with("to.0.upsert", ["id"])]);

    rig.send(0..6);

    rig.expect(&databus, [0, 1, 3, 4, 5]);
    assert_cause(&rig.input.dead_letters().read(1)[0], "by a policy");
}

#[test]
fn a_policy_that_denies_the_progress_holds_the_rule_and_blames_no_row() {
    let rig = Rig::new(Postgres);
    let (databus, table) = (run_with_own_login(&rig), &rig.table);
    let switch = |state: &str| {
        let change = format!("ALTER TABLE {table}.databus_progress {state} ROW LEVEL SECURITY");
        rig.server.sql(&change);
    };

    switch("ENABLE");
    rig.send(0..6);
    databus.await_held("all", "row-level security");
    switch("DISABLE");

    rig.expect(&databus, 0..6);
    rig.expect_no_letters();
}

#[test]
fn check_names_what_would_stop_the_first_batch() {
    let rig = Rig::new(Postgres);
    let (databus, table) = (run_with_own_login(&rig), &rig.table);
    rig.server.sql(&format!(
        "CREATE VIEW {table}_view AS SELECT * FROM {table}; GRANT ALL ON {table}_view TO {table}"
    ));
    let expect_obstacle = |rule: Document, words: &str| {
        databus.apply_with([rule], &[]);
        let said = databus.refusal(&["check", "warehouse"]);
        assert!(said.contains(words), "{said}");
    };

    let upsert = rig.rule().with("to.0.upsert", ["id"]);
    expect_obstacle(upsert.clone(), "grant SELECT and UPDATE");
    let to_view = rig.rule().with("to.0.table", format!("{table}_view"));
    let refusal = databus.try_apply([to_view], &[]);
    assert!(refusal.status.code() == Some(2) && printed(&refusal).contains("is a view"));
    alter(&rig, "ENABLE ROW LEVEL SECURITY");
    expect_obstacle(rig.rule(), "row-level security");

    rig.server
        .sql(&format!("GRANT SELECT, UPDATE ON {table} TO {table}"));
    databus.apply([upsert]);
    databus.cli(&["check", "warehouse"]);
}

#[test]
fn a_replay_adds_its_rows_and_a_redrive_those_that_were_refused() {
    let rig = Rig::new(Postgres);
    let databus = rig.run();
    let rude = json!({"n": 100, "level": UNSPEAKABLE});
    rig.send_events((0..100).map(event).chain([rude]));
    rig.expect(&databus, 0..100);
    rig.input.dead_letters().read(1);

    alter(&rig, &format!("DROP CONSTRAINT {}_level_check", rig.table));
    databus.cli(&["redrive", "growth/all"]);
    rig.expect(&databus, 0..101);

    databus.cli(&["replay", "growth/all", "--from", "earliest"]);
    await_answer(
        &rig,
        "SELECT count(*), count(DISTINCT n) FROM TABLE",
        "202|101",
    );
}

#[test]
fn progress_never_passes_a_row_whose_dead_letter_is_not_written() {
    let rig = Rig::new(Postgres);
    rig.create();
    let letters = KafkaProxy::new(&rig.input.kafka);
    let [source, destination, rule] = rig.documents();
    let source = source.with("dead_letters.kafka.brokers", &letters.address);
    letters.cut();
    let mut databus = Databus::running([source, destination, rule]);

    rig.send_events([event(0), json!({"n": 2, "level": UNSPEAKABLE}), event(4)]);
    databus.await_held("all", "cannot write a dead letter");
    await_answer(&rig, "SELECT n FROM TABLE", "0");
    databus.restart();
    letters.restore();

    rig.expect(&databus, [0, 4]);
    assert_eq!(rig.input.dead_letters().read(1)[0].json()["n"], 2);
}

#[test]
fn of_an_events_several_rows_only_the_bad_one_is_missing_and_two_tables_keep_apart() {
    let rig = Rig::new(Postgres);
    rig.create();
    let (table, other) = (&rig.table, format!("{}_Other-1", rig.table));
    let create = format!("CREATE TABLE \"{other}\" (\"select\" bigint, userid bigint)");
    rig.server.sql(&create);
    let columns = json!([
        {"name": "select", "from": "$.n", "type": "int64"},
        {"name": "userId", "from": "offset", "type": "int64"},
    ]);
    let second = json!({"destination": "warehouse", "table": other, "columns": columns});
    let rule = rig.rule().step("builtin/jq", json!({"program": ".rows[]"}));
    let first = rule.0["to"][0].clone();
    let [source, destination, _] = rig.documents();
    let databus = Databus::running([source, destination, rule.with("to", [first, second])]);
    let rows = [event(0), json!({"n": 1, "level": UNSPEAKABLE}), event(2)];

    alter(&rig, "RENAME id TO gone");
    rig.input.send([json!({"rows": rows})]);
    databus.await_held("all", "no column id");
    rig.server
        .sql(&format!("ALTER TABLE {table} RENAME gone TO id"));

    rig.expect(&databus, [0, 2]);
    await_answer(
        &rig,
        &format!("SELECT count(*), sum(\"select\") FROM \"{other}\""),
        "3|3",
    );
    assert_cause(&rig.input.dead_letters().read(1)[0], "check constraint");
}

#[test]
fn a_team_over_its_bytes_falls_behind_and_loses_nothing() {
    let rig = Rig::new(Postgres);
    let databus = rig.run();
    databus.apply([Document::team().with("quotas.delivered_bytes_per_second", 200)]);

    rig.send(0..5000);
    let reason = || databus.lane("all").reason.unwrap_or_default();
    eventually(reason, |why| why.contains("delivered_bytes_per_second"));
    assert!(rig.rows().len() < 2500);

    databus.apply([Document::team()]);
    rig.expect(&databus, 0..5000);
}

#[test]
fn a_batch_leaves_when_it_is_full_and_the_rest_when_the_router_stops() {
    let rig = Rig::new(Postgres);
    rig.create();
    let [source, destination, rule] = rig.documents();
    let destination = destination.with("postgres.batch", json!({"count": 100, "age": "10m"}));
    let mut databus = Databus::running([source, destination, rule]);

    rig.send_events((0..250).map(|n| event(2 * n)));
    databus.await_caught_up();
    let batches = "SELECT count(*), count(DISTINCT xmin::text) FROM TABLE";
    await_answer(&rig, batches, "200|2");

    databus.terminate();
    await_answer(&rig, batches, "250|3");
}

#[test]
fn a_router_that_wakes_after_losing_its_partitions_repeats_nothing() {
    let rig = Rig::new(Postgres);
    rig.create();
    let database = postgres_url();
    let [api, frozen] = ["api", "router"].map(|role| Databus::start(role, &database));
    api.apply([Document::team()].into_iter().chain(rig.documents()));
    let traffic = Traffic::numbered(&rig.input, 200);
    let count = || rig.rows().len();
    eventually(count, |&rows| rows > 100);

    frozen.process.signal(Signal::STOP);
    let _successor = Databus::start("router", &database);
    let sent = traffic.sent() as usize;
    eventually(count, |&rows| rows > sent + 200);
    frozen.process.signal(Signal::CONT);
    traffic.let_pass(400);

    rig.expect(&api, traffic.stop());
}

#[test]
fn a_restored_backup_repeats_no_row_and_its_replays_miss_none() {
    let rig = Rig::new(Postgres);
    rig.create();
    let database = postgres_url();
    let mut databus = Databus::start("serve", &database);
    databus.apply([Document::team()].into_iter().chain(rig.documents()));
    databus.terminate();
    let (server, name) = database.rsplit_once('/').unwrap();
    let backup = format!("CREATE DATABASE \"{name}-backup\" TEMPLATE \"{name}\"");
    sql(&format!("{server}/postgres"), &backup);
    rig.send(0..100);

    for (database, rows) in [(database.clone(), "200"), (database + "-backup", "300")] {
        let mut databus = Databus::start("serve", &database);
        databus.await_caught_up();
        databus.cli(&["replay", "growth/all", "--from", "earliest"]);
        await_answer(&rig, "SELECT count(*) FROM TABLE", rows);
        databus.terminate();
    }
    assert_eq!(rig.rows().len(), 300);
}

#[test]
fn a_router_that_freezes_in_mid_copy_does_not_block_its_successor() {
    let rig = Rig::new(Postgres);
    rig.create();
    let database = postgres_url();
    let [api, frozen] = ["api", "router"].map(|role| Databus::start(role, &database));
    api.apply([Document::team()].into_iter().chain(rig.documents()));
    rig.arm(Trip::HoldRequest);
    rig.send(0..100);
    rig.wire.await_trip();

    frozen.process.signal(Signal::STOP);
    let _successor = Databus::start("router", &database);

    rig.expect(&api, 0..100);
}

#[test]
fn a_missing_partition_holds_the_rule_and_a_coarse_time_stays_in_its_day() {
    let rig = Rig::new(Postgres);
    let table = &rig.table;
    rig.server.sql(&format!(
        "CREATE DOMAIN {table}_id AS bigint;
         CREATE TABLE {table} (serial serial, n bigint, id {table}_id, text varchar(20),
             at timestamp(0), level text, rest json) PARTITION BY RANGE (at)"
    ));
    let databus = Databus::running(rig.documents());

    rig.send_events((0..200).map(|n| json!({"n": 2 * n, "at": "2026-12-31T23:59:59.6Z"})));
    databus.await_held("all", "20 events running");
    rig.server.sql(&format!(
        "CREATE TABLE {table}_2026 PARTITION OF {table} FOR VALUES FROM ('2026-01-01') TO ('2027-01-01')"
    ));

    let letters = || rig.input.dead_letters().contents().len();
    eventually(|| letters() + rig.rows().len(), |&all| all == 200);
    assert!((20..40).contains(&letters()));
    await_answer(&rig, "SELECT DISTINCT at FROM TABLE", "2026-12-31 23:59:59");
}

#[test]
fn a_locked_table_takes_one_turn_and_its_teams_other_rule_goes_on() {
    let mut rig = Rig::new(Postgres);
    rig.input = Kafka::a().fresh("events").create(16);
    let (databus, table) = (rig.run(), &rig.table);
    (rig.server).sql(&format!("CREATE TABLE {table}_free (LIKE {table})"));
    let other = rig.rule().with("name", "other");
    databus.apply([other.with("to.0.table", format!("{table}_free"))]);
    let send = |first: u64| {
        rig.input.send((0..16).map(|n| Record {
            partition: n as i32,
            ..event(first + n).into()
        }));
    };
    let locks = |which: &str| {
        let of_table = format!("FROM pg_locks WHERE relation = '{table}'::regclass");
        let count = rig
            .server
            .sql(&format!("SELECT count(*) {of_table} AND {which}"));
        count.trim().parse::<u32>().unwrap()
    };
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--quiet", &rig.server.postgres_url()]);
    let mut locker = psql.stdin(Stdio::piped()).spawn().unwrap();
    writeln!(locker.stdin.as_ref().unwrap(), "BEGIN; LOCK TABLE {table};").unwrap();
    eventually(|| locks("granted"), |&held| held > 0);

    send(0);
    databus.await_held("all", "lock timeout");
    eventually(|| locks("NOT granted"), |&waiting| waiting == 1);
    send(16);
    await_answer(&rig, "SELECT count(*) FROM TABLE_free", "32");
    assert!(locks("NOT granted") <= 1);

    // This ends its input, and with that the lock.
    locker.wait().unwrap();
    rig.expect(&databus, 0..32);
}

#[test]
fn a_trigger_that_raises_for_every_row_holds_the_rule() {
    let rig = Rig::new(Postgres);
    let (databus, table) = (rig.run(), &rig.table);
    rig.server.sql(&format!(
        "CREATE FUNCTION {table}_no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
         CREATE TRIGGER closed BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION {table}_no()"
    ));

    rig.send_events((0..200).map(|n| event(2 * n)));
    databus.await_held("all", "20 events running");
    alter(&rig, "DISABLE TRIGGER closed");

    let letters = || rig.input.dead_letters().contents().len();
    eventually(|| letters() + rig.rows().len(), |&all| all == 200);
    assert!((20..40).contains(&letters()));
}

#[test]
fn a_table_that_takes_every_row_does_not_release_the_brake_of_another() {
    let rig = Rig::new(Postgres);
    rig.create();
    let table = &rig.table;
    rig.server.sql(&format!(
        "CREATE TABLE {table}_b (n bigint) PARTITION BY RANGE (n)"
    ));
    let [source, destination, rule] = rig.documents();
    let column = json!({"name": "n", "from": "$.n", "type": "int64"});
    let other =
        json!({"destination": "warehouse", "table": format!("{table}_b"), "columns": [column]});
    let targets = [rule.0["to"][0].clone(), other];
    let databus = Databus::running([source, destination, rule.with("to", targets)]);

    rig.send(0..400);
    databus.await_held("all", "20 events running");
    let letters = || rig.input.dead_letters().contents().len();
    eventually(letters, |&letters| letters >= 24);
    rig.server.sql(&format!(
        "CREATE TABLE {table}_c PARTITION OF {table}_b DEFAULT"
    ));

    rig.expect(&databus, 0..400);
    assert!(letters() < 35, "{}", letters());
    await_answer(
        &rig,
        "SELECT count(*) FROM TABLE_b",
        &(400 - letters()).to_string(),
    );
}

#[test]
fn a_run_of_refused_rows_ends_though_one_event_gives_them_all() {
    let rig = Rig::new(Postgres);
    rig.create();
    let table = &rig.table;
    rig.server.sql(&format!(
        "CREATE FUNCTION {table}_no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
         CREATE TRIGGER picky BEFORE INSERT ON {table} FOR EACH ROW WHEN (NEW.n < 24)
         EXECUTE FUNCTION {table}_no()"
    ));
    let [source, destination, rule] = rig.documents();
    let splitting = rule.step("builtin/jq", json!({"program": "{n: range(26)}"}));
    let databus = Databus::running([source, destination, splitting]);

    rig.send(0..1);

    rig.expect(&databus, 24..26);
}
