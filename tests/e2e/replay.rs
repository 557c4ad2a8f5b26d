//! Replays send past events through a rule, and redrives its dead letters.

use std::time::{Duration, Instant};

use databus_testkit::{
    Databus, Document, Record, Route, Sender, eventually, numbered, postgres_url, printed, run,
};

use crate::dead_letters::noise;

/// The rule `all` arrives after every event that the input holds.
fn run_late(route: &Route) -> Databus {
    let source = route.source().with("start", "latest");
    Databus::running([source, route.destination(), route.rule()])
}

#[track_caller]
fn replay(databus: &Databus, options: &[&str]) {
    databus.cli(&[&["replay", "growth/all"], options].concat());
}

#[test]
fn a_replay_backfills_a_new_rule() {
    let route = Route::new(3);
    route.input.send_numbered(0..5000);
    let databus = run_late(&route);

    replay(&databus, &["--from", "earliest"]);

    assert_eq!(route.output.contents().len(), 5000);
    route.output.expect_once(0..5000);
}

#[test]
fn a_replay_is_bounded_by_offsets_or_by_times() {
    let route = Route::new(1);
    let start = jiff::Timestamp::now().as_second() - 1000;
    let time = |n| jiff::Timestamp::from_second(start + n as i64).unwrap();
    route.input.send((0..100).map(|n: u64| Record {
        timestamp: Some(time(n).as_millisecond()),
        ..numbered(n, 1)
    }));
    let databus = run_late(&route);

    replay(&databus, &["--from", "10", "--to", "20"]);
    replay(
        &databus,
        &[
            "--from",
            &time(50).to_string(),
            "--to",
            &time(60).to_string(),
        ],
    );

    route.output.expect_once((10..20).chain(50..60));
}

#[test]
fn a_replayed_delivery_has_the_id_that_it_had_the_first_time() {
    for exactly_once in [false, true] {
        let route = Route::new(1);
        let destination = route.destination().with("exactly_once", exactly_once);
        let databus = Databus::running([route.source(), destination, route.rule()]);
        route.input.send(["{}"]);
        route.output.read(1);

        replay(&databus, &["--from", "0"]);

        let records = route.output.read(2);
        assert_eq!(records[0].headers, records[1].headers);
    }
}

#[test]
fn a_replay_finishes_where_the_partition_ends_with_a_transaction_marker() {
    let route = Route::new(1);
    let sender = Sender::transactional(&route.input);
    sender.begin(["A"]).commit();
    sender.begin(["B"]).abort();
    let databus = run_late(&route);

    replay(&databus, &["--from", "0"]);

    route.output.expect(&["A"]);
}

#[test]
fn a_replay_goes_no_faster_than_its_rate() {
    let route = Route::new(2);
    route.input.send_numbered(0..1000);
    let databus = run_late(&route);
    let start = Instant::now();

    replay(&databus, &["--from", "0", "--rate", "200"]);

    // A busy machine can only make it slower. The slack is for a first burst.
    assert!(start.elapsed() > Duration::from_secs(3));
    route.output.expect_once(0..1000);
}

#[test]
fn a_replay_survives_a_restart_and_a_rebalance() {
    let route = Route::new(4);
    route.input.send_numbered(0..2000);
    let database = postgres_url();
    let mut databus = Databus::start("serve", &database);
    let source = route.source().with("start", "latest");
    databus.apply([Document::team(), source, route.destination(), route.rule()]);

    replay(&databus, &["--from", "0", "--rate", "200", "--detach"]);
    route.output.read_until(|records| !records.is_empty());
    databus.terminate();
    assert!(route.output.contents().len() < 2000);
    databus.restart();
    let _second = Databus::start("router", &database);

    route.output.expect_once(0..2000);
    let list = || databus.json(&["replay", "list", "growth/all"]);
    eventually(list, |replays| replays[0]["state"] == "done");
}

#[test]
fn a_cancelled_replay_stops_and_leaves_the_live_rule_running() {
    let route = Route::new(1);
    route.input.send_numbered(0..10_000);
    let mut databus = run_late(&route);
    replay(&databus, &["--from", "0", "--rate", "50", "--detach"]);
    route.output.read_until(|records| !records.is_empty());

    databus.cli(&["replay", "cancel", "growth/all"]);
    databus.terminate();
    let replayed = route.output.contents().len() as u64;
    databus.restart();
    route.input.send_numbered(10_000..10_100);

    route
        .output
        .expect_once((0..replayed).chain(10_000..10_100));
    assert_eq!(
        databus.json(&["replay", "list", "growth/all"])[0]["state"],
        "cancelled"
    );
}

#[test]
fn a_replay_says_when_kafka_no_longer_holds_its_start() {
    let route = Route::new(1);
    route.input.send_numbered(0..100);
    route.input.delete_before(60);
    let databus = run_late(&route);

    let outcome = run(
        &mut databus.command(&["replay", "growth/all", "--from", "5"]),
        b"",
    );

    let said = printed(&outcome);
    assert!(said.contains("no longer") && said.contains("60"), "{said}");
    route.output.expect_once(60..100);
}

#[test]
fn letters_are_listed_by_rule_and_a_second_redrive_repeats_nothing() {
    let route = Route::new(1);
    let keyed = |name, topic, key| route.rule_to(name, topic).with("to.0.key", key);
    let other = route.second_output();
    let databus = route.run_rules([
        keyed("all", &route.output.name, "{$.user}"),
        keyed("other", &other.name, "{$.account}"),
    ]);
    route.input.send_numbered(0..50);
    route.input.dead_letters().read(100);

    let list = databus.json(&["dead-letters", "list", "growth/all"]);
    let letters = list["letters"].as_array().unwrap();
    assert_eq!(letters.len(), 50);
    assert!(
        letters
            .iter()
            .all(|letter| letter["cause"].as_str().unwrap().contains("$.user"))
    );
    let shown = databus.json(&[
        "dead-letters",
        "show",
        "growth/all",
        letters[0]["id"].as_str().unwrap(),
    ]);
    assert_eq!(shown["value"], numbered(49, 1).text());

    databus.apply([route.rule()]);
    databus.cli(&["redrive", "growth/all"]);
    route.output.expect_once(0..50);
    databus.cli(&["redrive", "growth/all"]);
    route.input.send_numbered(50..60);

    route.output.expect_once(0..60);
    assert_eq!(other.contents(), []);
}

#[test]
fn a_redrive_goes_only_to_the_target_that_failed_and_restores_the_whole_event() {
    let route = Route::new(1);
    let roomy = route.second_output();
    route.output.configure(&[("max.message.bytes", "2000")]);
    route
        .input
        .dead_letters()
        .create_with(1, &[("max.message.bytes", "4000")]);
    let databus = route.run_rules([
        Document::destination("roomy", &roomy.kafka.brokers),
        route.rule().to("roomy", &roomy.name),
    ]);
    route.input.send([Record {
        headers: vec![("trace".to_owned(), Some(b"7".to_vec()))],
        ..Record::new(noise(50_000)).keyed("k")
    }]);
    route.input.dead_letters().read(1);

    route.output.configure(&[]);
    // The router may remember the old limit for a while, and then sets the event aside again.
    let redrive = || {
        databus.cli(&["redrive", "growth/all"]);
        route.output.contents()
    };
    let mut redriven = eventually(redrive, |records| !records.is_empty());

    let mut first = roomy.read(1);
    first[0].headers.pop();
    redriven[0].headers.pop();
    assert_eq!(redriven, first);
}

#[test]
fn a_redrive_follows_a_replaced_destination_and_spares_the_one_that_never_failed() {
    let route = Route::new(1);
    let moved = route.second_output();
    let second = |name| Document::destination(name, &moved.kafka.brokers);
    let failing = route.rule().to("old", &moved.name);
    let databus = route.run_rules([second("old"), failing.with("to.1.key", "{$.user}")]);
    route.input.send_numbered(0..10);
    route.input.dead_letters().read(10);
    databus.await_caught_up();

    databus.apply([second("new"), route.rule().to("new", &moved.name)]);
    databus.cli(&["redrive", "growth/all"]);

    moved.expect_once(0..10);
    route.output.expect_once(0..10);
}
