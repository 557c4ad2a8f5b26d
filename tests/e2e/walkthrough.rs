//! Follows docs/walkthrough.md: writes its files, makes its edits, and runs its commands.

use std::{fs, path::Path, process::Command};

use databus_testkit::{
    Client, Databus, Document, Kafka, Record, TEAM, Traffic, eventually, printed, run, unique,
};
use serde_json::json;
use tempfile::TempDir;

const PAGE: &str = include_str!("../../docs/walkthrough.md");

/// Of ten events, one is a small purchase and three are big ones, the last of them a guest's.
fn event(n: u64) -> Record {
    let mut event = json!({"app": "shop", "event": "view"});
    if n % 10 >= 6 {
        event["event"] = json!("purchase");
        event["props"] = json!({"amount": if n % 10 == 6 { 20 } else { 250 }});
    }
    if n % 10 != 9 {
        event["user"] = json!({"id": n});
    }
    event.into()
}

#[test]
fn the_walkthrough_works_as_written() {
    let topic = Kafka::a().fresh("events").create(1);
    topic.send((0..1000).map(event));
    let source = Document::source(&topic).with("name", "firehose");
    let databus = Databus::running([
        source.with("dead_letters.topic", unique("dead")),
        Document::destination("analytics", &Kafka::b().brokers).with("create_topics", true),
    ]);
    let (editor, folder) = (databus.as_team(TEAM, "editor"), TempDir::new().unwrap());
    let traffic = Traffic::start(&topic, 200, event);

    let mut commands = 0;
    for block in PAGE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", text) => {
                let name = text.lines().next().unwrap().strip_prefix("# ").unwrap();
                fs::write(folder.path().join(name), text).unwrap();
            }
            ("diff", lines) => {
                let (old, new) = lines[1..].trim_end().split_once("\n+").unwrap();
                let file = folder.path().join("rule.yaml");
                let text = fs::read_to_string(&file).unwrap();
                assert!(text.contains(old), "{old} is not in the rule");
                fs::write(file, text.replace(old, new)).unwrap();
            }
            ("console", session) => {
                for turn in session.split("$ databus ").skip(1) {
                    let (arguments, expected) = turn.split_once('\n').unwrap();
                    let said =
                        || shell(&editor, folder.path(), arguments).replace(&topic.name, "events");
                    eventually(said, |said| shows(said, expected));
                    commands += 1;
                }
            }
            (language, _) => panic!("a block of {language} is not followed"),
        }
    }
    assert_eq!(commands, PAGE.matches("\n$ ").count());
    traffic.stop();
    let output = Kafka::b().topic("growth.purchases");
    output.read_until(|all| all.iter().any(|it| it.key.as_deref() == Some(b"guest")));
}

/// Runs `databus ARGUMENTS` as it is typed, which must succeed.
fn shell(client: &Client, folder: &Path, arguments: &str) -> String {
    let databus = client.command(&[]);
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("\"$0\" {arguments}"),
        env!("CARGO_BIN_EXE_databus"),
    ]);
    shell.envs(
        databus
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let output = run(shell.current_dir(folder), b"");
    assert!(output.status.success(), "{arguments}: {}", printed(&output));
    printed(&output)
}

/// Whether the expected lines are among those said, in order. `...` stands for any text.
fn shows(said: &str, expected: &str) -> bool {
    let mut lines = said.lines().map(outline);
    expected.lines().map(outline).all(|wanted| {
        lines.any(|line| {
            let mut pieces = wanted.split("...").map(str::trim);
            pieces
                .try_fold(&*line, |rest, piece| Some(rest.split_once(piece)?.1))
                .is_some()
        })
    })
}

/// A line without its spacing, and with each figure but zero as `#`.
fn outline(line: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let words = Vec::from_iter(line.split_whitespace()).join(" ");
    let characters = Vec::from_iter(words.chars());
    let runs = characters.chunk_by(|a, b| is_digit(*a) == is_digit(*b));
    let runs = runs.map(|run| match run {
        [first, ..] if is_digit(*first) && run.iter().any(|digit| *digit != '0') => "#".to_owned(),
        _ => String::from_iter(run),
    });
    runs.collect()
}
