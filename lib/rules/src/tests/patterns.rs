//! What each operator of a pattern means, and how patterns treat arrays.

use serde_json::{Value, json};

use super::{refusal, separates};

/// Asserts that `{a: [item]}` matches the first values of `a`, also within arrays, and no others.
#[track_caller]
fn admits(item: Value, admitted: Value, others: Value) {
    let pattern = json!({"a": [item]});
    let event = |value: &Value| json!({"a": value}).to_string();
    for value in admitted.as_array().unwrap() {
        separates(
            pattern.clone(),
            &[&event(value), &event(&json!([others, [value]]))],
            &[],
        );
    }
    for value in others.as_array().unwrap() {
        separates(pattern.clone(), &[], &[&event(value), "{}", r#"{"a":[]}"#]);
    }
}

#[test]
fn text_operators_match_only_strings() {
    admits(
        json!({"prefix": "12"}),
        json!(["12", "12\n3"]),
        json!(["312", 123]),
    );
    admits(
        json!({"suffix": ".gz"}),
        json!(["a.gz"]),
        json!(["a.gzip", "z"]),
    );
    admits(json!({"contains": "ab"}), json!(["cabd"]), json!(["a b"]));
    admits(
        json!({"wildcard": "ab*b*ba"}),
        json!(["abbba", "ab-b-ba"]),
        json!(["aba", "abba"]),
    );
    admits(json!({"wildcard": "a\\*"}), json!(["a*"]), json!(["ab"]));
}

#[test]
fn case_can_be_ignored_in_any_script() {
    admits(
        json!({"equals-ignore-case": "Οδός"}),
        json!(["ΟΔΌΣ", "οδός"]),
        json!(["οδό"]),
    );
    admits(
        json!({"prefix": {"equals-ignore-case": "Ab"}}),
        json!(["aBc"]),
        json!(["cab"]),
    );
    admits(
        json!({"suffix": {"equals-ignore-case": "É"}}),
        json!(["CAFé"]),
        json!(["éa"]),
    );
}

#[test]
fn anything_but_needs_a_value_that_is_not_excluded() {
    admits(
        json!({"anything-but": "x"}),
        json!(["y", 1, null]),
        json!(["x", {"b": 1}]),
    );
    admits(json!({"anything-but": [1, 2]}), json!([3]), json!([1.0, 2]));
    admits(
        json!({"anything-but": {"prefix": ["a", "b"]}}),
        json!(["ca"]),
        json!(["ax", "b"]),
    );
    admits(
        json!({"anything-but": {"equals-ignore-case": ["a"]}}),
        json!(["b"]),
        json!(["A"]),
    );
}

#[test]
fn both_bounds_of_a_range_apply_to_the_same_element() {
    admits(
        json!({"numeric": [">", 1, "<=", 3]}),
        json!([1.5, 3]),
        json!([1, 4, "2"]),
    );
    admits(json!({"numeric": ["=", 1e2]}), json!([100]), json!([101]));
}

#[test]
fn a_network_holds_addresses_of_its_own_family() {
    admits(
        json!({"cidr": "10.1.0.0/16"}),
        json!(["10.1.255.0"]),
        json!(["10.2.0.0", "::a01:1", "x"]),
    );
    admits(
        json!({"cidr": "2001:db8::/32"}),
        json!(["2001:DB8::1"]),
        json!(["2001:db9::"]),
    );
}

#[test]
fn exists_is_about_leaves() {
    admits(
        json!({"exists": true}),
        json!([null, false, ""]),
        json!([{"b": 1}, []]),
    );
    separates(
        json!({"p": {"a": [{"exists": false}]}}),
        &["{}", r#"{"p":7}"#, r#"{"p":[]}"#, r#"{"p":{"a":{}}}"#],
        &[r#"{"p":{"a":null}}"#, r#"{"p":[{"b":1},{"a":1}]}"#],
    );
    separates(
        json!({"p": {"a": [1, {"exists": false}]}}),
        &["{}", r#"{"p":{"a":1}}"#],
        &[r#"{"p":{"a":2}}"#],
    );
}

#[test]
fn the_fields_of_a_nested_pattern_match_in_one_element() {
    separates(
        json!({"p": {"x": [1], "y": [{"exists": false}], "$or": [{"z": [1]}, {"w": [1]}]}}),
        &[r#"{"p":[{"y":1},[{"x":1,"w":1}]]}"#],
        &[
            r#"{"p":[{"x":1},{"z":1}]}"#,
            r#"{"p":[{"x":1,"y":1,"z":1},{}]}"#,
        ],
    );
}

#[test]
fn a_name_with_dots_matches_either_spelling() {
    separates(
        json!({"a.b": [1]}),
        &[r#"{"a.b":1}"#, r#"{"a":{"b":1}}"#],
        &[r#"{"a":1}"#],
    );
}

#[test]
fn a_mistake_is_refused_with_its_place_and_the_right_spelling() {
    for (pattern, expected) in [
        (
            json!({"a": {"b": "x"}}),
            r#"at a.b: values go in a list: write ["x"]"#,
        ),
        (json!({"a": {"prefix": "x"}}), r#"write [{"prefix":"x"}]"#),
        (json!({"a": {"numeric": [">", 1]}}), "values go in a list"),
        (json!({"a": [{"sufix": "x"}]}), "write suffix"),
        (json!({"a": [{"prefix": 1}]}), "prefix takes a string"),
        (
            json!({"a": [{"numeric": [">", "1"]}]}),
            "each with a number",
        ),
        (json!({"a": [{"numeric": [">", 5, "<", 1]}]}), "not a range"),
        (json!({"a": [{"cidr": "10.0.0.1"}]}), "such as 10.0.0.0/8"),
        (json!({"a": [{"anything-but": []}]}), "at least one value"),
        (json!({"a": [[1]]}), "neither a plain value"),
        (json!({"a": []}), "matches nothing"),
        (json!({"a": {}}), "empty"),
        (json!({"$or": {"a": [1]}}), "list of patterns"),
        (json!({"$.a": [1]}), "without \"$.\""),
        (json!(["$.a", {}]), "item 2: the condition is empty"),
        (json!(null), "leave it out"),
    ] {
        let refusal = refusal(pattern);
        assert!(refusal.contains(expected), "{refusal}");
    }
}
