//! Filters that are refused: where the caret goes, and what the message advises.

use serde_json::json;

use super::{random::Random, refusal};
use crate::{Condition, Template};

/// Each is a filter, the text that the carets are under, and a part of the message.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("$.a == 1 and $.b", "and", "write &&"),
    ("$.a OR $.b", "OR", "write ||"),
    ("$.a & $.b", "&", "write &&"),
    ("not $.a", "not", "write !"),
    ("$.a = 1", "=", "write =="),
    ("$.a === 1", "===", "write =="),
    ("$.a <> 1", "<>", "write !="),
    ("$.a in ['x']", "in", "{a: [x, y]}"),
    ("'x' in $.tags", "in", "{a: [x, y]}"),
    ("$.a not in [1]", "not", "anything-but"),
    ("$.a == [1, 2]", "[", "no list"),
    ("$.a =~ /x/", "=~", "search("),
    ("$.a contains 'x'", "contains", "search("),
    ("$.user-id == 1", "user-id", "$['user-id']"),
    ("$.items.0.sku", "0", "$.items[0]"),
    ("$.a.[0]", "[", "no dot"),
    ("$[app]", "app", "['app']"),
    ("$.a[@.b]", "@", "starts with \"?\""),
    ("$.a.length() > 1", "length", "length($.a)"),
    ("$.a == shop-1", "shop-1", "'shop-1'"),
    ("$.a == 2024-01-01", "2024-01-01", "'2024-01-01'"),
    ("$.a == True", "True", "write true"),
    ("$.a != None", "None", "write null"),
    ("$.a == ‘x’", "‘x’", "straight quotes"),
    ("$.a ==\u{a0}1", "\u{a0}", "ordinary space"),
    ("$.a\u{a0}== 1", "\u{a0}", "ordinary space"),
    ("user.id == 1", "user.id", "$.user.id"),
    ("$app == 1", "app", "$.app"),
    ("[?@.a == 1]", "[", "the test alone"),
    ("len($.a) > 1", "len", "write length()"),
    ("startsWith($.a, 'x')", "startsWith", "match("),
    ("length($.a)", "length($.a)", "length($.a) > 0"),
    ("$.a[*] == 1", "$.a[*]", "several values"),
    (
        "match($.a, 'x') == true",
        "match($.a, 'x')",
        "tests, not values",
    ),
    ("match($.a, 'a(b')", "(", "unclosed group"),
    ("match($.a, '*.png')", "*", "write .*"),
    (
        "match($.a, '(a{1000}){1000}')",
        "'(a{1000}){1000}'",
        "too large",
    ),
    (r"match($.a, '\d')", r"\d", r"\\d"),
    ("!$.a == 1", "$.a ==", "parentheses"),
    ("1 < $.a < 5", "<", "two sides"),
    ("$.a + 1 > 2", "+", "no arithmetic"),
    ("($.a || $.b", "(", "never closed"),
    ("$.a == 'x", "'x", "never closed"),
    ("$.a &&", "", "ends too early"),
];

#[test]
fn a_mistake_has_a_caret_under_it_and_the_right_spelling() {
    for &(filter, place, advice) in MISTAKES {
        let refusal = refusal(filter);
        let [message, line, carets] = refusal.lines().collect::<Vec<_>>()[..] else {
            panic!("no caret in: {refusal}");
        };
        let under = line
            .chars()
            .zip(carets.chars())
            .filter(|pair| pair.1 == '^');
        assert_eq!(
            under.map(|pair| pair.0).collect::<String>(),
            place,
            "{refusal}"
        );
        assert!(message.contains(advice), "{refusal}");
    }
}

#[test]
fn only_the_surroundings_of_a_mistake_are_shown() {
    let long = "$.a || ".repeat(10_000);
    assert!(refusal(format!("{long}$.b = 1 || {long}")).len() < 400);
    let shown = "\"=\" is not JSONPath; write ==\n  $.市 = 1 &&\n       ^";
    assert_eq!(refusal("$.a &&\n$.市 = 1 &&\n$.c"), shown);
}

#[test]
fn a_filter_that_would_search_without_bound_is_refused() {
    assert!(refusal(format!("count($[{}*]) > 0", "*,".repeat(64))).contains("at most 64"));
    assert!(refusal(format!("{}$.a", "$..a || ".repeat(1001))).contains("at most 1000"));
}

#[test]
fn a_field_that_metadata_lacks_is_refused() {
    for meta in [
        json!("$.topic == 'a' || !$.header.x"),
        json!({"value": [1]}),
    ] {
        let refusal = Condition::parse_meta(&meta).unwrap_err().to_string();
        assert!(refusal.contains("it has topic, partition"), "{refusal}");
    }
}

#[test]
fn damaged_filters_and_templates_are_parsed_or_refused_with_a_caret() {
    let mut random = Random::new(1);
    for round in 0..20_000 {
        let text = match round % 3 {
            0 => random.filter(2).to_string(),
            1 => MISTAKES[round / 3 % MISTAKES.len()].0.to_owned(),
            _ => "a{{{$.a['}'][0]|é}{time:%Y}{var.x}}}".to_owned(),
        };
        let text = String::from_utf8_lossy(&random.damage(&text)).into_owned();
        let refusals = [
            Condition::parse(&json!(text)).err(),
            Template::parse(&text).err(),
        ];
        for refusal in refusals.into_iter().flatten() {
            assert!(
                refusal.to_string().ends_with('^') || text.trim().is_empty(),
                "{refusal}"
            );
        }
    }
}
