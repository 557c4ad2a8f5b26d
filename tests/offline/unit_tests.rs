//! `databus test`, offline.

use std::fs;

use databus_testkit::{command, printed, run};
use serde_json::Value;
use tempfile::TempDir;

const RULES: &str = r#"
kind: Rule
team: shop
name: big
source: in
when: "$.amount >= 100"
meta: "$.headers.region != 'us'"
steps:
  - plugin: builtin/allowlist
    config: { field: $.app, deny: [test] }
  - plugin: builtin/mask
    config: { fields: [$.email] }
to: [{ destination: out, topic: "shop.{$.app}" }]
---
{ kind: Rule, team: shop, name: other, source: in, to: [{ destination: out, topic: shop.all }] }
"#;
const EVENT: &str = "{app: web, amount: 100, email: a@b.c}";

/// The exit code, and what it printed. The tests lie in the folder of the rules.
fn tested(rules: &str, tests: &[&str], options: &[&str]) -> (i32, String) {
    let folder = TempDir::new().unwrap();
    let tests = format!("rule: shop/big\ntests: [\n  {}\n  ]", tests.join(",\n  "));
    fs::write(folder.path().join("rules.yaml"), rules).unwrap();
    fs::write(
        folder.path().join("big.test.yaml"),
        tests.replace("EVENT", EVENT),
    )
    .unwrap();
    let mut command = command(&["test", "-f", ".", "big.test.yaml"]);
    let output = run(command.current_dir(&folder).args(options), b"");
    (output.status.code().unwrap(), printed(&output))
}

#[test]
fn each_outcome_can_be_expected() {
    let tests = [
        "{event: EVENT, meta: {key: k, headers: {region: eu}}, expect: delivered, outputs: [{
            destination: out, topic: shop.web, key: k, headers: {region: eu, other: null},
            value: {email: '***', amount: 1.0e2, app: web}, fields: {$.app: web}, absent: [$.ip]}]}",
        "{event: EVENT, meta: {headers: {region: us}}, expect: unmatched}",
        "{event: null, expect: unmatched}",
        "{event: {app: test, amount: 100}, expect: dropped}",
        "{event: {amount: 100}, expect: rejected, reason: $.app is missing}",
        "{raw: '{', expect: undecodable}",
    ];
    let (code, said) = tested(RULES, &tests, &["-o", "json"]);
    assert_eq!(code, 0, "{said}");
    assert_eq!(said.parse::<Value>().unwrap()["passed"], tests.len());
}

#[test]
fn a_failure_says_what_happened_instead() {
    let output = |fields| format!("{{event: EVENT, expect: delivered, outputs: [{fields}]}}");
    let failures = [
        (
            "{event: {amount: '100'}, expect: delivered}".to_owned(),
            r#"$.amount >= 100 fails, as $.amount is "100""#,
        ),
        (
            "{event: {app: test, amount: 100}, expect: delivered}".to_owned(),
            "dropped; by step 1",
        ),
        (
            "{event: EVENT, expect: unmatched}".to_owned(),
            "but it is delivered",
        ),
        (
            "{event: {amount: 100}, expect: rejected, reason: zero}".to_owned(),
            "that says \"zero\"",
        ),
        (output("{}, {}"), "expected 2 outputs, but there are 1"),
        (
            output("{topic: shop.app}"),
            "shop.app as the topic, but found shop.web",
        ),
        (output("{key: k}"), "k as the key, but found nothing"),
        (
            output("{fields: {$.amount: '100'}}"),
            "\"100\" as $.amount, but found 100",
        ),
        (output("{absent: [$.email]}"), "nothing as $.email"),
        (output("{value: {app: web}}"), "{\"app\":\"web\"} as $,"),
    ];
    let tests = Vec::from_iter(failures.iter().map(|(test, _)| test.as_str()));
    let (code, said) = tested(RULES, &tests, &[]);
    assert_eq!(code, 1, "{said}");
    assert!(said.contains("0 passed, 10 failed"), "{said}");
    for (_, words) in failures {
        assert!(said.contains(words), "{said} should say {words}");
    }
}

#[test]
fn a_test_that_could_not_fail_or_is_misspelt_is_invalid() {
    for (tests, words) in [
        (&[][..], "`tests` is empty"),
        (&["{event: 1}"], "missing field `expect`"),
        (&["{expect: unmatched}"], "give either `event`"),
        (
            &["{event: 1, expect: deliverd}"],
            "big.test.yaml:3:22: unknown value `deliverd`",
        ),
        (
            &["{event: 1, expect: delivered, outputs: [{topik: a}]}"],
            "did you mean `topic`",
        ),
        (
            &["{event: EVENT, expect: delivered, outputs: [{absent: [ip]}]}"],
            "starts with $",
        ),
    ] {
        let (code, said) = tested(RULES, tests, &[]);
        assert!(code == 2 && said.contains(words), "{code}: {said}");
    }
}

#[test]
fn a_grant_in_the_files_applies() {
    let source = "{kind: Source, name: in, kafka: {brokers: b}, topics: [t], teams: [{name: shop,
        when: {app: [web]}, steps: [{plugin: builtin/reshape, config: {remove: [$.email]}}]}]}";
    let tests = [
        "{event: EVENT, expect: delivered, outputs: [{absent: [$.email]}]}",
        "{event: {app: bank, amount: 100}, expect: unmatched}",
    ];
    let (code, said) = tested(&format!("{RULES}---\n{source}"), &tests, &[]);
    assert_eq!(code, 0, "{said}");
}

#[test]
fn a_file_targets_columns_are_tried() {
    let rules = "{kind: Rule, team: shop, name: big, source: in, to: [{destination: lake,
        path: 'shop/{$.app}', format: parquet, columns: [{name: n, from: $.amount, type: int64}]}]}";
    let tests = [
        "{event: EVENT, expect: delivered, outputs: [{path: shop/web}]}",
        "{event: {app: web, amount: lots}, expect: rejected, reason: lots}",
    ];
    let (code, said) = tested(rules, &tests, &[]);
    assert_eq!(code, 0, "{said}");
}
