//! A plugin that misbehaves is stopped within its limits, and its owner is told why.

use std::{assert_matches, collections::HashSet, thread, time::Duration};

use databus_plugin_host::{Fault, Host, Instance, Limits, Options, Refusal, THREAD_STACK, Verdict};
use serde_json::{Value, json};

use crate::{PROBE, PROBE_CODE, call, event, options, probe};

fn fault(config: Value) -> Fault {
    call(&mut probe(config), &event("{}"), &[]).unwrap_err()
}

fn limited(limits: Limits, config: Value) -> Result<Instance, Refusal> {
    let host = Host::new(Options {
        limits,
        ..options()
    })
    .unwrap();
    Ok(host
        .admit(PROBE)?
        .configure(&config)?
        .instantiate()
        .unwrap())
}

#[test]
fn looping_or_sleeping_runs_into_the_time_limit() {
    let expected = Fault::Time(Limits::default().event_time);
    assert_eq!(fault(json!({"do": "loop"})), expected);
    assert_eq!(fault(json!({"do": "wait", "ms": 3_600_000})), expected);
}

#[test]
fn the_time_limit_is_for_each_event_and_not_for_their_sum() {
    let mut slow = probe(json!({"do": "wait", "ms": 50}));
    for _ in 0..20 {
        assert_eq!(call(&mut slow, &event("{}"), &[]), Ok(Verdict::Keep));
    }
}

#[test]
fn a_large_event_gets_more_time() {
    let value = " ".repeat(2 << 20);
    let outcome = call(&mut probe(json!({"do": "loop"})), &event(&value), &[]);
    assert_eq!(outcome, Err(Fault::Time(Limits::default().event_time * 3)));
}

#[test]
fn init_has_limits_too() {
    let init_time = Duration::from_millis(100);
    let limits = Limits {
        init_time,
        ..Limits::default()
    };
    for (action, expected) in [
        ("loop", Fault::Time(init_time)),
        ("exhaust-memory", Fault::Memory(limits.memory_bytes)),
    ] {
        let refusal = limited(limits, json!({"do": action, "in_init": true})).err();
        assert_eq!(refusal, Some(Refusal::Start(expected)));
    }
}

#[test]
fn exhausting_memory_names_the_limit() {
    let message = fault(json!({"do": "exhaust-memory"})).to_string();
    assert_eq!(message, "the plugin went over its memory limit of 256 MiB");
}

#[test]
fn overflowing_the_stack_does_not_end_the_process() {
    let thread = thread::Builder::new().stack_size(THREAD_STACK);
    let thread = thread.spawn(|| fault(json!({"do": "overflow-stack"})));
    let message = thread.unwrap().join().unwrap().to_string();
    assert!(message.contains("stack"), "{message}");
}

#[test]
fn a_panic_is_reported_with_its_message_and_place() {
    let message = fault(json!({"do": "panic"})).to_string();
    assert!(
        message.contains("panicked at probe/src/lib.rs:"),
        "{message}"
    );
    assert!(
        message.ends_with(": the probe was told to panic"),
        "{message}"
    );
}

#[test]
fn a_trap_blames_one_event_and_a_fresh_instance_carries_on() {
    let config = json!({"do": "trap", "when": {"field": "$.n", "equals": 777}});
    let configured = PROBE_CODE.configure(&config).unwrap();
    let mut instance = configured.instantiate().unwrap();
    let mut blamed = Vec::new();
    for n in 0..1000 {
        if let Err(fault) = call(&mut instance, &event("{}"), &[&n.to_string()]) {
            assert_matches!(fault, Fault::Trap(_));
            blamed.push(n);
            instance = configured.instantiate().unwrap();
        }
    }
    assert_eq!(blamed, [777]);
}

#[test]
fn a_flood_of_logs_is_thinned_and_the_log_says_so() {
    let limits = Limits {
        event_time: Duration::from_secs(60),
        ..Limits::default()
    };
    let mut flood = limited(limits, json!({"do": "flood-log"})).unwrap();
    assert_eq!(call(&mut flood, &event("{}"), &[]), Ok(Verdict::Keep));
    let lines = flood.take_logs();
    assert_eq!(lines.len(), 101);
    assert!(lines[100].message.contains("the rest are lost"));
}

#[test]
fn counters_stay_few_across_instances_and_lose_no_count() {
    let configured = PROBE_CODE.configure(&json!({"do": "flood-counters"}));
    let (configured, mut counts) = (configured.unwrap(), Vec::new());
    for offset in 0..3 {
        let (mut instance, mut event) = (configured.instantiate().unwrap(), event("{}"));
        event.offset = offset;
        call(&mut instance, &event, &[]).unwrap();
        counts.extend(instance.take_counts());
    }
    let names: HashSet<_> = counts.iter().map(|(name, _)| name).collect();
    assert_eq!(names.len(), 33);
    assert_eq!(counts.iter().map(|(_, count)| count).sum::<u64>(), 3000);
}

#[test]
fn a_gigabyte_of_output_is_refused_before_it_is_copied() {
    let fault = fault(json!({"do": "emit-gigabyte"}));
    assert_matches!(fault, Fault::Output { .. });
}

#[test]
fn the_output_limit_counts_events_and_their_unchanged_parts() {
    let limits = Limits {
        output_events: 10,
        output_bytes: 1000,
        ..Limits::default()
    };
    let emit = |copies: u32, key: &[u8]| {
        let mut instance = limited(limits, json!({"do": "emit", "copies": copies})).unwrap();
        let mut event = event("{}");
        event.key = Some(key);
        call(&mut instance, &event, &[]).err()
    };
    let (bytes, events) = (1000, 10);
    assert_eq!(emit(10, b""), None);
    assert_eq!(emit(11, b""), Some(Fault::Output { bytes, events }));
    assert_eq!(emit(10, &[0; 100]), Some(Fault::Output { bytes, events }));
}

#[test]
fn a_long_reason_is_cut() {
    let mut rejecter = probe(json!({"do": "reject", "reason": "é".repeat(100_000)}));
    let expected = Verdict::Reject("é".repeat(2048) + "…");
    assert_eq!(call(&mut rejecter, &event("{}"), &[]), Ok(expected));
}
