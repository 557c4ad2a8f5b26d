//! Pausing a rule, and what `status` and `apply` say about a rule that is behind.

use databus_testkit::{Proxied, Record, Route, Traffic, eventually, numbered};

#[test]
fn a_paused_rule_waits_through_a_restart_and_then_catches_up() {
    let route = Route::new(3);
    let witness = route.second_output();
    let mut databus = route.run_rules([route.rule(), route.rule_to("witness", &witness.name)]);

    databus.pause("all");
    route.input.send_numbered(0..5000);
    witness.expect_once(0..5000);
    databus.terminate();
    databus.restart();
    eventually(
        || databus.lane("all"),
        |lane| lane.state == "paused" && lane.lags_by(5000),
    );
    assert_eq!(route.output.contents(), []);

    databus.resume("all");
    route.output.expect_once(0..5000);
    databus.await_caught_up();
}

#[test]
fn a_rule_rejoins_under_load_without_a_repeat() {
    let route = Route::new(3);
    let databus = route.run();
    let traffic = Traffic::numbered(&route.input, 3000);

    for _ in 0..3 {
        databus.pause("all");
        traffic.let_pass(3000);
        databus.resume("all");
        databus.await_state("all", "live");
    }

    route.output.expect_once(traffic.stop());
}

#[test]
fn a_lane_that_is_both_paused_and_down_waits_for_both_to_end() {
    let route = Route::new(2);
    let Proxied {
        databus,
        proxy,
        witness,
    } = route.run_proxied();
    proxy.cut();
    databus.pause("all");
    route.input.send_numbered(0..1000);
    witness.expect_once(0..1000);

    proxy.restore();
    route.input.send_numbered(1000..2000);
    eventually(
        || databus.lane("all"),
        |lane| lane.state == "paused" && lane.lags_by(2000),
    );
    proxy.cut();
    databus.resume("all");
    databus.await_state("all", "held");
    assert_eq!(route.output.contents(), []);

    proxy.restore();
    route.output.expect_once(0..2000);
}

#[test]
fn status_gives_the_age_of_a_backlog_and_the_time_until_retention_takes_it() {
    const HOUR: i64 = 3600;
    let route = Route::new(1);
    route
        .input
        .configure(&[("retention.ms", &(3 * HOUR * 1000).to_string())]);
    let databus = route.run();
    databus.pause("all");

    let timestamp = Some((jiff::Timestamp::now().as_second() - HOUR) * 1000);
    route.input.send((0..42).map(|n| Record {
        timestamp,
        ..numbered(n, 1)
    }));

    let lag = eventually(|| databus.lane("all"), |lane| lane.lags_by(42))
        .lag
        .unwrap();
    assert!((HOUR..HOUR + 600).contains(&lag.seconds), "{lag:?}");
    assert!(
        (2 * HOUR - 600..=2 * HOUR).contains(&lag.retention_seconds.unwrap()),
        "{lag:?}"
    );
    let text = databus.cli(&["status"]);
    let row = text
        .lines()
        .find(|line| line.starts_with("growth/all"))
        .unwrap();
    assert!(
        ["analytics", "paused", "42"]
            .iter()
            .all(|cell| row.contains(cell)),
        "{text}"
    );
    assert!(text.contains("Kafka may delete"), "{text}");
}

#[test]
fn a_backlog_is_routed_by_the_newest_version_and_apply_says_so() {
    let route = Route::new(1);
    let databus = route.run();
    databus.pause("all");
    route.input.send_numbered(0..100);
    eventually(|| databus.lane("all"), |lane| lane.lags_by(100));

    let said = databus.apply([route.rule().when("$.odd == true")]);
    databus.resume("all");

    assert!(said.contains("backlog"), "{said}");
    route.output.expect_once((1..100).step_by(2));
}

#[test]
fn a_backlog_is_discarded_only_on_request_and_never_inherited() {
    let route = Route::new(1);
    let databus = route.run();
    databus.pause("all");
    route.input.send_numbered(0..100);
    eventually(|| databus.lane("all"), |lane| lane.lags_by(100));

    let refusal = databus.refusal(&["delete", "rule", "growth/all"]);
    assert!(refusal.contains("--discard-backlog"), "{refusal}");
    databus.cli(&[
        "delete",
        "rule",
        "growth/all",
        "--discard-backlog",
        "--wait",
    ]);
    databus.apply([route.rule()]);
    route.input.send_numbered(100..200);

    route.output.expect_once(100..200);
}
