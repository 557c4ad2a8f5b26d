//! The router is killed at every step of a commit, and independent readers count what is there.

use std::{
    fs::File,
    os::unix::process::ExitStatusExt,
    process::Command,
    time::{Duration, SystemTime},
};

use databus_testkit::{
    Databus, Document, Lake, Process, command, eventually, padded, postgres_url, succeed, unique,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Archive, hourly};

/// Backwards, so that each strikes a commit of its own. The last two strike a recovery.
const STEPS: [&str; 10] = [
    "forgotten",
    "published",
    "publishing",
    "committed",
    "staged",
    "staging",
    "part",
    "committed",
    "publishing",
    "published",
];
const FORMATS: [(&str, &str); 5] = [
    ("jsonl", "gzip"),
    ("text", "zstd"),
    ("avro", "snappy"),
    ("parquet", "zstd"),
    ("orc", "gzip"),
];
const EVENTS_A_STEP: u64 = 70;

/// An API that stays, and routers that come and go.
struct Fleet<'a> {
    archive: &'a Archive,
    api: Databus,
    database: String,
}

impl<'a> Fleet<'a> {
    fn new(archive: &'a Archive, rules: impl IntoIterator<Item = Document>) -> Self {
        let database = postgres_url();
        let api = Databus::start("api", &database);
        api.apply_with(archive.documents(rules), &[]);
        Self {
            archive,
            api,
            database,
        }
    }

    /// In a new consumer group, which need not wait for a killed member to time out.
    fn router(&self, crash_after: &str) -> Process {
        let source = Document::source(&self.archive.input).with("kafka.group", unique("group"));
        self.api.apply_with([source], &[]);
        let mut router = command(&["router", "--listen", "127.0.0.1:0"]);
        router.args(["--database", &self.database]);
        Process::spawn(router.env("DATABUS_CRASH_AFTER", crash_after))
    }

    #[track_caller]
    fn crash_after(&self, step: &str) {
        let mut router = self.router(step);
        assert_eq!(router.await_exit().signal(), Some(9), "{step}");
    }
}

fn survives_a_crash_at_every_step(lake: Lake) {
    let archive = Archive::new(lake, 3);
    let columns = json!([
        {"name": "n", "from": "$.n", "type": "int64"},
        {"name": "odd", "from": "$.odd", "type": "bool"},
        {"name": "at", "from": "timestamp", "type": "timestamp"},
    ]);
    let typed = FORMATS.map(|(format, compression)| {
        let path = format!("growth/{format}/odd={{$.odd}}/at={{time:%Y:%m}}");
        let target = json!({"path": path, "format": format, "compression": compression});
        archive.rule(format, target).with("to.0.columns", &columns)
    });
    let large = archive.rule(
        "large",
        json!({"roll": {"count": EVENTS_A_STEP, "age": "1h"}}),
    );
    let plain = archive.rule("plain", json!({"manifest": true}));
    let others = [large.when("$.padding"), plain.when("!$.padding")];
    let fleet = Fleet::new(&archive, typed.into_iter().chain(others));

    let (mut sent, mut large) = (0, 0..0);
    for step in STEPS {
        let numbers = sent..sent + EVENTS_A_STEP;
        sent = numbers.end;
        if step == "part" {
            large = numbers.clone();
            archive.input.send(numbers.map(|n| padded(n, 3, 100_000)));
        } else {
            archive.input.send_numbered(numbers);
        }
        fleet.crash_after(step);
        let so_far = archive.lake.numbers("growth/plain");
        assert!(so_far.is_sorted_by(|a, b| a < b), "repeats after {step}");
    }
    let mut router = fleet.router("");
    archive.lake.expect_once("growth/large", large.clone());
    archive
        .lake
        .expect_once("growth/plain", (0..sent).filter(|n| !large.contains(n)));
    fleet.api.await_caught_up();
    archive.await_tidy();
    router.signal(databus_testkit::Signal::TERM);
    assert!(router.await_exit().success());

    for (format, _) in FORMATS {
        assert_eq!(
            read_typed(&archive.lake, format),
            Vec::from_iter(0..sent),
            "{format}"
        );
    }
    assert_eq!(manifested(&archive.lake), archive.lake.data("growth/plain"));
}

/// The numbers that pyarrow, DuckDB or fastavro find.
fn read_typed(lake: &Lake, format: &str) -> Vec<u64> {
    let (copy, here) = (TempDir::new().unwrap(), env!("CARGO_MANIFEST_DIR"));
    lake.download(&format!("growth/{format}"), copy.path());
    let mut read = Command::new(format!("{here}/tests/formats/python"));
    read.arg(format!("{here}/tests/formats/read.py"))
        .arg(copy.path());
    read.args([
        format,
        "--column=n:int64",
        "--column=odd:bool",
        "--column=at:timestamp",
    ]);
    let printed = String::from_utf8(succeed(&mut read, b"")).unwrap();
    let numbers = printed.lines().map(|line| {
        let line: Value = line.parse().unwrap();
        assert_eq!(
            line["types"],
            json!({"n": "int64", "odd": "bool", "at": "timestamp"})
        );
        let (n, file) = (line["row"]["n"].as_u64().unwrap(), line["file"].to_string());
        assert_eq!(line["row"]["odd"], n % 2 == 1);
        assert!(file.contains(&format!("/odd={}/", n % 2 == 1)) && file.contains("%3A"));
        n
    });
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers
}

/// The paths that the manifests list, each checked against its file.
fn manifested(lake: &Lake) -> Vec<String> {
    let (root, mut paths) = (lake.settings["url"].as_str().unwrap(), Vec::new());
    for manifest in lake.paths("growth/plain/_manifests") {
        let manifest: Value = serde_json::from_slice(&lake.read(&manifest)).unwrap();
        for entry in manifest["entries"].as_array().unwrap() {
            let path = &entry["url"].as_str().unwrap().strip_prefix(root).unwrap()[1..];
            let text = String::from_utf8(lake.read(path)).unwrap();
            let meta = json!({"content_length": text.len(), "record_count": text.lines().count()});
            assert_eq!(entry["meta"], meta);
            paths.push(path.to_owned());
        }
    }
    paths.sort();
    paths
}

#[test]
fn on_disk_a_crash_at_any_step_neither_loses_nor_repeats() {
    survives_a_crash_at_every_step(Lake::disk());
}

#[test]
fn on_s3_a_crash_at_any_step_neither_loses_nor_repeats() {
    survives_a_crash_at_every_step(Lake::s3());
}

#[test]
fn on_hdfs_a_crash_at_any_step_neither_loses_nor_repeats() {
    survives_a_crash_at_every_step(Lake::hdfs());
}

#[test]
fn a_file_that_was_uploaded_an_hour_ago_and_never_committed_is_not_published() {
    let archive = Archive::new(Lake::disk(), 2);
    let fleet = Fleet::new(&archive, [archive.rule("all", json!({}))]);
    archive.input.send_numbered(0..100);

    fleet.crash_after("staged");
    assert_eq!(archive.lake.paths("growth"), [""; 0]);
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    for path in eventually(|| archive.lake.leftovers(), |it| !it.is_empty()) {
        let staged = File::open(archive.lake.root().join(path)).unwrap();
        staged.set_modified(an_hour_ago).unwrap();
    }
    // So the same events are cut into other files.
    archive.input.send_numbered(100..200);
    let _router = fleet.router("");

    archive.lake.expect_once("growth", 0..200);
    archive.await_tidy();
}

#[test]
fn a_crash_and_an_edit_that_changes_every_file_neither_lose_nor_repeat() {
    let archive = Archive::new(Lake::disk(), 3);
    let by_count = archive.rule("all", hourly()).with("to.0.roll.count", 40);
    let fleet = Fleet::new(&archive, [by_count]);
    archive.input.send_numbered(0..150);

    fleet.crash_after("committed");
    let edited = archive.rule("all", json!({"path": "growth/by/{$.odd}"}));
    fleet.api.apply_with([edited], &[]);
    let _router = fleet.router("");

    archive.lake.expect_once("growth", 0..150);
    assert_ne!(archive.lake.numbers("growth/all"), [0; 0]);
    assert_ne!(archive.lake.numbers("growth/by"), [0; 0]);
}

#[test]
fn a_commit_whose_staged_files_are_at_an_old_address_is_written_again() {
    let (archive, moved) = (Archive::new(Lake::disk(), 1), Lake::disk());
    let fleet = Fleet::new(&archive, [archive.rule("all", json!({}))]);
    archive.input.send_numbered(0..100);

    fleet.crash_after("committed");
    fleet.api.apply_with([moved.destination()], &[]);
    let _router = fleet.router("");

    moved.expect_once("growth", 0..100);
    assert_eq!(archive.lake.paths("growth"), [""; 0]);
}
