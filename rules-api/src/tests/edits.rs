use super::*;

#[tokio::test]
async fn a_rule_is_put_read_and_deleted_at_its_path() {
    let server = Server::start().await;
    let (path, body) = ("teams/t/rules/new", rule(json!({"when": "$.a == 1"})));
    let receipt = server.ok(&format!("PUT {path}"), &body).await;
    let change = json!({"kind": "Rule", "team": "t", "name": "new", "outcome": "created"});
    assert_eq!(receipt, json!({"revision": 2, "changes": [change]}));

    let document = server.get(path).await;
    assert_eq!(
        (&document["kind"], &document["when"]),
        (&json!("Rule"), &body["when"])
    );
    assert_eq!(server.get("rules").await[0], document);
    assert_eq!(
        server.ok(&format!("PUT {path}"), document).await["revision"],
        2
    );

    server.ok(&format!("DELETE {path}"), "").await;
    assert_eq!(server.get("teams/t/rules").await[0]["name"], "r");
    assert_eq!(
        server.get(&format!("{path}/history")).await[1]["author"],
        "operator"
    );
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_field() {
    let server = Server::start().await;
    let to = |topic| rule(json!({"to": [{"destination": "d", "topic": topic}]}));
    let source = |topic| json!({"kafka": {"brokers": "b:1"}, "topics": ["in", topic]});
    for (path, body, field, words) in [
        (RULE, rule(json!({"when": "$.a = 1"})), "when", "=="),
        (RULE, rule(json!({"when": null})), "when", ""),
        (RULE, rule(json!({"to": []})), "to", ""),
        (
            RULE,
            rule(json!({"source": "absent"})),
            "source",
            "does not exist",
        ),
        (
            RULE,
            rule(json!({"steps": [{"plugin": "builtin/absent"}]})),
            "steps[0]",
            "absent",
        ),
        (RULE, to("other.x"), "to[0].topic", "other.x"),
        (RULE, to("t.{$.a"), "to[0].topic", "}"),
        ("sources/s", source("^("), "topics[1]", "unclosed"),
        ("sources/s", source("in.*"), "topics[1]", "starts with ^"),
        (
            "sources/s",
            source("databus.dead.s"),
            "dead_letters.topic",
            "its own",
        ),
        (
            "destinations/d",
            json!({"kafka": {"brokers": "b:x"}}),
            "kafka.brokers",
            "HOST:PORT",
        ),
    ] {
        let problem = server
            .refused(&format!("PUT {path}"), body, 422, words)
            .await;
        assert!(
            text(&problem["mistake"]["field"]).starts_with(field),
            "{problem}"
        );
    }
    assert_eq!(server.store.revision().await.unwrap(), Revision(1));
}

#[tokio::test]
async fn secrets_are_never_returned_and_survive_a_round_trip() {
    let server = Server::start().await;
    let login =
        |password| json!({"brokers": "b:1", "sasl": {"username": "u", "password": password}});
    let source = json!({"kafka": login("${PASSWORD}"), "topics": ["in"], "dead_letters": {"kafka": login("${A}hunter2")}});
    server.ok("PUT sources/x", source).await;
    server
        .ok(
            "PUT teams/t/values/x",
            json!({"value": ["hunter2"], "secret": true}),
        )
        .await;
    for path in [
        "sources",
        "sources/x",
        "sources/x/history",
        "values",
        "teams/t/values/x/history",
    ] {
        assert!(
            !server.get(path).await.to_string().contains("hunter2"),
            "{path}"
        );
    }
    assert!(
        server
            .get("sources/x")
            .await
            .to_string()
            .contains("${PASSWORD}")
    );
    for list in ["sources", "values"] {
        assert_eq!(
            server.ok("POST apply", server.get(list).await).await["revision"],
            3
        );
    }
}

#[tokio::test]
async fn a_value_is_tried_on_the_steps_that_use_it() {
    let server = Server::start().await;
    let put = "PUT teams/t/values/v";
    server.ok(put, json!({"value": ["a"]})).await;
    let config = json!({"field": "$.app", "allow": {"$value": "v"}});
    let steps = json!({"steps": [{"plugin": "builtin/allowlist", "config": config}]});
    server.ok(&format!("PUT {RULE}"), rule(steps)).await;

    server
        .refused(
            put,
            json!({"value": "hunter2"}),
            422,
            "rule t/r: the plugin refuses",
        )
        .await;
    let secret = json!({"value": "hunter2", "secret": true});
    let problem = server.refused(put, secret, 422, "secret").await;
    assert!(!problem.to_string().contains("hunter2"));
    server.ok(put, json!({"value": ["b"]})).await;
    server
        .refused("DELETE teams/t/values/v", "", 409, "in use by rule t/r")
        .await;
}

#[tokio::test]
async fn a_plugin_is_pushed_pinned_and_deleted_by_version() {
    let server = Server::start().await;
    let plugin = "teams/t/plugins/p";
    let first = std::fs::read("../lib/plugin-host/builtins/allowlist.wasm").unwrap();
    let custom_section = b"\0\x02\x01x";
    let second = [&first[..], custom_section].concat();
    for (code, version) in [(&first, 1), (&second, 2), (&second, 2)] {
        let (_, receipt) = answer(server.request(&format!("PUT {plugin}"), code.clone())).await;
        assert_eq!(receipt["changes"][0]["version"], version, "{receipt}");
    }
    let using = |config| rule(json!({"steps": [{"plugin": "p@1", "config": config}]}));
    let put = format!("PUT {RULE}");
    server
        .refused(&put, using(json!({})), 422, "refuses its config")
        .await;
    server
        .ok(&put, using(json!({"field": "$.a", "allow": [1]})))
        .await;
    assert_eq!(
        server.get("status").await["lanes"][0]["plugins"],
        json!(["p@1"])
    );

    server
        .refused(&format!("DELETE {plugin}?version=1"), "", 409, "in use")
        .await;
    server.ok(&format!("DELETE {plugin}?version=2"), "").await;
    let view = server.get(plugin).await;
    assert_eq!(
        (&view["version"], &view["versions"][0]["rules"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(server.get("plugins").await, json!([view]));
}

#[tokio::test]
async fn a_built_in_has_logs_for_each_team() {
    let server = Server::start().await;
    let log = |message| {
        json!({
            "at": "2026-05-01T00:00:00Z", "team": "t", "rule": "r", "plugin": "builtin/jq",
            "level": "info", "message": message
        })
    };
    let logs = json!([log("first"), log("second")]);
    let lines: Vec<PluginLog> = serde_json::from_value(logs.clone()).unwrap();
    server.store.append_plugin_logs(&lines).await.unwrap();
    assert_eq!(server.get("teams/t/plugins/builtin%2Fjq/logs").await, logs);
    server
        .refused("GET teams/t/plugins/jq/logs", "", 404, "plugin t/jq")
        .await;
}
