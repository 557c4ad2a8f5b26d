//! Many writers at once, through two API servers, with two routers following.

use std::thread;

use databus_testkit::{
    Client, Databus, Document, Method, Route, TEAM, eventually, postgres_url, unique,
};
use serde_json::{Value, json};

const WRITERS: u64 = 20;
const ROUNDS: u64 = 3;
const PARTITIONS: u64 = 2;

/// Adds to the list in a rule's condition, starting again whenever another writer was quicker.
/// Returns the revision that did it.
fn extend(client: &Client, rule: &Document, numbers: &[u64]) -> Value {
    loop {
        let read = client.request(Method::GET, &rule.path()).send().unwrap();
        let tag = read.headers()["etag"].clone();
        let mut document: Value = read.json().unwrap();
        let list = document["when"]["n"].as_array_mut().unwrap();
        list.extend(numbers.iter().map(|&n| json!(n)));
        let put = client.request(Method::PUT, &rule.path()).json(&document);
        let answer = put.header("if-match", tag).send().unwrap();
        if answer.status() != 412 {
            assert_eq!(answer.status(), 200);
            return answer.json::<Value>().unwrap()["revision"].take();
        }
    }
}

#[test]
fn twenty_writers_on_two_servers_lose_no_update_and_no_router_misses_one() {
    let (route, group, database) = (
        Route::new(PARTITIONS as i32),
        unique("group"),
        postgres_url(),
    );
    let servers = ["api"; 2].map(|role| Databus::start(role, &database));
    let _routers = ["router"; 2].map(|role| Databus::start(role, &database));
    let (shared, separate) = (route.rule().when(json!({"n": [-1]})), route.second_output());
    let source = route.source().with("kafka.group", &group);
    servers[0].apply([
        Document::team(),
        source,
        route.destination(),
        shared.clone(),
    ]);
    let await_routers = |revision: u64| {
        let runs_it = |router: &Value| router["revision"] == revision && router["partitions"] == 1;
        let routers = || servers[1].json(&["status"])["routers"].take();
        eventually(routers, |routers| {
            runs_it(&routers[0]) && runs_it(&routers[1])
        });
    };
    await_routers(1);
    let editors = servers
        .each_ref()
        .map(|server| server.as_team(TEAM, "editor"));

    // Every edit brings in one event of each partition, so one that a router missed would show.
    let write = |writer: u64, round: u64| {
        let (client, edit) = (&editors[writer as usize % 2], writer * ROUNDS + round);
        let numbers = Vec::from_iter(edit * PARTITIONS..(edit + 1) * PARTITIONS);
        let own = route.rule_to(&format!("own-{edit}"), &separate.name);
        let own = own.when(json!({"n": numbers}));
        let receipt = client.http(Method::PUT, &own.path(), own.0.to_string());
        let mut receipt: Value = serde_json::from_str(&receipt).unwrap();
        [
            receipt["revision"].take(),
            extend(client, &shared, &numbers),
        ]
    };
    let revisions: Vec<_> = thread::scope(|scope| {
        let rounds = |writer| Vec::from_iter((0..ROUNDS).flat_map(|round| write(writer, round)));
        let writers = (0..WRITERS).map(|writer| scope.spawn(move || rounds(writer)));
        let writers = Vec::from_iter(writers).into_iter();
        writers.flat_map(|writer| writer.join().unwrap()).collect()
    });

    let last = 1 + 2 * WRITERS * ROUNDS;
    let mut revisions = Vec::from_iter(revisions.iter().filter_map(Value::as_u64));
    revisions.sort();
    assert_eq!(revisions, Vec::from_iter(2..=last));
    await_routers(last);
    let events = 0..WRITERS * ROUNDS * PARTITIONS;
    route.input.send_numbered(events.clone());
    route.output.expect_once(events.clone());
    // Order holds for each rule, and not between them, so this only counts.
    let records = separate.read(events.end as usize);
    let mut numbers = Vec::from_iter(
        records
            .iter()
            .filter_map(|record| record.json()["n"].as_u64()),
    );
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(events));
}
