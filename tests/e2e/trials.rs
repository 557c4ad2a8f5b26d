//! `preview`, `explain`, `tap`, `top` and `schema`, against real Kafka.

use databus_testkit::{
    Client, Document, Method, Record, Route, TEAM, Traffic, eventually, numbered, padded, printed,
    run,
};
use serde_json::{Value, json};

/// What a command says about these documents as JSON, or its message if it fails.
pub fn with_draft(
    client: &Client,
    arguments: &[&str],
    draft: &[Document],
) -> Result<Value, String> {
    let mut command = client.command(arguments);
    let input = serde_json::to_vec(draft).unwrap();
    let output = run(command.args(["-f", "-", "-o", "json"]), &input);
    serde_json::from_slice(&output.stdout).map_err(|_| printed(&output))
}

pub fn tapped(client: &Client, what: &str, count: usize) -> Vec<Value> {
    let lines = client.cli(&[
        "tap",
        what,
        "-n",
        &count.to_string(),
        "--for",
        "2m",
        "-o",
        "json",
    ]);
    let messages = Vec::from_iter(lines.lines().map(|line| line.parse().unwrap()));
    assert_eq!(messages.len(), count);
    messages
}

pub fn pick<const N: usize>(from: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| from[name].clone()).collect()
}

#[test]
fn a_preview_runs_a_draft_on_the_latest_events_and_stores_nothing() {
    let route = Route::new(2);
    let now = jiff::Timestamp::now().as_millisecond();
    // One a second, up to now.
    route.input.send((0..3000).map(|n| Record {
        timestamp: Some(now - (3000 - n as i64) * 1000),
        ..numbered(n, 2)
    }));
    let databus = route.run_rules([route.rule().when("$.n >= 2400 && $.n < 2700")]);
    databus.upload_probe("probe");
    let viewer = databus.as_team(TEAM, "viewer");
    let only = |n: u64, action| json!({"do": action, "when": {"field": "$.n", "equals": n}});
    let draft = (route.rule().when("$.n >= 2500"))
        .step("probe", only(2500, "tag"))
        .step("probe", only(2501, "drop"))
        .step("probe", only(2999, "trap"));

    let preview = with_draft(&viewer, &["preview"], &[draft]).unwrap();

    let counts = [
        "sampled",
        "matched",
        "share",
        "delivered",
        "dropped",
        "rejected",
    ];
    assert_eq!(pick(&preview, counts), json!([1000, 500, 0.5, 498, 1, 1]));
    let steps = preview["steps"].as_array().unwrap();
    let counted = |step| pick(step, ["events", "passed", "dropped", "rejected"]);
    assert_eq!(
        Value::from_iter(steps.iter().map(counted)),
        json!([[500, 500, 0, 0], [500, 499, 1, 0], [499, 498, 0, 1]])
    );
    assert!(
        steps
            .iter()
            .all(|step| step["microseconds"].as_f64() > Some(0.0))
    );
    let changes = &preview["changes"];
    assert_eq!(
        pick(changes, ["gained", "lost", "altered"]),
        json!([300, 100, 2])
    );
    let tagged = changes["examples"].as_array().unwrap().iter();
    let tagged = tagged.filter(|it| it["effect"]["outputs"][0]["value"]["build"] == 1);
    assert_eq!(tagged.count(), 1);
    let rate = preview["per_second"]["matched"].as_f64().unwrap();
    assert!((0.4..=0.51).contains(&rate), "{rate}");
    assert_eq!(preview["warnings"], json!([]));
    let stored = viewer.json(&["preview", "growth/all", "-n", "500"]);
    assert_eq!(
        pick(&stored, ["sampled", "matched", "changes"]),
        json!([500, 200, null])
    );

    let slips = route
        .rule()
        .when("$.odd && $.absent != 1 && ($.n == '1' || $.n != null)");
    let preview = with_draft(&viewer, &["preview"], &[slips]).unwrap();
    let warnings = preview["warnings"].as_array().unwrap().iter();
    let mut kinds = Vec::from_iter(warnings.map(|it| it["kind"].as_str().unwrap()));
    kinds.sort_unstable();
    assert_eq!(
        kinds,
        [
            "bare_boolean",
            "often_missing",
            "type_mismatch",
            "unknown_path"
        ]
    );
    let outside = with_draft(
        &viewer,
        &["preview"],
        &[route.rule_to("new", "payments.in")],
    );
    assert!(outside.unwrap_err().contains("outside the grant"));
}

#[test]
fn explain_names_the_clause_and_the_value_for_given_and_stored_events() {
    let route = Route::new(1);
    route
        .input
        .send([r#"{"app":"web","n":12345678901234567890123}"#, "{"]);
    let rule = (route.rule().when(json!([{"app": ["web"]}, "$.n < 5"])))
        .with("meta", json!({"headers": {"region": ["eu"]}}))
        .step("builtin/allowlist", json!({"field": "$.n", "allow": [1]}));
    let viewer = route.run_rules([rule]);
    let explain = |rest: &[&str]| viewer.json(&[&["explain", "growth/all"], rest].concat());
    let at = |offset| format!("{}[0]@{offset}", route.input.name);

    let stored = explain(&[&at(0)]);
    assert_eq!(
        pick(&stored["when"][1], ["clause", "holds"]),
        json!([r#"{"app":["web"]}"#, true])
    );
    let seen = json!([{"path": "$.n", "values": ["12345678901234567890123"]}]);
    assert_eq!(
        pick(&stored["when"][2], ["holds", "seen"]),
        json!([false, seen])
    );
    assert_eq!(
        stored["meta"][0]["seen"],
        json!([{"path": "$.headers.region", "values": []}])
    );
    assert_eq!(explain(&[&at(1)])["effect"]["outcome"], "undecodable");
    assert!(
        viewer
            .refusal(&["explain", "growth/all", &at(2)])
            .contains(&at(2))
    );

    let effect = |event| explain(&[event, "--header", "region=eu"])["effect"].clone();
    let dropped = effect(r#"{"app":"web","n":2}"#);
    assert_eq!(
        pick(&dropped, ["outcome", "dropped_by"]),
        json!(["dropped", 1])
    );
    assert_eq!(
        effect(r#"{"app":"web","n":1}"#)["outputs"][0]["topic"],
        route.output.name
    );
}

#[test]
fn a_tap_needs_no_router_and_misses_nothing_of_a_quiet_source() {
    let route = Route::new(2);
    let folder = tempfile::TempDir::new().unwrap();
    let database = format!("sqlite://{}/db", folder.path().display());
    let api = databus_testkit::Databus::start("api", &database);
    let odd = route
        .rule_to("odd", "growth.{$.from}")
        .when("$.odd == true");
    api.apply_with(route.documents().into_iter().chain([odd]), &[]);
    route.input.send_numbered(0..10);
    let poll = |after: &str| -> Value {
        let path = format!("/api/v1/sources/{}/tap?after={after}", route.input.name);
        api.http(Method::GET, &path, "").parse().unwrap()
    };

    let first = poll("");
    route.input.send_numbered(10..14);
    let second = poll(first["next"].as_str().unwrap());

    assert_eq!(first["messages"], json!([]));
    let messages = second["messages"].as_array().unwrap().iter();
    let mut numbers = Vec::from_iter(messages.map(|it| it["value"]["n"].as_u64().unwrap()));
    numbers.sort_unstable();
    assert_eq!(
        (numbers, &second["skipped"]),
        (vec![10, 11, 12, 13], &json!(false))
    );
    let flood = poll("0.0");
    route.input.send_numbered(14..1000);
    let flood = poll(flood["next"].as_str().unwrap());
    assert_eq!(
        (
            flood["messages"].as_array().unwrap().len(),
            &flood["skipped"]
        ),
        (50, &json!(true))
    );

    let _traffic = Traffic::numbered(&route.input, 100);
    for message in tapped(&api, "growth/odd", 5) {
        assert_eq!(
            pick(&message, ["destination", "topic"]),
            json!(["analytics", "growth.1"])
        );
    }
}

#[test]
fn top_counts_each_event_once_for_each_rule() {
    let route = Route::new(1);
    let (odd, twice) = ("$.odd == true", route.second_output());
    let databus = route.run_rules([
        route
            .rule_to("twice", &twice.name)
            .to("analytics", &twice.name)
            .when(odd),
        (route.rule_to("dropping", &twice.name).when(odd))
            .step("builtin/allowlist", json!({"field": "$.n", "allow": [-1]})),
        route.rule_to("rejecting", "growth.{$.absent}").when(odd),
        route.rule_to("idle", &twice.name).when("$.n == -1"),
    ]);
    let viewer = databus.as_team(TEAM, "viewer");
    let _traffic = Traffic::numbered(&route.input, 400);

    // Each rate as a number of half the source's events.
    let in_halves = || {
        let (top, mut rows) = (viewer.json(&["top"]), serde_json::Map::new());
        assert_eq!(top["sources"], json!([]));
        for row in top["rules"].as_array().unwrap() {
            let rate = |name| row[name].as_f64().unwrap();
            let half = (rate("matched") + rate("unmatched")) / 2.0;
            let names = ["matched", "delivered", "dropped", "rejected", "unmatched"];
            let halves = names.map(|name| (rate(name) / half).round() as u64);
            rows.insert(row["rule"].as_str().unwrap().into(), json!(halves));
        }
        Value::from(rows)
    };
    let expected = json!({
        "growth/twice": [1, 2, 0, 0, 1], "growth/dropping": [1, 0, 1, 0, 1],
        "growth/rejecting": [1, 0, 0, 1, 1], "growth/idle": [0, 0, 0, 0, 2],
    });
    eventually(in_halves, |rows| *rows == expected);
    let source = || pick(&databus.json(&["top"])["sources"][0], ["read", "unmatched"]);
    let unmatched = |it: &Value| it[1].as_f64().unwrap() / it[0].as_f64().unwrap();
    eventually(source, |it| (0.45..0.55).contains(&unmatched(it)));
}

#[test]
fn a_proposed_schema_accepts_its_sample_and_rejects_a_stranger() {
    let route = Route::new(1);
    route.input.send([
        r#"{"id":1,"user-name":"a","price":1,"items":[{"sku":"x"},{"sku":"y","n":2}]}"#,
        r#"{"id":2,"user-name":null,"price":1.5,"items":[]}"#,
        "not JSON",
    ]);
    let (databus, source) = (route.run(), &*route.input.name);

    let described = databus.json(&["schema", source]);
    let schema = databus.json(&["schema", source, "--json-schema"]);

    assert_eq!(pick(&described, ["sampled", "unreadable"]), json!([2, 1]));
    let fields = described["fields"].as_array().unwrap().iter();
    let expected = json!([
        ["$.id", ["integer"], 1.0],
        ["$.items", ["array"], 1.0],
        ["$.items[*]", ["object"], 0.5],
        ["$.items[*].n", ["integer"], 0.5],
        ["$.items[*].sku", ["string"], 0.5],
        ["$.price", ["number"], 1.0],
        ["$[\"user-name\"]", ["null", "string"], 1.0],
    ]);
    assert_eq!(
        Value::from_iter(fields.map(|it| pick(it, ["path", "types", "presence"]))),
        expected
    );
    assert!(
        databus
            .cli(&["schema", source, "--columns"])
            .contains("name: user_name")
    );
    let checked = [route
        .rule()
        .step("builtin/json-schema", json!({"schema": schema}))];
    let preview = with_draft(&databus, &["preview"], &checked).unwrap();
    assert_eq!(
        pick(&preview, ["delivered", "rejected", "undecodable"]),
        json!([2, 0, 1])
    );
    let stranger = r#"{"id":3,"user-name":"b","price":2,"items":[{"n":1}]}"#;
    let explained = with_draft(&databus, &["explain", "growth/all", stranger], &checked).unwrap();
    assert_eq!(explained["effect"]["outcome"], "rejected");
}

#[test]
fn no_trial_gives_a_secret_value_away() {
    const SECRET: &str = "a-long-and-secret-pepper";
    let route = Route::new(1);
    route.input.send([r#"{"email":"a"}"#]);
    let value = json!({"kind": "Value", "team": TEAM, "name": "pepper", "secret": true});
    let (value, pepper) = (Document(value), json!({"$value": "pepper"}));
    let jq = |program| json!({"program": program, "args": {"pepper": pepper}});
    let stored = route.rule().step("builtin/jq", jq(". + {pepper: $pepper}"));
    let databus = route.run_rules([value.clone().with("value", SECRET), stored.clone()]);
    let [viewer, editor] = ["viewer", "editor"].map(|role| databus.as_team(TEAM, role));
    let preview = |draft: &[Document]| with_draft(&editor, &["preview"], draft);

    let guessing = with_draft(&viewer, &["preview"], std::slice::from_ref(&stored));
    assert!(guessing.unwrap_err().contains("takes an editor"));
    let shown = preview(&[stored.clone().when("$.email")]).unwrap();
    assert_eq!(
        shown["examples"][0]["effect"]["outputs"][0]["value"]["pepper"],
        "<secret>"
    );
    let spelling = route.rule().step("builtin/jq", jq("$pepper | explode"));
    let appended = stored.step("builtin/jq", json!({"program": ".pepper | explode"}));
    let placeholder = value.clone().with("value", "<redacted>");
    for draft in [
        &[spelling.clone()][..],
        &[appended],
        &[spelling.clone(), placeholder],
    ] {
        assert!(preview(draft).unwrap_err().contains("stand-in"));
    }
    let stand_in = preview(&[spelling, value.with("value", "x")]).unwrap();
    assert!(stand_in["delivered"] == 1 && !stand_in.to_string().contains(SECRET));
    let hashing = json!({"fields": ["$.email"], "hash_key": pepper});
    assert_eq!(
        preview(&[route.rule().step("builtin/mask", hashing)]).unwrap()["delivered"],
        1
    );

    let test = json!({"tests": [{"event": {}, "expect": "delivered", "outputs": [{"value": 1}]}]});
    let report = editor.http(
        Method::POST,
        "/api/v1/teams/growth/rules/all/test",
        test.to_string(),
    );
    assert!(
        report.contains("\"failed\":1") && !report.contains(SECRET),
        "{report}"
    );
}

#[test]
fn a_preview_shows_the_events_that_a_file_target_would_refuse() {
    let (route, lake) = (Route::new(1), tempfile::TempDir::new().unwrap());
    route.input.send([r#"{"n":1}"#, r#"{"n":"many"}"#]);
    let files = json!({"url": format!("file://{}", lake.path().display())});
    let lake = json!({"kind": "Destination", "name": "lake", "files": files, "teams": [TEAM]});
    let databus = route.run_rules([Document(lake)]);
    let draft = |kind| {
        let columns = json!([{"name": "n", "from": "$.n", "type": kind}]);
        let target = json!({"destination": "lake", "path": "growth/n", "format": "parquet", "columns": columns});
        with_draft(&databus, &["preview"], &[route.rule().with("to", [target])])
    };

    let preview = draft("int64").unwrap();

    assert_eq!(pick(&preview, ["delivered", "rejected"]), json!([1, 1]));
    assert_eq!(
        preview["examples"][1]["effect"]["outputs"][0]["path"],
        "growth/n"
    );
    assert!(draft("decimal").unwrap_err().contains("precision"));
}

#[test]
fn a_sample_of_large_events_is_of_the_latest_that_fit() {
    let route = Route::new(1);
    route.input.send((0..700).map(|n| padded(n, 1, 100_000)));
    let databus = route.run_rules([route.rule().when("$.n < 0")]);

    let preview = with_draft(&databus, &["preview"], &[route.rule().when("$.n >= 600")]).unwrap();

    assert_eq!(preview["matched"], 100);
    assert!(
        (300..400).contains(&preview["sampled"].as_u64().unwrap()),
        "{}",
        preview["sampled"]
    );
    assert_eq!(preview["examples"][0]["event"]["truncated"], true);
}
