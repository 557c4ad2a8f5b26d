//! `databus plugin`, from a new folder to an upload.

use std::{fs, path::Path, process::Command};

use databus_testkit::{Databus, command, printed, run, succeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{DATABUS, repository, scratch};

const PROBE_FILE: &str = "tests/plugins/fixtures/probe.wasm";

/// `databus plugin ARGUMENTS`, run in `folder`.
fn plugin(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = command(&[&["plugin"], arguments].concat());
    command.current_dir(folder);
    command
}

/// The same for any program, with a Rust that can build WASM.
fn with_rust(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(repository().join("plugins/toolchain"));
    command.env("CARGO_TARGET_DIR", scratch().join("scaffold"));
    command.current_dir(folder).args(arguments);
    command
}

fn new_plugin(language: &str) -> TempDir {
    let folder = TempDir::with_prefix("a plugin ").unwrap();
    succeed(
        &mut plugin(folder.path(), &["new", ".", "--lang", language]),
        b"",
    );
    folder
}

/// The report of `plugin test`, whether or not the plugin failed.
fn report(mut test: Command, input: &str) -> Value {
    let output = run(test.args(["-o", "json"]), input.as_bytes());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", printed(&output)))
}

#[track_caller]
fn assert_example_works(report: &Value) {
    let events = &report["events"];
    assert_eq!(events[0]["outputs"][0]["variables"]["tier"], "gold");
    assert_eq!(events[1]["outputs"][0]["variables"]["tier"], "silver");
    assert_eq!(
        report["verdicts"],
        json!({"emit": 2, "drop": 1, "reject": 1})
    );
}

#[test]
fn a_new_rust_plugin_builds_anywhere_and_again_once_it_is_edited() {
    let folder = new_plugin("rust");
    let folder = folder.path();
    let test = || report(with_rust(folder, &[DATABUS, "plugin", "test"]), "");
    succeed(&mut with_rust(folder, &[DATABUS, "plugin", "build"]), b"");
    assert_example_works(&test());

    let source = folder.join("src/lib.rs");
    let edited = fs::read_to_string(&source).unwrap().replace("gold", "tin");
    fs::write(source, edited).unwrap();
    assert_eq!(
        test()["events"][0]["outputs"][0]["variables"]["tier"],
        "tin"
    );
    let unit_tests = succeed(&mut with_rust(folder, &["cargo", "test"]), b"");
    assert!(String::from_utf8_lossy(&unit_tests).contains("1 passed"));
}

fn check_scripting_language(language: &str, extension: &str) {
    let folder = new_plugin(language);
    let folder = folder.path();
    assert_example_works(&report(plugin(folder, &["test"]), ""));
    let refusal = run(&mut plugin(folder, &["test", "--config", "{}"]), b"");
    assert!(
        printed(&refusal).contains("at_least"),
        "{}",
        printed(&refusal)
    );

    let fixture = repository().join("tests/plugins/fixtures/describe");
    let source = fs::read(fixture.with_extension(extension)).unwrap();
    fs::write(folder.join("plugin").with_extension(extension), source).unwrap();
    let events = [
        "{}",
        r#"{"do":"throw"}"#,
        r#"{"do":"loop"}"#,
        r#"{"do":1,"name":"é"}"#,
    ];
    let test = plugin(folder, &["test", ".", "-", "--config", "{}"]);
    let report = report(test, &events.join("\n"));

    let reason = |index: usize| report["events"][index]["reason"].as_str().unwrap();
    assert_eq!(report["events"][0]["verdict"], "keep");
    assert!(reason(1).contains("told to throw"), "{}", reason(1));
    assert!(reason(2).contains("time limit"), "{}", reason(2));
    let outputs = json!([
        {"value": "[1]", "key": "é"},
        {"value": events[3], "headers": [["h", "é"]]},
    ]);
    assert_eq!(report["events"][3]["outputs"], outputs);
    assert_eq!(
        report["events"][3]["logs"],
        json!(["info: seen events 3 late"])
    );
    assert_eq!(report["counters"], json!({"seen": 1}));
}

#[test]
#[ignore = "installs componentize-py and compiles an interpreter, which takes minutes"]
fn a_python_plugin_builds_and_runs() {
    check_scripting_language("python", "py");
}

#[test]
#[ignore = "installs jco and compiles an interpreter, which takes minutes"]
fn a_javascript_plugin_builds_and_runs() {
    check_scripting_language("javascript", "js");
}

#[test]
fn new_overwrites_nothing() {
    let folder = new_plugin("python");
    let output = run(&mut plugin(folder.path(), &["new", "."]), b"");
    assert_eq!(output.status.code(), Some(2));
    assert!(!folder.path().join("src").exists());
}

#[test]
fn test_shows_each_verdict_and_fails_if_the_plugin_did() {
    let config = "{do: panic, when: {field: $.country, equals: NO}}";
    let input = "\u{feff}{}\r\n\n{\"country\":\"NO\"}\nnot json\n{}";
    let mut test = plugin(repository(), &["test", PROBE_FILE, "--config", config]);
    let output = run(&mut test, input.as_bytes());

    let text = String::from_utf8_lossy(&output.stdout);
    let expected = [
        "line 1     keep",
        "line 3     fault   the plugin failed: panicked at",
        "line 4     undecodable the line is not JSON",
        "line 5     keep",
        "1 fault, 2 keep, 1 undecodable",
        "time per event: median",
    ];
    assert_eq!(text.lines().count(), expected.len(), "{text}");
    for (line, start) in text.lines().zip(expected) {
        assert!(line.starts_with(start), "{text}");
    }
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn test_reads_a_config_as_a_rule_would() {
    let config = "{do: tag, tag: [NO, 0x10, 1_000, 7]}";
    let test = plugin(repository(), &["test", PROBE_FILE, "--config", config]);
    let tagged = r#"{"tag":["NO","0x10","1_000",7],"build":1}"#;
    assert_eq!(
        report(test, "{}")["events"][0]["outputs"][0]["value"],
        tagged
    );
}

#[test]
fn a_wrong_plugin_or_config_exits_with_2_and_says_why() {
    for (arguments, advice) in [
        (&["test", "README.md"][..], "not binary WebAssembly"),
        (&["test", "absent.wasm"], "cannot read absent.wasm"),
        (&["test", "builtin/absent"], "the built-ins are"),
        (&["test", "builtin/allowlist"], "missing field `field`"),
        (
            &["test", PROBE_FILE, "--config", "{"],
            "not valid YAML or JSON",
        ),
        (
            &["test", PROBE_FILE, "--config", "key: {$value: pepper}"],
            "the named value pepper",
        ),
        (
            &["test", PROBE_FILE, "--config", "field: a-b"],
            "a wrong field",
        ),
        (&["build", "docs"], "databus plugin new"),
        (&["logs", "builtin/jq"], "TEAM/builtin/jq"),
    ] {
        let output = run(&mut plugin(repository(), arguments), b"");
        assert!(printed(&output).contains(advice), "{}", printed(&output));
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn pushed_versions_are_listed() {
    let databus = Databus::running([]);
    let name = format!("{}/probe", databus_testkit::TEAM);
    let push = |file| databus.cli(&["plugin", "push", &name, file]);
    assert!(push(PROBE_FILE).contains("probe@1 is uploaded"));
    assert!(push(PROBE_FILE).contains("probe@1 is unchanged"));
    assert!(push("tests/plugins/fixtures/probe-upgraded.wasm").contains("probe@2 is uploaded"));
    let refusal = databus.refusal(&["plugin", "push", &name, "README.md"]);
    assert!(refusal.contains("not binary WebAssembly"), "{refusal}");

    let listed = databus.cli(&["plugin", "list"]);
    let names: Vec<_> = listed
        .lines()
        .flat_map(|row| row.split(' ').next())
        .collect();
    assert_eq!(
        names,
        ["PLUGIN", &format!("{name}@1"), &format!("{name}@2")]
    );
    let builtin = format!("{}/builtin/jq", databus_testkit::TEAM);
    for plugin in [name, builtin] {
        assert_eq!(databus.json(&["plugin", "logs", &plugin]), json!([]));
    }
}
