//! Sources whose offsets have holes, vanish or start again.

use databus_testkit::{Databus, Route, Sender, eventually, unique};

#[test]
fn lag_reaches_zero_when_a_partition_ends_with_a_transaction_marker() {
    let route = Route::new(1);
    let group = unique("group");
    let source = route.source().with("kafka.group", &group);
    let databus = Databus::running([source, route.destination(), route.rule()]);
    let sender = Sender::transactional(&route.input);

    sender.begin(["A"]).commit();
    sender.begin(["B"]).abort();

    route.output.expect(&["A"]);
    eventually(|| route.input.committed(&group), |offsets| offsets == &[4]);
    databus.await_caught_up();
}

#[test]
fn events_deleted_past_the_checkpoint_are_reported_as_a_gap() {
    let route = Route::new(1);
    let mut databus = route.run();
    route.input.send_numbered(0..10);
    route.output.expect_once(0..10);
    databus.terminate();

    route.input.send_numbered(10..100);
    route.input.delete_before(60);
    databus.restart();

    route.output.expect_once((0..10).chain(60..100));
    eventually(|| databus.status().gaps(), |gaps| gaps == &[(10, 60)]);
}

#[test]
fn a_lane_that_retention_overtakes_resumes_at_the_earliest_and_reports_the_gap() {
    let route = Route::new(1);
    let witness = route.second_output();
    let databus = route.run_rules([route.rule(), route.rule_to("witness", &witness.name)]);
    databus.pause("all");
    route.input.send_numbered(0..100);
    witness.expect_once(0..100);

    route.input.delete_before(60);
    databus.resume("all");

    route.output.expect_once(60..100);
    eventually(|| databus.status().gaps(), |gaps| gaps == &[(0, 60)]);
}

#[test]
fn a_compacted_topic_is_routed_across_its_holes_without_a_gap() {
    let route = Route::new(1);
    route.input.compact_to_0_7_and_100();

    let databus = route.run_rules([route.rule().when("$.n")]);

    route.output.expect_once([0, 7, 100]);
    databus.await_caught_up();
    assert_eq!(databus.status().gaps(), []);
}

#[test]
fn a_recreated_topic_is_read_from_its_start_under_new_ids() {
    for exactly_once in [false, true] {
        let route = Route::new(1);
        let destination = route.destination().with("exactly_once", exactly_once);
        let mut databus = Databus::running([route.source(), destination, route.rule()]);
        route.input.send_numbered(0..10);
        route.output.expect_once(0..10);

        // While it runs, to fewer events than before. Then behind its back, to more.
        route.input.delete();
        route.input.create(1).send_numbered(10..15);
        route.output.expect_once(0..15);
        databus.terminate();
        route.input.delete();
        route.input.create(1).send_numbered(15..50);
        databus.restart();

        route.output.expect_once(0..50);
        let records = route.output.contents();
        let [a, b, c] = [0, 10, 15].map(|n| records[n].header("databus-id"));
        assert!(a != b && b != c && a != c);
    }
}

#[test]
fn what_a_lane_had_yet_to_read_of_a_deleted_topic_is_a_gap_and_no_backlog() {
    let route = Route::new(1);
    let witness = route.second_output();
    let databus = route.run_rules([route.rule(), route.rule_to("witness", &witness.name)]);
    databus.pause("all");
    route.input.send_numbered(0..10);
    eventually(|| databus.lane("all"), |lane| lane.lags_by(10));
    witness.expect_once(0..10);

    route.input.delete();

    eventually(|| databus.status().gaps(), |gaps| gaps == &[(0, 10)]);
    databus.cli(&["delete", "rule", "growth/all"]);
}

#[test]
fn a_topic_that_is_recreated_and_refilled_at_once_is_read_in_order_and_once() {
    let route = Route::new(1);
    let _databus = route.run();
    route.input.send_numbered(0..10);
    route.output.expect_once(0..10);

    // The new topic passes the old offset before the router next looks for changes.
    route.input.delete();
    route.input.create(1).send_numbered(10..1000);

    route.output.expect_once(0..1000);
}
