//! `_SUCCESS` says that a folder's period is over and all its events are in files.

use databus_testkit::{Databus, Lake, Record, eventually};
use serde_json::{Value, json};

use super::Archive;

const PAST: &str = "growth/2020-09-13T12";

fn marked(age: &str) -> Value {
    let path = "growth/{time:%FT%H}";
    json!({"path": path, "time": "$.ts", "success": true, "lateness": "1s", "roll": {"age": age}})
}

fn event(n: u64, ts: u64) -> Record {
    Record {
        partition: (n % 2) as i32,
        ..json!({"n": n, "ts": ts}).into()
    }
}

fn markers(archive: &Archive) -> Vec<String> {
    let mut paths = archive.lake.paths("growth");
    paths.retain(|path| path.ends_with("_SUCCESS"));
    paths
}

#[test]
fn only_a_period_that_is_over_is_marked() {
    let archive = Archive::new(Lake::disk(), 2);
    let _databus = archive.run(marked("300ms"));

    let (past, future, absurd) = (1_600_000_000, 4_000_000_000, 0);
    archive
        .input
        .send([event(0, future), event(1, absurd), event(2, past)]);

    let found = eventually(|| markers(&archive), |it| !it.is_empty());
    assert_eq!(found, [format!("{PAST}/_SUCCESS")]);
    assert_eq!(archive.lake.numbers("growth"), [0, 1, 2]);
}

#[test]
fn a_marker_waits_for_the_whole_backlog_and_closes_the_file_that_holds_it_up() {
    let archive = Archive::new(Lake::disk(), 2);
    archive
        .input
        .send((0..1050).map(|n| event(n, 1_600_000_000)));
    let rule = archive
        .rule("all", marked("1h"))
        .with("to.0.roll.count", 100);

    let databus = Databus::serve();
    databus.apply(archive.documents([rule]));

    eventually(|| markers(&archive), |it| !it.is_empty());
    assert_eq!(archive.lake.numbers(PAST), Vec::from_iter(0..1050));
}
