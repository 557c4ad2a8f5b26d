//! Starting, idling, `route` and `preview`.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use databus_testkit::{
    Databus, Document, Kafka, Process, Record, Topic, command, succeed, wait_until, workload,
};

use crate::{Case, Cost};

const SEED: u64 = 2;
const RULES: usize = 1000;
const SETTLING: Duration = Duration::from_secs(5);
const IDLE_SECONDS: u64 = 20;
const PREVIEWS: usize = 10;

/// The reference rules, stored and running.
struct Rig {
    api: Databus,
    router: Databus,
    input: Topic,
    output: Topic,
}

pub fn all() -> [Case; 4] {
    [
        Case::new("events through `route`", 1_000_000, "event", route),
        Case::new("events in a `preview`", 10_000, "event", preview),
        Case::new("rules at start-up", 100_000, "rule", start_up),
        Case::new("rules in an idle router", 100_000, "second", idle),
    ]
}

fn route(events: usize) -> Cost {
    let folder = tempfile::tempdir().unwrap();
    let [rules, lines] = ["rules.json", "events.jsonl"].map(|name| folder.path().join(name));
    let topic = Kafka::a().topic("bench");
    let documents = Vec::from_iter(documents(RULES, &topic, &topic));
    fs::write(&rules, serde_json::to_vec(&documents).unwrap()).unwrap();
    let distinct = Vec::from_iter(workload::events(SEED).take(10_000)).join("\n") + "\n";
    fs::write(&lines, distinct.repeat(events / 10_000)).unwrap();

    let start = Instant::now();
    let mut process = Process::spawn(command(&["route", "-f"]).args([rules, lines]));
    let memory = std::iter::from_fn(|| {
        thread::sleep(Duration::from_millis(5));
        process.peak_memory_while_running()
    });
    let cost = Cost {
        units: events,
        memory: memory.last().unwrap(),
        elapsed: start.elapsed(),
        cpu: process.cpu_time(),
    };
    assert!(process.await_exit().success());
    cost
}

fn preview(events: usize) -> Cost {
    let rig = Rig::new(RULES);
    rig.input
        .send(workload::events(SEED).take(events).map(Record::new));
    let mut command = rig.api.command(&["preview", "growth/r0", "-n"]);
    command.arg(events.to_string());
    Cost::of(&rig.api.process, events * PREVIEWS, || {
        (0..PREVIEWS).for_each(|_| drop(succeed(&mut command, b"")));
    })
}

/// Until the first event is routed.
fn start_up(rules: usize) -> Cost {
    let mut rig = Rig::new(rules);
    rig.router.terminate();
    rig.input.send(["{}"]);
    let start = Instant::now();
    rig.router.restart();
    wait_until(|| rig.router.metric("events_read") > 0);
    Cost {
        units: rules,
        cpu: rig.router.process.cpu_time(),
        elapsed: start.elapsed(),
        memory: rig.router.process.peak_memory(),
    }
}

fn idle(rules: usize) -> Cost {
    let rig = Rig::new(rules);
    thread::sleep(SETTLING);
    Cost::of(&rig.router.process, IDLE_SECONDS as usize, || {
        thread::sleep(Duration::from_secs(IDLE_SECONDS));
    })
}

impl Rig {
    fn new(rules: usize) -> Self {
        let input = Kafka::a().fresh("bench").create(4);
        let output = Kafka::b().fresh("growth.bench").create(1);
        let connections = [
            Document::source(&input),
            Document::destination("analytics", &output.kafka.brokers),
        ];
        let rules = documents(rules, &input, &output);
        let [api, router] = Databus::apart(connections.into_iter().chain(rules));
        Self {
            api,
            router,
            input,
            output,
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.router.process.kill();
        self.input.delete();
        self.output.delete();
    }
}

fn documents(rules: usize, input: &Topic, output: &Topic) -> impl Iterator<Item = Document> {
    workload::rules(SEED, rules).into_iter().map(|rule| {
        let document = Document::rule(&rule.name, input).when(rule.when);
        document.to("analytics", &output.name)
    })
}
