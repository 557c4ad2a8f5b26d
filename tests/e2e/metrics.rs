//! The counts add up, whatever befalls the events, and the series stay few.

use databus_testkit::{
    Client, Databus, Document, Kafka, Lake, Proxied, Route, Traffic, eventually, free_address,
    padded, postgres_url, unique, wait_until,
};
use serde_json::json;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Books {
    matched: u64,
    delivered: u64,
    dropped: u64,
    dead_lettered: u64,
    pending: u64,
    released: u64,
}

/// Also checks that they add up, at every look.
#[track_caller]
fn books(databus: &Client, labels: &[(&str, &str)]) -> Books {
    let scrape = databus.scrape();
    let count = |name| {
        let sum = scrape.try_sum(&format!("databus_rule_{name}"), labels);
        sum.unwrap_or_default() as u64
    };
    let books = Books {
        matched: count("matched_total"),
        delivered: count("delivered_total"),
        dropped: count("dropped_total"),
        dead_lettered: count("dead_lettered_total"),
        pending: count("pending_events"),
        released: count("released_total"),
    };
    let settled = books.delivered + books.dropped + books.dead_lettered + books.released;
    assert_eq!(books.matched, settled + books.pending, "{books:?}");
    books
}

/// `fates` are the delivered, the dropped and the dead-lettered.
#[track_caller]
fn expect_settled(databus: &Client, rule: &str, [delivered, dropped, dead_lettered]: [u64; 3]) {
    let expected = Books {
        matched: delivered + dropped + dead_lettered,
        delivered,
        dropped,
        dead_lettered,
        ..Books::default()
    };
    eventually(|| books(databus, &[("rule", rule)]), |it| *it == expected);
}

fn dropping_odd_ones(rule: Document) -> Document {
    let odd = json!({"field": "$.odd", "equals": true});
    rule.step("probe", json!({"do": "drop", "when": odd}))
}

#[test]
fn every_matched_event_is_delivered_dropped_or_dead_lettered() {
    let route = Route::new(3);
    let small = Kafka::b().fresh("growth.small");
    small.create_with(1, &[("max.message.bytes", "2000")]);
    let databus = route.run_rules([]);
    databus.upload_probe("probe");
    let from_first = json!({"field": "$.from", "equals": 0});
    let stepped = dropping_odd_ones(route.rule().when("$.n < 600"));
    databus.apply([
        stepped.step("probe", json!({"do": "reject", "when": from_first})),
        route.rule_to("refused", &small.name).when("$.n >= 900"),
    ]);

    let padding = |n| if n % 10 == 0 { 5000 } else { 0 };
    route
        .input
        .send((0..1000).map(|n| padded(n, 3, padding(n))));
    route.input.send(["not JSON"]);

    expect_settled(&databus, "all", [200, 300, 100]);
    expect_settled(&databus, "refused", [90, 0, 10]);
    let undecodable = || {
        databus
            .scrape()
            .sum("databus_events_undecodable_total", &[])
    };
    eventually(undecodable, |&count| count == 1.0);
    let scrape = databus.scrape();
    assert_eq!(scrape.sum("databus_events_read_total", &[]), 1001.0);
    assert_eq!(scrape.sum("databus_events_unmatched_total", &[]), 300.0);
    let probe = [("plugin", "probe")];
    assert!(scrape.sum("databus_plugin_calls_total", &probe) >= 900.0);
    for (name, labels) in [
        ("databus_plugin_seconds_total", probe),
        ("databus_stage_seconds_sum", [("stage", "pipeline")]),
        ("databus_stage_seconds_sum", [("stage", "ship")]),
        ("databus_stage_seconds_sum", [("stage", "checkpoint")]),
        ("databus_write_seconds_sum", [("destination", "analytics")]),
        (
            "databus_delivery_seconds_sum",
            [("destination", "analytics")],
        ),
    ] {
        assert!(scrape.sum(name, &labels) > 0.0, "{name} {labels:?}");
    }
}

#[test]
fn an_unacknowledged_event_is_pending_and_a_resent_one_counts_once() {
    let route = Route::new(3);
    let Proxied {
        databus,
        proxy,
        witness,
    } = route.run_proxied();
    databus.upload_probe("probe");
    databus.apply([dropping_odd_ones(route.rule())]);
    route.input.send_numbered(0..1000);
    expect_settled(&databus, "all", [500, 500, 0]);

    proxy.hold_acks(true);
    route.input.send_numbered(1000..2000);
    wait_until(|| proxy.counts().held_acks > 0);
    databus.await_state("all", "held");
    route.input.send_numbered(2000..20_000);
    witness.expect_once(0..20_000);
    let stuck = books(&databus, &[("rule", "all")]);
    assert!(stuck.delivered == 500 && stuck.pending >= 500, "{stuck:?}");
    assert_eq!(
        databus
            .scrape()
            .sum("databus_rule_held", &[("rule", "all")]),
        1.0
    );

    // The lane moves to another sink, and sends again all that was in flight.
    databus.apply([route.destination()]);

    expect_settled(&databus, "all", [10_000, 10_000, 0]);
    expect_settled(&databus, "witness", [20_000, 0, 0]);
    assert!(databus.metric("deliveries") > 30_000, "nothing was resent");
}

#[test]
fn a_rebalance_under_load_leaves_nothing_pending() {
    let (route, database, group) = (Route::new(4), postgres_url(), unique("group"));
    let first = Databus::start("serve", &database);
    let source = route.source().with("kafka.group", &group);
    first.apply([Document::team(), source, route.destination(), route.rule()]);
    let traffic = Traffic::numbered(&route.input, 1000);
    wait_until(|| books(&first, &[]).delivered > 0);

    let second = Databus::start("serve", &database);
    wait_until(|| books(&second, &[]).delivered > 0);
    let sent = traffic.stop();

    let repeats = route.output.expect_at_least_once(sent.clone()) as u64;
    let both = || [books(&first, &[]), books(&second, &[])];
    eventually(both, |[a, b]| {
        let delivered = a.delivered + b.delivered;
        let released = a.released + b.released;
        a.pending + b.pending == 0
            && delivered <= sent.end + repeats
            && delivered + released >= sent.end
    });
}

#[test]
fn a_rule_that_stops_in_mid_batch_counts_each_event_once() {
    let route = Route::new(1);
    let databus = route.run_rules([]);
    databus.upload_probe("probe");
    let slow = route.rule().step("probe", json!({"do": "wait", "ms": 2}));
    databus.apply([dropping_odd_ones(slow)]);

    route.input.send_numbered(0..1000);

    expect_settled(&databus, "all", [500, 500, 0]);
    let scrape = databus.scrape();
    assert!(scrape.sum("databus_lane_stops_total", &[("cause", "slow_plugin")]) > 0.0);
    for name in ["plugin_seconds", "rule_step_seconds"] {
        assert!(scrape.sum(&format!("databus_{name}_total"), &[]) >= 1.0);
    }
}

#[test]
fn events_in_an_open_file_are_pending_until_it_is_committed() {
    let (route, lake) = (Route::new(2), Lake::disk());
    let roll = json!({"count": 100, "age": "1h"});
    let target = json!({"destination": "lake", "path": "growth/all", "roll": roll});
    let rule = Document::rule("all", &route.input).with("to", [target]);
    let databus = route.run_rules([lake.destination(), rule]);

    route.input.send_numbered(0..60);
    let open = eventually(|| books(&databus, &[]), |all| all.matched == 60);
    assert_eq!((open.pending, open.delivered), (60, 0));

    route.input.send_numbered(60..100);
    expect_settled(&databus, "all", [100, 0, 0]);
}

#[test]
fn what_retention_takes_from_a_held_lane_is_not_counted_as_delivered() {
    let (route, late) = (Route::new(1), Kafka::b().fresh("growth.late"));
    let databus = route.run_rules([route.rule(), route.rule_to("late", &late.name)]);
    route.input.send_numbered(0..100);
    expect_settled(&databus, "all", [100, 0, 0]);

    route.input.delete_before(60);
    late.create(1).expect_once(60..100);

    let settled = |it: &Books| (it.delivered, it.pending) == (40, 0);
    eventually(|| books(&databus, &[("rule", "late")]), settled);
    assert_eq!(databus.metric("offsets_lost"), 60);
}

#[test]
fn a_replay_adds_to_its_rule_and_a_deleted_rule_leaves_no_series() {
    let route = Route::new(2);
    let databus = route.run();
    route.input.send_numbered(0..100);
    expect_settled(&databus, "all", [100, 0, 0]);

    databus.cli(&["replay", "growth/all", "--from", "10", "--to", "30"]);
    expect_settled(&databus, "all", [140, 0, 0]);

    databus.cli(&["delete", "rule", "growth/all", "--wait"]);
    assert!(!databus.scrape().0.contains("rule=\"all\""));
}

fn series_stay_bounded_among(count: u64) {
    let route = Route::new(1);
    let rule = |n| {
        route
            .rule_to(&format!("r{n}"), &route.output.name)
            .when(json!({"n": [n]}))
    };
    let databus = route.run_rules((0..count).map(rule));

    route.input.send_numbered(0..count);

    eventually(|| books(&databus, &[]), |all| all.delivered == count);
    let others = books(&databus, &[("rule", "_others")]);
    assert_eq!(
        (others.matched, others.delivered),
        (count - 500, count - 500)
    );
    let healthy = databus.scrape().series().count();

    databus.apply([route.destination().brokers(&free_address())]);
    route.input.send_numbered(0..count);
    let held = || databus.scrape().sum("databus_lanes", &[("state", "held")]);
    eventually(held, |&held| held == count as f64);
    let failing = databus.scrape().series().count();
    println!("{count} rules: {healthy} series, and {failing} when all are held");
    assert!(healthy < 4000 && failing < 6000);
}

#[test]
fn series_stay_bounded_among_2000_rules() {
    series_stay_bounded_among(2000);
}

#[test]
#[ignore = "takes over a minute"]
fn series_stay_bounded_among_100_000_rules() {
    series_stay_bounded_among(100_000);
}
