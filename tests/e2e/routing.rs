//! Rules take events from their sources to the topics that they name.

use databus_testkit::{Databus, Document, Kafka, KafkaProxy, Record, Route, eventually, unique};
use serde_json::json;

#[test]
fn each_rule_gets_its_own_slice() {
    let route = Route::new(3);
    let (small, second) = (route.second_output(), route.second_output());
    let _databus = route.run_rules([
        route.rule().when("$.odd == true"),
        route
            .rule_to("small", &small.name)
            .when(json!({"n": [{"numeric": ["<", 10]}]})),
        route
            .rule_to("second", &second.name)
            .with("meta", "$.partition == 1"),
    ]);

    route.input.send_numbered(0..3000);

    route.output.expect_once((1..3000).step_by(2));
    small.expect_once(0..10);
    second.expect_once((1..3000).step_by(3));
}

#[test]
fn sources_and_destinations_on_two_clusters_run_at_once() {
    let clusters = [Kafka::a(), Kafka::b()];
    let inputs = clusters
        .each_ref()
        .map(|kafka| kafka.fresh("events").create(2));
    let [on_a, on_b] = clusters
        .each_ref()
        .map(|kafka| kafka.fresh("growth.both").create(2));
    let only_second = Kafka::a().fresh("growth.second").create(1);
    let _databus = Databus::running([
        Document::source(&inputs[0]),
        Document::source(&inputs[1]),
        Document::destination("a", &on_a.kafka.brokers),
        Document::destination("b", &on_b.kafka.brokers),
        Document::rule("first", &inputs[0])
            .to("a", &on_a.name)
            .to("b", &on_b.name),
        Document::rule("second", &inputs[1]).to("a", &only_second.name),
    ]);

    inputs[0].send_numbered(0..500);
    inputs[1].send_numbered(500..1000);

    on_a.expect_once(0..500);
    on_b.expect_once(0..500);
    only_second.expect_once(500..1000);
}

#[test]
fn templates_choose_the_topic_and_the_key() {
    let route = Route::new(1);
    let prefix = unique("growth.app");
    let topic = |suffix| Kafka::b().topic(&format!("{prefix}.{suffix}")).create(1);
    let (chess, other) = (topic("chess.2021"), topic("other.2030"));
    let rule = route
        .rule_to("by-app", &format!("{prefix}.{{$.app|other}}.{{time:%Y}}"))
        .with("to.0.time", "$.at")
        .with("to.0.key", "{$.user.id}/{topic}/{partition}/{offset}");
    let _databus = route.run_rules([rule]);

    route.input.send([
        json!({"app": "chess", "user": {"id": 7}, "at": "2021-06-01T12:00:00Z"}),
        json!({"user": {"id": "ann"}, "at": "2030-06-01T12:00:00Z"}),
    ]);

    let key = |record: &Record| String::from_utf8(record.key.clone().unwrap()).unwrap();
    assert_eq!(
        key(&chess.read(1)[0]),
        format!("7/{}/0/0", route.input.name)
    );
    assert_eq!(
        key(&other.read(1)[0]),
        format!("ann/{}/0/1", route.input.name)
    );
}

#[test]
fn a_destination_that_may_creates_the_topics_that_rules_name() {
    let route = Route::new(1);
    let prefix = unique("growth.new");
    let _databus = Databus::running([
        route.source(),
        route.destination().with("create_topics", true),
        route.rule_to("by-parity", &format!("{prefix}.{{$.odd}}")),
    ]);

    route.input.send_numbered(0..100);

    let topic = |odd| Kafka::b().topic(&format!("{prefix}.{odd}"));
    topic(false).expect_once((0..100).step_by(2));
    topic(true).expect_once((1..100).step_by(2));
}

#[test]
fn by_default_a_source_starts_at_the_end() {
    let route = Route::new(2);
    route.input.send_numbered(0..100);
    let mut source = route.source();
    source.0.as_object_mut().unwrap().remove("start");
    let _databus = Databus::running([source, route.destination(), route.rule()]);

    route.input.send_numbered(100..200);

    route.output.expect_once(100..200);
}

#[test]
fn a_source_can_start_at_the_earliest_event() {
    let route = Route::new(2);
    route.input.send_numbered(0..100);

    let _databus = route.run();

    route.output.expect_once(0..100);
}

#[test]
fn a_pattern_takes_topics_that_appear_later_from_their_start() {
    let route = Route::new(1);
    let sibling = |suffix| Kafka::a().topic(&format!("{}.{suffix}", route.input.name));
    let (first, unmatched) = (sibling("in-1").create(1), sibling("other").create(1));
    let pattern = format!(r"^{}\.in-\d", route.input.name);
    let source = route
        .source()
        .with("topics", [pattern])
        .with("start", "latest");
    let _databus = Databus::running([source, route.destination(), route.rule()]);

    unmatched.send_numbered(900..1000);
    first.send_numbered(0..100);
    route.output.expect_once(0..100);
    sibling("in-2").create(1).send_numbered(100..200);

    route.output.expect_once(0..200);
}

#[test]
fn a_named_topic_that_appears_later_is_read_from_its_start() {
    let route = Route::new(1);
    let late = Kafka::a().fresh("late");
    let source = route
        .source()
        .with("topics", [&route.input.name, &late.name]);
    let databus = Databus::serve();
    let documents = [
        source.with("start", "latest"),
        route.destination(),
        route.rule(),
    ];
    databus.apply_with([Document::team()].into_iter().chain(documents), &[]);
    eventually(
        || databus.cli(&["status"]),
        |status| status.contains(&late.name),
    );

    late.create(1).send_numbered(0..100);

    route.output.expect_once(0..100);
}

#[test]
fn partitions_that_are_added_later_are_read_from_their_start() {
    let route = Route::new(1);
    let source = route.source().with("start", "latest");
    let _databus = Databus::running([source, route.destination(), route.rule()]);

    route.input.grow(4);
    route.input.send_numbered(0..400);

    route.output.expect_once(0..400);
}

#[test]
fn a_loop_through_two_addresses_of_one_cluster_is_broken() {
    let (ping, pong) = (
        Kafka::a().fresh("ping").create(1),
        Kafka::a().fresh("pong").create(1),
    );
    let alias = KafkaProxy::new(&Kafka::a());
    let grant = json!([{"name": "growth", "allow": ["p*"]}]);
    let _databus = Databus::running([
        Document::source(&ping),
        Document::source(&pong),
        Document::destination("alias", &alias.address).with("teams", grant),
        Document::rule("there", &ping).to("alias", &pong.name),
        Document::rule("back", &pong).to("alias", &ping.name),
    ]);

    ping.send(["{}"]);

    let letter = ping.dead_letters().read(1).remove(0);
    assert!(
        letter.header("databus-cause").unwrap().contains("loop"),
        "{letter:?}"
    );
    ping.read(2);
    pong.read(1);
}
