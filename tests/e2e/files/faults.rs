//! Faults of the source, the file system, the database and the fleet.

use std::fs;

use databus_testkit::{
    Databus, Document, KafkaProxy, Lake, Proxy, Signal, Traffic, command, postgres_url, wait_until,
};
use serde_json::json;

use super::{Archive, folders, hourly};

#[test]
fn a_compacted_topic_lands_across_its_holes() {
    let archive = Archive::new(Lake::disk(), 1);
    archive.input.compact_to_0_7_and_100();

    let databus = Databus::serve();
    databus.apply(archive.documents([archive.rule("all", json!({})).when("$.n")]));

    archive.lake.expect_once("growth", [0, 7, 100]);
    let refusal = databus.refusal(&["replay", "growth/all", "--from", "0", "--replace"]);
    assert!(refusal.contains("is compacted"), "{refusal}");
}

#[test]
fn a_recreated_topic_is_no_repeat_and_overwrites_nothing() {
    let archive = Archive::new(Lake::disk(), 1);
    let by_offset = json!({"name": "{topic}+{partition}+{offset}+{id}"});
    let _databus = archive.run(by_offset);
    archive.input.send_numbered(0..10);
    archive.lake.expect_once("growth", 0..10);

    archive.input.delete();
    archive.input.create(1);
    archive.input.send_numbered(10..15);

    archive.lake.expect_once("growth", 0..15);
    let paths = archive.lake.paths("growth");
    assert_eq!(paths.iter().filter(|it| it.contains("+0+0+")).count(), 2);
}

#[test]
fn five_thousand_days_stay_within_the_memory_for_files() {
    let archive = Archive::new(Lake::disk(), 1);
    let database = format!("sqlite://{}.db", archive.lake.root().display());
    let mut serve = command(&["serve", "--database", &database]);
    serve.args(["--file-memory", "16MiB"]);
    let mut databus = Databus::launch(serve);
    let daily = json!({"path": "growth/{time:%F}", "time": "$.ts", "roll": {"age": "1h"}});
    databus.apply(archive.documents([archive.rule("all", daily)]));
    let before = databus.process.peak_memory();

    // All at once, these files would hold 200 MB.
    let padding = "x".repeat(40_000);
    let event = |n: u64| json!({"n": n, "ts": 1_000_000_000 + n * 86_400, "padding": padding});
    archive.input.send((0..5000).map(event));

    wait_until(|| archive.lake.paths("growth").len() > 4700);
    databus.await_caught_up();
    let growth = databus.process.peak_memory() - before;
    databus.terminate();
    assert_eq!(archive.lake.numbers("growth"), Vec::from_iter(0..5000));
    assert_eq!(folders(archive.lake.paths("growth")).len(), 5000);
    assert!(growth < 150, "memory grew by {growth} MiB");
}

#[test]
fn a_lane_keeps_at_most_a_thousand_files_open() {
    let archive = Archive::new(Lake::disk(), 1);
    let by_number = archive
        .rule("all", hourly())
        .with("to.0.path", "growth/{$.n}");
    let databus = Databus::serve();
    databus.apply(archive.documents([by_number]));

    archive.input.send_numbered(0..1200);

    archive.lake.expect_once("growth", 0..1000);
}

#[test]
fn a_file_system_that_refuses_holds_only_its_own_lanes() {
    let (archive, healthy) = (Archive::new(Lake::disk(), 2), Lake::disk());
    let databus = archive.run(json!({}));
    let other = archive.rule("other", json!({"destination": "healthy"}));
    databus.apply([Document::files("healthy", &healthy.settings), other]);

    // First nothing can be staged, and then nothing can be published.
    let root = archive.lake.root();
    fs::write(&root, "in the way").unwrap();
    archive.input.send_numbered(0..100);
    healthy.expect_once("growth", 0..100);
    databus.await_held("all", "cannot write a file");
    let refusal = databus.refusal(&["delete", "rule", "growth/all"]);
    assert!(refusal.contains("--discard-backlog"), "{refusal}");

    let next = root.with_extension("next");
    fs::create_dir(&next).unwrap();
    fs::write(next.join("growth"), "in the way").unwrap();
    databus.process.signal(Signal::STOP);
    fs::remove_file(&root).unwrap();
    fs::rename(next, &root).unwrap();
    databus.process.signal(Signal::CONT);
    databus.await_held("all", "cannot publish");
    archive.input.send_numbered(100..200);
    healthy.expect_once("growth", 0..200);

    fs::remove_file(root.join("growth")).unwrap();
    archive.lake.expect_once("growth", 0..200);
    archive.await_tidy();
}

#[test]
fn an_event_whose_dead_letter_had_to_wait_is_in_its_other_file_once() {
    let archive = Archive::new(Lake::disk(), 1);
    let letters = KafkaProxy::new(&archive.input.kafka);
    letters.cut();
    let refusing = json!([{"name": "n", "from": "$.odd", "type": "int64"}]);
    let refusing = archive.rule("none", json!({"columns": refusing, "roll": {"age": "1h"}}));
    let targets = [archive.rule("all", hourly()), refusing].map(|rule| rule.0["to"][0].clone());
    let source = Document::source(&archive.input);
    let mut databus = Databus::running([
        source.with("dead_letters.kafka.brokers", &letters.address),
        archive.lake.destination(),
        Document::rule("all", &archive.input).with("to", targets),
    ]);

    archive.input.send_numbered(0..3);
    databus.await_held("all", "dead letter");
    letters.restore();
    archive.input.dead_letters().read(3);
    databus.terminate();

    assert_eq!(archive.lake.numbers("growth"), [0, 1, 2]);
}

#[test]
fn s3_with_a_wrong_login_or_no_answer_is_waited_for() {
    let archive = Archive::new(Lake::s3(), 2);
    let databus = archive.run(json!({}));
    let destination = archive.lake.destination();
    databus.apply([destination.clone().with("files.secret_access_key", "wrong")]);
    archive.input.send_numbered(0..100);
    databus.await_held("all", "403");

    databus.apply([destination]);
    archive.lake.expect_once("growth", 0..100);

    let server = archive.lake.server.as_ref().unwrap();
    server.signal(Signal::STOP);
    archive.input.send_numbered(100..200);
    databus.await_held("all", "no answer");
    server.signal(Signal::CONT);
    archive.lake.expect_once("growth", 0..200);
}

#[test]
fn without_the_database_files_wait_and_are_then_committed_once() {
    let archive = Archive::new(Lake::disk(), 2);
    let (database, url) = Proxy::for_database(&postgres_url());
    let databus = Databus::start("serve", &url);
    databus.apply(archive.documents([archive.rule("all", json!({}))]));
    archive.input.send_numbered(0..100);
    archive.lake.expect_once("growth", 0..100);
    archive.await_tidy();

    database.cut();
    archive.input.send_numbered(100..200);
    wait_until(|| archive.lake.leftovers().len() >= 2);
    assert_eq!(archive.lake.numbers("growth").len(), 100);
    database.restore();

    archive.lake.expect_once("growth", 0..200);
    archive.await_tidy();
}

#[test]
fn routers_that_join_freeze_and_leave_neither_lose_nor_repeat() {
    let archive = Archive::new(Lake::disk(), 4);
    let (database, group) = (postgres_url(), &archive.input.name);
    let api = Databus::start("api", &database);
    let first = Databus::start("router", &database);
    let source = Document::source(&archive.input).with("kafka.group", group);
    let mut documents = archive.documents([archive.rule("all", json!({"roll": {"age": "2s"}}))]);
    documents[1] = source;
    api.apply(documents);
    let traffic = Traffic::numbered(&archive.input, 300);
    let kafka = &archive.input.kafka;

    let mut second = Databus::start("router", &database);
    kafka.await_members(group, 2);
    traffic.let_pass(900);
    // It wakes with open files of partitions that the other has taken and committed.
    first.process.signal(Signal::STOP);
    kafka.await_members(group, 1);
    let taken_over = traffic.sent() as usize;
    wait_until(|| archive.lake.numbers("growth").len() > taken_over);
    first.process.signal(Signal::CONT);
    kafka.await_members(group, 2);
    traffic.let_pass(600);
    second.terminate();

    archive.lake.expect_once("growth", traffic.stop());
    archive.await_tidy();
}
