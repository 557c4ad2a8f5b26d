use serde_json::{Value, json};

use super::*;

const RULE: &str = "kind: Rule\nteam: t\nname: r\nsource: s\nto: [{destination: d, topic: t.x}]\n";

fn error(text: &str) -> String {
    parse_documents(text).unwrap_err().to_string()
}

fn value(yaml: &str) -> Result<Value, DocumentError> {
    let text = format!("kind: Value\nteam: t\nname: v\nvalue: {yaml}");
    let resource = parse_documents(&text)?.remove(0).resource;
    Ok(serde_json::to_value(resource).unwrap()["value"].take())
}

#[test]
fn yaml_documents_and_a_json_array_give_the_same_resources() {
    let yaml = format!("\u{feff}---\n# nothing\n---\nname: t\nkind: Team\n---\n{RULE}---\n");
    let documents = parse_documents(&yaml.replace('\n', "\r\n")).unwrap();
    assert_eq!([documents[0].line, documents[1].line], [4, 7]);
    let resources = |documents: Vec<Document>| -> Vec<_> {
        documents.into_iter().map(|each| each.resource).collect()
    };
    let from_yaml = resources(documents);
    let json = serde_json::to_string_pretty(&from_yaml).unwrap();
    for json in [json.replace("  ", "\t"), json.replace(['\n', ' '], "")] {
        assert_eq!(resources(parse_documents(&json).unwrap()), from_yaml);
    }
    assert_eq!(parse_documents(" \n# only a comment").unwrap(), []);
}

#[test]
fn mistakes_are_placed_and_explained() {
    let grant = "kind: Destination\nname: d\nkafka: {brokers: b}\nteams: [{name: t, alow: [x]}]";
    let cases = [
        (
            format!("{RULE}wehn: $.a"),
            "6, column 1: unknown field `wehn`: did you mean `when`?",
        ),
        (
            RULE.replace("topic", "topik"),
            "5, column 23: unknown field `topik`: did you mean `topic`",
        ),
        (
            RULE.replace("Rule", "rule"),
            "1, column 7: unknown value `rule`: did you mean `Rule`?",
        ),
        (
            RULE.replace("name: r", "name: R"),
            "3, column 7: \"R\" is not a valid name",
        ),
        (
            RULE.replace("source: s\n", ""),
            "1, column 1: missing field `source`",
        ),
        (
            RULE.replace("t.x", "{$.a}"),
            "column 30: expected text, found a map: put",
        ),
        (
            format!("{RULE}name: x"),
            "6, column 1: the key `name` appears twice",
        ),
        (
            format!("{RULE}---\n{RULE}"),
            "7, column 1: rule t/r is already defined on line 1",
        ),
        (format!("{RULE}when: ! $.a"), "as a tag"),
        (format!("{RULE}when: \"$.a"), "not valid YAML"),
        (
            grant.to_owned(),
            "4, column 19: unknown field `alow`: did you mean `allow`?",
        ),
        ("name: t".to_owned(), "missing field `kind`"),
        ("[[]]".to_owned(), "expected a document"),
    ];
    for (text, expected) in cases {
        assert!(error(&text).contains(expected), "{}", error(&text));
    }
}

#[test]
fn a_text_field_keeps_what_was_typed() {
    for name in ["123", "007", "no", "true", "1e3"] {
        let documents = parse_documents(&format!("kind: Team\nname: {name}")).unwrap();
        assert_eq!(&*documents[0].resource.key().name, name);
    }
}

#[test]
fn free_values_have_no_yaml_surprises() {
    let yaml =
        "[no, 01234, 12:30, 1.2.3, .inf, nan, '1', !!str 2, true, ~, 1.5, -1e3, {1: a, null: b}]";
    let expected = json!([
        "no", "01234", "12:30", "1.2.3", ".inf", "nan", "1", "2", true, null, 1.5, -1e3,
        {"1": "a", "null": "b"}
    ]);
    assert_eq!(value(yaml).unwrap(), expected);
}

#[test]
fn integers_are_exact_or_refused() {
    let extremes = format!("[{}, {}]", u64::MAX, i64::MIN);
    assert_eq!(value(&extremes).unwrap(), json!([u64::MAX, i64::MIN]));
    for number in ["18446744073709551616", "1e999"] {
        assert!(value(number).unwrap_err().message.contains("64 bits"));
    }
}

#[test]
fn any_json_text_survives() {
    let text = "\u{0}\u{7f}\u{85}\u{2028}\u{feff}\u{ffff}😀 # \\ \" / ";
    let expected = json!({ text: text, "k".repeat(5000): 1 });
    let document = json!({"kind": "Value", "team": "t", "name": "v", "value": expected});
    let parsed = parse_documents(&document.to_string()).unwrap();
    assert_eq!(json!(parsed[0].resource), document);
    assert_eq!(value(r#""\ud83d\ude00\/""#).unwrap(), json!("😀/"));
}

#[test]
fn aliases_and_merges_are_followed() {
    let merged = value("[&a {x: 1, y: 2}, {<<: *a, y: 3}]").unwrap();
    assert_eq!(merged[1], json!({"x": 1, "y": 3}));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let level = |n| format!(", &a{} [{}]", n + 1, format!("*a{n},").repeat(9));
    let bomb = format!("[&a0 x{}]", (0..30).map(level).collect::<String>());
    let link = |n| format!(", &a{} [*a{n}]", n + 1);
    let chain = format!("[&a0 x{}]", (0..200).map(link).collect::<String>());
    for yaml in [&bomb, &chain, "&a [*a]"] {
        assert!(value(yaml).unwrap_err().message.contains("alias"));
    }
    assert!(value(&"[".repeat(100_000)).is_err());
    assert!(value(&format!("\n{}x", "- ".repeat(100_000))).is_err());
    assert!(value(&format!("{}{}", "[".repeat(99), "]".repeat(99))).is_ok());
}

#[test]
fn a_hundred_thousand_documents_parse() {
    let team = |n| format!("---\nkind: Team\nname: t{n}\n");
    let documents = parse_documents(&(0..100_000).map(team).collect::<String>()).unwrap();
    assert_eq!(documents[99_999].line, 299_999);
}

#[test]
fn a_document_for_a_key_may_omit_its_identity_but_not_contradict_it() {
    let expected = parse_documents(RULE).unwrap().remove(0).resource;
    let parse = |text: &str| parse_document_for(&expected.key(), text);
    assert_eq!(parse(RULE).unwrap(), expected);
    assert_eq!(
        parse(&RULE[RULE.find("source").unwrap()..]).unwrap(),
        expected
    );
    let other = parse(&RULE.replace("team: t", "team: u")).unwrap_err();
    assert!(other.message.contains("`team` must be \"t\""));
}

#[test]
fn a_field_is_located() {
    let text = format!("kind: Team\nname: t\n---\n{RULE}");
    let at = |field| locate(&text, 1, field).map(|at| (at.line, at.column));
    assert_eq!(at("to[0].topic"), Some((8, 30)));
    assert_eq!(at("to[0].key"), Some((8, 6)));
}
