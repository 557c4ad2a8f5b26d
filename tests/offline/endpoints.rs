//! Targets on databases, search clusters and webhooks, routed without any of them.

use databus_testkit::{printed, run};
use serde_json::json;

use crate::route::{Folder, RULE, routed};

const COLUMNS: &str = "columns: [{name: n, from: $.n, type: int64}]";

#[test]
fn route_names_the_table_or_the_index_and_shows_what_would_be_a_dead_letter() {
    let to = format!(
        "to: [{{destination: a, table: shop.orders, {COLUMNS}}},
              {{destination: b, index: 'shop-{{$.app|none}}'}}, {{destination: c}}]"
    );
    let events = b"{\"n\":1,\"app\":\"web\"}\n{\"n\":\"x\",\"app\":\"Web\"}\n";

    let lines = routed(&format!("{RULE}{to}"), events);

    let value = json!({"n": 1, "app": "web"});
    let start = |destination| json!({"line": 1, "rule": "shop/r", "destination": destination});
    let mut expected = ["a", "b", "c"].map(start);
    (expected[0]["table"], expected[1]["index"]) = (json!("shop.orders"), json!("shop-web"));
    expected
        .iter_mut()
        .for_each(|it| it["value"] = value.clone());
    assert_eq!(lines[..3], expected);
    for (line, cause) in lines[3..]
        .iter()
        .zip(["is not a number", "is not an index"])
    {
        assert!(line["dead"].as_str().unwrap().contains(cause), "{line}");
    }
    assert_eq!(lines[5]["value"]["n"], "x");
}

#[test]
fn a_mistake_in_a_target_is_named() {
    let destinations = "
---
{kind: Destination, name: pg, postgres: {url: x}, teams: [{name: shop, allow: ['*']}]}
---
{kind: Destination, name: ch, clickhouse: {url: x}, teams: [{name: shop, allow: ['*']}]}
---
{kind: Destination, name: es, opensearch: {url: x}, teams: [{name: shop, allow: [shop-*]}]}
---
{kind: Destination, name: bus, kafka: {brokers: x}, teams: [shop]}";
    let long = format!("pg, table: {}, COLUMNS", "t".repeat(64));
    for (target, mistake) in [
        ("pg", "name the `table`"),
        ("bus", "name the `topic`"),
        ("pg, topic: t", "takes a table, not a topic"),
        ("es, table: t, COLUMNS", "takes an index, not a table"),
        ("pg, table: t", "needs its `columns`"),
        ("pg, table: 't_{$.app}', COLUMNS", "not by a template"),
        (
            "pg, table: t, COLUMNS}, {destination: pg, table: t, COLUMNS",
            "a second rule",
        ),
        ("pg, table: a.b.c, COLUMNS", "is not a table"),
        (&long, "1 to 63 bytes"),
        (
            "pg, table: t, key: k, COLUMNS",
            "`key` does not go with `table`",
        ),
        (
            "pg, table: t, upsert: [m], COLUMNS",
            "none of the `columns`",
        ),
        ("ch, table: t, upsert: [n], COLUMNS", "only PostgreSQL"),
        ("es, index: 'Shop-{$.app}'", "is not an index"),
        ("es, index: 'other-{$.app}'", "outside the grant"),
    ] {
        let target = target.replace("COLUMNS", COLUMNS);
        let folder = Folder::new(&format!(
            "{RULE}to: [{{destination: {target}}}]{destinations}"
        ));
        let output = run(&mut folder.route(), b"");
        let said = printed(&output);
        assert!(
            output.status.code() == Some(2) && said.contains(mistake),
            "{said}"
        );
    }
}
