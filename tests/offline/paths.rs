//! The folders that `databus route` shows for targets that write files.

use databus_testkit::run;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::route::{Folder, RULE, column, routed};

const LAKE: &str = "---\nkind: Destination\nname: lake\nfiles: {url: 's3://b'}\nteams: [shop]\n";

fn documents(target: &str) -> String {
    format!("{RULE}to: [{{destination: lake, {target}}}]\n{LAKE}")
}

fn route(target: &str, events: &[Value]) -> Vec<Value> {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    routed(&documents(target), lines.as_bytes())
}

fn each(field: &str, values: Value) -> Vec<Value> {
    let values = values.as_array().unwrap().iter();
    values.map(|value| json!({field: value})).collect()
}

#[test]
fn values_are_escaped_as_hive_does() {
    let values = json!(["a b-é", "a/b:c=d%\n", "..", "_x", "", 1.5, null]);
    let lines = route("path: 'shop/{$.v}/v={$.v}/'", &each("v", values));
    assert_eq!(
        column(&lines, "path"),
        json!([
            "shop/a b-é/v=a b-é",
            "shop/a%2Fb%3Ac%3Dd%25%0A/v=a%2Fb%3Ac%3Dd%25%0A",
            "shop/%2E./v=..",
            "shop/%5Fx/v=_x",
            "shop/%5F_HIVE_DEFAULT_PARTITION__/v=__HIVE_DEFAULT_PARTITION__",
            "shop/1.5/v=1.5",
            null,
        ])
    );
    assert_eq!(lines[6]["dead"], "cannot make the path: $.v is null");
}

#[test]
fn any_value_is_one_visible_folder_that_gives_it_back() {
    let mut rng = Rng::with_seed(1);
    let pieces = [
        "/", ".", "..", "_", "%", "2F", "\\", "\0", "#", "é", "a", " ", "{id}",
    ];
    let mut word = || String::from_iter((0..rng.usize(1..5)).map(|_| rng.choice(pieces).unwrap()));
    let words = Vec::from_iter((0..2000).map(|_| word()));
    let lines = route("path: 'shop/{$.v}'", &each("v", json!(words)));
    assert_eq!(lines.len(), words.len());
    for (line, word) in lines.iter().zip(&words) {
        let name = line["path"]
            .as_str()
            .unwrap()
            .strip_prefix("shop/")
            .unwrap();
        assert!(
            !name.contains('/') && !name.starts_with(['.', '_']),
            "{name}"
        );
        let mut parts = name.split('%');
        let mut read = parts.next().unwrap().to_owned();
        for part in parts {
            read.push(u8::from_str_radix(&part[..2], 16).unwrap().into());
            read += &part[2..];
        }
        assert_eq!(read, *word);
    }
}

#[test]
fn a_path_outside_the_grant_or_too_long_is_a_dead_letter() {
    let values = json!(["shop", "bank", "shop/../bank", "x".repeat(256)]);
    let lines = route("path: '{$.v}/events'", &each("v", values));
    assert_eq!(lines[0]["path"], "shop/events");
    for (line, reason) in lines[1..]
        .iter()
        .zip(["allows shop/*", "allows shop/*", "too long"])
    {
        assert!(line["dead"].as_str().unwrap().contains(reason), "{line}");
    }
}

#[test]
fn a_time_is_written_in_its_zone_and_a_bad_one_has_a_named_folder() {
    let target = "path: 'shop/{time:%Y/%m/%d %H:%M}', time: $.t, time_zone: America/New_York, \
                  time_fallback: undated";
    let good = json!([1_800_000_000, 1_800_000_000_000_u64, "2027-07-01T12:00:00Z"]);
    assert_eq!(
        column(&route(target, &each("t", good)), "path"),
        json!([
            "shop/2027/01/15 03%3A00",
            "shop/2027/01/15 03%3A00",
            "shop/2027/07/01 08%3A00"
        ])
    );
    let bad = json!([null, "soon", 0, -1, 1e30, "9999-01-01", true]);
    let folders = column(&route(target, &each("t", bad)), "path");
    assert_eq!(folders, json!(vec!["shop/undated"; 7]));
}

#[test]
fn an_event_that_its_columns_refuse_shows_as_a_dead_letter() {
    let target = "path: shop, format: orc, columns: [{name: v, from: $.v, type: int32}]";
    let lines = route(target, &each("v", json!([1, "1"])));
    assert_eq!(column(&lines, "path"), json!(["shop", null]));
    assert!(
        lines[1]["dead"]
            .as_str()
            .unwrap()
            .starts_with("column v (int32)")
    );
}

#[test]
fn a_mistake_in_a_target_exits_with_2() {
    for (target, expected) in [
        ("path: /shop", "empty, . or .."),
        ("path: 'shop/a:b'", "not every file system"),
        ("path: 'shop/{offset}'", "put them in `name`"),
        ("path: 'bank/{$.a}'", "allows shop/*"),
        ("path: shop, name: 'a/{id}'", "holds a slash"),
        ("path: shop, name: '_{id}'", "readers skip"),
        ("path: shop, key: k", "`key` does not go with `path`"),
        ("format: jsonl", "name the `path`"),
        ("path: shop, time_zone: Mars/Base", "no time zone"),
        ("path: shop, time_fallback: ../x", "letters, digits"),
        ("path: shop, success: true", "add {time:FORMAT}"),
        ("path: '{$.a}/x', manifest: true", "allows shop/*"),
        ("path: shop, format: parquet", "needs columns"),
        ("path: shop, roll: {count: 0}", "at least 1"),
        (
            "path: shop, format: text, text: {line: '{app}'}",
            "unknown placeholder",
        ),
        (
            "path: shop, format: text, text: {line: \"a\\n\"}",
            "a line break",
        ),
    ] {
        let output = run(&mut Folder::new(&documents(target)).route(), b"{}");
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{target}\n{message}");
        assert!(message.contains(expected), "{message}");
    }
}
