//! A team works with its own token, within what it is granted.

use std::{fs, process::Command};

use databus_testkit::{
    Client, Databus, Document, Kafka, Route, TEAM, command, eventually, printed, run, succeed,
};
use serde_json::{Value, json};

/// The exit code, and what it printed.
fn with_input(
    client: &Client,
    arguments: &[&str],
    documents: &[Document],
) -> (Option<i32>, String) {
    let input = serde_json::to_vec(documents).unwrap();
    let output = run(client.command(arguments).args(["-f", "-"]), &input);
    (output.status.code(), printed(&output))
}

#[test]
fn no_field_value_steers_an_event_outside_the_grant() {
    let route = Route::new(1);
    let theirs = ["payments.in", "growth-x.in", "growthx", "Growth.in"];
    let theirs = theirs.map(|prefix| Kafka::b().fresh(prefix).create(1));
    let destination = route.destination().with("create_topics", true);
    let databus = Databus::running([route.source(), destination]);
    let editor = databus.as_team(TEAM, "editor");
    editor.apply([route.rule_to("steered", "{$.to}")]);

    let (own, other) = (&route.output.name, &theirs[0].name);
    let mut values = Vec::from_iter(theirs.iter().map(|topic| json!(topic.name)));
    values.extend([
        json!(format!("{own}/../{other}")),
        json!(format!("{own},{other}")),
        json!(format!("{other}\0{own}")),
        json!(format!("{other}\n{own}")),
        json!(format!("{other}.{own}")),
        json!([own, other]),
        json!("growth.*"),
        json!("databus.progress"),
        json!(""),
    ]);
    let mut events = Vec::from_iter(values.iter().map(|to| json!({"to": to}).to_string()));
    events.push(format!(r#"{{"to":"{own}","to":"{other}"}}"#));
    let granted = json!({"to": own}).to_string();
    route
        .input
        .send(events.iter().chain([&granted]).map(String::as_str));

    route.output.expect(&[&granted]);
    route.input.dead_letters().read(events.len());
    theirs.iter().for_each(|topic| topic.expect(&[]));
    let letters = editor.json(&["dead-letters", "list", "growth/steered"]);
    assert_eq!(letters["letters"].as_array().unwrap().len(), events.len());
}

#[test]
fn a_withdrawn_grant_stops_a_rule_and_it_catches_up_once_the_grant_is_back() {
    let route = Route::new(1);
    let (databus, mut sent) = (route.run(), 0);
    let viewer = databus.as_team(TEAM, "viewer");
    for granted in [route.source(), route.destination()] {
        databus.apply([granted.clone().with("teams", json!([]))]);
        route.input.send_numbered(sent..sent + 10);

        viewer.await_held("all", "not granted");
        eventually(|| viewer.lane("all"), |lane| lane.lags_by(10));
        route.output.expect_once(0..sent);

        databus.apply([granted]);
        sent += 10;
        route.output.expect_once(0..sent);
    }
}

#[test]
fn rules_kept_in_files_are_compared_pruned_and_rolled_back() {
    let route = Route::new(1);
    let rule = |name| route.rule_to(name, "growth.out");
    let theirs = route
        .rule_to("old", "payments.out")
        .with("team", "payments");
    let databus = Databus::serve();
    let setting = [
        Document::team(),
        Document::team().with("name", "payments"),
        route.source().with("teams", [TEAM, "payments"]),
        route.destination().with("teams", [TEAM, "payments"]),
    ];
    databus.apply_with(
        setting
            .into_iter()
            .chain([theirs, rule("old"), rule("kept")]),
        &[],
    );
    let (editor, viewer) = (
        databus.as_team(TEAM, "editor"),
        databus.as_team(TEAM, "viewer"),
    );
    let files = [rule("kept").when("$.n == 1")];
    let names = |client: &Client| client.json(&["get", "rules"]).as_array().unwrap().len();

    assert_eq!(with_input(&viewer, &["diff"], &[rule("kept")]).0, Some(0));
    assert_eq!(
        with_input(&viewer, &["diff"], &[rule("kept").when("$.n = 1")]).0,
        Some(2)
    );
    let (code, difference) = with_input(&viewer, &["diff", "--prune"], &files);
    assert_eq!(code, Some(1));
    for line in [
        "+when: ",
        "--- rule growth/old (stored)\n+++ /dev/null",
        "2 differences",
    ] {
        assert!(difference.contains(line), "{difference}");
    }

    assert_eq!(with_input(&viewer, &["apply"], &files).0, Some(1));
    let foreseen = editor.apply_with(files.clone(), &["--prune", "--dry-run"]);
    assert!(foreseen.contains("rule growth/old deleted"), "{foreseen}");
    assert_eq!(names(&databus), 3);
    let page = databus.json(&["get", "rules", "--limit", "1", "--after", "growth/kept"]);
    assert_eq!((&page[0]["name"], &page[1]), (&json!("old"), &Value::Null));
    editor.apply_with(files, &["--prune", "--unchanged-since", "1"]);
    assert_eq!((names(&databus), names(&editor)), (2, 1));
    let (code, late) = with_input(
        &editor,
        &["apply", "--unchanged-since", "1"],
        &[rule("kept")],
    );
    assert!(
        code == Some(1) && late.contains("by token:growth/"),
        "{late}"
    );

    assert!(
        viewer
            .cli(&["history", "growth/kept"])
            .contains("when $.n == 1")
    );
    editor.cli(&["rollback", "growth/kept"]);
    editor.cli(&["rollback", "growth/old"]);
    assert_eq!(
        with_input(&viewer, &["diff", "--prune"], &[rule("kept"), rule("old")]).0,
        Some(0)
    );
    assert!(
        viewer
            .cli(&["audit"])
            .contains("rolled back rule growth/old to revision 1")
    );
    for arguments in [
        &["get"][..],
        &["get", "-o", "yaml"],
        &["audit"],
        &["status"],
        &["whoami"],
    ] {
        let shown = editor.cli(arguments);
        let hidden = [
            "payments",
            &route.input.kafka.brokers,
            &route.output.kafka.brokers,
        ];
        assert!(
            shown.contains(TEAM) && !hidden.iter().any(|word| shown.contains(word)),
            "{shown}"
        );
    }

    let tokens = editor.json(&["token", "list", TEAM]);
    editor.cli(&["token", "revoke", TEAM, tokens[1]["id"].as_str().unwrap()]);
    assert!(viewer.refusal(&["get"]).contains("revoked"));
    assert!(!databus.process.log().contains(&editor.token));
}

#[test]
fn the_examples_of_grants_and_quotas_apply() {
    let folder = tempfile::TempDir::new().unwrap();
    let mut api = command(&["api"]);
    api.current_dir(&folder)
        .env("PEPPER", "a long and random text");
    let databus = Databus::launch(api);
    databus.put(&Document::team().with("name", "payments"));
    for block in include_str!("../../docs/access.md")
        .split("```yaml\n")
        .skip(1)
    {
        let (yaml, _) = block.split_once("```").unwrap();
        succeed(&mut databus.command(&["apply", "-f", "-"]), yaml.as_bytes());
    }
    let seen = databus.as_team(TEAM, "viewer").cli(&["get"]);
    assert!(
        seen.contains("when $.app == 'shop' through builtin/mask"),
        "{seen}"
    );
    assert!(seen.contains("up to 5,000 rules"), "{seen}");
}

#[test]
fn the_descriptions_for_other_tools_need_no_server() {
    let printed = |arguments| succeed(&mut command(arguments), b"");
    let parsed = |arguments| serde_json::from_slice::<Value>(&printed(arguments)).unwrap();
    let paths = &parsed(&["openapi"])["paths"];
    assert!(paths["/api/v1/teams/{team}/tokens"]["post"]["requestBody"].is_object());
    assert!(parsed(&["json-schema"])["definitions"]["Step"].is_object());

    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, printed(&["completions", "bash"])).unwrap();
    let complete = r#". "$0"; COMP_WORDS=(databus rollb); COMP_CWORD=1
                      _databus databus rollb databus; echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    assert_eq!(
        succeed(bash.args(["-c", complete]).arg(script.path()), b""),
        b"rollback\n"
    );
}
