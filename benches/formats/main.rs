//! Each file format against its library in a bare loop, both from the same JSON events in memory.
//! An argument keeps only the formats whose name holds it. `backlog` measures memory instead.

#[path = "../../cli/allocator.rs"]
mod allocator;
mod backlog;
mod bare_loops;
mod cost;
mod rows;

use std::{hint::black_box, process::Command};

use databus_model::{Column, Event, Headers, PartitionId, TextOptions};
use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::format::{Batch, Layout, OpenFile};
use databus_testkit::{succeed, workload};

use crate::cost::{Cost, per_event};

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

enum Peer {
    /// Gives the length of the file.
    Linked(fn(&[String]) -> usize),
    OrcRust,
}

#[rustfmt::skip]
const CASES: [(&str, &str, &str, Peer); 9] = [
    ("jsonl", "none", "serde_json", Peer::Linked(bare_loops::validated_lines)),
    ("jsonl", "gzip", "flate2", Peer::Linked(bare_loops::gzip)),
    ("jsonl", "zstd", "zstd", Peer::Linked(bare_loops::zstd)),
    ("text", "none", "csv", Peer::Linked(bare_loops::csv)),
    ("avro", "snappy", "apache-avro", Peer::Linked(bare_loops::avro)),
    ("parquet", "snappy", "parquet", Peer::Linked(bare_loops::parquet_snappy)),
    ("parquet", "zstd", "parquet", Peer::Linked(bare_loops::parquet_zstd)),
    ("orc", "gzip", "orc-rust", Peer::OrcRust),
    ("orc", "snappy", "orc-rust", Peer::OrcRust),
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
    for (format, codec, library, peer) in CASES {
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
            ours = ours.min(per_event(&events, |events| write(&layout, events)));
            theirs = theirs.min(match peer {
                Peer::Linked(bare_loop) => per_event(&events, bare_loop),
                Peer::OrcRust => orc_rust(codec, &events),
            });
        }
        let speed = 100 * theirs.0 / ours.0;
        println!(
            "{format:8} {codec:7} {library:12} {:10} {:11} {speed:5}% {:10} {:10}",
            ours.0, theirs.0, ours.1, theirs.1
        );
    }
}

/// `orc-rust` needs an older Arrow than ours, so it is built apart.
fn orc_rust(codec: &str, events: &[String]) -> Cost {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/orc/run");
    let printed = succeed(Command::new(run).arg(codec), events.join("\n").as_bytes());
    serde_json::from_slice(&printed).unwrap()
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
