//! Parsing and rendering templates.

use crate::{Facts, Scanner, Template};

fn render(template: &str, event: &str, time: Option<&str>) -> Result<String, String> {
    let (mut scanner, mut text) = (Scanner::default(), String::new());
    let time = time.map(|path| path.parse().unwrap());
    let facts = Facts {
        value: scanner.scan(event.as_bytes()).ok(),
        time: time.as_ref(),
        timestamp: 86_400_000,
        topic: "in",
        partition: 3,
        offset: 42,
        id: 0xab,
        variables: &[("v".into(), "old".into()), ("v".into(), "new".into())],
    };
    Template::parse(template)
        .unwrap()
        .render(&facts, &mut text)?;
    Ok(text)
}

#[test]
fn placeholders_are_replaced() {
    let event = r#"{"s":"\u00e9","n":1.50,"l":[true, {}],"}|":0,"z":null}"#;
    for (template, expected) in [
        ("{$.s}-{$.n}-{$.l[0]}-{$.l}", "é-1.50-true-[true, {}]"),
        ("{$['}|']|no}{$.z|a|b}{$.absent|}", "0a|b"),
        ("{$}", event),
        ("{topic}/{partition}/{offset}", "in/3/42"),
        ("{id}", "000000000000000000000000000000ab"),
        ("{var.v}{var.w|-}", "new-"),
        ("{time:%Y-%m-%dT%H:%M}", "1970-01-02T00:00"),
        ("{{{offset}}} }", "{42} }"),
    ] {
        assert_eq!(render(template, event, None).as_deref(), Ok(expected));
    }
}

#[test]
fn a_value_that_cannot_be_used_is_named() {
    for (template, reason) in [
        ("{$.a}", "$.a is missing"),
        ("{$.z}", "$.z is null"),
        ("{var.w}", "no step set the variable w"),
        ("{time:%Y}", "$.t is \"soon\", not seconds"),
    ] {
        let error = render(template, r#"{"z":null,"t":"soon"}"#, Some("$.t")).unwrap_err();
        assert!(error.starts_with(reason), "{error}");
    }
}

#[test]
fn an_events_time_may_be_seconds_milliseconds_or_iso_8601() {
    for time in [
        "1800000000",
        "1800000000.5",
        "1800000000000",
        r#""1800000000""#,
        r#""2027-01-15T09:00:00+01:00""#,
        r#""2027-01-15 08:00:00""#,
    ] {
        assert_eq!(
            render("{time:%F %T}", time, Some("$")).unwrap(),
            "2027-01-15 08:00:00"
        );
    }
}

#[test]
fn a_mistake_in_a_template_is_refused_with_the_right_spelling() {
    for (template, advice) in [
        ("a.{app}", "write {$.app}"),
        ("{ofset}", "write {offset}"),
        ("{$.a", "never closed"),
        ("{$.a[*]}", "several values"),
        ("{$.user-id}", "$['user-id']"),
        ("{time}", "strftime format"),
        ("{time:yyyy}", "strftime format"),
        ("{time:%!}", "invalid time format"),
    ] {
        let refusal = Template::parse(template).unwrap_err().to_string();
        assert!(refusal.contains(advice), "{refusal}");
    }
}
