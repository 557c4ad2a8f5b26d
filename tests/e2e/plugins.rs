//! Uploaded plugins in the hot path: the good, the slow and the hostile.

use std::collections::BTreeSet;

use databus_testkit::{Databus, Document, Method, Record, Route, Topic, Traffic, eventually};
use serde_json::{Value, json};

use crate::dead_letters::assert_cause;

/// Runs with the probe uploaded, and a rule without steps that copies every event.
fn run_with_probe(route: &Route) -> (Databus, Topic) {
    let witness = route.second_output();
    let databus = route.run_rules([route.rule_to("witness", &witness.name)]);
    databus.upload_probe("probe");
    (databus, witness)
}

fn only_for(n: u64, action: &str) -> Value {
    json!({"do": action, "when": {"field": "$.n", "equals": n}})
}

#[test]
fn rules_and_a_plugin_that_arrive_over_http_route_between_two_clusters() {
    let route = Route::new(2);
    let databus = Databus::serve();
    let rule = route
        .rule()
        .when("$.n >= 500")
        .step(
            "probe",
            json!({"do": "filter", "field": "$.odd", "equals": true}),
        )
        .step("probe", json!({"do": "tag", "tag": "seen"}));

    databus.put(&Document::team());
    databus.upload_probe("probe");
    for document in [route.source(), route.destination(), rule] {
        databus.put(&document);
    }
    databus.await_caught_up();
    route.input.send_numbered(0..1000);

    route.output.expect_once((501..1000).step_by(2));
    assert!(
        route
            .output
            .contents()
            .iter()
            .all(|record| record.json()["tag"] == "seen")
    );
    assert!(
        databus
            .http(Method::GET, "/metrics", "")
            .contains(&route.input.name)
    );
}

#[test]
fn a_plugin_can_emit_many_events_and_steer_them_with_a_variable() {
    let route = Route::new(1);
    let (databus, _) = run_with_probe(&route);
    databus.apply([route
        .rule()
        .step("probe", json!({"do": "emit", "copies": 3}))
        .step(
            "probe",
            json!({"do": "variable", "name": "which", "field": "$.copy"}),
        )
        .with("to.0.key", "copy-{var.which}")]);

    route.input.send(["{}"]);

    let records = route.output.read(3);
    for (copy, record) in records.iter().enumerate() {
        assert_eq!(record.json(), json!({"copy": copy}));
        assert_eq!(record.key, Some(format!("copy-{copy}").into()));
    }
    let ids = records.iter().map(|record| record.header("databus-id"));
    assert_eq!(BTreeSet::from_iter(ids).len(), 3);
}

#[test]
fn a_rejected_event_is_a_letter_unless_the_step_drops_it() {
    let route = Route::new(1);
    let (databus, _) = run_with_probe(&route);
    let mut reject = only_for(3, "reject");
    reject["reason"] = "three is unlucky".into();
    databus.apply([route
        .rule()
        .step("probe", only_for(1, "reject"))
        .with("steps.0.on_reject", "drop")
        .step("probe", reject)]);

    route.input.send_numbered(0..5);

    route.output.expect_once([0, 2, 4]);
    assert_cause(&route.input.dead_letters().read(1)[0], "three is unlucky");
}

#[test]
fn each_kind_of_crash_costs_only_its_event_and_the_owner_sees_why() {
    let crashes = [
        ("loop", "time"),
        ("wait", "time"),
        ("exhaust-memory", "memory"),
        ("overflow-stack", "stack"),
        ("panic", "the probe was told to panic"),
        ("emit-gigabyte", "MiB"),
        ("trap", "aborted"),
    ];
    let victim = |kind: usize| 100 * (kind as u64 + 1);
    let route = Route::new(1);
    let (databus, witness) = run_with_probe(&route);
    let steps = crashes.iter().enumerate();
    databus.apply([steps.fold(route.rule(), |rule, (kind, (action, _))| {
        let mut config = only_for(victim(kind), action);
        config["ms"] = 3_600_000.into();
        rule.step("probe", config)
    })]);
    let before = databus.process.peak_memory();

    route.input.send_numbered(0..1000);

    let victims: Vec<_> = (0..crashes.len()).map(victim).collect();
    witness.expect_once(0..1000);
    route
        .output
        .expect_once((0..1000).filter(|n| !victims.contains(n)));
    let letters = route.input.dead_letters();
    letters.expect_once(victims);
    for (letter, (_, cause)) in letters.contents().iter().zip(crashes) {
        assert_cause(letter, cause);
    }
    let listed = databus.cli(&["dead-letters", "list", "growth/all"]);
    assert!(listed.contains("told to panic"), "{listed}");
    let growth = databus.process.peak_memory() - before;
    assert!(growth < 500, "memory grew by {growth} MiB");
}

#[test]
fn a_trap_on_one_event_in_a_thousand_never_holds_the_rule() {
    let route = Route::new(2);
    let (databus, _) = run_with_probe(&route);
    let trap = json!({"do": "trap", "when": {"field": "$.of", "equals": 999}});
    databus.apply([route.rule().step("probe", trap)]);

    route.input.send((0..30_000).map(|n| Record {
        partition: n % 2,
        ..json!({"n": n, "from": n % 2, "of": n % 1000}).into()
    }));

    route
        .output
        .expect_once((0..30_000).filter(|n| n % 1000 != 999));
    route
        .input
        .dead_letters()
        .expect_once((999..30_000).step_by(1000));
    databus.await_caught_up();
}

#[test]
fn a_plugin_that_always_crashes_holds_its_rule_without_a_flood_of_letters() {
    let route = Route::new(1);
    let (databus, witness) = run_with_probe(&route);
    databus.apply([route.rule().step("probe", json!({"do": "panic"}))]);

    route.input.send_numbered(0..2000);
    witness.expect_once(0..2000);
    databus.await_held("all", "told to panic");
    databus.apply([route.rule().step("probe", json!({}))]);
    databus.await_caught_up();

    let letters = route.input.dead_letters().contents().len() as u64;
    // Twenty, and one for each probe since. Those that a thread met further ahead count towards
    // the twenty, but stay in the backlog.
    assert!((1..40).contains(&letters), "{letters} letters");
    route.output.expect_once(letters..2000);
}

#[test]
fn a_slow_plugin_delays_only_its_own_rule() {
    let route = Route::new(2);
    let (databus, witness) = run_with_probe(&route);
    databus.apply([route.rule().step("probe", json!({"do": "wait", "ms": 20}))]);

    // The plugin would need ten minutes for these, which is longer than any test waits.
    route.input.send_numbered(0..30_000);
    witness.expect_once(0..30_000);
    databus.await_state("all", "catching_up");
    databus.apply([route.rule().step("probe", json!({}))]);

    route.output.expect_once(0..30_000);
}

#[test]
fn a_slow_plugin_on_one_partition_keeps_its_order_though_threads_share_the_work() {
    let route = Route::new(1);
    let (databus, _) = run_with_probe(&route);
    let second = route.second_output();
    let rule = route.rule().step("probe", json!({"do": "wait", "ms": 1}));
    let rule = rule.step("probe", only_for(1500, "reject"));
    let exact = route.destination().with("name", "exact");
    databus.apply([
        exact.with("exactly_once", true),
        rule.to("exact", &second.name),
    ]);

    route.input.send_numbered(0..4000);

    for output in [&route.output, &second] {
        output.expect_once((0..4000).filter(|&n| n != 1500));
    }
    assert!(databus.metric("events_reread") > 0, "it never fell behind");
}

#[test]
fn a_flood_of_logs_is_thinned_and_the_owner_can_read_the_rest() {
    let route = Route::new(1);
    let (databus, _) = run_with_probe(&route);
    databus.apply([route.rule().step("probe", json!({"do": "flood-log"}))]);

    route.input.send_numbered(0..20);

    route.output.expect_once(0..20);
    let logs = || databus.cli(&["plugin", "logs", "growth/probe"]);
    let logs = eventually(logs, |logs| logs.contains("flood"));
    assert!(logs.len() + databus.process.log().len() < 2 << 20);
}

#[test]
fn an_upgrade_and_a_rollback_under_load_deliver_each_event_by_one_version() {
    let route = Route::new(1);
    let (databus, _) = run_with_probe(&route);
    let using = |plugin| route.rule().step(plugin, json!({"do": "tag", "tag": 0}));
    let await_build = |build: u32| {
        let is_last = |record: &Record| record.json()["build"] == build;
        route
            .output
            .read_until(|records| records.last().is_some_and(is_last));
    };
    databus.apply([using("probe")]);
    let traffic = Traffic::numbered(&route.input, 1000);

    await_build(1);
    databus.upload_probe("probe-upgraded");
    databus.apply([using("probe@2")]);
    await_build(2);
    let refusal = databus.refusal(&["delete", "plugin", "growth/probe@2"]);
    assert!(refusal.contains("growth/all"), "{refusal}");
    databus.apply([using("probe@1")]);
    await_build(1);

    route.output.expect_once(traffic.stop());
    let records = route.output.contents();
    let mut builds: Vec<_> = records
        .iter()
        .map(|record| record.json()["build"].take())
        .collect();
    builds.dedup();
    assert_eq!(builds, [1, 2, 1]);
}
