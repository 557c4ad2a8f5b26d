//! A team whose grant has a `when` and `steps` learns nothing beyond them, by any way.

use databus_testkit::{Databus, Document, Kafka, Record, Route, TEAM, Traffic, eventually};
use serde_json::{Value, json};

use crate::trials::{pick, tapped, with_draft};

/// In every value, key and header that the team must not see.
const HIDDEN: &str = "hidden";

/// Of four events, the team gets the first two. The grant's own step rejects the third.
fn event(n: u64) -> Record {
    let value = match n % 4 {
        2 => json!({"app": "shop", "n": n, "email": HIDDEN, "refused": HIDDEN}),
        3 => json!({"app": HIDDEN, "n": n, HIDDEN: true}),
        _ => json!({"app": "shop", "n": n, "email": HIDDEN}),
    };
    Record {
        headers: vec![("user".into(), Some(HIDDEN.into()))],
        ..Record::from(value).keyed(HIDDEN)
    }
}

fn source(route: &Route) -> Document {
    let refuse = "if .refused then error(.refused) else debug end";
    let mask =
        json!({"fields": ["$.email"], "key": true, "headers": ["user"], "hash_key": "pepper"});
    let steps = json!([
        {"plugin": "builtin/jq", "config": {"program": refuse}},
        {"plugin": "builtin/mask", "config": mask},
    ]);
    let grant = json!({"name": TEAM, "when": "$.app == 'shop'", "steps": steps});
    route.source().with("teams", [grant])
}

#[track_caller]
fn assert_discreet(said: impl ToString) {
    let said = said.to_string();
    assert!(!said.contains(HIDDEN) && !said.contains("pepper"), "{said}");
}

#[test]
fn deliveries_replays_and_dead_letters_hold_only_what_the_grant_lets_through() {
    let route = Route::new(1);
    let guessed = route.second_output();
    let databus = Databus::running([
        source(&route),
        route.destination(),
        route.rule(),
        route
            .rule_to("guess", &guessed.name)
            .when("$.email == 'hidden' || $.n == 5"),
        route.rule_to("failing", "growth.{$}"),
    ]);
    let editor = databus.as_team(TEAM, "editor");

    route.input.send((0..4).map(event));
    route.output.read(2);
    editor.pause("all");
    route.input.send((4..8).map(event));
    assert_eq!(guessed.read(1)[0].json()["n"], 5);
    editor.resume("all");
    editor.cli(&["replay", "growth/all", "--from", "earliest"]);

    let delivered = route.output.read(8);
    assert!(
        delivered
            .iter()
            .all(|it| it.json()["n"].as_u64().unwrap() % 4 < 2)
    );
    assert_discreet(format!("{delivered:?}"));
    let letters = |client: &databus_testkit::Client, of| client.json(&["dead-letters", "list", of]);
    let count = |found: &Value| found["letters"].as_array().unwrap().len();
    assert_discreet(eventually(
        || letters(&editor, "growth/failing"),
        |it| count(it) == 4,
    ));
    let refused = eventually(|| letters(&databus, &route.input.name), |it| count(it) == 2);
    assert!(refused.to_string().contains("the grant of team growth"));
    assert_eq!(count(&letters(&editor, "growth/all")), 0);
    assert_discreet(editor.cli(&["status"]));
    assert_discreet(editor.cli(&["plugin", "logs", "growth/builtin/jq"]));
}

#[test]
fn previews_explanations_taps_and_schemas_see_through_the_grant() {
    let route = Route::new(1);
    route.input.send((0..400).map(event));
    let databus = Databus::running([source(&route), route.destination(), route.rule()]);
    let (viewer, name) = (databus.as_team(TEAM, "viewer"), &*route.input.name);

    for (when, matched) in [("$.email == 'hidden'", 0), ("$.hiden || $.n < 4", 2)] {
        let preview = with_draft(&viewer, &["preview"], &[route.rule().when(when)]).unwrap();
        assert_eq!(
            pick(&preview, ["sampled", "matched"]),
            json!([200, matched])
        );
        assert_discreet(preview);
    }
    assert_discreet(viewer.cli(&["schema", name, "-o", "json"]));
    assert_discreet(databus.cli(&["schema", name, "--team", TEAM]));
    assert!(databus.cli(&["schema", name]).contains(HIDDEN));

    let at = |offset| format!("{name}[0]@{offset}");
    let explained = viewer.json(&["explain", "growth/all", &at(0)]);
    assert_eq!(explained["effect"]["outcome"], "delivered");
    assert_discreet(&explained);
    let refusal = |offset| {
        viewer
            .refusal(&["explain", "growth/all", &at(offset)])
            .replace(&at(offset), "")
    };
    assert_eq!([refusal(2), refusal(3)], [refusal(999), refusal(999)]);
    let guess = viewer.json(&[
        "explain",
        "growth/all",
        r#"{"app":"shop","email":"hidden"}"#,
    ]);
    let hash = explained["event"]["value"]["email"].as_str().unwrap();
    assert!(!guess.to_string().contains(hash));

    let _traffic = Traffic::start(&route.input, 100, event);
    assert_discreet(json!([
        tapped(&viewer, name, 8),
        tapped(&viewer, "growth/all", 8)
    ]));
    let own = || viewer.json(&["top"])["rules"][0].clone();
    let own = eventually(own, |row| row["matched"].as_f64() > Some(0.0));
    assert_eq!(pick(&own, ["rejected", "unmatched"]), json!([0.0, null]));

    databus.apply_with([route.source().with("teams", json!([]))], &[]);
    for command in [
        &["tap", name][..],
        &["tap", "growth/all"],
        &["preview", "growth/all"],
        &["schema", name],
    ] {
        assert_discreet(viewer.refusal(command));
    }
}

#[test]
fn a_team_behind_slow_steps_falls_behind_and_catches_up_in_order() {
    const EVENTS: u64 = 3000;
    let route = Route::new(1);
    let (odd, whole) = (
        route.second_output(),
        Kafka::b().fresh("bank.all").create(1),
    );
    let slow =
        json!({"plugin": "builtin/jq", "config": {"program": "select([range(300)] | add > 0)"}});
    let databus = Databus::running([
        Document::team().with("name", "bank"),
        route
            .source()
            .with("teams", json!(["bank", {"name": TEAM, "steps": [slow]}])),
        route.destination().with("teams", [TEAM, "bank"]),
        route.rule(),
        route.rule_to("odd", &odd.name).when("$.odd == true"),
        route.rule_to("all", &whole.name).with("team", "bank"),
    ]);

    route.input.send_numbered(0..EVENTS);

    whole.expect_once(0..EVENTS);
    route.output.expect_once(0..EVENTS);
    odd.expect_once((1..EVENTS).step_by(2));
    assert!(databus.metric("events_reread") > 0, "it never fell behind");
}

#[test]
fn a_grant_takes_up_its_new_key_without_a_restart() {
    let (route, folder) = (Route::new(1), tempfile::TempDir::new().unwrap());
    let file = folder.path().join("pepper");
    let key = format!("${{file:{}}}", file.display());
    let mask =
        json!({"plugin": "builtin/mask", "config": {"fields": ["$.email"], "hash_key": key}});
    let grant = json!({"name": TEAM, "steps": [mask]});
    std::fs::write(&file, "first").unwrap();
    let source = route.source().with("teams", [grant]);
    let mut databus = Databus::running([source, route.destination(), route.rule()]);
    let sent = std::cell::Cell::new(0);
    let pseudonym = || {
        route.input.send([event(0)]);
        sent.set(sent.get() + 1);
        route.output.read(sent.get()).last().unwrap().json()["email"].clone()
    };
    let first = pseudonym();

    std::fs::write(&file, "second").unwrap();
    let second = eventually(pseudonym, |now| *now != first);

    databus.terminate();
    std::fs::remove_file(&file).unwrap();
    databus.restart();
    let reason = || databus.json(&["status"])["lanes"][0]["reason"].to_string();
    eventually(reason, |why| why.contains("does not load"));
    std::fs::write(&file, "second").unwrap();
    assert_eq!(pseudonym(), second);
}
