//! What a team's token can do with grants and quotas, and what it cannot find out.

use super::*;

const OTHERS: &str = "[
    {kind: Team, name: u},
    {kind: Source, name: theirs, kafka: {brokers: 'b:1'}, topics: [in], teams: [u]},
    {kind: Destination, name: theirs, kafka: {brokers: 'b:1'}, teams: [u]},
    {kind: Value, team: u, name: theirs, value: 1},
    {kind: Rule, team: u, name: theirs, source: theirs, to: [{destination: theirs, topic: u.x}]},
]";

/// The operator, and an editor of team `t`.
async fn two_teams() -> (Server, Server) {
    let server = Server::start().await;
    server.ok("POST apply", OTHERS).await;
    let editor = server.as_team("t", "editor").await;
    (server, editor)
}

/// A list of the one document of a rule of team `t`.
fn listed(name: &str, fields: Value) -> Value {
    let mut document = rule(fields);
    (document["kind"], document["team"], document["name"]) =
        ("Rule".into(), "t".into(), name.into());
    json!([document])
}

#[tokio::test]
async fn a_token_is_shown_once_kept_as_a_hash_and_ends_when_revoked() {
    let server = Server::start().await;
    let url = format!("{}/api/v1/teams/t/tokens", server.url);
    let untyped = server
        .http
        .post(url)
        .bearer_auth(TOKEN)
        .body(r#"{"role": "viewer", "name": "ci"}"#);
    let (_, made) = answer(untyped).await;
    let viewer = server.with_token(text(&made["token"]));
    assert_eq!(viewer.get("whoami").await["teams"], json!({"t": "viewer"}));

    for file in std::fs::read_dir(server._folder.path()).unwrap() {
        let mut grep = std::process::Command::new("grep");
        let found = grep
            .args(["-qF", &viewer.token])
            .arg(file.unwrap().path())
            .status();
        assert_eq!(found.unwrap().code(), Some(1));
    }
    let listed = server.get("teams/t/tokens").await;
    assert_eq!(
        (&listed[0]["name"], &listed[0]["token"]),
        (&json!("ci"), &Value::Null)
    );

    server
        .ok(&format!("DELETE teams/t/tokens/{}", text(&made["id"])), "")
        .await;
    viewer.refused("GET whoami", "", 401, "revoked").await;
    for life in ["0s", "3651d", "soon"] {
        let wanted = json!({"role": "viewer", "expires_in": life});
        server.refused("POST teams/t/tokens", wanted, 422, "").await;
    }
}

#[tokio::test]
async fn what_is_not_granted_looks_the_same_as_what_does_not_exist() {
    let (_, editor) = two_teams().await;
    let step = json!({"plugin": "builtin/jq", "config": {"$value": "NAME"}});
    let documents = [
        listed("r", json!({"source": "NAME"})),
        listed(
            "r",
            json!({"to": [{"destination": "NAME", "topic": "u.x"}]}),
        ),
        listed("r", json!({"steps": [step]})),
        json!([{"kind": "Source", "name": "NAME", "kafka": {"brokers": "b:1"}, "topics": ["in"]}]),
        json!([{"kind": "Value", "team": "u", "name": "NAME", "value": 1}]),
    ];
    let mut requests = vec![
        ("GET sources/NAME", Value::Null),
        ("GET destinations/NAME", Value::Null),
        ("GET teams/u/rules/NAME", Value::Null),
        (
            "POST delete",
            json!([{"kind": "Source", "team": "t", "name": "NAME"}]),
        ),
        (
            "POST delete",
            json!([{"kind": "Rule", "team": "u", "name": "NAME"}]),
        ),
    ];
    for line in ["POST apply", "POST apply?dry_run=true", "POST diff"] {
        requests.extend(documents.iter().map(|body| (line, body.clone())));
    }
    for (line, body) in requests {
        let reply = async |name| {
            let (line, body) = (
                line.replace("NAME", name),
                body.to_string().replace("NAME", name),
            );
            let (status, problem) = answer(editor.request(&line, body)).await;
            assert!(status >= 400, "{line}: {problem}");
            problem.to_string().replace(name, "NAME")
        };
        assert_eq!(reply("theirs").await, reply("absent").await);
    }
}

#[tokio::test]
async fn a_team_sees_its_own_grant_and_no_address() {
    let (server, editor) = two_teams().await;
    let teams = json!([{"name": "t", "allow": ["t.*", "orders"]}, "u"]);
    server
        .ok(
            "PUT destinations/d",
            json!({"kafka": {"brokers": "b:1"}, "teams": teams}),
        )
        .await;

    let seen = editor.get("destinations").await;
    let expected = json!([{
        "kind": "Destination", "name": "d", "kafka": {"brokers": REDACTED}, "teams": [teams[0]],
    }]);
    assert_eq!(seen, expected);
    let outside = rule(json!({"to": [{"destination": "d", "topic": "u.{$.a}"}]}));
    editor
        .refused(&format!("PUT {RULE}"), outside, 422, "outside the grant")
        .await;
}

#[tokio::test]
async fn one_foreign_document_keeps_the_whole_apply_out() {
    let (server, editor) = two_teams().await;
    let own = &listed("new", json!({}))[0];
    let raised = json!({"kind": "Team", "name": "t", "quotas": {"rules": 1_000_000}});
    editor
        .refused("POST apply", json!([own, raised]), 403, "only the operator")
        .await;
    let theirs = server.get("teams/u/rules/theirs").await;
    editor
        .refused("POST apply?prune=true", json!([own, theirs]), 403, "team u")
        .await;
    assert_eq!(server.get("status").await["revision"], 2);
}

#[tokio::test]
async fn a_withdrawn_grant_ends_replays_and_hides_plugin_logs() {
    let (server, editor) = two_teams().await;
    let log = json!({
        "at": "2026-05-01T00:00:00Z", "team": "t", "rule": "r", "plugin": "builtin/jq",
        "level": "info", "message": "part of an event"
    });
    let lines = [serde_json::from_value(log.clone()).unwrap()];
    server.store.append_plugin_logs(&lines).await.unwrap();
    let logs = "teams/t/plugins/builtin%2Fjq/logs";
    assert_eq!(editor.get(logs).await, json!([log]));

    server
        .ok(
            "PUT sources/s",
            json!({"kafka": {"brokers": "b:1"}, "topics": ["in"]}),
        )
        .await;

    assert_eq!(editor.get(logs).await, json!([]));
    assert_eq!(server.get(logs).await, json!([log]));
    for start in ["replays", "redrive"] {
        let line = format!("POST {RULE}/{start}");
        editor
            .refused(&line, json!({"from": 0}), 403, "no longer granted")
            .await;
    }
}

#[tokio::test]
async fn a_quota_refuses_what_goes_over_it_and_says_who_can_raise_it() {
    let (server, editor) = two_teams().await;
    let quotas = json!({"rules": 3, "unindexed_conditions": 1, "plugin_bytes": 4});
    server.ok("PUT teams/t", json!({"quotas": quotas})).await;
    let when = |name, condition| listed(name, json!({"when": condition}));

    editor.ok("POST apply", when("a", "$.a != 1")).await;
    for line in ["POST apply", "POST apply?dry_run=true"] {
        editor
            .refused(
                line,
                when("b", "$.a > $.b"),
                422,
                "`quotas.unindexed_conditions`",
            )
            .await;
    }
    editor
        .ok("POST apply", when("b", "$.a > $.b && $.app == 'x'"))
        .await;
    editor
        .refused("POST apply", when("c", "$.a == 1"), 422, "`quotas.rules`")
        .await;
    for line in ["PUT teams/t/plugins/p", "POST teams/t/code"] {
        editor
            .refused(line, "12345", 422, "`quotas.plugin_bytes`")
            .await;
    }
    editor
        .ok("POST apply?prune=true", when("c", "$.a != 2"))
        .await;
}

#[tokio::test]
async fn a_diff_says_that_a_secret_changes_only_to_those_who_may_change_it() {
    let (server, editor) = two_teams().await;
    let viewer = server.as_team("t", "viewer").await;
    let value =
        |text| json!([{"kind": "Value", "team": "t", "name": "v", "value": text, "secret": true}]);
    editor.ok("POST apply", value("hunter2")).await;

    let told = editor.ok("POST diff", value("hunter3")).await;
    assert_eq!(told["differences"][0]["notes"], json!(["a secret changes"]));
    assert!(!told.to_string().contains("hunter"));
    for guess in ["hunter2", "hunter3"] {
        assert_eq!(
            viewer.ok("POST diff", value(guess)).await["differences"],
            json!([])
        );
    }
}
