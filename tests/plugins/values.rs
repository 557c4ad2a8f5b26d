//! Named values in a running server: shared, replaced live, and kept secret.

use databus_testkit::{Document, Method, Route, eventually, printed, run};
use serde_json::json;

#[test]
fn one_list_serves_two_rules_and_is_replaced_live() {
    let route = Route::new(1);
    let second = route.second_output();
    let listed = |list: &str| json!({"field": "$.odd", list: {"$value": "parity"}});
    let denying = route.rule_to("second", &second.name);
    let databus = route.run_rules([
        Document::value("parity", [true]),
        route.rule().step("builtin/allowlist", listed("allow")),
        denying.step("builtin/allowlist", listed("deny")),
    ]);
    route.input.send_numbered(0..4);
    route.output.expect_once([1, 3]);
    second.expect_once([0, 2]);

    databus.apply([Document::value("parity", [false])]);
    route.input.send_numbered(4..8);

    route.output.expect_once([1, 3, 4, 6]);
    second.expect_once([0, 2, 5, 7]);
    let refusal = databus.refusal(&["delete", "value", "growth/parity"]);
    assert!(refusal.contains("growth/all"), "{refusal}");
}

#[test]
fn a_secret_is_used_but_shown_nowhere() {
    let secret = |text: &str| Document::value("key", text).with("secret", true);
    let key = json!({"$value": "key"});
    let at = |n: u64| json!({"field": "$.n", "equals": n});
    let route = Route::new(1);
    let databus = route.run_rules([secret("first swordfish")]);
    databus.upload_probe("probe");
    let rule = (route.rule())
        .step("probe", json!({"do": "log", "message": key, "when": at(0)}))
        .step(
            "probe",
            json!({"do": "reject", "reason": key, "when": at(1)}),
        )
        .step("probe", json!({"do": "tag", "tag": key, "when": at(2)}))
        // It has no secret of its own, and quotes the field that the step before it set.
        .step("builtin/reshape", json!({"cast": {"$.tag": "number"}}))
        .step(
            "probe",
            json!({"do": "header", "name": "key", "value": key}),
        );
    let steered = (route.rule_to("steered", "growth.{$.tag}").when("$.n == 3"))
        .step("probe", json!({"do": "tag", "tag": key}));
    databus.apply([secret("second swordfish"), rule, steered]);

    route.input.send_numbered(0..4);

    route.output.expect_once([0, 3]);
    let delivered = &route.output.contents()[0];
    assert_eq!(delivered.header("key").unwrap(), "second swordfish");
    let letters = route.input.dead_letters().read(3);
    let logs = || databus.cli(&["plugin", "logs", "growth/probe"]);
    let refused = route.rule().step("probe", json!({"do": key}));
    let causes = letters.iter().map(|letter| letter.header("databus-cause"));
    let mut concealed = Vec::from_iter(causes.map(|cause| cause.unwrap().to_string()));
    concealed.push(eventually(logs, |logs| logs.contains("probe@1")));
    concealed.push(printed(&databus.try_apply([refused], &[])));
    for text in &concealed {
        assert!(text.contains("<secret>"), "{text}");
    }

    let replacement = secret("third swordfish").0.to_string();
    let mut diff = databus.command(&["diff", "-f", "-"]);
    let diff = printed(&run(&mut diff, replacement.as_bytes()));
    assert!(diff.contains("a secret changes"), "{diff}");
    let commands = [
        &["get", "value", "growth/key"][..],
        &["history", "value", "growth/key"],
        &["audit"],
        &["status"],
        &["dead-letters", "list", "growth/all"],
    ];
    let answers = commands.map(|arguments| databus.json(arguments).to_string());
    let metrics = databus.http(Method::GET, "/metrics", "");
    let others = [diff, metrics, databus.process.log()];
    for text in concealed.iter().chain(&answers).chain(&others) {
        assert!(!text.contains("swordfish"), "{text}");
    }
}
