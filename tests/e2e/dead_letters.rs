//! An event that cannot be delivered is set aside, alone and with its cause.

use databus_testkit::{Databus, Kafka, Record, Route, unique};
use serde_json::json;

#[track_caller]
pub fn assert_cause(letter: &Record, part: &str) {
    let cause = letter.header("databus-cause").unwrap();
    assert!(cause.contains(part), "{cause:?} does not say {part:?}");
}

/// A JSON string that no codec shrinks by much.
pub fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..length).map(|_| random.alphanumeric()).collect();
    json!(text).to_string()
}

#[test]
fn a_broken_event_is_one_letter_and_still_reaches_rules_that_do_not_read_it() {
    let route = Route::new(1);
    let reading = route.second_output();
    let _databus = route.run_rules([
        route.rule(),
        route.rule_to("one", &reading.name).when("$.n == 1"),
        route.rule_to("two", &reading.name).when("$.n == 2"),
    ]);
    let events = [r#"{"n":1}"#, r#"{"n":1,"#, r#"{"n":1 }"#];

    route.input.send(events);

    route.output.expect(&events);
    reading.expect(&[events[0], events[2]]);
    let letter = route.input.dead_letters().read(1).remove(0);
    assert_eq!(letter.text(), events[1]);
    assert_cause(&letter, "JSON");
    assert_eq!(letter.header("databus-topic").unwrap(), route.input.name);
    assert_eq!(letter.header("databus-partition").unwrap(), "0");
    assert_eq!(letter.header("databus-offset").unwrap(), "1");
}

#[test]
fn a_template_value_that_is_missing_illegal_or_names_no_granted_topic_is_a_letter() {
    let route = Route::new(1);
    let foreign = Kafka::b().fresh("growth.foreign").create(1);
    let absent = unique("growth.outer");
    let grant = json!([{"name": "growth", "allow": ["growth.out*"]}]);
    let _databus = Databus::running([
        route.source(),
        route.destination().with("teams", grant),
        route.rule_to("by-field", "growth.{$.to}"),
    ]);
    let to = |topic: &str| json!({"to": topic.trim_start_matches("growth.")});

    route.input.send([
        json!({}),
        to("out two words"),
        to(&foreign.name),
        to(&absent),
        to(&route.output.name),
    ]);

    route.output.read(1);
    let mut letters = route.input.dead_letters().read(4);
    letters.sort_by_key(|letter| letter.header("databus-offset"));
    for (letter, part) in letters
        .iter()
        .zip(["$.to", "two words", &foreign.name, &absent])
    {
        assert_cause(letter, part);
        assert_eq!(letter.header("databus-rule").unwrap(), "growth/by-field");
    }
    assert_eq!(foreign.contents(), []);
}

#[test]
fn an_event_too_large_for_its_topic_is_the_only_letter() {
    let route = Route::new(1);
    route.output.configure(&[("max.message.bytes", "2000")]);
    let _databus = route.run();
    let (small, large) = (noise(900), noise(5000));
    let mut events = [small.as_str(); 21];
    events[10] = &large;

    route.input.send(events);

    route.output.expect(&[small.as_str(); 20]);
    let letter = route.input.dead_letters().read(1).remove(0);
    assert_eq!(letter.text(), large);
    assert_cause(&letter, "large");
}

#[test]
fn an_event_too_large_for_the_brokers_default_still_leaves_a_letter() {
    let route = Route::new(1);
    route.input.configure(&[("max.message.bytes", "10000000")]);
    let _databus = route.run();

    route.input.send(["1", &noise(3 << 20), "3"]);

    route.output.expect(&["1", "3"]);
    let letter = route.input.dead_letters().read(1).remove(0);
    assert_cause(&letter, "large");
    assert_eq!(letter.header("databus-offset").unwrap(), "1");
}

#[test]
fn an_event_too_large_for_the_dead_letter_topic_too_leaves_a_shortened_letter() {
    let route = Route::new(1);
    let tight = [("max.message.bytes", "4000")];
    route.output.configure(&tight);
    let letters = route.input.dead_letters().create_with(1, &tight);
    let _databus = route.run();

    route.input.send(["1", &noise(100_000), "3"]);

    route.output.expect(&["1", "3"]);
    let letter = letters.read(1).remove(0);
    assert_eq!(letter.header("databus-offset").unwrap(), "1");
    assert_eq!(letter.header("databus-truncated").unwrap(), "true");
}

#[test]
fn a_null_key_for_a_compacted_topic_is_the_only_letter() {
    let route = Route::new(1);
    route.output.configure(&[("cleanup.policy", "compact")]);
    let _databus = route.run();

    route.input.send([
        Record::new("1").keyed("a"),
        Record::new("2"),
        Record::new("3").keyed("b"),
    ]);

    route.output.expect(&["1", "3"]);
    route.input.dead_letters().expect(&["2"]);
}

#[test]
fn a_source_can_keep_its_letters_on_another_cluster() {
    let route = Route::new(1);
    let letters = Kafka::b().fresh("letters");
    let source = route
        .source()
        .with("dead_letters.topic", &letters.name)
        .with("dead_letters.kafka.brokers", &letters.kafka.brokers);
    let _databus = Databus::running([source, route.destination(), route.rule().when("$.n")]);

    route.input.send(["not JSON"]);

    letters.expect(&["not JSON"]);
    assert_eq!(route.input.dead_letters().partitions(), 0);
}
