//! Schemathesis, which knows the API only by its OpenAPI document, makes up requests.

use std::process::Command;

use databus_testkit::{Databus, Document, Method, Route, TEAM, postgres_url, succeed};
use serde_json::json;
use tempfile::TempDir;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz");
/// All but two. A document can fit its schema and still name what does not exist, and text fields
/// take what YAML would call a number.
const CHECKS: [&str; 2] = [
    "--exclude-checks",
    "positive_data_acceptance,negative_data_rejection",
];

fn python(arguments: &[&str]) -> Command {
    let mut python = Command::new(format!("{FOLDER}/python"));
    python.args(arguments).env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

/// `role` is that of a team's token. Without one it is the operator.
fn fuzz(database: &str, role: Option<&str>) {
    let (route, scratch) = (Route::new(1), TempDir::new().unwrap());
    route.input.send_numbered(0..10);
    let databus = Databus::start("api", database);
    let value = json!({"kind": "Value", "team": TEAM, "name": "x", "value": 1});
    let documents = [
        Document::team(),
        route.source().with("name", "x"),
        route.destination().with("name", "x"),
        Document::rule("x", &route.input)
            .with("source", "x")
            .to("x", "growth.x"),
        Document(value),
    ];
    databus.apply_with(documents, &[]);
    let code = include_bytes!("../plugins/fixtures/probe.wasm");
    databus.http(Method::PUT, "/api/v1/teams/growth/plugins/x", code);
    let client = role.map_or(databus.client.clone(), |role| databus.as_team(TEAM, role));

    let mut run = python(&["-m", "schemathesis.cli", "run", "--no-color", "--seed=1"]);
    run.arg(format!("{}/api/v1/openapi.json", client.url));
    run.args([
        "--header",
        &format!("Authorization: Bearer {}", client.token),
    ]);
    run.args(CHECKS)
        .args(["--max-examples=20", "--request-timeout=60"]);
    run.args([
        "--suppress-health-check=all",
        "--warnings=off",
        "--no-shrink",
    ]);
    // The run may give the source a missing topic, and then ingest rightly answers 503.
    run.arg("--exclude-path=/api/v1/ingest/{source}");
    run.env("SCHEMATHESIS_HOOKS", format!("{FOLDER}/hooks.py"));
    println!(
        "{}",
        String::from_utf8_lossy(&succeed(run.current_dir(&scratch), b""))
    );

    // A run that was refused everywhere would have proved little.
    let metrics = databus.http(Method::GET, "/metrics", "");
    let routes = |status| metrics.matches(&format!("status=\"{status}")).count();
    println!("{} routes answered 200", routes("200"));
    assert!(routes("200") >= 35 && routes("5") == 0, "{metrics}");
}

#[test]
#[ignore = "takes minutes"]
fn the_operator_gets_no_server_error_and_no_reply_outside_the_spec() {
    fuzz(&postgres_url(), None);
}

#[test]
#[ignore = "takes minutes"]
fn nor_does_an_editor() {
    let folder = TempDir::new().unwrap();
    fuzz(
        &format!("sqlite://{}/db", folder.path().display()),
        Some("editor"),
    );
}

#[test]
#[ignore = "installs Schemathesis"]
fn the_hooks_pass_ruff_and_mypy() {
    for tool in [
        "ruff check --no-cache --line-length=100",
        "ruff format --check --no-cache --line-length=100",
        "mypy --strict --follow-imports=silent --cache-dir=/dev/null",
    ] {
        let mut check = python(&["-m"]);
        succeed(
            check
                .args(tool.split(' '))
                .arg("hooks.py")
                .current_dir(FOLDER),
            b"",
        );
    }
}
