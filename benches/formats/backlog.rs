//! The peak memory of `databus serve` as it files a backlog from Kafka, and one ten times as long.

use std::time::{Duration, Instant};

use databus_model::Column;
use databus_testkit::{Databus, Document, Kafka, Lake, Record, Sender, Topic, wait_until};
use serde_json::{Value, json};

const SHORT: usize = 200_000;
const PARTITIONS: usize = 4;
const FORMATS: [(&str, &str); 5] = [
    ("jsonl", "zstd"),
    ("text", "none"),
    ("avro", "snappy"),
    ("parquet", "snappy"),
    ("orc", "snappy"),
];

pub fn run(events: &[String], columns: &[Column]) {
    let backlogs = [SHORT, 10 * SHORT].map(|count| (fill(events, count), count));
    println!("backlogs of {SHORT} and {} events, to disk", 10 * SHORT);
    println!("format   codec   short MiB  long MiB  ratio  events/s");
    for (format, codec) in FORMATS {
        let columns = if format == "jsonl" { &[] } else { columns };
        let target = json!({
            "destination": "lake",
            "path": "growth/events",
            "format": format,
            "compression": codec,
            "columns": columns,
            "manifest": true,
        });
        let [(short, _), (long, time)] = backlogs.each_ref().map(|it| file(&it.0, it.1, &target));
        let (ratio, rate) = (
            long as f64 / short as f64,
            10.0 * SHORT as f64 / time.as_secs_f64(),
        );
        println!("{format:8} {codec:7} {short:9} {long:9} {ratio:6.2} {rate:9.0}");
    }
    backlogs.iter().for_each(|(topic, _)| topic.delete());
}

fn fill(events: &[String], count: usize) -> Topic {
    let topic = Kafka::a().fresh("backlog").create(PARTITIONS as i32);
    let records = events.iter().cycle().take(count).enumerate();
    let records = records.map(|(n, event)| Record {
        partition: (n % PARTITIONS) as i32,
        ..Record::new(event.as_str())
    });
    Sender::new(&topic, &[]).send(records).flush();
    topic
}

/// Returns the peak in MiB, and how long it took.
fn file(topic: &Topic, count: usize, target: &Value) -> (u64, Duration) {
    let (lake, group) = (Lake::disk(), databus_testkit::unique("backlog"));
    let source = Document::source(topic).with("kafka.group", &group);
    let rule = Document::rule("all", topic).with("to", [target]);
    let databus = Databus::running([source, lake.destination(), rule]);
    let start = Instant::now();
    wait_until(|| topic.committed(&group).iter().sum::<i64>() == count as i64);
    databus.await_caught_up();
    databus.pause("all");
    wait_until(|| filed(&lake) == count);
    (databus.process.peak_memory(), start.elapsed())
}

fn filed(lake: &Lake) -> usize {
    let rows = |path: &String| {
        let manifest: Value = serde_json::from_slice(&lake.read(path)).unwrap();
        let entries = manifest["entries"].as_array().unwrap().iter();
        entries
            .filter_map(|it| it["meta"]["record_count"].as_u64())
            .sum::<u64>() as usize
    };
    lake.paths("growth/events/_manifests")
        .iter()
        .map(rows)
        .sum()
}
