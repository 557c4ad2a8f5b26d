//! An open file: its size, its draining, and what it never takes.

use databus_sink_files::format::{Batch, OpenFile};

use crate::{every_layout, layout, push, sample, try_write};

#[test]
fn a_refused_event_leaves_no_trace() {
    let (events, _) = sample::events(4, 2);
    // Avro's files differ by their random marker. `readers.rs` has refusals among its events.
    for (name, layout) in every_layout(sample::COLUMNS).filter(|(name, _)| !name.contains("avro")) {
        let (mut batch, mut file) = (Batch::new(&layout), OpenFile::new(&layout).unwrap());
        for (index, event) in events.iter().enumerate() {
            push(&mut batch, r#"{"n":1,"word":"x","blob":"AAAA?"}"#).unwrap_err();
            push(&mut batch, event).unwrap();
            file.append(&batch, index).unwrap();
        }
        assert_eq!((batch.len(), file.rows()), (2, 2));
        let expected = try_write(&layout, &events).unwrap();
        assert!(file.finish().unwrap() == expected, "{name}");
    }
}

#[test]
fn orc_refuses_the_times_that_it_would_change() {
    let layout = layout("format: orc, columns: [{name: t, from: $, type: timestamp}]");
    try_write(&layout, &["-1", "-0.999001", "0"]).unwrap();
    assert_eq!(
        try_write(&layout, &["-0.5"]).unwrap_err(),
        "column t (timestamp): ORC cannot hold 1969-12-31 23:59:59.5, in the last second before 1970"
    );
}

#[test]
fn the_size_is_close_once_a_file_has_flushed() {
    let (events, _) = sample::events(5, 2400);
    for (name, layout) in every_layout(sample::COLUMNS) {
        let (mut batch, mut file) = (Batch::new(&layout), OpenFile::new(&layout).unwrap());
        let mut drained = 0;
        for (index, event) in events.iter().enumerate() {
            push(&mut batch, event).unwrap();
            file.append(&batch, index).unwrap();
            if index == 1200 {
                file.flush().unwrap();
                drained = file.ready();
                assert_eq!(file.size(), drained as u64, "{name}");
                assert_eq!((file.drain().len(), file.ready()), (drained, 0));
            }
        }
        let size = file.size() as f64;
        let ratio = size / (drained + file.finish().unwrap().len()) as f64;
        assert!((0.9..1.1).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn a_growing_file_gives_bytes_unasked_and_stays_bounded() {
    let event = format!("\"{}\"", "x".repeat(100_000));
    for format in ["jsonl", "avro", "parquet", "orc"] {
        let columns = "[{name: a, from: $, type: string}]";
        let layout = layout(&format!(
            "format: {format}, compression: none, columns: {columns}"
        ));
        let (mut batch, mut file) = (Batch::new(&layout), OpenFile::new(&layout).unwrap());
        push(&mut batch, &event).unwrap();
        let mut drained = 0;
        for _ in 0..700 {
            file.append(&batch, 0).unwrap();
            drained += file.drain().len();
            assert!(file.memory() < 64 << 20, "{format}");
        }
        assert!(drained > 100_000, "{format}");
    }
}
