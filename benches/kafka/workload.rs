//! The reference workload on Kafka: its topics, and what each of them must end up holding.

use std::{fs, ops::Range};

use databus_testkit::{Document, Kafka, Record, Topic, command, succeed, workload};
use serde::Deserialize;

pub const PARTITIONS: usize = 4;
const SEED: u64 = 1;
const OUTPUT_TOPICS: usize = 8;
/// The events repeat after this many.
const DISTINCT_EVENTS: usize = 50_000;

pub struct Workload {
    pub events: Vec<String>,
    pub rules: Vec<workload::Rule>,
    /// For each of the events, the output topic of each of its deliveries.
    pub fan_out: Vec<Vec<usize>>,
}

/// The topics of one run. They are on one cluster, because Kafka Streams cannot use two.
pub struct Topics {
    pub input: Topic,
    pub outputs: Vec<Topic>,
}

impl Workload {
    pub fn new(rules: usize) -> Self {
        let events: Vec<_> = workload::events(SEED).take(DISTINCT_EVENTS).collect();
        let rules = workload::rules(SEED, rules);
        Self {
            fan_out: fan_out(&events, &rules),
            events,
            rules,
        }
    }

    pub fn deliveries(&self, events: Range<usize>) -> usize {
        events.map(|n| self.outputs_of(n).len()).sum()
    }

    /// Reads the outputs back: each has its events, whole, and as often as rules send them there.
    pub fn check(&self, topics: &Topics, events: usize) {
        for (output, topic) in topics.outputs.iter().enumerate() {
            let number = |record: Record| {
                let key = record.key.as_deref().unwrap();
                let n = str::from_utf8(key).unwrap().parse().unwrap();
                assert_eq!(record.value, self::record(&self.events, n).value);
                n
            };
            let mut arrived: Vec<_> = topic.contents().into_iter().map(number).collect();
            arrived.sort_unstable();
            let copies = |n| {
                let outputs = self.outputs_of(n).iter();
                outputs.filter(|&&to| to == output).map(move |_| n)
            };
            let expected = (0..events).flat_map(copies);
            assert!(expected.eq(arrived), "{} has other events", topic.name);
        }
    }

    fn outputs_of(&self, n: usize) -> &[usize] {
        &self.fan_out[n % DISTINCT_EVENTS]
    }
}

impl Topics {
    pub fn create() -> Self {
        let output = |_| Kafka::a().fresh("growth.bench").create(1);
        Self {
            input: Kafka::a().fresh("bench").create(PARTITIONS as i32),
            outputs: (0..OUTPUT_TOPICS).map(output).collect(),
        }
    }
}

impl Drop for Topics {
    fn drop(&mut self) {
        Kafka::a().delete(self.outputs.iter().chain([&self.input]));
    }
}

/// The event with this number.
pub fn record(events: &[String], n: usize) -> Record {
    Record {
        partition: (n % PARTITIONS) as i32,
        ..Record::new(events[n % events.len()].as_str()).keyed(n.to_string())
    }
}

pub fn documents(rules: &[workload::Rule], input: &Topic, outputs: &[Topic]) -> Vec<Document> {
    let document = |(rule, output): (&workload::Rule, &Topic)| {
        let document = Document::rule(&rule.name, input).when(&rule.when);
        document.to("analytics", &output.name)
    };
    let pairs = rules.iter().zip(outputs.iter().cycle());
    pairs.map(document).collect()
}

/// Asks `databus route`, so that the bare loop can write the same without looking at an event.
/// The Java routers match for themselves, and so confirm it.
fn fan_out(events: &[String], rules: &[workload::Rule]) -> Vec<Vec<usize>> {
    #[derive(Deserialize)]
    struct Delivery {
        line: usize,
        topic: String,
    }
    let outputs = Vec::from_iter((0..OUTPUT_TOPICS).map(|n| Kafka::a().topic(&n.to_string())));
    let documents = documents(rules, &Kafka::a().topic("bench"), &outputs);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, serde_json::to_vec(&documents).unwrap()).unwrap();
    let printed = succeed(
        command(&["route", "-f"]).arg(file.path()),
        events.join("\n").as_bytes(),
    );

    let mut fan_out = vec![Vec::new(); events.len()];
    for delivery in serde_json::Deserializer::from_slice(&printed).into_iter() {
        let Delivery { line, topic } = delivery.unwrap();
        fan_out[line - 1].push(topic.parse().unwrap());
    }
    fan_out
}
