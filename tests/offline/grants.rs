//! A source grant's own `when` and `steps`.

use std::{collections::HashSet, time::Duration};

use databus_model::{Event, Headers, LaneId};
use databus_pipeline::{Cause, Output, Stopped};
use serde_json::{Value, json};

use crate::rig::{Rig, events, outline, probe, resource, rule};

const ANN: &str = r#"{"app":"shop","email":"ann@example.com"}"#;
const OTHER_APP: &str = r#"{"app":"bank","email":"ann@example.com"}"#;

/// Team `shop` has these terms, and team `bank` the whole source.
fn grant(rig: &mut Rig, mut terms: Value) {
    terms["name"] = json!("shop");
    rig.put(resource(json!({
        "kind": "Source", "name": "in", "kafka": {"brokers": "b"}, "topics": ["t"],
        "teams": [terms, "bank"],
    })));
}

fn granted(terms: Value, rules: impl IntoIterator<Item = Value>) -> Rig {
    let mut rig = Rig::new();
    grant(&mut rig, terms);
    (1..)
        .zip(rules)
        .for_each(|(number, fields)| rig.put(rule(number, fields)));
    rig
}

fn masked() -> Value {
    let config = json!({"fields": ["$.email"], "key": true, "headers": ["user"]});
    json!({"when": "$.app == 'shop'", "steps": [{"plugin": "builtin/mask", "config": config}]})
}

fn jq(program: &str) -> Value {
    json!({"steps": [{"plugin": "builtin/jq", "config": {"program": program}}]})
}

/// Every byte that the team's lanes are given.
fn everything(output: &Output, events: &[Event]) -> String {
    let mut bytes = Vec::new();
    for parcel in output.parcels() {
        for one in output.deliveries(parcel, events) {
            let parts = [
                one.key,
                one.value,
                Some(one.headers.packed()),
                Some(one.topic.as_bytes()),
            ];
            parts
                .into_iter()
                .flatten()
                .for_each(|part| bytes.extend(part));
        }
        let letters = parcel.dead.iter().filter(|letter| !letter.of_grant);
        letters.for_each(|letter| bytes.extend(letter.reason.bytes()));
        bytes.extend(format!("{:?}", parcel.stop).bytes());
    }
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn a_rule_gets_only_what_the_grants_condition_matches() {
    let rules = [
        json!({}),
        json!({"when": "$.app == 'bank' || !$.app"}),
        json!({"team": "bank"}),
    ];
    for other_apps in [0, 1000] {
        let apps = Vec::from_iter(
            (0..other_apps)
                .map(|n| n.to_string())
                .chain(["shop".into()]),
        );
        let mut rig = granted(json!({"when": {"app": apps}}), rules.clone());
        let events = events(&[ANN, OTHER_APP, "{}", r#"{"app":"shop""#]);
        assert_eq!(
            outline(&rig.run(&events), &events),
            json!([[0, [], [3]], [1, [0], []], [3, [0, 1, 2, 3], []]])
        );
    }
}

#[test]
fn a_teams_conditions_are_decided_on_the_masked_event() {
    let guesses = [
        json!({"when": "$.email == 'ann@example.com'"}),
        json!({"when": {"email": [{"prefix": "a"}]}}),
        json!({"when": "length($.email) > 3"}),
        json!({"meta": "$.key == 'ann' || $.headers.user == 'ann'"}),
        json!({"when": "$.email == '***'", "meta": {"key": ["***"]}}),
        json!({"team": "bank", "when": "$.email == 'ann@example.com'"}),
    ];
    let (mut rig, mut headers) = (granted(masked(), guesses), Vec::new());
    Headers::pack(&mut headers, b"user", Some(b"ann"));
    let mut events = events(&[ANN, OTHER_APP]);
    (events[0].key, events[0].headers) = (Some(&b"ann"[..]), Headers::from_packed(&headers));
    assert_eq!(
        outline(&rig.run(&events), &events),
        json!([[5, [0], []], [6, [0, 1], []]])
    );
}

#[test]
fn no_template_step_or_dead_letter_meets_the_unmasked_event() {
    let rules = [
        json!({}),
        json!({"to": [{"destination": "a", "topic": "shop.a", "key": "{$}"}]}),
        json!({"to": [{"destination": "a", "topic": "shop.{$.email}"}]}),
        json!({"steps": [probe(json!({"do": "describe"}))]}),
        jq("debug | error([., $key, $headers] | tostring)"),
    ];
    let (mut rig, mut headers) = (granted(masked(), rules), Vec::new());
    Headers::pack(&mut headers, b"user", Some(b"ann-header"));
    let mut events = events(&[ANN, OTHER_APP, "ann-broken"]);
    (events[0].key, events[0].headers) = (Some(&b"ann-key"[..]), Headers::from_packed(&headers));

    let output = rig.run(&events);

    let expected = json!([
        [0, [], [2]],
        [1, [0], []],
        [2, [0], []],
        [3, [], [0]],
        [4, [0], []],
        [5, [], [0]]
    ]);
    assert_eq!(outline(&output, &events), expected);
    let seen = everything(&output, &events) + &format!("{:?}", rig.worker.take_logs());
    assert!(
        seen.contains("***") && !seen.contains("ann@") && !seen.contains("ann-"),
        "{seen}"
    );
}

#[test]
fn what_a_grants_step_rejects_or_logs_is_the_operators_alone() {
    let mut rig = granted(jq("debug | error(.email)"), [json!({}), json!({})]);
    let events = events(&[ANN]);

    let output = rig.run(&events);

    let letters: Vec<_> = output.parcels().iter().flat_map(|it| &it.dead).collect();
    assert!(matches!(letters[..], [only] if only.of_grant && only.reason.contains("ann@")));
    assert!(!everything(&output, &events).contains("ann@"));
    assert_eq!(rig.worker.take_logs(), []);
}

#[test]
fn a_grant_that_does_not_load_stops_its_rules_without_quoting_itself() {
    let unset = json!({"fields": ["$.email"], "hash_key": "${UNSET_PEPPER}"});
    for terms in [
        jq("pepper pepper ("),
        json!({"steps": [{"plugin": "builtin/mask", "config": unset}]}),
        json!({"steps": [probe(json!({}))]}),
        json!({"when": "$.pepper = 1"}),
    ] {
        let (mut rig, events) = (granted(terms, [json!({})]), events(&[ANN]));
        assert!(rig.run(&events).parcels().is_empty());
        let stopped = rig.stopped();
        let is_discreet =
            |why: &str| why.contains("grant") && !why.to_lowercase().contains("pepper");
        assert!(matches!(&stopped[..], [(1, Stopped::Broken(why))] if is_discreet(why)));
    }
}

#[test]
fn a_changed_grant_applies_to_the_very_next_snapshot() {
    let (mut rig, events) = (granted(json!({}), [json!({})]), events(&[ANN, OTHER_APP]));
    for (terms, delivered, is_masked) in [
        (masked(), json!([0]), true),
        (json!({"when": "$.app == 'bank'"}), json!([1]), false),
        (jq(r#".email = "***""#), json!([0, 1]), true),
        (masked(), json!([0]), true),
        (json!({}), json!([0, 1]), false),
    ] {
        grant(&mut rig, terms);
        let routes = rig.routes_now();
        let early = rig.worker.run(&routes, &events, |_, _| true, Duration::MAX);
        let output = rig.run(&events);
        assert_eq!(outline(&output, &events), json!([[1, delivered, []]]));
        assert_eq!(everything(&output, &events).contains("ann@"), !is_masked);
        assert!(!(is_masked && everything(&early, &events).contains("ann@")));
    }
}

#[test]
fn the_parts_of_a_split_event_have_their_own_ids_and_are_not_parted_for_time() {
    let rules = [json!({"when": "$ > 1", "steps": [probe(json!({}))]})];
    let (mut rig, events) = (granted(jq(".[]"), rules), events(&["[1,2,3]", "[4]"]));
    let routes = rig.routes();

    let output = rig
        .worker
        .run(&routes, &events, |_, _| true, Duration::ZERO);

    let parcel = &output.parcels()[0];
    let ids: HashSet<_> = output.deliveries(parcel, &events).map(|it| it.id).collect();
    assert_eq!(
        (outline(&output, &events), ids.len()),
        (json!([[1, [0, 0], []]]), 2)
    );
    assert_eq!(parcel.stop.as_ref().map(|stop| stop.event), Some(1));
}

#[test]
fn a_slow_grant_stops_each_of_the_teams_lanes_where_it_stands_and_no_other() {
    let rules = [
        json!({"when": "$.none"}),
        json!({}),
        json!({"team": "bank"}),
    ];
    let (mut rig, events) = (granted(masked(), rules), events(&[ANN; 4]));
    let routes = rig.routes();

    let wants = |lane, index| lane != LaneId(2) || index >= 3;
    let output = rig.worker.run(&routes, &events, wants, Duration::ZERO);

    let stops = output.parcels().iter().map(|parcel| parcel.stop.clone());
    let stops = Vec::from_iter(stops.map(|stop| stop.map(|stop| (stop.event, stop.cause))));
    let at = |event| Some((event, Cause::TeamOverBudget));
    assert_eq!(stops, [at(1), at(3), None]);
}

#[test]
fn a_grants_steps_do_not_run_for_a_batch_that_its_team_has_no_part_in() {
    let (mut rig, events) = (granted(jq("error"), [json!({})]), events(&[ANN]));
    let routes = rig.routes();
    for among in [true, false] {
        let output =
            (rig.worker).run_among(&routes, &events, |_| among, |_, _| true, Duration::MAX);
        assert_eq!(output.parcels().len(), usize::from(among));
    }
}
