//! What a worker makes of a batch.

use std::{collections::HashSet, time::Duration};

use databus_model::{Event, Headers, ID_HEADER, LaneId};
use databus_pipeline::{Cause, DeliveryId, Output, Stop, Worker, write_id_header};
use databus_testkit::eventually;
use serde_json::{Value, json};

use crate::rig::{Rig, events, outline, probe, rule};

fn two_destinations() -> Value {
    json!([{"destination": "a", "topic": "x"}, {"destination": "b", "topic": "y"}])
}

fn ids(output: &Output, events: &[Event]) -> Vec<DeliveryId> {
    let deliveries = output
        .parcels()
        .iter()
        .flat_map(|parcel| output.deliveries(parcel, events));
    deliveries.map(|delivery| delivery.id).collect()
}

fn stops(output: &Output) -> Vec<Option<usize>> {
    let stops = output.parcels().iter().map(|parcel| parcel.stop.as_ref());
    stops.map(|stop| Some(stop?.event)).collect()
}

#[test]
fn null_and_empty_values_stay_distinct_and_null_is_dead_only_where_values_are_read() {
    let mut events = events(&["null", "", ""]);
    events[2].value = None;
    let mut rig = Rig::with_rule(json!({}));
    let output = rig.run(&events);
    assert_eq!(
        outline(&output, &events),
        json!([[0, [], [1]], [1, [0, 1, 2], []]])
    );
    let values = output
        .deliveries(&output.parcels()[1], &events)
        .map(|delivery| delivery.value);
    assert!(values.eq(events.iter().map(|event| event.value)));

    rig.put(rule(2, json!({"when": "!$.a"})));
    assert_eq!(
        outline(&rig.run(&events), &events),
        json!([[0, [], [1, 2]], [1, [0, 1, 2], []], [2, [0], []]])
    );
}

#[test]
fn meta_conditions_see_the_record_even_when_its_value_is_broken() {
    let meta =
        json!([{"topic": ["events"], "headers": {"h": ["2"]}}, "$.key == 'k' && $.partition == 0"]);
    let (mut rig, mut packed) = (Rig::with_rule(json!({"meta": meta})), Vec::new());
    for (name, value) in [
        (&b"h"[..], Some(&b"1"[..])),
        (b"\xff\"", None),
        (b"h", Some(b"2")),
    ] {
        Headers::pack(&mut packed, name, value);
    }
    let mut events = events(&["{", "1"]);
    (events[0].key, events[0].headers) = (Some(&b"k"[..]), Headers::from_packed(&packed));
    assert_eq!(
        outline(&rig.run(&events), &events),
        json!([[0, [], [0]], [1, [0], []]])
    );
}

#[test]
fn ids_differ_by_event_target_and_output_but_not_by_lane_or_revision() {
    let to = ["x", "x"].map(|topic| json!({"destination": "a", "topic": topic}));
    let fields = json!({"name": "r", "to": to, "steps": [probe(json!({"do": "emit", "copies": 2})), probe(json!({"do": "emit", "copies": 2}))]});
    let (mut rig, events) = (Rig::with_rule(fields.clone()), events(&["{}", "{}"]));
    let first = ids(&rig.run(&events), &events);
    assert_eq!(HashSet::<_>::from_iter(&first).len(), 16);
    rig.put(rule(7, fields));
    assert_eq!(ids(&rig.run(&events), &events), first);
}

#[test]
fn an_event_that_comes_back_to_a_rule_is_a_dead_letter() {
    let mut header = Vec::new();
    let mut hop = |rule_number| {
        let mut rig = Rig::new();
        rig.put(rule(rule_number, json!({})));
        let (mut events, mut packed) = (events(&["1"]), Vec::new());
        Headers::pack(&mut packed, ID_HEADER.as_bytes(), Some(&header));
        events[0].headers = Headers::from_packed(&packed);
        let output = rig.run(&events);
        for id in ids(&output, &events) {
            header.clear();
            write_id_header(id, &events[0], &mut header);
        }
        output.parcels()[0]
            .dead
            .first()
            .map(|letter| letter.reason.clone())
    };
    assert_eq!((hop(1), hop(2)), (None, None));
    assert!(
        hop(1)
            .unwrap()
            .contains("already read the event from events")
    );
    assert_eq!((3..=16).find_map(&mut hop), None);
    assert!(hop(17).unwrap().contains("passed 16 rules"));
}

#[test]
fn steps_run_once_for_the_lanes_that_want_an_event_and_not_for_none() {
    let steps = [
        probe(json!({"do": "log", "message": "called"})),
        probe(json!({"do": "reject"})),
    ];
    let mut rig = Rig::with_rule(json!({"steps": steps, "to": two_destinations()}));
    let (routes, events) = (rig.routes(), events(&["1", "2", "3"]));
    let wants = |LaneId(lane), event| event as u64 >= lane;
    let output = rig.worker.run(&routes, &events, wants, Duration::MAX);
    assert_eq!(
        outline(&output, &events),
        json!([[1, [], [1, 2]], [2, [], [2]]])
    );
    assert_eq!(output.parcels()[0].dead[1], output.parcels()[1].dead[0]);
    assert_eq!(rig.worker.take_logs().len(), 2);
}

#[test]
fn a_reject_can_be_a_counted_drop() {
    let step = json!({"plugin": "probe", "config": {"do": "reject"}, "on_reject": "drop"});
    let output = Rig::with_rule(json!({"steps": [step]})).run(&events(&["1", "2"]));
    assert_eq!(
        (
            output.parcels()[0].drops.len(),
            output.parcels()[0].dead.len()
        ),
        (2, 0)
    );
}

#[test]
fn a_value_that_a_step_wrote_must_be_json_only_if_its_fields_are_read() {
    let (steps, events) = (
        [probe(json!({"do": "value", "value": "a,b"}))],
        events(&["1"]),
    );
    let mut rig = Rig::with_rule(json!({"steps": steps}));
    rig.put(rule(
        2,
        json!({"steps": steps, "to": [{"destination": "a", "topic": "{$.a|x}"}]}),
    ));
    let output = rig.run(&events);
    assert_eq!(
        outline(&output, &events),
        json!([[1, [0], []], [2, [], [0]]])
    );
    let delivery = output
        .deliveries(&output.parcels()[0], &events)
        .next()
        .unwrap();
    assert_eq!(delivery.value, Some(&b"a,b"[..]));
}

#[test]
fn a_trap_is_tried_twice_and_buries_its_whole_event_and_no_other() {
    let trap = probe(json!({"do": "trap", "when": {"field": "$.copy", "equals": 1}}));
    let emit =
        probe(json!({"do": "emit", "copies": 2, "when": {"field": "$.split", "equals": true}}));
    let mut rig = Rig::with_rule(json!({"steps": [emit, trap]}));
    let events = events(&["{}", r#"{"split":true}"#, "{}"]);
    let output = rig.run(&events);
    assert_eq!(outline(&output, &events), json!([[1, [0, 2], [1]]]));
    assert!(
        output.parcels()[0].dead[0]
            .reason
            .starts_with("step 2 (probe@1): the plugin crashed")
    );
    assert_eq!(rig.worker.take_logs().len(), 2);
}

#[test]
fn twenty_failures_running_hold_the_rule_until_probes_get_past_them() {
    let trap = probe(json!({"do": "trap", "when": {"field": "$", "equals": 0}}));
    let mut rig = Rig::with_rule(json!({"steps": [trap]}));
    let events = events(&[["0"; 21].as_slice(), &["1"; 5]].concat());
    let output = rig.run(&events);
    assert_eq!(
        (output.parcels()[0].dead.len(), stops(&output)),
        (20, vec![Some(20)])
    );
    assert!(matches!(
        output.parcels()[0].stop,
        Some(Stop {
            cause: Cause::PluginFailing { .. },
            ..
        })
    ));

    let (routes, mut other_worker) = (rig.routes(), Worker::new());
    let mut resume = |from| {
        outline(
            &other_worker.run(&routes, &events, |_, event| event >= from, Duration::MAX),
            &events,
        )
    };
    let held = json!([[1, [], []]]);
    assert_eq!(
        eventually(|| resume(20), |outline| *outline != held),
        json!([[1, [], [20]]])
    );
    assert_eq!(
        eventually(|| resume(21), |outline| *outline != held),
        json!([[1, [21, 22, 23, 24, 25], []]])
    );
}

#[test]
fn a_rule_over_its_budget_gets_one_event_and_stops_while_others_go_on() {
    let mut rig = Rig::with_rule(json!({"steps": [probe(json!({}))], "to": two_destinations()}));
    rig.put(rule(3, json!({})));
    let (routes, events) = (rig.routes(), events(&["1", "2", "3"]));
    let wants = |lane, event| lane != LaneId(2) || event == 2;
    let output = rig.worker.run(&routes, &events, wants, Duration::ZERO);
    assert_eq!(
        outline(&output, &events),
        json!([[1, [0], []], [2, [], []], [3, [0, 1, 2], []]])
    );
    assert_eq!(stops(&output), [Some(1), Some(2), None]);
}

#[test]
fn an_event_matches_the_same_rules_whatever_comes_before_and_after_it() {
    let mut rig = Rig::with_rule(json!({}));
    (2..5).for_each(|n| rig.put(rule(n, json!({"when": format!("$.n >= {n}")}))));
    let mut rng = fastrand::Rng::with_seed(1);
    // No number stands for an event that is not JSON.
    let numbers = Vec::from_iter((0..500).map(|_| Some(rng.u64(..6)).filter(|&n| n > 0)));
    let value = |number: &Option<u64>| {
        let padding = "x".repeat(if rng.u8(..6) == 0 { 10_000 } else { 1 });
        number.map_or(padding.clone(), |n| {
            json!({"padding": padding, "n": n}).to_string()
        })
    };
    let values = Vec::from_iter(numbers.iter().map(value));
    let events = events(&Vec::from_iter(values.iter().map(String::as_str)));

    let those = |pick: &dyn Fn(Option<u64>) -> bool| {
        Vec::from_iter((0..numbers.len()).filter(|&index| pick(numbers[index])))
    };
    let mut expected = vec![
        json!([0, [], those(&|n| n.is_none())]),
        json!([1, those(&|_| true), []]),
    ];
    expected.extend((2..5).map(|lane| json!([lane, those(&|n| n >= Some(lane)), []])));
    assert_eq!(outline(&rig.run(&events), &events), json!(expected));
}
