//! The prebuilt built-ins, as WASM. Their own tests, in `plugins/`, go through the details natively.

use std::{assert_matches, fs, process::Command};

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

#[test]
fn expiry_reads_an_rfc_3339_time() {
    let config = json!({"field": "$.at", "max_age": "1h"});
    let verdict = run("expiry", config, "", &[r#""2027-01-15T06:00:00Z""#]);
    let reason = "$.at is 2h before the Kafka timestamp, and max_age is 1h";
    assert_eq!(verdict, Ok(Verdict::Reject(reason.to_owned())));
}

#[test]
fn mask_hashes_a_field() {
    let config = json!({"fields": ["$[0]"], "hash_key": "Jefe"});
    let masked = values(run(
        "mask",
        config,
        r#"["what do ya want for nothing?"]"#,
        &[],
    ));
    assert!(masked[0].starts_with(r#"["5bdcc146bf60754e"#), "{masked:?}");
}

#[test]
fn json_schema_names_the_field() {
    let id = json!({"pattern": "^\\p{L}+\\d$", "format": "hostname"});
    let verdict = |value| {
        run(
            "json-schema",
            json!({"schema": {"properties": {"id": id}}}),
            value,
            &[],
        )
    };
    assert_eq!(verdict(r#"{"id":"a1"}"#), Ok(Verdict::Keep));
    assert!(
        matches!(verdict(r#"{"id":"1"}"#), Ok(Verdict::Reject(why)) if why.starts_with("$.id: "))
    );
}

/// WASM has 32-bit words and no system clock or time zone, which native tests cannot show.
#[test]
fn jq_handles_large_integers_and_times() {
    let event = r#"{"id":9007199254740993,"ts":1800000000123}"#;
    for (program, expected) in [
        (".id + 2", "9007199254740995"),
        (".ts / 1000 | floor | todate", r#""2027-01-15T08:00:00Z""#),
        (r#""2100-01-01T00:00:00Z" | fromdate"#, "4102444800"),
        (r#"$timestamp / 1000 | strflocaltime("%H")"#, r#""08""#),
        ("now > 1e9 and env == {}", "true"),
        (r#".id | tostring | test("3$")"#, "true"),
    ] {
        let results = values(run("jq", json!({"program": program}), event, &[]));
        assert_eq!(results, [expected], "{program}");
    }
}

#[test]
fn deep_nesting_ends_no_more_than_the_call() {
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    let edited = values(run("reshape", json!({"remove": ["$[1]"]}), &nested, &[]));
    assert!(edited == [nested.as_str()]);
    let verdict = run("json-schema", json!({"schema": {}}), &nested, &[]);
    assert_matches!(verdict, Ok(Verdict::Reject(_)));
    assert!(run("jq", json!({"program": "."}), &nested, &[]).is_err());
}
