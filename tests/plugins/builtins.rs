//! The prebuilt built-ins, as WASM. Their own tests, in `plugins/`, go through the details natively.

use std::{fs, process::Command};

use databus_plugin_host::{Configured, Fault, Verdict};
use serde_json::{Value, json};

use crate::{HOST, call, event, repository, values};

fn configure(name: &str, config: Value) -> Configured {
    let code = HOST.builtin(&name.parse().unwrap()).unwrap();
    code.configure(&config).unwrap()
}

fn run(name: &str, config: Value, value: &str, fields: &[&str]) -> Result<Verdict, Fault> {
    let mut instance = configure(name, config).instantiate()?;
    call(&mut instance, &event(value), fields)
}

#[test]
fn the_prebuilt_plugins_are_built_from_the_present_sources() {
    let mut build = Command::new(repository().join("plugins/build"));
    let present = build.arg("--hashes").output().unwrap().stdout;
    let recorded = fs::read(repository().join("plugins/sources.sha256")).unwrap();
    assert!(
        present == recorded,
        "the sources changed: run plugins/build"
    );
}

#[test]
fn an_unknown_builtin_is_refused_with_the_known_ones() {
    let refusal = HOST.builtin(&"allow".parse().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("allowlist, "), "{refusal}");
}

#[test]
fn allowlist_holds_100_000_values() {
    let users: Vec<_> = (0..100_000).map(|n| format!("user-{n:032}")).collect();
    let configured = configure("allowlist", json!({"field": "$.user", "allow": users}));
    let mut instance = configured.instantiate().unwrap();
    let mut verdict = |n: u32| call(&mut instance, &event(""), &[&format!("\"user-{n:032}\"")]);
    assert_eq!(verdict(99_999), Ok(Verdict::Keep));
    assert_eq!(verdict(100_000), Ok(Verdict::Drop));
}

#[test]
fn reshape_edits_a_ten_megabyte_event() {
    let items = "1.10,".repeat(2_000_000);
    let value = format!(r#"{{"a":1,"items":[{items}0]}}"#);
    let edited = values(run("reshape", json!({"remove": ["$.a"]}), &value, &[]));
    assert!(edited == [value.replace(r#""a":1,"#, "")]);
}
