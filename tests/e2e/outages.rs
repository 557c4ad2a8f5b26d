//! A failing destination delays only its own lanes, and they catch up by themselves.

use std::time::Instant;

use databus_testkit::{
    Databus, Document, Kafka, KafkaProxy, PrivateBroker, Proxied, Route, Topic, Traffic,
    eventually, kafka_tool, padded, wait_until,
};
use serde_json::json;

fn logged_in(user: &str, password: &str) -> Document {
    let destination = Document::destination("analytics", &Kafka::b_sasl_brokers());
    destination.with(
        "kafka.sasl",
        json!({"username": user, "password": password}),
    )
}

/// `change` is `--add` or `--remove`.
fn change_guests_right_to_write(change: &str, topic: &Topic) {
    let arguments = [
        [change, "--force"],
        ["--bootstrap-server", &topic.kafka.brokers],
        ["--allow-principal", "User:guest"],
        ["--operation", "Write"],
        ["--topic", &topic.name],
    ];
    kafka_tool("AclCommand", arguments.as_flattened(), b"");
}

#[test]
fn a_cluster_that_is_down_holds_only_its_own_lanes() {
    let route = Route::new(3);
    let Proxied {
        databus,
        proxy,
        witness,
    } = route.run_proxied();
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);

    proxy.cut();
    route.input.send_numbered(100..50_000);
    witness.expect_once(0..50_000);
    databus.await_held("all", &proxy.address);
    assert_eq!(databus.lane("witness").state, "live");

    proxy.restore();
    route.output.expect_at_least_once(0..50_000);
    databus.await_state("all", "live");
}

#[test]
fn a_backlog_survives_kill_9() {
    let route = Route::new(3);
    let Proxied {
        mut databus,
        proxy,
        witness,
    } = route.run_proxied();

    proxy.cut();
    route.input.send_numbered(0..3000);
    witness.expect_once(0..3000);
    databus.await_state("all", "held");
    databus.restart();
    route.input.send_numbered(3000..6000);
    witness.expect_at_least_once(0..6000);
    proxy.restore();

    route.output.expect_once(0..6000);
}

#[test]
fn a_destination_that_never_answers_blocks_no_one() {
    let route = Route::new(2);
    let Proxied {
        databus: _running,
        proxy,
        witness,
    } = route.run_proxied();

    proxy.hold_acks(true);
    route.input.send((0..10_000).map(|n| padded(n, 2, 10_000)));
    witness.expect_once(0..10_000);
    proxy.hold_acks(false);

    route.output.expect_at_least_once(0..10_000);
}

#[test]
fn waiting_for_a_silent_destination_takes_no_core() {
    let route = Route::new(1);
    let Proxied { databus, proxy, .. } = route.run_proxied();
    let traffic = Traffic::numbered(&route.input, 100);
    route.output.read_until(|records| !records.is_empty());

    proxy.hold_acks(true);
    wait_until(|| proxy.counts().held_acks > 0);
    traffic.let_pass(100);
    let (began, before) = (Instant::now(), databus.process.cpu_time());
    traffic.let_pass(300);
    let cores = (databus.process.cpu_time() - before).div_duration_f64(began.elapsed());
    proxy.hold_acks(false);

    assert!(cores < 0.25, "it took {cores:.2} cores");
    route.output.expect_at_least_once(traffic.stop());
}

#[test]
fn a_missing_topic_holds_only_its_own_rule_until_it_is_created() {
    let route = Route::new(2);
    let late = Kafka::b().fresh("growth.late");
    let databus = route.run();
    databus.apply([route.rule_to("late", &late.name)]);

    route.input.send_numbered(0..2000);
    route.output.expect_once(0..2000);
    databus.await_held("late", &late.name);

    late.create(2).expect_once(0..2000);
}

#[test]
fn no_checkpoint_passes_an_event_that_was_forbidden() {
    let route = Route::new(1);
    let allowed = route.second_output();
    change_guests_right_to_write("--add", &route.output);
    change_guests_right_to_write("--add", &allowed);
    let mut databus = Databus::running([
        route.source(),
        logged_in("guest", "guest-secret"),
        route.rule(),
        route.rule_to("allowed", &allowed.name),
    ]);
    route.input.send_numbered(0..1);
    route.output.expect_once(0..1);

    change_guests_right_to_write("--remove", &route.output);
    route.input.send_numbered(1..2);
    databus.await_held("all", &route.output.name);
    route.input.send_numbered(2..3);
    allowed.expect_at_least_once(0..3);
    databus.terminate();
    change_guests_right_to_write("--add", &route.output);
    databus.restart();

    route.output.expect_once(0..3);
}

#[test]
fn a_refused_login_holds_its_lanes_until_the_password_is_corrected() {
    let route = Route::new(1);
    let databus = Databus::running([route.source(), logged_in("admin", "hunter2"), route.rule()]);

    route.input.send_numbered(0..100);
    databus.await_held("all", "Authentication failed");
    databus.apply([logged_in("admin", "admin-secret")]);

    route.output.expect_once(0..100);
    assert!(!databus.process.log().contains("hunter2"));
}

#[test]
fn correcting_an_address_delivers_the_events_that_waited() {
    let route = Route::new(2);
    let Proxied { databus, proxy, .. } = route.run_proxied();
    proxy.cut();
    route.input.send_numbered(0..2000);
    databus.await_state("all", "held");

    databus.apply([route.destination()]);

    route.output.expect_once(0..2000);
}

#[test]
fn a_backlog_follows_its_rule_to_another_destination() {
    let route = Route::new(2);
    let Proxied { databus, proxy, .. } = route.run_proxied();
    proxy.cut();
    route.input.send_numbered(0..2000);
    databus.await_state("all", "held");

    databus.apply([route.rule().with("to.0.destination", "direct")]);

    route.output.expect_once(0..2000);
}

#[test]
fn delivery_resumes_after_an_outage_in_which_the_topic_was_recreated() {
    outlast_an_outage(0);
}

/// librdkafka gives up on a record after five minutes, unless it is told not to.
#[test]
#[ignore = "takes six minutes"]
fn delivery_resumes_after_an_outage_past_every_client_timeout() {
    outlast_an_outage(330);
}

fn outlast_an_outage(seconds: u64) {
    const RATE: u64 = 100;
    let route = Route::new(2);
    let Proxied { databus, proxy, .. } = route.run_proxied();
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);
    databus.await_caught_up();

    proxy.cut();
    let traffic = Traffic::start(&route.input, RATE, |n| padded(n + 100, 2, 0));
    databus.await_state("all", "held");
    (0..seconds).for_each(|_| traffic.let_pass(RATE));
    route.output.delete();
    route.output.create(2);
    proxy.restore();

    route
        .output
        .expect_at_least_once(traffic.stop().map(|n| n + 100));
}

#[test]
fn first_arrivals_stay_in_order_when_one_partition_fails_in_mid_batch() {
    let route = Route::new(3);
    let Proxied {
        databus: _running,
        proxy,
        ..
    } = route.run_proxied();
    let traffic = Traffic::numbered(&route.input, 3000);

    for partition in [1, 0, 2, 1] {
        let failed = proxy.counts().failed_writes;
        proxy.fail_partition(Some(partition));
        wait_until(|| proxy.counts().failed_writes > failed + 2);
        proxy.fail_partition(None);
        traffic.let_pass(1000);
    }

    route.output.expect_at_least_once(traffic.stop());
}

#[test]
fn memory_stays_bounded_while_hundreds_of_partitions_lag() {
    const PARTITIONS: i32 = 300;
    const BACKLOG_MIB: u64 = 600;
    const EVENT_BYTES: usize = 20_000;
    const EVENTS: u64 = (BACKLOG_MIB << 20) / EVENT_BYTES as u64;
    let route = Route::new(2);
    route.input.grow(PARTITIONS);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let destination = route.destination().brokers(&proxy.address);
    let databus = Databus::running([route.source(), destination, route.rule()]);
    let idle = databus.process.peak_memory();

    proxy.cut();
    route
        .input
        .send((0..EVENTS).map(|n| padded(n, PARTITIONS, EVENT_BYTES)));
    eventually(|| databus.lane("all"), |lane| lane.lags_by(EVENTS));
    proxy.restore();
    route.output.expect_at_least_once(0..EVENTS);

    let growth = databus.process.peak_memory() - idle;
    route.input.delete();
    route.output.delete();
    assert!(growth < BACKLOG_MIB / 2, "memory grew by {growth} MiB");
}

#[test]
fn a_letter_that_cannot_be_written_holds_its_lane() {
    let route = Route::new(1);
    let letters = KafkaProxy::new(&route.input.kafka);
    letters.cut();
    let keyed = route.second_output();
    let mut databus = Databus::running([
        route
            .source()
            .with("dead_letters.kafka.brokers", &letters.address),
        route.destination(),
        route.rule(),
        route
            .rule_to("keyed", &keyed.name)
            .with("to.0.key", "{$.absent}"),
    ]);

    route.input.send_numbered(0..10);
    route.output.expect_once(0..10);
    databus.await_state("keyed", "held");
    databus.terminate();
    letters.restore();
    databus.restart();

    route.input.dead_letters().expect_once(0..10);
}

#[test]
fn the_source_is_read_once_however_many_rules_and_destinations_there_are() {
    const BYTES: usize = 2000 * 5000;
    let route = Route::new(2);
    let source = KafkaProxy::new(&route.input.kafka);
    let outputs = [(); 3].map(|()| route.second_output());
    let routes = (0..).zip(&outputs).flat_map(|(n, output)| {
        let name = format!("route-{n}");
        let rule = Document::rule(&name, &route.input).to(&name, &output.name);
        [Document::destination(&name, &output.kafka.brokers), rule]
    });
    let _databus = Databus::running(routes.chain([route.source().brokers(&source.address)]));

    route.input.send((0..2000).map(|n| padded(n, 2, 5000)));

    outputs
        .iter()
        .for_each(|output| output.expect_once(0..2000));
    let fetched = source.counts().fetched_bytes;
    assert!((BYTES..BYTES * 3 / 2).contains(&fetched), "{fetched} bytes");
}

#[test]
fn a_destination_that_kafka_throttles_falls_behind_alone_and_rejoins() {
    const EVENTS: u64 = 3000;
    let (route, broker) = (Route::new(2), PrivateBroker::start());
    let throttled = broker.kafka().fresh("growth.throttled").create(1);
    let set_quota = |change: [&str; 2]| {
        let arguments = [
            ["--bootstrap-server", &throttled.kafka.brokers],
            ["--entity-type", "clients"],
            ["--entity-default", "--alter"],
            change,
        ];
        kafka_tool("ConfigCommand", arguments.as_flattened(), b"");
    };
    set_quota(["--add-config", "producer_byte_rate=300000"]);
    let databus = route.run_rules([
        Document::destination("slow", &throttled.kafka.brokers),
        Document::rule("throttled", &route.input).to("slow", &throttled.name),
        route.rule(),
    ]);

    route.input.send((0..EVENTS).map(|n| padded(n, 2, 20_000)));
    route.output.expect_once(0..EVENTS);
    eventually(|| databus.lane("throttled"), |lane| lane.state != "live");
    assert!(throttled.contents().len() < EVENTS as usize);
    set_quota(["--delete-config", "producer_byte_rate"]);

    throttled.expect_once(0..EVENTS);
    databus.await_caught_up();
}
