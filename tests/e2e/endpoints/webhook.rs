//! What is particular to webhooks.

use databus_testkit::{Databus, Document, Method, Record, ServerKind::Webhook, eventually};
use serde_json::{Value, json};

use super::rig::{Rig, UNSPEAKABLE, event};

fn answer_next(rig: &Rig, answers: Value) {
    (rig.server).http(Method::POST, &format!("answers/{}", rig.table), answers);
}

fn requests(rig: &Rig, path: &str) -> Vec<Value> {
    let lines = rig
        .server
        .http(Method::GET, &format!("requests/{path}"), "");
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn the_body_is_the_event_and_a_retry_waits_as_asked_and_follows_no_redirect() {
    let rig = Rig::new(Webhook);
    let [source, destination, rule] = rig.documents();
    let rotating = destination.with("webhook.secret", "whsec_b2xk whsec_c2VjcmV0");
    let whole = rule.with("to", [json!({"destination": "warehouse"})]);
    let databus = Databus::running([source, rotating, whole]);
    let elsewhere = format!("{}-elsewhere", rig.table);
    let redirect = json!([307, {"Location": format!("/{elsewhere}")}]);
    answer_next(
        &rig,
        json!([[429, {"Retry-After": "2"}], redirect, [500, {}], [404, {}]]),
    );
    let body = "{ \"n\": 0,\n  \"price\": 1.50 }\n";

    rig.input.send([body]);

    rig.expect(&databus, [0]);
    let tries = requests(&rig, &rig.table);
    assert_eq!(tries.len(), 5);
    assert!(
        tries
            .iter()
            .all(|it| it["id"] == tries[0]["id"] && it["body"] == body)
    );
    let at = |index: usize| tries[index]["at"].as_f64().unwrap();
    assert!(at(1) - at(0) >= 2.0);
    assert!(requests(&rig, &elsewhere).is_empty());
    rig.expect_no_letters();
}

#[test]
fn events_arrive_in_order_through_failures() {
    let rig = Rig::batched_webhook();
    let databus = rig.run();
    answer_next(&rig, json!([[503, {}], [503, {}], [503, {}]]));

    rig.send(0..2000);

    rig.expect(&databus, 0..2000);
    let numbers = Vec::from_iter(rig.rows().iter().map(|row| row["n"].as_u64().unwrap()));
    for partition in 0..2 {
        let own = numbers.iter().copied().filter(|n| n % 2 == partition);
        assert!(own.eq((partition..2000).step_by(2)));
    }
}

#[test]
fn a_receiver_that_refuses_everything_holds_the_rule_and_causes_no_flood() {
    let rig = Rig::new(Webhook);
    let databus = rig.run();
    answer_next(&rig, json!(vec![json!([400, {}]); 20_000]));

    rig.send_events((0..50).map(|n| event(2 * n)));
    databus.await_held("all", "20 events running");
    eventually(|| requests(&rig, &rig.table).len(), |&tries| tries > 150);
    answer_next(&rig, json!([]));

    rig.expect(&databus, (20..50).map(|n| 2 * n));
    assert_eq!(rig.input.dead_letters().contents().len(), 20);
}

#[test]
fn a_long_run_of_bad_events_is_set_aside_once_a_later_one_is_taken() {
    let rig = Rig::new(Webhook);
    let databus = rig.run();
    let bad = (0..70).map(|n| json!({"n": 2 * n, "level": UNSPEAKABLE}));

    rig.send_events(bad.chain([140, 142].map(event)));

    rig.expect(&databus, [140, 142]);
    rig.input.dead_letters().read(70);
    assert_eq!(rig.rows()[0]["n"], 140);
}

#[test]
fn a_run_of_bad_events_ends_though_the_next_match_lies_far_ahead() {
    let rig = Rig::new(Webhook);
    let [source, destination, rule] = rig.documents();
    let databus = Databus::running([source, destination, rule.when("$.level")]);
    rig.send_events((0..22).map(|n| json!({"n": 2 * n, "level": UNSPEAKABLE})));
    databus.await_held("all", "20 events running");

    let unmatched = (100..100_000).map(|n| json!({"n": 2 * n}));
    rig.send_events(unmatched.chain([event(44)]));

    rig.expect(&databus, [44]);
    rig.input.dead_letters().read(22);
}

#[test]
fn a_redrive_passes_a_run_of_bad_letters_though_the_next_lies_far_ahead() {
    let rig = Rig::new(Webhook);
    let [source, destination, rule] = rig.documents();
    let unfit = |rule: Document| rule.with("to.0.columns.0.from", "$.absent");
    let other = unfit(rule.clone().with("name", "other").when("!$.level"));
    let rule = rule.when("$.level");
    let databus = Databus::running([source, destination, unfit(rule.clone()), other]);
    let bad = (0..22).map(|n| json!({"n": 2 * n, "level": UNSPEAKABLE}));
    let others = (100..5100).map(|n| json!({"n": 2 * n}));
    rig.send_events(bad.chain(others));
    rig.input.dead_letters().read(5022);
    rig.send(44..45);
    rig.input.dead_letters().read(5023);
    databus.apply([rule]);

    databus.cli(&["redrive", "growth/all"]);

    rig.expect(&databus, [44]);
}

#[test]
fn a_held_rule_writes_each_dead_letter_once() {
    let rig = Rig::new(Webhook);
    let databus = rig.run();
    answer_next(&rig, json!(vec![json!([503, {}]); 4]));

    let unfit = Record::from(json!({"id": 2}));
    rig.input
        .send([event(0).into(), unfit, event(4).into()].map(|it| Record { partition: 0, ..it }));

    rig.expect(&databus, [0, 4]);
    assert!(requests(&rig, &rig.table).len() > 4);
    assert_eq!(rig.input.dead_letters().contents().len(), 1);
}

#[test]
fn retry_after_holds_back_other_rules_too() {
    let rig = Rig::new(Webhook);
    let [source, destination, rule] = rig.documents();
    let other = rule.clone().with("name", "other").when("$.n == 1");
    let databus = Databus::running([source, destination, rule.when("$.n == 0"), other]);
    answer_next(&rig, json!([[503, {"Retry-After": "5"}]]));
    rig.send(0..1);
    databus.await_held("all", "503");

    rig.send(1..2);

    rig.expect(&databus, 0..2);
    let times = requests(&rig, &rig.table).into_iter();
    let times = Vec::from_iter(times.map(|it| it["at"].as_f64().unwrap()));
    assert!(
        times[1..].iter().all(|at| at - times[0] >= 5.0),
        "{times:?}"
    );
}
