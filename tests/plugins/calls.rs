//! What goes into a call, and what comes out.

use databus_model::{Event, Headers};
use databus_plugin_host::{Emitted, Input, Level, LogLine, Needs, Refusal, Verdict, join_fields};
use serde_json::{Value, json};

use crate::{HOST, PROBE_CODE, call, event, probe, values};

#[test]
fn init_declares_what_the_plugin_needs() {
    let config = json!({"do": "filter", "field": "$.a", "equals": 1});
    let fields = vec!["$.a".to_owned()];
    let expected = Needs {
        fields,
        ..Needs::default()
    };
    assert_eq!(PROBE_CODE.configure(&config).unwrap().needs(), &expected);
}

#[test]
fn a_config_that_init_refuses_is_named_with_its_place() {
    let refusal = PROBE_CODE.configure(&json!({"when": {"field": 5}}));
    let expected = "when.field: invalid type: integer `5`, expected a string";
    assert_eq!(refusal.unwrap_err(), Refusal::Config(expected.to_owned()));
}

#[test]
fn a_filter_decides_on_its_declared_field() {
    let mut filter = probe(json!({"do": "filter", "field": "$.a", "equals": "é"}));
    let event = &event("not looked at");
    for (field, expected) in [
        (Some(r#""\u00e9""#), Verdict::Keep),
        (Some("1"), Verdict::Drop),
        (None, Verdict::Drop),
    ] {
        let fields = &join_fields([field]);
        assert_eq!(filter.process(&Input { event, fields }), Ok(expected));
    }
}

#[test]
fn several_fields_arrive_in_their_order_with_the_missing_ones() {
    let when = json!({"field": "$.b", "equals": {"c": "\0"}});
    let mut filter = probe(json!({"do": "filter", "field": "$.a", "equals": 1, "when": when}));
    let (event, b) = (&event(""), Some("{\n\"c\": \"\\u0000\"}"));
    for (fields, expected) in [
        ([Some("1"), b], Verdict::Keep),
        ([None, b], Verdict::Drop),
        ([Some("2"), None], Verdict::Keep),
    ] {
        let fields = &join_fields(fields);
        assert_eq!(filter.process(&Input { event, fields }), Ok(expected));
    }
}

#[test]
fn a_plugin_can_see_every_part_of_an_event_and_the_clock() {
    let mut packed = Vec::new();
    Headers::pack(&mut packed, b"a", Some(b"1"));
    Headers::pack(&mut packed, b"\xff", None);
    let event = Event {
        key: Some(b"k"),
        headers: Headers::from_packed(&packed),
        ..event("")
    };

    let before = jiff::Timestamp::now().as_millisecond();
    let seen = values(call(&mut probe(json!({"do": "describe"})), &event, &[]));
    let after = jiff::Timestamp::now().as_millisecond();

    let mut seen: Value = serde_json::from_str(&seen[0]).unwrap();
    assert!((before..=after).contains(&seen["now"].take().as_i64().unwrap()));
    let expected = json!({
        "value": "", "key": "k", "headers": [["a", "1"], ["\u{fffd}", null]], "now": null,
        "topic": "events", "partition": 3, "offset": 7, "timestamp": event.timestamp,
    });
    assert_eq!(seen, expected);
}

#[test]
fn an_emitted_event_carries_only_what_changed() {
    let emit = |config| match call(&mut probe(config), &event("{}"), &[r#""eu""#]) {
        Ok(Verdict::Emit(outputs)) => outputs,
        other => panic!("{other:?}"),
    };
    let [mut key, mut tombstone, mut header, mut variable]: [Emitted; 4] = Default::default();
    key.key = Some(Some(b"k".into()));
    tombstone.value = Some(None);
    Headers::pack(header.headers.insert(Vec::new()), b"h", Some(b"v"));
    variable.variables.push(("region".into(), "eu".into()));

    assert_eq!(emit(json!({"do": "key", "key": "k"})), [key]);
    assert_eq!(emit(json!({"do": "value"})), [tombstone]);
    let config = json!({"do": "header", "name": "h", "value": "v"});
    assert_eq!(emit(config), [header]);
    let config = json!({"do": "variable", "name": "region", "field": "$.r"});
    assert_eq!(emit(config), [variable]);
}

#[test]
fn one_event_becomes_many_or_none() {
    let copies = |n| {
        call(
            &mut probe(json!({"do": "emit", "copies": n})),
            &event("{}"),
            &[],
        )
    };
    assert_eq!(values(copies(2)), [r#"{"copy":0}"#, r#"{"copy":1}"#]);
    assert_eq!(copies(0), Ok(Verdict::Drop));
}

#[test]
fn the_upgraded_probe_differs_visibly() {
    let upgraded = HOST.admit(include_bytes!("fixtures/probe-upgraded.wasm"));
    for (code, build) in [(&*PROBE_CODE, 1), (&upgraded.unwrap(), 2)] {
        let configured = code.configure(&json!({"do": "tag", "tag": "x"})).unwrap();
        let tagged = call(&mut configured.instantiate().unwrap(), &event("{}"), &[]);
        assert_eq!(
            values(tagged),
            [format!(r#"{{"tag":"x","build":{build}}}"#)]
        );
    }
}

#[test]
fn an_instance_tells_the_memory_that_its_events_took() {
    let mut tagger = probe(json!({"do": "tag", "tag": 1}));
    assert!(tagger.allocated_bytes() < 1 << 20);
    let large = json!({"text": "x".repeat(4 << 20)}).to_string();
    call(&mut tagger, &event(&large), &[]).unwrap();
    assert!(tagger.allocated_bytes() >= 8 << 20);
}

#[test]
fn logs_and_counts_are_taken_once() {
    let mut logger = probe(json!({"do": "log", "message": "hi\u{1b}[2J"}));
    let mut counter = probe(json!({"do": "count", "name": "seen"}));
    call(&mut logger, &event(""), &[]).unwrap();
    for _ in 0..3 {
        call(&mut counter, &event(""), &[]).unwrap();
    }
    let (level, message) = (Level::Info, "hi\u{fffd}[2J".to_owned());
    assert_eq!(logger.take_logs(), [LogLine { level, message }]);
    assert_eq!(counter.take_counts(), [("seen".into(), 3)]);
    assert!(logger.take_logs().is_empty() && counter.take_counts().is_empty());
}
