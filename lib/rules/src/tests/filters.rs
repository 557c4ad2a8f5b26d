//! What filters mean, at the edges that random ones seldom reach.

use serde_json::json;

use super::{matches, refusal, separates};

#[test]
fn numbers_compare_by_exact_value() {
    separates(
        "$ == 250",
        &["250", "2.5e2", "25000E-2", "250.000000000000000000"],
        &["250.00000000000000001", "\"250\""],
    );
    separates(
        "$ == 0",
        &["-0", "0.0e9", "-0e-999"],
        &["1e-400", "-1e-400"],
    );
    separates(
        "$ == 18446744073709551617",
        &["1.8446744073709551617e19"],
        &["18446744073709551616"],
    );
    separates(
        "$ > 9007199254740992",
        &["9007199254740993", "1e400"],
        &["9007199254740992.0"],
    );
    separates(
        "$ < -0.1",
        &["-0.10000000000000000001"],
        &["-0.1", "-0.09999999999999999999"],
    );
    separates(
        "$ > 1e400",
        &["2e400", "1e99999999999999999999999999999999999999999"],
        &["10e399"],
    );
}

#[test]
fn escapes_are_decoded_in_names_strings_and_literals() {
    separates(
        r"$['é\n'] == '\ud83d\ude00\''",
        &[r#"{"\u00e9\n":"😀'"}"#, r#"{"é\u000a":"\uD83D\uDE00'"}"#],
        &[r#"{"é\\n":"😀'"}"#],
    );
    assert!(matches("$ == 'a\u{fffd}b'", r#""a\ud800b""#));
}

#[test]
fn a_later_duplicate_replaces_all_of_an_earlier_member() {
    let event = r#"{"a":{"x":1,"y":1},"b":0,"\u0061":{"x":2}}"#;
    assert!(matches(
        "$.a.x == 2 && !$.a.y && !$..y && count($.*) == 2 && length($) == 2",
        event
    ));
    let members: String = (0..40).map(|n| format!(r#""k{}":{n},"#, n % 30)).collect();
    assert!(matches(
        "length($) == 31 && !$[?@ == 9] && $[?@ == 39]",
        &format!(r#"{{{members}"z":null}}"#)
    ));
}

#[test]
fn containers_are_equal_when_their_contents_are() {
    separates(
        "$[0] == $[1]",
        &[
            r#"[{"a":[1,{}],"b":"x"},{"b":"\u0078","a":[1.0,{}]}]"#,
            "[]",
        ],
        &[
            r#"[{"a":1},{"a":1,"b":2}]"#,
            r#"[{"a":1},{"b":1}]"#,
            "[[1,2],[2,1]]",
            "[[],{}]",
            "[null]",
        ],
    );
}

#[test]
fn match_takes_the_whole_text_and_search_any_part() {
    separates(
        "match($, 'ab|c+')",
        &[r#""ab""#, r#""cc""#],
        &[r#""abc""#, r#""xc""#, "1"],
    );
    separates(
        "search($, 'ab|c+')",
        &[r#""xabx""#, r#""xc""#],
        &[r#""a b""#],
    );
    separates(
        "match($, 'a/.*')",
        &[r#""a/""#, r#""a/é""#],
        &[r#""a/\n""#, r#""a/b\rc""#, r#""a""#],
    );
    separates("match($, '[a&&b~~]+')", &[r#""a&b~""#], &[r#""c""#]);
    separates(
        r"match($, '(?i)id-\\d{2}')",
        &[r#""ID-42""#],
        &[r#""id-4""#],
    );
    separates(
        "match($[0], $[1])",
        &[r#"["ab","a."]"#],
        &[r#"["ab","a"]"#, r#"["(","("]"#],
    );
}

#[test]
fn a_chain_of_a_hundred_thousand_alternatives_works() {
    let chain = |test: fn(u32) -> String, by| (0..100_000).map(test).collect::<Vec<_>>().join(by);
    separates(
        chain(|n| format!("$.a == {n}"), " || "),
        &[r#"{"a":99999}"#],
        &[r#"{"a":-1}"#],
    );
    assert!(matches(
        chain(|n| format!("$.a != {n}"), " && "),
        r#"{"a":-1}"#
    ));
    assert!(matches(
        chain(|n| format!("$.f{n} > 1"), " || "),
        r#"{"f99999":2}"#
    ));
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_past_it() {
    let shapes: [fn(usize) -> String; 4] = [
        |n| format!("{}$.a{}", "!($.b && ".repeat(n), ")".repeat(n)),
        |n| format!("{}${} != 1", "length(".repeat(n), ")".repeat(n)),
        |n| format!("!${}{}", "[?@".repeat(n), "]".repeat(n)),
        |n| format!("!${}", "[?@]".repeat(n)),
    ];
    for shape in shapes {
        assert!(matches(shape(256), "{}"));
        assert!(refusal(shape(100_000)).contains("limit of 256 levels"));
    }
}

#[test]
fn searches_within_searches_finish_on_the_deepest_event() {
    let event = format!("{}1{}", r#"{"a":"#.repeat(1024), "}".repeat(1024));
    let ways_to_choose_four = 1024_u64 * 1023 * 1022 * 1021 / 24;
    assert!(matches(
        format!("count($..a..a..a..a) == {ways_to_choose_four}"),
        &event
    ));
    assert!(!matches("$..[?@..[?@..[?@ == 2]]]", &event));
    assert!(matches(
        format!("${} == 1 && $.a == $.a", ".a".repeat(1024)),
        &event
    ));
}

#[test]
fn a_list_means_all_of_its_conditions() {
    separates(
        json!(["$.a > 1", {"b": ["x"]}]),
        &[r#"{"a":2,"b":"x"}"#],
        &[r#"{"a":2}"#, r#"{"b":"x"}"#],
    );
}

#[test]
fn a_long_list_of_words_is_a_regex_but_a_million_classes_are_not() {
    let words: Vec<_> = (0..5_000).map(|n| format!("w{n}x")).collect();
    assert!(matches(
        format!("match($, '{}')", words.join("|")),
        r#""w4999x""#
    ));
    for count in [100_000, 1_000_000] {
        assert!(refusal(format!("match($, '{}')", r"\\w".repeat(count))).contains("too large"));
    }
}
