//! `databus route`, as a user runs it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use databus_testkit::{command, run, succeed, workload};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::PROBE;

pub const RULE: &str = "kind: Rule\nteam: shop\nname: r\nsource: in\n";
const TO: &str = "to: [{destination: out, topic: shop.all}]\n";
const PLUGIN: &str = "---\nkind: Plugin\nteam: shop\nname: probe\nfile: probe.wasm\n";

/// A folder with a file of documents, and the probe beside it.
pub struct Folder(TempDir);

impl Folder {
    pub fn new(documents: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("rules.yaml"), documents).unwrap();
        fs::write(folder.path().join("probe.wasm"), PROBE).unwrap();
        Self(folder)
    }

    pub fn route(&self) -> Command {
        let mut command = command(&["route", "-f"]);
        command.arg(self.0.path().join("rules.yaml"));
        command
    }
}

#[track_caller]
fn printed(documents: &str, arguments: &[&str], events: &[u8]) -> String {
    String::from_utf8(succeed(
        Folder::new(documents).route().args(arguments),
        events,
    ))
    .unwrap()
}

#[track_caller]
pub fn routed(documents: &str, events: &[u8]) -> Vec<Value> {
    let printed = printed(documents, &[], events);
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

pub fn column(lines: &[Value], name: &str) -> Value {
    lines.iter().map(|line| line[name].clone()).collect()
}

#[test]
fn a_delivery_shows_its_value_byte_for_byte() {
    let documents = format!(
        "{RULE}when: $.n >= 1\nto: [{{destination: out, topic: 'shop.{{$.app}}', key: '{{$.n}}'}}]"
    );
    let event = r#"{"app": "\u0061", "n":1.000, "n":12345678901234567890123}"#;
    let start = r#"{"line":2,"rule":"shop/r","destination":"out","topic":"shop.a","key":"12345678901234567890123""#;
    let printed = printed(&documents, &[], format!("{{\"n\":0}}\n{event}").as_bytes());
    assert_eq!(printed, format!("{start},\"value\":{event}}}\n"));
}

#[test]
fn files_saved_on_windows_work_and_blank_lines_are_counted() {
    let lines = routed(
        &format!("{RULE}{TO}"),
        "\u{feff}1\r\n\r\n  \n2\r\n\n".as_bytes(),
    );
    assert_eq!(column(&lines, "line"), json!([1, 4]));
    assert_eq!(column(&lines, "value"), json!([1, 2]));
}

#[test]
fn a_broken_line_is_one_dead_letter_and_reaches_only_rules_that_read_no_value() {
    let picky = RULE.replace("name: r", "name: picky");
    let documents = format!("{RULE}{TO}---\n{picky}when: '!$.a'\n{TO}");
    let lines = routed(&documents, b"{oops\n{}\n");
    assert_eq!(
        column(&lines, "rule"),
        json!([null, "shop/r", "shop/r", "shop/picky"])
    );
    assert!(lines[0]["dead"].as_str().unwrap().ends_with("at byte 2"));
    assert_eq!(
        (&lines[1]["value"], &lines[1]["json"]),
        (&json!("{oops"), &json!(false))
    );
}

#[test]
fn a_line_over_the_limit_is_a_dead_letter_and_the_rest_go_on() {
    let events = format!("1\n\"{}\"\n3\n", "x".repeat(64 << 20));
    let lines = routed(&format!("{RULE}{TO}"), events.as_bytes());
    assert_eq!(column(&lines, "value"), json!([1, null, 3]));
    assert_eq!(column(&lines, "line"), json!([1, 2, 3]));
    assert_eq!(
        lines[1]["dead"],
        "the line is longer than the limit of 64 MiB"
    );
}

#[test]
fn each_line_is_answered_before_the_next_arrives() {
    let folder = Folder::new(&format!("{RULE}{TO}"));
    let mut child = folder
        .route()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for number in 1..4 {
        writeln!(child.stdin.as_ref().unwrap(), "{number}").unwrap();
        assert!(
            answers
                .next()
                .unwrap()
                .unwrap()
                .ends_with(&format!(":{number}}}"))
        );
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn count_gives_the_same_for_filters_and_for_patterns() {
    let events: String = workload::events(3)
        .take(2000)
        .map(|event| event + "\n")
        .collect();
    let count = |when: fn(workload::Rule) -> Value| {
        let to = json!([{"destination": "a", "topic": "x"}, {"destination": "b", "topic": "y"}]);
        let rules = workload::rules(3, 300).into_iter().map(|rule| {
            json!({"kind": "Rule", "team": "t", "name": rule.name, "source": "in", "when": when(rule), "to": to})
        });
        let documents = Value::from_iter(rules).to_string();
        printed(&documents, &["--count"], events.as_bytes())
            .parse::<Value>()
            .unwrap()
    };
    let counts = count(|rule| rule.when.into());
    assert_eq!(counts, count(|rule| rule.pattern));
    assert_eq!(counts["events"], 2000);
    let matches = counts["matches"].as_object().unwrap().values();
    assert!((1000..1500).contains(&matches.filter_map(Value::as_u64).sum::<u64>()));
}

#[test]
fn grants_are_enforced_where_they_are_given() {
    let rule = format!("{RULE}to: [{{destination: out, topic: '{{$.t}}'}}]\n");
    let destination = "---\nkind: Destination\nname: out\nkafka: {brokers: b}\nteams: [shop]\n";
    let events = b"{\"t\":\"shop.a\"}\n{\"t\":\"bank.a\"}\n{\"t\":\"shop./\"}\n{}\n{\"t\":\"databus.dead.in\"}";
    assert_eq!(
        column(&routed(&rule, events), "topic"),
        json!(["shop.a", "bank.a", null, null, null])
    );
    let lines = routed(&(rule + destination), events);
    assert_eq!(lines[0]["topic"], "shop.a");
    for (line, reason) in lines[1..].iter().zip([
        "allows shop.*",
        "not a valid topic",
        "$.t is missing",
        "its own topics",
    ]) {
        assert!(line["dead"].as_str().unwrap().contains(reason), "{line}");
    }
}

#[test]
fn steps_chain_with_named_values_and_targets_see_their_result() {
    let steps = "steps:
  - {plugin: builtin/allowlist, config: {field: $.app, allow: {$value: apps}}}
  - {plugin: probe, config: {do: variable, name: app, field: $.app}}
  - {plugin: probe@2, config: {do: emit, copies: 2}}
to: [{destination: out, topic: 'shop.{var.app}.{$.copy}'}]
---\nkind: Value\nteam: shop\nname: apps\nvalue: [a]\n";
    let lines = routed(
        &format!("{RULE}{steps}{PLUGIN}"),
        b"{\"app\":\"b\"}\n{\"app\":\"a\"}",
    );
    assert_eq!(column(&lines, "topic"), json!(["shop.a.0", "shop.a.1"]));
    assert_eq!(lines[1]["value"], json!({"app": "a", "copy": 1}));
}

#[test]
fn a_plugin_that_always_fails_gives_a_dead_letter_for_every_line() {
    let documents =
        format!("{RULE}steps: [{{plugin: probe, config: {{do: panic}}}}]\n{TO}{PLUGIN}");
    let lines = routed(&documents, "{}\n".repeat(30).as_bytes());
    let reason = |line: &&Value| line["dead"].as_str().unwrap().contains("told to panic");
    assert_eq!(lines.iter().filter(reason).count(), 30);
}

#[test]
fn an_invalid_document_exits_with_2_and_names_the_place() {
    let source = "---\nkind: Source\nname: in\nkafka: {brokers: b}\ntopics: [t]\n";
    let destination = "---\nkind: Destination\nname: out\nkafka: {brokers: b}\nteams: [shop]\n";
    let to = |topic: &str| format!("to: [{{destination: out, topic: '{topic}'}}]\n");
    for (rest, expected) in [
        (
            format!("when: $.a = 1\n{TO}"),
            "write ==\n  $.a = 1\n      ^",
        ),
        (format!("when:\n{TO}"), "leave it out"),
        ("to: []".to_owned(), "from 1 to 1000 targets"),
        (to("a b"), "not a valid topic"),
        (to("a/{$.b}"), "not a valid topic"),
        (to("a.{var.b}"), "the rule has none"),
        (to("bank.a") + destination, "allows shop.*"),
        (to("bank.{$.a}") + destination, "allows shop.*"),
        (format!("{TO}{source}"), "not granted source in"),
        (
            format!("steps: [{{plugin: probe}}]\n{TO}"),
            "no Plugin document",
        ),
        (
            format!("steps: [{{plugin: builtin/nope}}]\n{TO}"),
            "the built-ins are",
        ),
        (
            format!("steps: [{{plugin: probe, config: {{do: fly}}}}]\n{TO}{PLUGIN}"),
            "refuses its config",
        ),
        (
            format!("steps: [{{plugin: probe, config: {{$value: v}}}}]\n{TO}{PLUGIN}"),
            "no value named \"v\"",
        ),
        (
            format!("{TO}{}", PLUGIN.replace("probe.wasm", "absent.wasm")),
            "cannot read",
        ),
    ] {
        let output = run(&mut Folder::new(&format!("{RULE}{rest}")).route(), b"{}");
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{rest}\n{message}");
        assert!(
            message.contains(expected) && message.contains("rules.yaml:"),
            "{message}"
        );
    }
}
