//! `databus send`, once and with `--follow`.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io::Write,
    path::Path,
    slice,
};

use databus_testkit::{Process, Record, Route, Signal, TEAM, printed, run, succeed, wait_until};
use serde_json::json;
use tempfile::TempDir;

use crate::ingest::{gzip, ids};

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn files_as_people_save_them_give_the_same_events() {
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let databus = route.run();
    let (writer, source) = (databus.as_team(TEAM, "writer"), &route.input.name);
    let clean = b"{\"n\":1}\n[2]\n";
    let files = [
        ("clean.jsonl", clean.to_vec()),
        (
            "windows.jsonl",
            b"\xef\xbb\xbf{\"n\":1}\t \r\n\r\n [2]".into(),
        ),
        ("packed.jsonl.gz", gzip(clean)),
        ("empty.jsonl", b"\n".into()),
    ];
    let mut command = writer.command(&["send", source, "-o", "json"]);
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
        command.arg(folder.path().join(name));
    }

    let summary = succeed(command.arg("-"), clean);

    let summary: serde_json::Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(summary, json!({"sent": 8, "invalid": 0}));
    route.output.expect(&[r#"{"n":1}"#, "[2]"].repeat(4));
    assert_eq!(
        HashSet::<_>::from_iter(ids(&route.output.contents())).len(),
        8
    );
}

#[test]
fn a_line_s_id_follows_its_file_and_not_the_file_s_name() {
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let databus = route.run();
    let send = |path: &Path| databus.cli(&["send", &route.input.name, text(path)]);
    let (first, renamed) = (folder.path().join("a"), folder.path().join("b"));

    fs::write(&first, "1\n1\n").unwrap();
    send(&first);
    fs::rename(&first, &renamed).unwrap();
    send(&renamed);
    // Most file systems give the next file the same inode.
    fs::remove_file(&renamed).unwrap();
    fs::write(&renamed, "1\n1\n").unwrap();
    send(&renamed);

    let ids = ids(&route.output.read(6));
    assert_eq!(ids[..2], ids[2..4]);
    assert_eq!(HashSet::<_>::from_iter(ids).len(), 4);
}

#[test]
fn bad_lines_are_named_by_file_and_line_and_the_others_are_sent() {
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let databus = route.run();
    let path = folder.path().join("events.jsonl");
    // Blank lines push the last two into a later request.
    let (blank, overlong) = ("\n".repeat(150_000), "1".repeat(16 << 20));
    fs::write(&path, format!("1\n{overlong}\n{blank}oops\n2")).unwrap();

    let output = run(
        &mut databus.command(&["send", &route.input.name, text(&path)]),
        b"",
    );

    assert_eq!(output.status.code(), Some(1));
    for words in [
        "events.jsonl:2: not sent",
        "events.jsonl:150003: not sent",
        "sent 2 events",
    ] {
        assert!(printed(&output).contains(words), "{}", printed(&output));
    }
    route.output.expect(&["1", "2"]);
    let missing = databus.refusal(&["send", &route.input.name, text(&path), "misspelt"]);
    assert!(missing.contains("cannot read misspelt"), "{missing}");
    fs::write(&path, "{\n  \"sizes\": [\n    1\n  ]\n}\n").unwrap();
    let indented = databus.refusal(&["send", &route.input.name, text(&path)]);
    assert!(indented.contains("over several lines"), "{indented}");
    assert_eq!(route.input.contents().len(), 2);
}

#[test]
fn killing_the_tailer_and_the_server_amid_rotations_loses_no_line() {
    const BURST: u64 = 2000;
    let (route, folder) = (Route::new(2), TempDir::new().unwrap());
    let mut databus = route.run();
    let (log, state) = (folder.path().join("app.log"), folder.path().join("state"));
    let arguments = [
        "send",
        &route.input.name,
        text(&log),
        "--follow",
        "--state",
        text(&state),
    ];
    let mut command = databus.as_team(TEAM, "writer").command(&arguments);
    let mut written = 0;
    let mut write = || {
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(&log)
            .unwrap();
        for n in written..written + BURST {
            writeln!(file, "{{\"n\":{n}}}").unwrap();
        }
        written += BURST;
    };
    let mut tailer = Process::spawn(&mut command);

    for round in 0..12 {
        let before = route.input.contents().len();
        write();
        wait_until(|| route.input.contents().len() > before);
        write();
        if round % 3 == 0 {
            tailer.kill();
        }
        let rotated = folder.path().join(format!("app.log.{round}"));
        match round % 2 {
            0 => fs::rename(&log, rotated).unwrap(),
            _ => drop((
                fs::copy(&log, rotated).unwrap(),
                File::create(&log).unwrap(),
            )),
        }
        write();
        match round {
            _ if round % 3 == 0 => tailer = Process::spawn(&mut command),
            7 => databus.restart(),
            _ => {}
        }
    }

    let number = |record: &Record| record.json()["n"].as_u64().unwrap();
    let is_complete =
        |all: &[Record]| HashSet::<_>::from_iter(all.iter().map(number)).len() as u64 == written;
    let (arrived, mut id_of) = (route.output.read_until(is_complete), BTreeMap::new());
    for record in &arrived {
        let id = ids(slice::from_ref(record)).remove(0);
        assert_eq!(*id_of.entry(number(record)).or_insert(id.clone()), id);
    }
    assert_eq!(
        HashSet::<_>::from_iter(id_of.values()).len() as u64,
        written
    );
    // It resumed, and did not start over.
    assert!((route.input.contents().len() as u64) < written * 3 / 2);

    assert!(
        databus
            .refusal(&arguments)
            .contains("being followed already")
    );
    tailer.signal(Signal::TERM);
    assert!(tailer.await_exit().success());
}

#[test]
fn cells_with_line_breaks_stay_whole_across_requests() {
    const ROWS: usize = 400;
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let source = route.source().with("format", "delimited");
    let source = source.with(
        "delimited.columns",
        json!([{"name": "address"}, {"name": "city"}]),
    );
    let databus = databus_testkit::Databus::running([source]);
    let row = format!("\"{}Flat 2\",Lagos", "High St,x\n".repeat(700));
    let (path, state) = (folder.path().join("a.csv"), folder.path().join("state"));
    fs::write(&path, format!("{row}\n").repeat(ROWS)).unwrap();
    let once = ["send", &route.input.name, text(&path)];

    databus.cli(&once);
    let mut follow = databus.command(&once);
    let _tailer = Process::spawn(follow.args(["--follow", "--state", text(&state)]));

    assert!(route.input.read(2 * ROWS).iter().all(|it| it.text() == row));
}
