//! Over a running quota, a team's rules fall behind. They lose nothing and delay no one else.

use databus_testkit::{Databus, Document, Route, Topic, eventually};
use serde_json::json;

/// Runs beside a second team, whose rule copies every event to the topic that is returned.
fn run_beside_another_team(route: &Route, team: Document) -> (Databus, Topic) {
    let witness = route.second_output();
    let anywhere = |team| json!({"name": team, "allow": ["*"]});
    let databus = Databus::running([]);
    databus.apply([
        team,
        Document::team().with("name", "billing"),
        route.source().with("teams", ["growth", "billing"]),
        (route.destination()).with("teams", ["growth", "billing"].map(anywhere)),
        (route.rule_to("witness", &witness.name)).with("team", "billing"),
    ]);
    (databus, witness)
}

fn await_reason(databus: &Databus, quota: &str) {
    eventually(
        || databus.lane("all"),
        |lane| lane.reason.as_ref().is_some_and(|why| why.contains(quota)),
    );
}

#[test]
fn a_team_over_its_bytes_falls_behind_until_the_quota_is_raised() {
    let route = Route::new(2);
    let team = Document::team().with("quotas.delivered_bytes_per_second", 200);
    let (databus, witness) = run_beside_another_team(&route, team);
    databus.apply([route.rule()]);

    route.input.send_numbered(0..10_000);
    witness.expect_once(0..10_000);
    await_reason(&databus, "delivered_bytes_per_second is 200");
    eventually(|| route.output.contents().len(), |&count| count > 80);
    assert!(route.output.contents().len() < 5000);

    databus.apply([Document::team()]);
    route.output.expect_once(0..10_000);
    databus.await_state("all", "live");
}

#[test]
fn a_team_over_its_plugin_time_falls_behind_until_the_quota_is_raised() {
    let route = Route::new(2);
    let team = Document::team().with("quotas.plugin_cpu", 0.001);
    let (databus, witness) = run_beside_another_team(&route, team);
    databus.upload_probe("probe");
    databus.apply([route.rule().step("probe", json!({"do": "wait", "ms": 1}))]);

    route.input.send_numbered(0..2000);
    witness.expect_once(0..2000);
    await_reason(&databus, "plugin_cpu is 0.001");
    assert!(route.output.contents().len() < 1000);

    databus.apply([Document::team()]);
    route.output.expect_once(0..2000);
    databus.await_state("all", "live");
}

#[test]
fn an_event_whose_outputs_outlast_the_live_budget_is_done_again_whole_and_once() {
    let route = Route::new(1);
    let (databus, witness) = run_beside_another_team(&route, Document::team());
    databus.upload_probe("probe");
    databus.apply([route
        .rule()
        .step("probe", json!({"do": "emit", "copies": 20}))
        .step("probe", json!({"do": "wait", "ms": 20}))]);

    route.input.send_numbered(0..3);

    witness.expect_once(0..3);
    route.output.read(3 * 20);
    databus.await_caught_up();
    assert_eq!(route.output.expect_at_least_once(0..3), 3 * 19);
}
