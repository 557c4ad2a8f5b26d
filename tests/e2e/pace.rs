//! A slow destination sets its source's pace, but only while that delays nobody.

use std::time::Duration;

use databus_testkit::{Databus, Document, KafkaProxy, Route, eventually};

const EVENTS: u64 = 150_000;
const PACED: &str = "its destination takes events more slowly than they can be read";

/// Returns once the source has a backlog that would take minutes, and is read at that pace.
fn paced() -> (Route, KafkaProxy, Databus) {
    let route = Route::new(1);
    route.output.configure(&[("max.message.bytes", "16384")]);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let slow = route.destination().brokers(&proxy.address);
    let databus = Databus::running([route.source(), slow, route.rule()]);
    route.input.send_numbered(0..10);
    route.output.expect_once(0..10);

    proxy.delay_acks(Duration::from_millis(150));
    route.input.send_numbered(10..EVENTS);
    let status = || databus.json(&["status"]).to_string();
    eventually(status, |status| status.contains(PACED));
    (route, proxy, databus)
}

fn last_event(route: &Route) -> Document {
    Document::rule("witness", &route.input).when(format!("$.n == {}", EVENTS - 1))
}

#[test]
fn a_rule_to_another_destination_does_not_wait_for_a_slow_one() {
    let (route, proxy, databus) = paced();
    let witness = route.second_output();

    databus.apply([
        Document::destination("direct", &witness.kafka.brokers),
        last_event(&route).to("direct", &witness.name),
    ]);

    witness.expect_once([EVENTS - 1]);
    databus.await_state("all", "catching_up");
    proxy.delay_acks(Duration::ZERO);
    route.output.expect_once(0..EVENTS);
}

#[test]
fn a_rule_to_another_topic_does_not_wait_for_a_slow_one() {
    let (route, _proxy, databus) = paced();
    let witness = route.second_output();

    databus.apply([last_event(&route).to("analytics", &witness.name)]);

    witness.expect_once([EVENTS - 1]);
    databus.await_state("all", "catching_up");
}

#[test]
fn a_backlog_that_waits_in_the_source_is_not_dropped_unasked() {
    let (_route, _proxy, databus) = paced();

    let refusal = databus.refusal(&["delete", "rule", "growth/all"]);

    assert!(refusal.contains("--discard-backlog"), "{refusal}");
}
