//! Half an hour of traffic and edits leaves a server no larger than it was.

use std::{
    thread,
    time::{Duration, Instant},
};

use databus_testkit::{Databus, Document, Inbox, Route, Traffic, median, postgres_url};
use serde_json::json;

const RULES: usize = 100;
const MEASURES: [&str; 3] = [
    "process_resident_memory_bytes",
    "process_threads",
    "process_open_fds",
];

/// Each has a name and a plugin configuration that no rule had before.
fn rule(route: &Route, topic: &str, n: usize) -> Document {
    let rule = route.rule_to(&format!("r{n}"), topic);
    let rule = rule.when(format!("$.n > {n} && $.from == {}", n % 4));
    let rule = rule.with("meta", json!({"key": [format!("key-{}", n % 101)]}));
    match n % 4 {
        0 => rule,
        1 => rule.step("probe", json!({"do": "tag", "tag": n})),
        2 => rule.step("probe", json!({"do": "reject", "reason": format!("{n}")})),
        _ => rule.step("builtin/reshape", json!({"remove": [format!("$.f{n}")]})),
    }
}

#[test]
#[ignore = "takes half an hour"]
fn memory_threads_and_descriptors_end_within_a_tenth_of_minutes_5_to_10() {
    let (route, inbox) = (Route::new(4), Inbox::open());
    let churned = route.second_output();
    let databus = Databus::start("serve", &postgres_url());
    let team = Document::team().with("notify.url", &inbox.url);
    databus.apply([team, route.source(), route.destination(), route.rule()]);
    databus.upload_probe("probe");
    databus.apply((0..RULES).map(|n| rule(&route, &churned.name, n)));
    let traffic = Traffic::numbered(&route.input, 200);

    // A rule is replaced each second, and the plugin every 30.
    let (start, mut samples) = (Instant::now(), Vec::new());
    for second in 0..30 * 60 {
        if second % 30 == 0 {
            databus.upload_probe(["probe-upgraded", "probe"][second / 30 % 2]);
        }
        databus.put(&rule(&route, &churned.name, RULES + second));
        let oldest = format!("growth/r{second}");
        databus.cli(&["delete", "rule", &oldest, "--discard-backlog"]);
        if second % 5 == 0 {
            let scrape = databus.scrape();
            samples.push((second / 60, MEASURES.map(|name| scrape.sum(name, &[]))));
        }
        let due = Duration::from_secs(second as u64 + 1);
        thread::sleep(due.saturating_sub(start.elapsed()));
    }

    route.output.expect_once(traffic.stop());
    let typical = |minutes: std::ops::Range<usize>, measure: usize| {
        let within = samples.iter().filter(|(at, _)| minutes.contains(at));
        median(within.map(|(_, values)| values[measure]))
    };
    let growth = [0, 1, 2].map(|measure| {
        let by_minute = Vec::from_iter((0..30).map(|minute| typical(minute..minute + 1, measure)));
        let (early, late) = (typical(5..10, measure), typical(28..30, measure));
        println!("{}: {early} then {late}; {by_minute:?}", MEASURES[measure]);
        late / early
    });
    assert!(growth.iter().all(|&ratio| ratio <= 1.1), "{growth:?}");
}
