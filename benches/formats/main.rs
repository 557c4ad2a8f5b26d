//! Each file format against its library in a bare loop, both from the same JSON events in memory.
//! An argument keeps only the formats whose name holds it. `backlog` measures memory instead.

#[path = "../../cli/allocator.rs"]
mod allocator;
mod backlog;
mod bare_loops;

use std::{hint::black_box, time::Duration};

use databus_model::{Column, Event, Headers, PartitionId, TextOptions};
use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::format::{Batch, Layout, OpenFile};
use databus_testkit::workload;
use rustix::time::{ClockId, clock_gettime};

const EVENTS: usize = 100_000;
const ROUNDS: usize = 5;
const COLUMNS: &str = "[
    {name: id, from: $.id, type: string},
    {name: ts, from: $.ts, type: timestamp},
    {name: app, from: $.app, type: string},
    {name: event, from: $.event, type: string},
    {name: user_id, from: $.user.id, type: int64},
    {name: os, from: $.device.os, type: string},
    {name: agent, from: $.device.agent, type: string},
    {name: country, from: $.geo.country, type: string},
    {name: level, from: $.props.level, type: int32},
    {name: amount, from: $.props.amount, type: double},
    {name: items, from: $.props.items, type: json},
    {name: test, from: $.test, type: bool}]";

/// Gives the length of the file.
type BareLoop = fn(&[String]) -> usize;

const CASES: [(&str, &str, &str, BareLoop); 9] = [
    ("jsonl", "none", "serde_json", bare_loops::validated_lines),
    ("jsonl", "gzip", "flate2", bare_loops::gzip),
    ("jsonl", "zstd", "zstd", bare_loops::zstd),
    ("text", "none", "csv", bare_loops::csv),
    ("avro", "snappy", "apache-avro", bare_loops::avro),
    ("parquet", "snappy", "parquet", bare_loops::parquet_snappy),
    ("parquet", "zstd", "parquet", bare_loops::parquet_zstd),
    ("orc", "gzip", "orc-rust", bare_loops::orc_zlib),
    ("orc", "snappy", "orc-rust", bare_loops::orc_snappy),
];

fn main() {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let events: Vec<_> = workload::events(1).take(EVENTS).collect();
    let columns: Vec<Column> = serde_saphyr::from_str(COLUMNS).unwrap();
    if wanted.as_deref() == Some("backlog") {
        return backlog::run(&events, &columns);
    }
    println!("{EVENTS} events; CPU time and bytes for each, best of {ROUNDS}");
    println!("format   codec   library      Databus ns  library ns  speed  Databus B  library B");
    for (format, codec, library, bare_loop) in CASES {
        if !format.contains(wanted.as_deref().unwrap_or_default()) {
            continue;
        }
        let layout = Layout::new(
            serde_saphyr::from_str(format).unwrap(),
            Some(serde_json::from_value(codec.into()).unwrap()),
            &TextOptions::default(),
            if format == "jsonl" { &[] } else { &columns },
        );
        let layout = layout.unwrap();
        let (mut ours, mut theirs) = ((usize::MAX, 0), (usize::MAX, 0));
        for _ in 0..ROUNDS {
            ours = ours.min(per_event(|| write(&layout, &events)));
            theirs = theirs.min(per_event(|| bare_loop(&events)));
        }
        let speed = 100 * theirs.0 / ours.0;
        println!(
            "{format:8} {codec:7} {library:12} {:10} {:11} {speed:5}% {:10} {:10}",
            ours.0, theirs.0, ours.1, theirs.1
        );
    }
}

/// Nanoseconds and bytes.
fn per_event(write: impl Fn() -> usize) -> (usize, usize) {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = cpu_time();
    let bytes = black_box(write());
    (
        (cpu_time() - start).as_nanos() as usize / EVENTS,
        bytes / EVENTS,
    )
}

fn write(layout: &Layout, events: &[String]) -> usize {
    let (mut batch, mut file) = (Batch::new(layout), OpenFile::new(layout).unwrap());
    let (mut scanner, partition) = (Scanner::default(), PartitionId::default());
    for (offset, value) in (0..).zip(events) {
        let event = Event {
            partition: &partition,
            offset,
            timestamp: 0,
            key: None,
            value: Some(value.as_bytes()),
            headers: Headers::default(),
        };
        batch.truncate(0);
        batch.push(&Record::scan(&mut scanner, event, 0)).unwrap();
        file.append(&batch, 0).unwrap();
    }
    black_box(file.finish().unwrap()).len()
}
