//! `builtin/allowlist`: keeps the events whose field is on a list, or those whose field is not.

use std::{borrow::Cow, collections::HashSet};

use databus_plugin::{
    Event, Needs, Plugin, Result, Verdict,
    json::{Path, canonical_number, unquote},
};
use foldhash::fast::FixedState;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config<'a> {
    field: String,
    #[serde(borrow)]
    allow: Option<Vec<&'a RawValue>>,
    deny: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(try_from = "Config<'de>")]
struct Allowlist {
    field: Path,
    listed: HashSet<Box<str>, FixedState>,
    keep_listed: bool,
}

impl TryFrom<Config<'_>> for Allowlist {
    type Error = String;

    fn try_from(config: Config) -> Result<Self, String> {
        let (values, keep_listed) = match (config.allow, config.deny) {
            (Some(values), None) => (values, true),
            (None, Some(values)) => (values, false),
            _ => return Err("give one list, either `allow` or `deny`".to_owned()),
        };
        let mut listed = HashSet::with_capacity_and_hasher(values.len(), FixedState::default());
        for value in values {
            let unfit = || format!("{value} is not a string, a number, a boolean or null");
            listed.insert(canonical(value.get()).ok_or_else(unfit)?.into());
        }
        Ok(Self {
            field: Path::singular(&config.field)?,
            listed,
            keep_listed,
        })
    }
}

impl Plugin for Allowlist {
    fn needs(&self) -> Needs {
        Needs::new().field(&self.field)
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let is_listed = |text| canonical(text).is_some_and(|text| self.listed.contains(&*text));
        let listed = match event.field_text(self.field.as_str()) {
            None => false,
            Some(array) if array.starts_with('[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(array)?;
                elements.into_iter().map(RawValue::get).any(is_listed)
            }
            Some(text) => is_listed(text),
        };
        Ok(Verdict::keep_if(listed == self.keep_listed))
    }
}

/// One spelling for all JSON texts of one value. `None` for an object or an array.
fn canonical(text: &str) -> Option<Cow<'_, str>> {
    match text.as_bytes().first()? {
        b'"' if text.bytes().any(|byte| byte == b'\\') => {
            Some(format!("\"{}\"", unquote(text)?).into())
        }
        b'"' | b't' | b'f' | b'n' => Some(text.into()),
        _ => canonical_number(text),
    }
}

databus_plugin::export!(Allowlist);

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use databus_plugin::testing::Harness;

    use super::*;

    fn keeps(list: &str, event: &str) -> bool {
        let config = format!(r#"{{"field": "$.a", {list}}}"#);
        let verdict = Harness::<Allowlist>::new(&config).unwrap().process(event);
        assert_matches!(verdict, Verdict::Keep | Verdict::Drop);
        verdict == Verdict::Keep
    }

    #[test]
    fn values_compare_exactly_however_they_are_spelt() {
        let list = r#""allow": ["é", "a\"b", 100, 9007199254740993, true, null]"#;
        for listed in [
            r#""\u00e9""#,
            r#""a\u0022b""#,
            "1e2",
            "9007199254740993",
            "true",
            "null",
        ] {
            assert!(keeps(list, &format!(r#"{{"a":{listed}}}"#)), "{listed}");
        }
        for other in [r#""100""#, r#""true""#, "9007199254740992", "{}"] {
            assert!(!keeps(list, &format!(r#"{{"a":{other}}}"#)), "{other}");
        }
    }

    #[test]
    fn a_missing_field_is_on_no_list() {
        assert!(!keeps(r#""allow": [null]"#, "{}"));
        assert!(keeps(r#""deny": [null]"#, "{}"));
    }

    #[test]
    fn an_array_is_listed_when_any_element_is() {
        assert!(!keeps(r#""deny": ["bot"]"#, r#"{"a":["vip", "bot"]}"#));
        assert!(keeps(r#""deny": ["bot"]"#, r#"{"a":["vip"]}"#));
    }

    #[test]
    fn a_wrong_config_says_what_to_change() {
        for (config, advice) in [
            (r#"{"field": "$.a"}"#, "either `allow` or `deny`"),
            (r#"{"field": "a", "deny": []}"#, "write $.a"),
            (r#"{"field": "$.a", "allow": [[1]]}"#, "[1] is not a string"),
            (r#"{"field": "$.a", "values": []}"#, "`allow`, `deny`"),
        ] {
            let error = Harness::<Allowlist>::new(config).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
