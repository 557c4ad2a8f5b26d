//! `builtin/reshape`: selects, removes, renames, casts and adds fields, in that order.

mod cast;
mod metadata;
mod pairs;

use databus_plugin::{
    Event, Needs, Output, Plugin, Result, Verdict,
    json::{Json, Path},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{cast::Cast, metadata::Metadata, pairs::Pairs};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Edits {
    select: Option<Vec<Path>>,
    remove: Vec<Path>,
    rename: Pairs<Path>,
    cast: Pairs<Cast>,
    set: Pairs<Box<RawValue>>,
    metadata: Pairs<Metadata>,
}

#[derive(Deserialize)]
#[serde(try_from = "Edits")]
struct Reshape(Edits);

impl TryFrom<Edits> for Reshape {
    type Error = databus_plugin::Error;

    fn try_from(edits: Edits) -> Result<Self> {
        let sizes = [
            edits.rename.len(),
            edits.cast.len(),
            edits.set.len(),
            edits.metadata.len(),
        ];
        if edits.select.is_none() && edits.remove.is_empty() && sizes == [0; 4] {
            return Err("give `select`, `remove`, `rename`, `cast`, `set` or `metadata`".into());
        }
        if edits.remove.iter().any(|path| path.as_str() == "$") {
            return Err("remove: $ is the whole value, so name a field of it".into());
        }
        for (from, to) in edits.rename.iter() {
            Json::check_rename(from, to)?;
        }
        Ok(Self(edits))
    }
}

impl Plugin for Reshape {
    fn needs(&self) -> Needs {
        let parts = self.0.metadata.iter();
        parts.fold(Needs::new().value(), |needs, (_, part)| part.declare(needs))
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        if event.value().is_none() {
            return Ok(Verdict::Keep);
        }
        let Self(edits) = &*self;
        let mut json = event.json()?;
        if let Some(paths) = &edits.select {
            json.select(paths);
        }
        for path in &edits.remove {
            json.remove(path);
        }
        for (from, to) in edits.rename.iter() {
            json.rename(from, to)?;
        }
        for (path, cast) in edits.cast.iter() {
            let outcome = json.update(path, |field| cast.apply(field));
            outcome.map_err(|problem| format!("{path}: {problem}"))?;
        }
        for (path, constant) in edits.set.iter() {
            json.set(path, Json::from(&**constant))?;
        }
        for (path, part) in edits.metadata.iter() {
            json.set(path, part.of(event)?)?;
        }
        Ok(Output::new().value(json).into())
    }
}

databus_plugin::export!(Reshape);

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use databus_plugin::testing::{Harness, Record};

    use super::*;

    fn plugin(config: &str) -> Harness<Reshape> {
        Harness::new(config).unwrap()
    }

    #[test]
    fn edits_apply_in_a_fixed_order_and_leave_the_rest_exact() {
        let mut plugin = plugin(
            r#"{"set": {"$.v": {"z":1,"a":2}}, "cast": {"$.user_id": "string"},
                "rename": {"$.user.id": "$.user_id"}, "remove": ["$.user.ip"],
                "select": ["$.price", "$.user"]}"#,
        );
        let event = r#"{"user":{"id":18446744073709551616,"ip":"x"},"junk":0,"price":1.50}"#;
        let expected =
            r#"{"user":{},"price":1.50,"user_id":"18446744073709551616","v":{"z":1,"a":2}}"#;
        assert_eq!(plugin.values(event), [expected]);
    }

    #[test]
    fn kafka_metadata_becomes_fields() {
        let mut plugin = plugin(
            r#"{"metadata": {"$.t": "topic", "$.p": "partition", "$.o": "offset",
                "$.ts": "timestamp", "$.k": "key", "$.h": "header:a", "$.none": "header:b"}}"#,
        );
        let record = Record::new("{}").origin("in", 2, 7).timestamp(9);
        let expected = r#"{"t":"in","p":2,"o":7,"ts":9,"k":"\"k","h":"1","none":null}"#;
        assert_eq!(
            plugin.values(record.key("\"k").header("a", "1")),
            [expected]
        );
    }

    #[test]
    fn casts_lose_nothing_or_reject_the_event() {
        for (to, from, expected) in [
            ("integer", r#""9007199254740993""#, Some("9007199254740993")),
            ("integer", "1.2e1", Some("12")),
            ("integer", r#"" 007 ""#, Some("7")),
            ("integer", "1.5", None),
            ("number", r#""1.50""#, Some("1.50")),
            ("number", r#""01.5""#, Some("15e-1")),
            ("number", r#""NaN""#, None),
            ("number", "true", Some("1")),
            ("boolean", r#""TRUE""#, Some("true")),
            ("boolean", "0", Some("false")),
            ("boolean", "2", None),
            ("string", "[1.0]", Some(r#""[1.0]""#)),
            ("string", "null", Some("null")),
        ] {
            let mut plugin = plugin(&format!(r#"{{"cast": {{"$[*]": "{to}"}}}}"#));
            let verdict = plugin.process(format!("[{from}]"));
            match expected {
                Some(cast) => assert_eq!(verdict, Output::new().value(format!("[{cast}]")).into()),
                None => assert!(matches!(verdict, Verdict::Reject(why) if why.contains(from))),
            }
        }
    }

    #[test]
    fn a_tombstone_passes_and_other_text_is_rejected() {
        let mut plugin = plugin(r#"{"remove": ["$.a"]}"#);
        assert_eq!(plugin.process(Record::default()), Verdict::Keep);
        assert_matches!(plugin.process("a,b"), Verdict::Reject(why) if why.contains("not JSON"));
    }

    #[test]
    fn a_wrong_config_says_what_to_change() {
        for (config, advice) in [
            ("{}", "give `select`"),
            (
                r#"{"remove": ["$.a", "b"]}"#,
                "remove[1]: \"b\" is not a path: write $.b",
            ),
            (r#"{"cast": {"$.a": "int"}}"#, "`integer`"),
            (r#"{"rename": {"$.a[*]": "$.b"}}"#, "their last *"),
            (r#"{"metadata": {"$.a": "time"}}"#, "header:NAME"),
        ] {
            let error = Harness::<Reshape>::new(config).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
