//! Thousands of plugins in one router, on real Kafka.

use databus_testkit::{Databus, Document, Record, Route, Traffic, command};
use serde_json::json;

const RULES: u64 = 5000;
const PARTITIONS: i32 = 4;
/// More than most machines have cores: memory must not follow their number.
const WORKERS: &str = "16";
const SECONDS: u64 = 30;

fn rule(route: &Route, slot: u64) -> Document {
    let rule = route.rule_to(&format!("rule-{slot}"), &route.output.name);
    let rule = rule.when(format!("$.slot == {slot}"));
    let schema = json!({
        "type": "object",
        "required": ["n", "slot", "app"],
        "properties": {
            "n": {"type": "integer", "minimum": 0},
            "slot": {"const": slot},
            "app": {"type": "string", "pattern": "^game-[0-9]+$"},
        },
    });
    let (plugin, config) = match slot % 8 {
        1 => ("allowlist", json!({"field": "$.slot", "allow": [slot]})),
        3 => ("reshape", json!({"set": {"$.rule": slot}})),
        5 => (
            "mask",
            json!({"fields": ["$.app"], "hash_key": format!("key-{slot}")}),
        ),
        7 => ("jq", json!({"program": format!(".rule = {slot}")})),
        _ => ("json-schema", json!({"schema": schema})),
    };
    rule.step(&format!("builtin/{plugin}"), config)
}

/// Order holds for each rule and not across rules, so the audit is told that it comes `from` its slot.
fn slotted(n: u64) -> Record {
    let slot = n % RULES;
    Record {
        partition: slot as i32 % PARTITIONS,
        ..json!({"n": n, "from": slot, "slot": slot, "app": "game-1"}).into()
    }
}

#[test]
#[ignore = "starts 5,000 plugin instances, which takes minutes"]
fn five_thousand_differently_configured_plugins_run_in_under_4_gib() {
    let (route, directory) = (Route::new(PARTITIONS), tempfile::tempdir().unwrap());
    let database = format!("sqlite://{}/databus.db", directory.path().display());
    let databus = Databus::launch(command(&[
        "serve",
        "--database",
        &database,
        "--workers",
        WORKERS,
    ]));
    databus.apply([Document::team(), route.source(), route.destination()]);
    databus.apply((0..RULES).map(|slot| rule(&route, slot)));

    let traffic = Traffic::start(&route.input, RULES, slotted);
    traffic.let_pass(RULES * SECONDS);
    let lanes = databus.status().lanes;
    let live = lanes.iter().filter(|lane| lane.state == "live").count();
    route.output.expect_once(traffic.stop());

    let mib = databus.process.peak_memory();
    println!("memory peaked at {mib} MiB; after {SECONDS} s, {live} of {RULES} rules were live");
    assert!(mib < 4096, "{mib} MiB");
}
