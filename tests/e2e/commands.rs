//! The servers' start, and the commands that read and write resources.

use std::fs;

use databus_testkit::{
    Client, Databus, Document, Kafka, Method, Process, Route, command, free_address, printed, run,
};
use serde_json::json;
use tempfile::TempDir;

const WALK_THROUGH: &str = include_str!("../../docs/resources.md");

fn sqlite(folder: &TempDir) -> String {
    format!("sqlite://{}/databus.db", folder.path().display())
}

/// The API alone, so nothing reaches the brokers that documents name.
fn api() -> (Databus, TempDir) {
    let folder = TempDir::new().unwrap();
    (Databus::start("api", &sqlite(&folder)), folder)
}

/// Saves each YAML example of the manual as a file in a new subfolder, beside its plugin.
fn save_examples(folder: &TempDir) -> String {
    let examples = folder.path().join("routes/growth");
    fs::create_dir_all(&examples).unwrap();
    for (n, block) in WALK_THROUGH.split("```yaml\n").skip(1).enumerate() {
        let (yaml, _) = block.split_once("```").unwrap();
        fs::write(examples.join(format!("{n}.yaml")), yaml).unwrap();
    }
    fs::copy(
        "lib/plugin-host/builtins/allowlist.wasm",
        examples.join("scrub.wasm"),
    )
    .unwrap();
    folder.path().join("routes").display().to_string()
}

fn word_after(text: &str, start: &str) -> Option<String> {
    Some(
        text.split_once(start)?
            .1
            .split_whitespace()
            .next()?
            .to_owned(),
    )
}

#[test]
fn a_server_tells_its_port_and_only_once_the_token_that_it_made() {
    let folder = TempDir::new().unwrap();
    let start = || {
        let mut api = command(&[
            "api",
            "--listen",
            "127.0.0.1:0",
            "--database",
            &sqlite(&folder),
        ]);
        let mut process = Process::spawn(api.env_remove("DATABUS_ADMIN_TOKEN"));
        process.await_log("listening on");
        process
    };
    let token = word_after(&start().log(), "DATABUS_TOKEN=").unwrap();
    let second = start();
    assert!(!second.log().contains("DATABUS_TOKEN"));
    let url = word_after(&second.log(), "listening on").unwrap();
    assert_eq!(Client { url, token }.json(&["get"]), json!([]));
}

#[test]
fn a_router_alone_serves_health_and_metrics_but_no_api() {
    let folder = TempDir::new().unwrap();
    let mut router = Databus::start("router", &sqlite(&folder));
    router.http(Method::GET, "/metrics", "");
    assert!(router.refusal(&["get"]).contains("nothing at this path"));
    router.terminate();
}

#[test]
fn the_manuals_examples_apply_and_what_get_prints_applies_unchanged() {
    let (databus, folder) = api();
    let routes = save_examples(&folder);
    assert!(
        databus
            .cli(&["apply", "-f", &routes])
            .contains("plugin growth/scrub@1 created")
    );
    let awkward = json!(["007", "1e3", "true", "null", "", "+1", ".5", " a\n#b: ", "{$}", 1e300, u64::MAX, {"<<": 1}]);
    let value = json!({"kind": "Value", "team": "growth", "name": "123", "value": awkward});
    databus.put(&Document(value));

    for format in ["yaml", "json"] {
        let all = databus.cli(&["get", "-o", format]);
        let outcome = run(&mut databus.command(&["apply", "-f", "-"]), all.as_bytes());
        assert!(
            printed(&outcome).ends_with("revision 2: 8 unchanged\n"),
            "{all}{}",
            printed(&outcome)
        );
    }
    databus.cli(&["delete", "value", "growth/123"]);
    databus.cli(&["delete", "-f", &routes]);
    assert_eq!(databus.json(&["get"]), json!([]));
}

#[test]
fn a_mistake_exits_2_with_its_file_its_line_and_a_caret() {
    let (databus, folder) = api();
    let routes = save_examples(&folder);
    for (file, right, wrong, place) in [
        (
            "0.yaml",
            "when:",
            "wehn:",
            "0.yaml:19:1: unknown field `wehn`",
        ),
        (
            "0.yaml",
            "&&",
            "and",
            "0.yaml:19:7: rule growth/big-purchases",
        ),
        (
            "0.yaml",
            "destination: analytics",
            "destination: x",
            "0.yaml:21:18:",
        ),
        (
            "1.yaml",
            "scrub.wasm",
            "absent.wasm",
            "1.yaml:4:7: plugin growth/scrub",
        ),
        (
            "1.yaml",
            "scrub.wasm",
            "1.yaml",
            "1.yaml:4:7: plugin growth/scrub",
        ),
        (
            "2.yaml",
            "field:",
            "feild:",
            "2.yaml:12:13: rule growth/partner-events",
        ),
        (
            "2.yaml",
            "partner-events",
            "big-purchases",
            "already defined at",
        ),
    ] {
        let file = format!("{routes}/growth/{file}");
        let text = fs::read_to_string(&file).unwrap();
        fs::write(&file, text.replace(right, wrong)).unwrap();
        let outcome = run(&mut databus.command(&["apply", "-f", &routes]), b"");
        let message = printed(&outcome);
        assert_eq!(outcome.status.code(), Some(2), "{message}");
        assert!(
            message.contains(place) && message.contains('^'),
            "{message}"
        );
        fs::write(&file, text).unwrap();
    }
    assert_eq!(databus.json(&["status"])["revision"], 0);
}

#[test]
fn a_wait_that_runs_out_exits_1_with_the_cause_and_keeps_the_revision() {
    let route = Route::new(1);
    let unset = route.source().brokers("${DATABUS_TEST_UNSET}");
    let nobody = Document::source(&Kafka::at(&free_address()).topic("events"));
    let (alone, _folder) = api();
    let both = Databus::serve();
    for (databus, source, cause) in [
        (&alone, route.source(), "no router is running"),
        (&both, unset, "DATABUS_TEST_UNSET"),
        (&both, nobody, "source events"),
    ] {
        let outcome = databus.try_apply(
            [Document::team(), source.clone()],
            &["--wait", "--timeout", "3s"],
        );
        assert_eq!(outcome.status.code(), Some(1));
        assert!(printed(&outcome).contains(cause), "{}", printed(&outcome));
        databus.http(Method::GET, &source.path(), "");
    }
}
