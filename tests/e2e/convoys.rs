//! Many rules that each have a few events for one topic share a shipment, and keep every promise.

use std::{collections::HashSet, ops::Range};

use databus_testkit::{
    Audit, Databus, Document, KafkaProxy, Record, Route, Topic, Traffic, eventually, numbered,
    wait_until,
};

use crate::dead_letters::{assert_cause, noise};

/// [`numbered`] has this many keys, and there is a rule for each.
const RULES: u64 = 101;

fn rules(route: &Route) -> impl Iterator<Item = Document> {
    (0..RULES).map(|n| {
        let rule = route.rule_to(&format!("r{n}"), &route.output.name);
        rule.with("meta", format!("$.key == 'key-{n}'"))
    })
}

/// Returns once the topic is open, since no convoy goes before that. Event 0 has arrived.
fn run(route: &Route, destination: Document) -> Databus {
    let databus = Databus::running(
        [route.source(), destination]
            .into_iter()
            .chain(rules(route)),
    );
    route.input.send_numbered(0..1);
    route.output.expect_once(0..1);
    databus
}

/// Order holds for each rule, not among them.
#[track_caller]
fn expect_each_rule_in_order(output: &Topic, numbers: &[u64]) {
    let distinct = |records: &[Record]| HashSet::<_>::from_iter(records.iter().map(number)).len();
    let records = output.read_until(|records| distinct(records) >= numbers.len());
    let of_rule = |rule| numbers.iter().copied().filter(move |n| n % RULES == rule);
    let mut audits = Vec::from_iter((0..RULES).map(|rule| Audit::expecting(of_rule(rule))));
    for record in &records {
        let audit = &mut audits[(number(record) % RULES) as usize];
        audit.note(record).unwrap();
    }
    audits.iter().for_each(|audit| _ = audit.verdict().unwrap());
}

fn number(record: &Record) -> u64 {
    record.json()["n"].as_u64().unwrap()
}

fn all(numbers: Range<u64>) -> Vec<u64> {
    numbers.collect()
}

#[test]
fn each_event_arrives_once_and_is_counted_for_its_own_rule() {
    let route = Route::new(1);
    let databus = run(&route, route.destination());

    route.input.send_numbered(1..3 * RULES);

    let arrived = Vec::from_iter(route.output.read(3 * RULES as usize).iter().map(number));
    let following = arrived.array_windows().filter(|[a, b]| a + 1 == *b).count();
    assert!(following > arrived.len() / 2, "they went rule by rule");
    expect_each_rule_in_order(&route.output, &all(0..3 * RULES));
    for rule in ["r1", "r50"] {
        let name = "databus_rule_delivered_total";
        let delivered = || databus.scrape().try_sum(name, &[("rule", rule)]);
        eventually(delivered, |&count| count == Some(3.0));
    }
}

#[test]
fn order_holds_for_each_rule_through_failed_writes_and_a_crash() {
    let route = Route::new(3);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let mut databus = run(&route, route.destination().brokers(&proxy.address));
    let traffic = Traffic::start(&route.input, 2000, |n| numbered(n + 1, 3));

    for partition in [1, 0, 2] {
        traffic.let_pass(1000);
        let failed = proxy.counts().failed_writes;
        proxy.fail_partition(Some(partition));
        wait_until(|| proxy.counts().failed_writes > failed + 2);
        if partition == 0 {
            databus.restart();
        }
        proxy.fail_partition(None);
    }

    expect_each_rule_in_order(&route.output, &all(0..traffic.stop().end + 1));
}

#[test]
fn rules_that_move_to_another_destination_take_their_unanswered_events_along() {
    let route = Route::new(1);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let databus = run(&route, route.destination().brokers(&proxy.address));
    databus.apply([Document::destination("direct", &route.output.kafka.brokers)]);
    proxy.fail_partition(Some(0));
    let traffic = Traffic::start(&route.input, 1000, |n| numbered(n + 1, 1));
    wait_until(|| proxy.counts().failed_writes > 0);

    databus.apply(rules(&route).map(|rule| rule.with("to.0.destination", "direct")));

    traffic.let_pass(1000);
    expect_each_rule_in_order(&route.output, &all(0..traffic.stop().end + 1));
}

#[test]
fn a_record_that_is_refused_is_the_only_letter() {
    let too_old = Record {
        timestamp: Some(1),
        ..numbered(150, 1)
    };
    let too_large = Record {
        headers: vec![("padding".to_owned(), Some(noise(50_000).into()))],
        ..numbered(150, 1)
    };
    for (refused, cause) in [(too_old, "imestamp"), (too_large, "large")] {
        let route = Route::new(1);
        route.input.configure(&[("retention.ms", "-1")]);
        route.output.configure(&[
            ("message.timestamp.before.max.ms", "86400000"),
            ("max.message.bytes", "40000"),
        ]);
        let _databus = run(&route, route.destination());

        route.input.send((1..300).map(|n| match n {
            150 => refused.clone(),
            _ => numbered(n, 1),
        }));

        let others = Vec::from_iter((0..300).filter(|&n| n != 150));
        expect_each_rule_in_order(&route.output, &others);
        let letter = route.input.dead_letters().read(1).remove(0);
        assert_cause(&letter, cause);
        assert_eq!(letter.header("databus-rule").unwrap(), "growth/r49");
    }
}

#[test]
fn they_stay_within_their_teams_quota() {
    let route = Route::new(1);
    let databus = run(&route, route.destination());
    databus.apply([Document::team().with("quotas.delivered_bytes_per_second", 100)]);

    route.input.send_numbered(1..800);
    databus.await_state("r100", "catching_up");
    assert!(route.output.contents().len() < 400);

    databus.apply([Document::team()]);
    expect_each_rule_in_order(&route.output, &all(0..800));
}
