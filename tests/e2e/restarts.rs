//! A router that stops, dies or lacks its database loses nothing.

use databus_testkit::{
    Databus, Document, KafkaProxy, Proxy, Route, Traffic, command, eventually, postgres_url,
    printed, run, wait_until,
};

#[test]
fn sigterm_drains_so_that_a_restart_repeats_nothing() {
    let route = Route::new(4);
    let mut databus = route.run();
    let traffic = Traffic::numbered(&route.input, 5000);

    for _ in 0..3 {
        let sent = traffic.sent() as usize;
        route.output.read_until(|records| records.len() > sent);
        databus.terminate();
        databus.restart();
    }

    route.output.expect_once(traffic.stop());
}

#[test]
fn nothing_is_lost_to_kill_9_with_deliveries_unwritten() {
    let route = Route::new(4);
    let destination = KafkaProxy::new(&route.output.kafka);
    let mut databus = Databus::running([
        route.source().with("start", "latest"),
        route.destination().brokers(&destination.address),
        route.rule(),
    ]);
    let traffic = Traffic::numbered(&route.input, 2000);
    route.output.read_until(|records| !records.is_empty());

    destination.hold_acks(true);
    wait_until(|| destination.counts().held_acks > 0);
    traffic.let_pass(4000);
    databus.process.kill();
    destination.hold_acks(false);
    databus.restart();

    route.output.expect_at_least_once(traffic.stop());
}

#[test]
fn the_start_of_a_source_is_kept_though_no_event_was_ever_routed() {
    let route = Route::new(2);
    let source = route.source().with("start", "latest");
    let mut databus = Databus::running([source, route.destination(), route.rule()]);

    databus.process.kill();
    route.input.send_numbered(0..100);
    databus.restart();

    route.output.expect_once(0..100);
}

#[test]
fn routing_goes_on_without_the_database_and_changes_resume_with_it() {
    let route = Route::new(2);
    let (database, url) = Proxy::for_database(&postgres_url());
    let mut databus = Databus::start("serve", &url);
    databus.apply(route.documents());

    database.cut();
    route.input.send_numbered(0..1000);
    route.output.expect_once(0..1000);
    let refusal = printed(&databus.try_apply([route.rule().when("$.n < 0")], &[]));
    assert!(refusal.contains("database"), "{refusal}");

    database.restore();
    let odd = || databus.try_apply([route.rule().when("$.odd == true")], &["--wait"]);
    eventually(odd, |outcome| outcome.status.success());
    databus.terminate();
    databus.restart();
    route.input.send_numbered(1000..2000);
    route
        .output
        .expect_once((0..1000).chain((1001..2000).step_by(2)));
}

#[test]
fn an_unreachable_database_is_named_without_its_password() {
    let (database, url) = Proxy::for_database(&postgres_url());
    database.cut();
    let url = url.replace('@', ":hunter2@");

    let mut serve = command(&["serve", "--listen", "127.0.0.1:0", "--database", &url]);
    let outcome = run(&mut serve, b"");

    let message = printed(&outcome);
    assert_eq!(outcome.status.code(), Some(1), "{message}");
    assert!(message.contains(&database.address), "{message}");
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn an_unreachable_source_is_named_and_read_once_it_is_back() {
    let route = Route::new(1);
    let source = KafkaProxy::new(&route.input.kafka);
    source.cut();
    let databus = Databus::serve();
    let documents = [
        Document::team(),
        route.source().brokers(&source.address),
        route.destination(),
        route.rule(),
    ];

    let wait = || databus.try_apply(documents.clone(), &["--wait", "--timeout", "3s"]);
    let outcome = eventually(wait, |outcome| printed(outcome).contains(&source.address));
    assert_eq!(outcome.status.code(), Some(1));
    assert!(printed(&outcome).contains(&route.input.name));

    route.input.send_numbered(0..100);
    source.restore();
    route.output.expect_once(0..100);
}
