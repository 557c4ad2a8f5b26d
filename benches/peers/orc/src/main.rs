//! Writes the events on standard input as ORC in a bare loop, and prints the cost as JSON.

#[path = "../../../../cli/allocator.rs"]
mod allocator;
#[path = "../../../formats/cost.rs"]
mod cost;
#[path = "../../../formats/rows.rs"]
mod rows;

use orc_rust::compression::CompressionType;

use crate::rows::{BATCH, record_batch};

fn main() {
    let compression = match std::env::args().nth(1).as_deref() {
        Some("gzip") => CompressionType::Zlib,
        Some("snappy") => CompressionType::Snappy,
        other => panic!("{other:?} is neither gzip nor snappy"),
    };
    let events: Vec<_> = std::io::stdin().lines().map(Result::unwrap).collect();
    let round = || cost::per_event(&events, |events| orc(events, compression));
    // The first round warms up the allocator.
    println!("{}", serde_json::json!(round().min(round())));
}

fn orc(events: &[String], compression: CompressionType) -> usize {
    let mut file = Vec::new();
    let builder = orc_rust::ArrowWriterBuilder::new(&mut file, record_batch(&[]).schema());
    let mut writer = builder.with_compression(compression).try_build().unwrap();
    for events in events.chunks(BATCH) {
        writer.write(&record_batch(events)).unwrap();
    }
    writer.close().unwrap();
    file.len()
}
