//! Explanations, and the warnings of a survey.

use serde_json::{Value, json};

use super::random::Random;
use crate::{Condition, Pitfall, RuleSet, Scanner, Scratch, Survey, explain};

/// A line for each clause, with the values that it saw.
fn explained(written: Value, event: Value) -> Vec<String> {
    let (mut scanner, event) = (Scanner::default(), event.to_string());
    let checks = explain(&written, scanner.scan(event.as_bytes()).unwrap()).unwrap();
    let lines = checks.iter().map(|check| {
        let seen = check.seen.iter();
        let seen = seen.map(|seen| format!(" <{} {}>", seen.path, seen.values.join(",")));
        let (indent, seen) = (" ".repeat(check.depth), String::from_iter(seen));
        format!("{indent}{} {}{seen}", check.holds, check.clause)
    });
    lines.collect()
}

fn surveyed(written: Value, events: &[Value]) -> Vec<(Pitfall, String)> {
    let condition = Condition::parse(&written).unwrap();
    let (mut survey, mut rules) = (Survey::new(&condition), RuleSet::default());
    rules.insert(0, condition, ());
    let (index, mut scanner) = (rules.index(), Scanner::default());
    for event in events.iter().map(Value::to_string) {
        let (json, mut matched) = (scanner.scan(event.as_bytes()).unwrap(), false);
        index.matches(Some(json), None, &mut Scratch::default(), |()| {
            matched = true
        });
        survey.add(json, matched);
    }
    let warnings = survey.warnings().into_iter();
    warnings.map(|each| (each.pitfall, each.message)).collect()
}

#[test]
fn a_filter_is_taken_apart_as_it_was_written() {
    let filter = "($.a == '&&' || !($.b > 1 && $['c-d'])) && $.items[?@.sku == 'x' || @.n > 5]";
    let event = json!({"a": 1, "b": 2, "items": [{"sku": "y", "n": 1}, {"sku": "z"}]});
    let expected = [
        &format!("false {filter}"),
        " true ($.a == '&&' || !($.b > 1 && $['c-d']))",
        "  false $.a == '&&' <$.a 1>",
        "  true !($.b > 1 && $['c-d'])",
        "   false $.b > 1 && $['c-d']",
        "    true $.b > 1 <$.b 2>",
        r#"    false $['c-d'] <$["c-d"] >"#,
        r#" false $.items[?@.sku == 'x' || @.n > 5] <$.items[*].sku "y","z"> <$.items[*].n 1>"#,
    ];
    assert_eq!(explained(json!(filter), event), expected);
}

#[test]
fn a_pattern_shows_fields_that_match_only_in_different_elements() {
    let pattern = json!({"items": {"sku": ["a"], "n": [2]}, "$or": [{"x.y": [1]}, {"z": [1]}]});
    let event = json!({"items": [{"sku": "a", "n": 1}, {"sku": "b", "n": 2}], "x": {"y": 1}});
    let expected = [
        r#" false {"items":{"sku":["a"],"n":[2]}}"#,
        r#"  true {"items":{"sku":["a"]}} <$.items.sku "a","b">"#,
        r#"  true {"items":{"n":[2]}} <$.items.n 1,2>"#,
        r#" true {"$or":[{"x.y":[1]},{"z":[1]}]}"#,
        r#"  true {"x.y":[1]} <$.x.y 1>"#,
        r#"  false {"z":[1]} <$.z >"#,
    ];
    assert_eq!(explained(pattern, event)[1..], expected);
}

#[test]
fn a_huge_condition_is_decided_as_a_whole() {
    let clauses: Vec<_> = (0..10_000).map(|n| format!("$.n == {n}")).collect();
    let lines = explained(json!(clauses.join(" || ")), json!({"n": 9_999}));
    assert_eq!(lines.len(), 1);
    assert!(lines[0].starts_with("true") && lines[0].ends_with("... <$.n 9999>"));
}

#[test]
fn each_slip_is_named_and_its_correction_is_not() {
    let events = [
        json!({"props": {"amount": "12", "n": 1}, "vip": false, "coupon": "a"}),
        json!({"props": {"amount": "13", "n": 2}, "vip": true, "items": [{"gift": true}]}),
    ];
    let slips = [
        (json!("$.porps.n > 1"), Pitfall::UnknownPath, "$.props.n?"),
        (
            json!({"props": {"amuont": ["1"]}}),
            Pitfall::UnknownPath,
            "$.props.amount?",
        ),
        (
            json!("$.items[?@.gfit == true]"),
            Pitfall::UnknownPath,
            "$.items[*].gift?",
        ),
        (
            json!("$.props.amount >= 10"),
            Pitfall::TypeMismatch,
            "is a string in 2",
        ),
        (
            json!({"props.n": ["1"]}),
            Pitfall::TypeMismatch,
            "is a number in 2",
        ),
        (json!("$.vip"), Pitfall::BareBoolean, "$.vip is a boolean"),
        (
            json!("!$.items[?@.gift]"),
            Pitfall::BareBoolean,
            "$.items[*].gift",
        ),
        (
            json!("$.coupon != 'b'"),
            Pitfall::OftenMissing,
            "1 of the 2",
        ),
    ];
    for (written, pitfall, words) in slips {
        let found = surveyed(written, &events);
        let is_named = matches!(&found[..], [(named, message)] if *named == pitfall && message.contains(words));
        assert!(is_named, "{found:?} should say {words:?}");
    }
    for sound in [
        json!("$.props.amount >= '10' && $.vip == true"),
        json!("$.coupon && $.coupon != 'b'"),
        json!("$.vip == false && $.coupon != 'b'"),
        json!({"coupon": [{"anything-but": "b"}], "vip": [{"exists": true}]}),
        json!({"props": {"amount": [12, "12"]}}),
    ] {
        assert_eq!(surveyed(sound, &events), []);
    }
    assert_eq!(surveyed(json!("$.any"), &[]), []);
}

#[test]
fn a_clause_holds_as_its_parts_do() {
    let (mut random, mut scanner) = (Random::new(5), Scanner::default());
    for _ in 0..3000 {
        let (filter, event) = (random.filter(3), random.event(3));
        let json = scanner.scan(event.as_bytes()).unwrap();
        let checks = explain(&json!(filter.to_string()), json).unwrap();
        let tree = event.parse().unwrap();
        assert_eq!(
            checks[0].holds,
            filter.holds(&tree, &tree),
            "{filter} on {event}"
        );
        for (place, whole) in checks.iter().enumerate() {
            let inside = checks[place + 1..]
                .iter()
                .take_while(|it| it.depth > whole.depth);
            let parts = inside.filter(|it| it.depth == whole.depth + 1);
            match &Vec::from_iter(parts.map(|part| part.holds))[..] {
                [] => {}
                [negated] => assert_ne!(whole.holds, *negated, "{checks:#?}"),
                several => assert!(several.contains(&whole.holds), "{checks:#?}"),
            }
        }
        explain(&random.pattern(2), json).unwrap();
    }
}
