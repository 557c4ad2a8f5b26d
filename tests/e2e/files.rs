//! Files on disk, S3 and HDFS: where they go, when they close, and that each event is in them once.

mod crashes;
mod faults;
mod markers;
mod own_schema;
mod replace;

use databus_testkit::{Databus, Document, Kafka, Lake, Record, Route, Topic, eventually, printed};
use serde_json::{Value, json};

/// A topic, routed to a file system.
struct Archive {
    input: Topic,
    lake: Lake,
}

impl Archive {
    fn new(lake: Lake, partitions: i32) -> Self {
        let input = Kafka::a().fresh("events").create(partitions);
        Self { input, lake }
    }

    /// Writes below `growth/NAME`, and closes files quickly unless `target` says otherwise.
    fn rule(&self, name: &str, mut target: Value) -> Document {
        let path = format!("growth/{name}");
        let defaults = json!({"destination": "lake", "path": path, "roll": {"age": "300ms"}});
        for (field, value) in defaults.as_object().unwrap() {
            let target = target.as_object_mut().unwrap();
            target.entry(field).or_insert(value.clone());
        }
        Document::rule(name, &self.input).with("to", [target])
    }

    fn documents(&self, rules: impl IntoIterator<Item = Document>) -> Vec<Document> {
        let source = Document::source(&self.input);
        let shared = [Document::team(), source, self.lake.destination()];
        shared.into_iter().chain(rules).collect()
    }

    /// Runs the rule `all`.
    fn run(&self, target: Value) -> Databus {
        let databus = Databus::serve();
        databus.apply(self.documents([self.rule("all", target)]));
        databus
    }

    fn await_tidy(&self) {
        eventually(|| self.lake.leftovers(), Vec::is_empty);
    }
}

fn hourly() -> Value {
    json!({"roll": {"age": "1h"}})
}

fn folders(paths: Vec<String>) -> Vec<String> {
    let folder = |path: String| path.rsplit_once('/').unwrap().0.to_owned();
    let mut folders = Vec::from_iter(paths.into_iter().map(folder));
    folders.dedup();
    folders
}

#[test]
fn events_go_to_the_folder_of_their_fields_and_their_own_time() {
    let archive = Archive::new(Lake::disk(), 1);
    let _databus = archive.run(json!({
        "path": "growth/app={$.app}/dt={time:%Y-%m-%d}/hour={time:%H}",
        "name": "{topic}-{time:%H%M}-{offset}-{id}.jsonl",
        "time": "$.ts",
        "time_zone": "Asia/Kolkata",
        "roll": {"count": 2, "age": "1s"},
    }));

    archive.input.send([
        json!({"n": 0, "app": "../../ads", "ts": 1_800_000_000}),
        json!({"n": 1, "app": "web"}),
        json!({"n": 2, "app": "web", "ts": 1_800_000_000_000_u64}),
        json!({"n": 3, "app": "web", "ts": "2027-01-15T09:20:00+01:00"}),
    ]);

    archive.lake.expect_once("growth", 0..4);
    let paths = archive.lake.paths("growth");
    assert_eq!(
        folders(paths.clone()),
        [
            "growth/app=..%2F..%2Fads/dt=2027-01-15/hour=13",
            "growth/app=web/dt=2027-01-15/hour=13",
            "growth/app=web/dt=unknown/hour=unknown",
        ]
    );
    let name = paths[1].rsplit('/').next().unwrap();
    let id = name.strip_prefix(&format!("{}-1330-2-", archive.input.name));
    assert_eq!(id.unwrap().strip_suffix(".jsonl").unwrap().len(), 32);
    archive.await_tidy();
}

#[test]
fn files_roll_by_count_and_size_and_quiet_partitions_share_one() {
    let archive = Archive::new(Lake::disk(), 50);
    let databus = Databus::serve();
    databus.apply(archive.documents([
        archive.rule("counted", json!({"roll": {"count": 100, "age": "1h"}})),
        archive.rule("sized", json!({"roll": {"size": "2kB", "age": "1h"}})),
    ]));

    archive.input.send_numbered(0..200);

    archive.lake.expect_once("growth/counted", 0..200);
    assert_eq!(archive.lake.paths("growth/counted").len(), 2);
    let sized = eventually(|| archive.lake.paths("growth/sized"), |it| it.len() == 3);
    for path in sized {
        assert!((2000..2040).contains(&archive.lake.read(&path).len()));
    }
}

#[test]
fn an_event_that_does_not_fit_is_a_dead_letter_that_a_redrive_can_file() {
    let archive = Archive::new(Lake::disk(), 1);
    let columns = |from| json!({"columns": [{"name": "n", "from": from, "type": "int64"}]});
    let databus = archive.run(columns("$.n"));

    let events = [json!({"n": 0}), json!({"n": "x", "m": 1}), json!({"n": 2})];
    archive.input.send(events);

    archive.lake.expect_once("growth", [0, 2]);
    let letters = archive.input.dead_letters().read(1);
    assert!(format!("{letters:?}").contains("column n (int64)"));
    databus.apply([archive.rule("all", columns("$.m"))]);
    databus.cli(&["redrive", "growth/all"]);
    assert_eq!(archive.lake.numbers("growth"), [0, 1, 2]);
}

#[test]
fn an_open_file_is_no_lag_and_makes_kafka_rules_repeat_nothing() {
    let route = Route::new(2);
    let (input, lake) = (route.input.clone(), Lake::disk());
    let (archive, group) = (Archive { input, lake }, &route.input.name);
    let mut databus = Databus::running([
        route.source().with("kafka.group", group),
        route.destination(),
        route.rule(),
        archive.lake.destination(),
        archive.rule("hourly", hourly()),
    ]);

    route.input.send_numbered(0..1000);
    route.output.expect_once(0..1000);
    eventually(|| route.input.committed(group), |it| *it == [500, 500]);
    databus.await_caught_up();
    assert_eq!(archive.lake.paths("growth"), [""; 0]);

    databus.restart();
    route.input.send_numbered(1000..1100);
    eventually(|| route.input.committed(group), |it| *it == [550, 550]);
    databus.await_caught_up();
    databus.terminate();
    route.output.expect_once(0..1100);
    assert_eq!(archive.lake.numbers("growth"), Vec::from_iter(0..1100));
    assert_eq!(archive.lake.leftovers(), [""; 0]);
}

#[test]
fn editing_pausing_or_deleting_a_rule_closes_its_files() {
    let archive = Archive::new(Lake::disk(), 2);
    let rule = archive.rule("all", hourly());
    let databus = archive.run(hourly());
    let group = &archive.input.name;
    databus.apply([Document::source(&archive.input).with("kafka.group", group)]);
    let gather = |start: u64| {
        archive.input.send_numbered(start..start + 10);
        let read = || archive.input.committed(group).iter().sum::<i64>() as u64;
        eventually(read, |&read| read == start + 10);
        databus.await_caught_up();
    };

    gather(0);
    databus.apply([rule.when("$.n >= 0")]);
    archive.lake.expect_once("growth", 0..10);
    gather(10);
    databus.pause("all");
    archive.lake.expect_once("growth", 0..20);
    databus.resume("all");
    gather(20);
    let refusal = databus.refusal(&["delete", "rule", "growth/all"]);
    assert!(refusal.contains("open files"), "{refusal}");
    databus.cli(&["delete", "rule", "growth/all", "--discard-backlog"]);
    archive.lake.expect_once("growth", 0..30);
}

#[test]
fn what_could_go_wrong_later_is_refused_when_applied() {
    let archive = Archive::new(Lake::disk(), 1);
    let typed = |kind| json!({"format": "parquet", "columns": [{"name": "n", "from": "$.n", "type": kind}]});
    let databus = archive.run(typed("int32"));
    let rule = |target| archive.rule("all", target);
    let destination = |files| Document::files("lake", &files);

    for (document, reason) in [
        (rule(typed("string")), "breaks backward evolution"),
        (
            rule(typed("int64")).with("to.0.evolution", "full"),
            "breaks full",
        ),
        (rule(json!({"path": "ads/x"})), "outside the grant"),
        (rule(json!({"path": "growth/../ads"})), "empty, . or .."),
        (rule(json!({"name": "{partition}-{offset}"})), "add {id}"),
        (
            rule(json!({"topic": "growth.x", "path": null})),
            "takes a path",
        ),
        (rule(json!({"roll": {"age": "2d"}})), "up to 24h"),
        (rule(json!({"roll": {"size": "big"}})), "not a size"),
        (destination(json!({"url": "/data"})), "file:///FOLDER"),
        (
            destination(json!({"url": "s3://key:secret@lake"})),
            "a login",
        ),
        (
            archive.lake.destination().brokers("localhost:1"),
            "either `kafka` or `files`",
        ),
    ] {
        let output = databus.try_apply([document], &[]);
        assert!(!output.status.success(), "{reason}");
        assert!(printed(&output).contains(reason), "{}", printed(&output));
    }
    databus.apply([rule(typed("int64"))]);

    let keys = json!({"url": "s3://lake", "endpoint": "http://127.0.0.1:1", "access_key_id": "id", "secret_access_key": "hush"});
    databus.apply_with([Document::files("other", &keys)], &[]);
    let shown = databus.json(&["get", "destination", "other"]).to_string();
    assert!(
        shown.contains("<redacted>") && !shown.contains("hush"),
        "{shown}"
    );
}

#[test]
fn a_template_makes_exactly_one_line() {
    let archive = Archive::new(Lake::disk(), 1);
    let line = json!({"line": "{time:%F %R} {$.user|-}"});
    let _databus = archive.run(json!({"format": "text", "text": line, "time": "$.ts"}));

    let events = [r#"{"ts":1800000000,"user":"a\nb"}"#, r#"{"ts":1800000000}"#];
    archive.input.send(events.map(Record::new));

    let paths = eventually(|| archive.lake.paths("growth"), |it| !it.is_empty());
    assert_eq!(archive.lake.read(&paths[0]), b"2027-01-15 08:00 -\n");
    assert!(format!("{:?}", archive.input.dead_letters().read(1)).contains("line break"));
}
