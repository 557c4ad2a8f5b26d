//! With `exactly_once`, a `read_committed` consumer sees each delivery once.

use databus_testkit::{
    Databus, Document, Kafka, KafkaProxy, PrivateBroker, Proxy, Record, Route, Sender, Traffic,
    numbered, padded, postgres_url, wait_until,
};
use serde_json::json;

fn destination(route: &Route) -> Document {
    route.destination().with("exactly_once", true)
}

#[test]
fn a_crash_in_mid_batch_and_an_edit_neither_lose_nor_repeat() {
    let route = Route::new(3);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let database = postgres_url();
    let api = Databus::start("api", &database);
    let mut router = Databus::start("router", &database);
    api.apply([
        Document::team(),
        route.source(),
        destination(&route).brokers(&proxy.address),
        route.rule(),
    ]);
    let traffic = Traffic::numbered(&route.input, 2000);
    route.output.read_until(|records| !records.is_empty());

    proxy.hold_acks(true);
    wait_until(|| proxy.counts().held_acks > 0);
    router.process.kill();
    proxy.hold_acks(false);
    api.apply_with(
        [route
            .rule()
            .when("$.n >= 0")
            .with("to.0.key", "{$.from}-{$.odd}")],
        &[],
    );
    router.restart();

    route.output.expect_once(traffic.stop());
}

#[test]
fn the_destinations_own_offsets_override_a_stale_checkpoint() {
    let route = Route::new(3);
    let (database, url) = Proxy::for_database(&postgres_url());
    let mut databus = Databus::start("serve", &url);
    databus.apply([
        Document::team(),
        route.source(),
        destination(&route),
        route.rule(),
    ]);
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);

    database.cut();
    route.input.send_numbered(100..3000);
    route.output.expect_once(0..3000);
    databus.process.kill();
    database.restore();
    databus.restart();
    route.input.send_numbered(3000..3100);

    route.output.expect_once(0..3100);
}

#[test]
fn connections_that_break_at_any_moment_repeat_nothing() {
    let route = Route::new(3);
    let proxy = KafkaProxy::new(&route.output.kafka);
    let destination = destination(&route).brokers(&proxy.address);
    let _databus = Databus::running([route.source(), destination, route.rule()]);
    let traffic = Traffic::numbered(&route.input, 2000);
    let mut random = fastrand::Rng::with_seed(1);

    for _ in 0..8 {
        let sent = traffic.sent() as usize;
        route.output.read_until(|records| records.len() > sent);
        proxy.cut();
        traffic.let_pass(random.u64(1..1000));
        proxy.restore();
    }

    route.output.expect_once(traffic.stop());
}

#[test]
fn a_refused_event_is_a_letter_and_its_transactions_others_arrive_once() {
    let route = Route::new(1);
    route.output.configure(&[("max.message.bytes", "2000")]);
    let _databus = Databus::running([route.source(), destination(&route), route.rule()]);

    route
        .input
        .send((0..100).map(|n| padded(n, 1, if n == 50 { 500_000 } else { 0 })));

    route.output.expect_once((0..100).filter(|&n| n != 50));
    route.input.dead_letters().expect_at_least_once([50]);
}

#[test]
fn a_failing_lane_does_not_hold_the_others_in_its_transactions() {
    let route = Route::new(2);
    let late = Kafka::b().fresh("growth.late");
    let rules = [route.rule(), route.rule_to("late", &late.name)];
    let databus = Databus::running(
        [route.source(), destination(&route)]
            .into_iter()
            .chain(rules),
    );

    route.input.send_numbered(0..1000);
    route.output.expect_once(0..1000);
    databus.await_state("late", "held");
    late.create(2);
    route.input.send_numbered(1000..2000);

    late.expect_once(0..2000);
    route.output.expect_once(0..2000);
}

#[test]
fn a_topic_that_stops_acknowledging_is_left_out_of_the_others_transactions() {
    let route = Route::new(1);
    let stuck = Kafka::b().fresh("growth.stuck").create(2);
    let proxy = KafkaProxy::new(&route.output.kafka);
    proxy.fail_partition(Some(1));
    let databus = Databus::running([
        route.source(),
        destination(&route).brokers(&proxy.address),
        route.rule(),
        (route.rule_to("stuck", &stuck.name)).with("to.0.key", "{$.n}"),
    ]);

    route.input.send_numbered(0..1000);
    route.output.expect_once(0..1000);
    databus.await_held("stuck", "not acknowledged");
    route.input.send_numbered(1000..2000);
    route.output.expect_once(0..2000);
    proxy.fail_partition(None);

    stuck.expect_once(0..2000);
}

#[test]
fn progress_never_passes_a_dead_letter_that_was_not_written() {
    let route = Route::new(1);
    let letters = Kafka::b().fresh("letters").create(1);
    let proxy = KafkaProxy::new(&letters.kafka);
    proxy.fail_partition(Some(0));
    let source = route
        .source()
        .with("dead_letters.topic", &letters.name)
        .with("dead_letters.kafka.brokers", &proxy.address);
    let keyed = route.rule().with("to.0.key", "{$.user}");
    let mut databus = Databus::running([source, destination(&route), keyed]);

    route.input.send((0..10).map(|n| match n {
        5 => json!({"n": n, "from": 0}),
        _ => json!({"n": n, "from": 0, "user": "u"}),
    }));
    wait_until(|| proxy.counts().failed_writes > 5);
    databus.apply([route.rule()]);
    databus.process.kill();
    databus.restart();

    route.output.expect_once(0..10);
}

#[test]
fn an_event_whose_two_deliveries_the_broker_refuses_is_passed() {
    let route = Route::new(1);
    let second = route.second_output();
    for topic in [&route.output, &second] {
        topic.configure(&[("message.timestamp.before.max.ms", "3600000")]);
    }
    let rule = route.rule().to("analytics", &second.name);
    let _databus = Databus::running([route.source(), destination(&route), rule]);

    route.input.send((0..10).map(|n| Record {
        timestamp: (n == 5).then(|| jiff::Timestamp::now().as_millisecond() - 7_200_000),
        ..numbered(n, 1)
    }));

    for topic in [&route.output, &second] {
        topic.expect_once((0..10).filter(|&n| n != 5));
    }
    route.input.dead_letters().expect_at_least_once([5]);
}

#[test]
fn a_transaction_that_hides_the_progress_is_named_and_then_got_over() {
    let broker = PrivateBroker::start();
    let route = Route {
        input: Kafka::a().fresh("events").create(1),
        output: broker.kafka().topic("growth.all").create(1),
    };
    let stranger = Sender::transactional(&broker.kafka().topic("databus.progress").create(1));
    stranger.begin([Record::new("{}").keyed("a-stranger")]);
    let databus = Databus::running([route.source(), destination(&route), route.rule()]);

    route.input.send_numbered(0..100);
    databus.await_held("all", "the transaction that is open at offset 0");
    stranger.abort();

    route.output.expect_once(0..100);
}
