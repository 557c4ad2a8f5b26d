//! ETags, pages, rollback and the audit log.

use super::*;

fn when(number: u32) -> Value {
    rule(json!({"when": format!("$.n == {number}")}))
}

#[tokio::test]
async fn a_change_with_an_old_etag_is_refused() {
    let server = Server::start().await;
    let read = server
        .request(&format!("GET {RULE}"), "")
        .send()
        .await
        .unwrap();
    let tag = read.headers()["etag"].to_str().unwrap();
    for (line, header, value, status) in [
        ("PUT teams/t/rules/new", "If-Match", "*", 412),
        ("PUT teams/t/rules/new", "If-None-Match", "*", 200),
        ("PUT teams/t/rules/new", "If-None-Match", "*", 412),
        ("PUT teams/t/rules/r", "If-Match", "nonsense", 412),
        ("PUT teams/t/rules/r", "If-Match", tag, 200),
        ("PUT teams/t/rules/r", "If-Match", tag, 412),
        ("DELETE teams/t/rules/r", "If-Match", tag, 412),
        ("DELETE teams/t/rules/r", "If-Match", "\"2\", W/\"3\"", 200),
    ] {
        let request = server
            .request(line, when(1).to_string())
            .header(header, value);
        assert_eq!(
            answer(request).await.0,
            status,
            "{line} with {header}: {value}"
        );
    }
}

#[tokio::test]
async fn links_lead_through_a_list_once_while_it_changes() {
    let server = Server::start().await;
    for name in ["a", "b", "c", "d"] {
        server
            .ok(&format!("PUT teams/t/rules/{name}"), when(1))
            .await;
    }
    let editor = server.as_team("t", "editor").await;
    let (mut next, mut pages) = (Some("?limit=2".to_owned()), Vec::new());
    while let Some(query) = next {
        let page = editor
            .request(&format!("GET rules{query}"), "")
            .send()
            .await
            .unwrap();
        let link = page
            .headers()
            .get("link")
            .map(|link| link.to_str().unwrap());
        next = link.map(|link| link[1..link.find('>').unwrap()].to_owned());
        let rules: Vec<Value> = page.json().await.unwrap();
        pages.push(String::from_iter(
            rules.iter().map(|rule| text(&rule["name"])),
        ));
        editor
            .ok(
                &format!("DELETE teams/t/rules/{}", text(&rules[0]["name"])),
                "",
            )
            .await;
    }
    assert_eq!(pages, ["ab", "cd", "r"]);
}

#[tokio::test]
async fn a_rollback_is_a_new_version_by_its_own_author() {
    let server = Server::start().await;
    let editor = server.as_team("t", "editor").await;
    let (put, back) = (format!("PUT {RULE}"), format!("POST {RULE}/rollback"));
    editor.refused(&back, "", 422, "did not exist").await;
    server.ok(&put, when(2)).await;
    server.ok(&put, when(3)).await;
    server.ok(&format!("POST {RULE}/pause"), "").await;

    editor.ok(&back, "").await;
    assert_eq!(editor.get(RULE).await["when"], when(2)["when"]);
    editor.ok(&format!("DELETE {RULE}"), "").await;
    editor.ok(&format!("{back}?to=3"), "").await;
    assert_eq!(editor.get(RULE).await["when"], when(3)["when"]);
    editor
        .refused(&format!("{back}?to=99"), "", 422, "no revision 99")
        .await;

    let author = &editor.get("whoami").await["name"];
    let versions = editor.get(&format!("{RULE}/history")).await;
    assert_eq!(
        (&versions[0]["author"], &versions[3]["author"]),
        (author, &json!("operator"))
    );
    let newest = &editor.get("audit?limit=1").await[0];
    assert_eq!(
        [&newest["author"], &newest["action"], &newest["subject"]],
        [
            author,
            &json!("rolled_back"),
            &json!("rule t/r to revision 3")
        ]
    );
}

#[tokio::test]
async fn a_rollback_obeys_todays_grants() {
    let server = Server::start().await;
    let to = |topic| rule(json!({"to": [{"destination": "d", "topic": topic}]}));
    server.ok(&format!("PUT {RULE}"), to("t.y")).await;
    let narrowed = json!({"kafka": {"brokers": "b:1"}, "teams": [{"name": "t", "allow": ["t.y"]}]});
    server.ok("PUT destinations/d", narrowed).await;
    server
        .refused(
            &format!("POST {RULE}/rollback"),
            "",
            422,
            "outside the grant",
        )
        .await;
}

#[tokio::test]
async fn a_rollback_says_that_it_brings_back_no_secret() {
    let server = Server::start().await;
    for password in ["first", "second"] {
        let kafka = json!({"brokers": "b:1", "sasl": {"username": password, "password": password}});
        server
            .ok("PUT destinations/e", json!({"kafka": kafka}))
            .await;
        server
            .ok(
                "PUT teams/t/values/v",
                json!({"value": password, "secret": true}),
            )
            .await;
    }
    let receipt = server.ok("POST destinations/e/rollback", "").await;
    assert!(text(&receipt["warnings"][0]).contains("kafka.sasl.password stays"));
    server
        .refused(
            "POST teams/t/values/v/rollback",
            "",
            422,
            "keeps no secrets",
        )
        .await;
}
