//! How changes to resources reach the routes.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use databus_model::{Changes, LaneId};
use databus_pipeline::Stopped;
use serde_json::json;

use crate::rig::{Rig, events, outline, probe, resource, rule};

#[test]
fn a_change_compiles_only_what_it_touches() {
    let mut rig = Rig::with_rule(json!({}));
    let before = rig.routes();
    rig.put(rule(9, json!({"source": "other"})));
    assert!(Arc::ptr_eq(&before, &rig.routes()));
    rig.put(rule(2, json!({})));
    assert_eq!(rig.routes().lane(LaneId(1)), before.lane(LaneId(1)));
    rig.put(rule(1, json!({"when": "$.a"})));
    assert_ne!(rig.routes().lane(LaneId(1)), before.lane(LaneId(1)));
}

#[test]
fn a_paused_rule_keeps_its_lanes_and_a_deleted_one_loses_them() {
    let (mut rig, mut paused, events) = (Rig::new(), rule(1, json!({})), events(&["1"]));
    let deleted = vec![paused.resource.key()];
    paused.bindings.paused = true;
    rig.put(paused);
    assert_eq!(rig.stopped(), [(1, Stopped::Paused)]);
    assert_eq!(
        *rig.routes().lane(LaneId(1)).unwrap().fixed_topics,
        ["shop.a".into()]
    );
    assert!(rig.run(&events).parcels().is_empty());
    rig.compiler.apply(&Changes {
        deleted,
        ..Changes::default()
    });
    assert_eq!((rig.routes().lanes().count(), rig.stopped()), (0, vec![]));
}

#[test]
fn a_withdrawn_grant_stops_a_rule_until_it_is_given_back() {
    let source =
        json!({"kind": "Source", "name": "in", "kafka": {"brokers": "b"}, "topics": ["t"]});
    let destination = json!({"kind": "Destination", "name": "a", "kafka": {"brokers": "b"}});
    for mut document in [source, destination] {
        let mut rig = Rig::with_rule(json!({}));
        for (teams, granted) in [(["shop"], true), (["bank"], false), (["shop"], true)] {
            document["teams"] = json!(teams);
            rig.put(resource(document.clone()));
            match &rig.stopped()[..] {
                [(1, Stopped::Broken(why))] => assert!(!granted && why.contains("not granted")),
                other => assert!(granted && other.is_empty()),
            }
        }
    }
}

#[test]
fn while_the_store_is_down_only_rules_with_new_code_wait() {
    let (mut rig, events) = (Rig::with_rule(json!({})), events(&["1"]));
    rig.store.down.store(true, Relaxed);
    rig.put(rule(2, json!({"steps": [probe(json!({}))]})));
    assert_eq!(rig.stopped(), [(2, Stopped::Loading)]);
    rig.store.down.store(false, Relaxed);
    assert_eq!(
        outline(&rig.run(&events), &events),
        json!([[1, [0], []], [2, [0], []]])
    );

    rig.store.down.store(true, Relaxed);
    rig.put(rule(2, json!({"steps": [probe(json!({"do": "reject"}))]})));
    assert_eq!(
        outline(&rig.run(&events), &events),
        json!([[1, [0], []], [2, [], [0]]])
    );
}

#[test]
fn an_edit_that_keeps_its_steps_does_not_load_them_again() {
    let steps = json!([probe(json!({}))]);
    let mut rig = Rig::with_rule(json!({"steps": steps}));
    rig.routes();
    rig.store.down.store(true, Relaxed);
    rig.put(rule(1, json!({"steps": steps, "when": "$.a"})));
    rig.put(rule(2, json!({"steps": steps})));
    assert_eq!(rig.stopped(), []);
}

#[test]
fn a_named_value_is_replaced_in_the_rules_that_use_it() {
    let step = probe(json!({"do": "filter", "field": "$", "equals": {"$value": "wanted"}}));
    let (mut rig, events) = (
        Rig::with_rule(json!({"steps": [step]})),
        events(&["0", "1"]),
    );
    let value = |team, value| {
        resource(json!({"kind": "Value", "team": team, "name": "wanted", "value": value}))
    };
    rig.put(value("bank", 0));
    rig.routes();
    assert!(
        matches!(&rig.stopped()[..], [(1, Stopped::Broken(why))] if why.contains("no value named"))
    );
    for wanted in [1, 0] {
        rig.put(value("shop", wanted));
        assert_eq!(
            outline(&rig.run(&events), &events),
            json!([[1, [wanted], []]])
        );
    }
}

#[test]
fn reordering_a_configuration_takes_effect() {
    let (mut rig, events) = (Rig::new(), events(&["{}"]));
    for set in [json!({"$.a": 1, "$.b": 2}), json!({"$.b": 2, "$.a": 1})] {
        let step = json!({"plugin": "builtin/reshape", "config": {"set": set}});
        rig.put(rule(1, json!({"steps": [step]})));
        let output = rig.run(&events);
        let delivery = output.deliveries(&output.parcels()[0], &events).next();
        let expected = set.to_string().replace("$.", "");
        assert_eq!(delivery.unwrap().value, Some(expected.as_bytes()));
    }
}

#[test]
fn destinations_and_templates_count_only_while_a_lane_has_them() {
    let mut rig = Rig::with_rule(json!({}));
    for (number, destination, topic, expected) in [
        (2, "a", "shop.{$.kind}", ("a", true)),
        (1, "b", "shop.a", ("ab", true)),
        (2, "b", "shop.a", ("b", false)),
    ] {
        let to = json!([{"destination": destination, "topic": topic}]);
        rig.put(rule(number, json!({"to": to})));
        let routes = rig.routes();
        let mut listed = Vec::from_iter(routes.destinations().map(|name| &**name));
        listed.sort_unstable();
        assert_eq!((&*listed.concat(), routes.has_templates()), expected);
    }
}
