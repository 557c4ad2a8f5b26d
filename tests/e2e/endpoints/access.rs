//! What a team may name on an endpoint, what it is shown, and what `check` says of other kinds.

use databus_testkit::{
    Databus, Document, Route,
    ServerKind::{Postgres, Webhook},
    free_address, printed,
};
use serde_json::json;
use tempfile::TempDir;

use super::rig::Rig;

#[track_caller]
fn assert_refused(databus: &databus_testkit::Client, document: Document, reason: &str) {
    let output = databus.try_apply([document], &[]);
    let said = printed(&output);
    assert!(!output.status.success() && said.contains(reason), "{said}");
}

#[test]
fn a_team_writes_only_to_tables_that_are_granted_by_name() {
    let rig = Rig::new(Postgres);
    let databus = rig.run();
    let team = databus.as_team("growth", "editor");
    let to = |table: &str| rig.rule().with("to.0.table", table);

    assert_refused(&team, to("pg_catalog.pg_authid"), "outside the grant");
    assert_refused(&team, to(&format!("{}\"; --", rig.table)), "is not a table");
    assert_refused(
        &team,
        to(&format!("{}x.pay", rig.table)),
        "outside the grant",
    );
    let twins = vec![rig.rule().0["to"][0].clone(); 2];
    assert_refused(&team, rig.rule().with("to", twins), "has this table");
    assert_refused(&team, to("databus_progress"), "its own tables");
    assert!(
        !team
            .refusal(&["check", "warehouse"])
            .contains(&rig.wire.address)
    );

    databus.apply_with([rig.destination().with("teams", ["growth"])], &[]);
    assert_refused(&team, to("growth.x"), "not granted any table");
    databus.await_held("all", "not granted any table");
}

#[test]
fn a_team_neither_chooses_nor_sees_where_a_webhook_is() {
    let rig = Rig::new(Webhook);
    let databus = rig.run();
    let headers = json!({"Authorization": "Bearer private"});
    databus.apply([rig.destination().with("webhook.headers", headers)]);
    let team = databus.as_team("growth", "editor");

    for field in ["url", "path", "topic", "table", "index", "headers"] {
        assert_refused(&team, rig.rule().with(&format!("to.0.{field}"), "x"), field);
    }
    assert_refused(&team, rig.destination(), "only the operator");
    let get = ["get", "destination", "warehouse"];
    assert_eq!(team.json(&get)["webhook"], json!({"url": "<redacted>"}));

    let shown = databus.json(&get);
    assert_eq!(shown["webhook"]["secret"], "<redacted>");
    assert_eq!(shown["webhook"]["headers"]["Authorization"], "<redacted>");
    databus.apply([Document(shown)]);
    rig.send(0..1);
    rig.expect(&databus, 0..1);
}

#[test]
fn a_preview_shows_the_table_and_the_rows_that_do_not_convert() {
    let rig = Rig::new(Postgres);
    let databus = rig.run();
    rig.send_events([json!({"n": 0}), json!({"n": 1, "id": "x"})]);

    let preview = databus.json(&["preview", "growth/all"]).to_string();

    assert!(
        preview.contains(&format!("\"table\":\"{}\"", rig.table)),
        "{preview}"
    );
    assert!(preview.contains("column id (int64)"), "{preview}");
}

#[test]
fn mistakes_in_an_endpoint_are_refused_when_it_is_applied() {
    let databus = Databus::running([]);
    let url = format!("http://{}", free_address());
    for (kind, endpoint, reason) in [
        ("postgres", json!({"url": url}), "not one of PostgreSQL"),
        (
            "clickhouse",
            json!({"url": "tcp://host:9000"}),
            "not one of HTTP",
        ),
        ("starrocks", json!({"url": url}), "names no database"),
        (
            "opensearch",
            json!({"url": url, "database": "x"}),
            "does not go with",
        ),
        (
            "webhook",
            json!({"url": url, "secret": "not base64!"}),
            "whsec_",
        ),
        (
            "webhook",
            json!({"url": url, "headers": {"a": "b\nc"}}),
            "line break",
        ),
        (
            "elasticsearch",
            json!({"url": url, "batch": {"count": 0}}),
            "from 1 to",
        ),
    ] {
        let document = Document(json!({"kind": "Destination", "name": "x", kind: endpoint}));
        assert_refused(&databus, document, reason);
    }
}

#[test]
fn check_tries_kafka_and_files_too() {
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let file = folder.path().join("file");
    std::fs::write(&file, "").unwrap();
    let at = |path: &std::path::Path| json!({"url": format!("file://{}", path.display())});
    let databus = Databus::running([
        route.destination(),
        Document::files("lake", &at(folder.path())),
        Document::files("blocked", &at(&file.join("below"))),
        Document::destination("unset", "${DATABUS_TEST_UNSET}"),
    ]);

    for name in ["analytics", "lake"] {
        assert_eq!(databus.json(&["check", name])["ok"], true);
    }
    assert!(databus.refusal(&["check", "blocked"]).contains("directory"));
    assert!(
        databus
            .refusal(&["check", "unset"])
            .contains("DATABUS_TEST_UNSET")
    );
}
