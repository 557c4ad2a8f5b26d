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
