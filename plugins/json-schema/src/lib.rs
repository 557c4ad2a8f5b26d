//! `builtin/json-schema`: rejects the events that do not fit a schema, and names the field.

#[cfg(target_arch = "wasm32")]
mod random;

use databus_plugin::{Event, Needs, Plugin, Result, Verdict};
use jsonschema::{
    Draft, ValidationError, Validator,
    json::JsonText,
    paths::{Location, LocationSegment},
};
use serde::Deserialize;
use serde_json::Value;

/// How many of an event's faults its reason lists.
const MAX_FAULTS: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    schema: Value,
    draft: Option<Value>,
    #[serde(default = "yes")]
    formats: bool,
}

fn yes() -> bool {
    true
}

#[derive(Deserialize)]
#[serde(try_from = "Config")]
struct JsonSchema(Validator<JsonText>);

impl TryFrom<Config> for JsonSchema {
    type Error = String;

    fn try_from(config: Config) -> Result<Self, String> {
        let options = jsonschema::options_for::<JsonText>().offline();
        let options = options.should_validate_formats(config.formats);
        let options = match config.draft {
            None => options,
            Some(draft) if draft == 7 || draft == "7" => options.with_draft(Draft::Draft7),
            Some(draft) if draft == "2020-12" => options.with_draft(Draft::Draft202012),
            Some(draft) => return Err(format!("draft: {draft} is neither 7 nor 2020-12")),
        };
        let validator = options.build(&config.schema);
        let place = |error: &ValidationError| path("schema", error.instance_path());
        (validator.map(Self)).map_err(|error| format!("{}: {error}", place(&error)))
    }
}

impl Plugin for JsonSchema {
    fn needs(&self) -> Needs {
        Needs::new().value()
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let Some(value) = event.value() else {
            return Ok(Verdict::Keep);
        };
        let document = JsonText::parse(value);
        let document = document.map_err(|error| format!("the value is not JSON: {error}"))?;
        if self.0.is_valid(document.root()) {
            return Ok(Verdict::Keep);
        }
        // Reasons end up in logs, so they leave the event's own data out.
        let describe = |fault: ValidationError| {
            let field = path("$", fault.instance_path());
            format!("{field}: {}", fault.masked_with("the value"))
        };
        let faults = self.0.iter_errors(document.root()).take(MAX_FAULTS);
        let faults: Vec<_> = faults.map(describe).collect();
        Ok(Verdict::Reject(faults.join("; ")))
    }
}

/// A place as a JSONPath, which is how rules name fields.
fn path(root: &str, location: &Location) -> String {
    let plain = |name: &str| {
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        starts_well && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let segments = location.into_iter().map(|segment| match segment {
        LocationSegment::Index(index) => format!("[{index}]"),
        LocationSegment::Property(name) if plain(&name) => format!(".{name}"),
        LocationSegment::Property(name) => format!("[{}]", Value::from(&*name)),
    });
    root.to_owned() + &segments.collect::<String>()
}

databus_plugin::export!(JsonSchema);

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use databus_plugin::testing::{Harness, Record};
    use serde_json::json;

    use super::*;

    fn plugin(config: Value) -> Result<Harness<JsonSchema>> {
        Harness::new(&config.to_string())
    }

    fn fits(config: Value, event: &str) -> bool {
        plugin(config).unwrap().process(event) == Verdict::Keep
    }

    #[test]
    fn the_reason_names_each_field_but_not_its_contents() {
        let mut plugin = plugin(json!({"schema": {
            "required": ["user"],
            "properties": {"items": {"items": {"properties": {"a-b": {"$ref": "#/$defs/n"}}}}},
            "$defs": {"n": {"type": "integer"}},
        }}));
        let verdict = plugin
            .as_mut()
            .unwrap()
            .process(r#"{"items":[{},{"a-b":"secret"}]}"#);
        let Verdict::Reject(reason) = verdict else {
            panic!("{verdict:?}")
        };
        assert!(
            reason.contains(r#"$: "user" is a required property"#),
            "{reason}"
        );
        let wrong_type = r#"$.items[1]["a-b"]: the value is not of type "integer""#;
        assert!(reason.contains(wrong_type), "{reason}");
    }

    #[test]
    fn the_draft_comes_from_the_schema_or_the_config_and_is_else_2020_12() {
        let pair = json!([{"type": "string"}]);
        let draft_7 = "http://json-schema.org/draft-07/schema#";
        for config in [
            json!({"schema": {"prefixItems": pair}}),
            json!({"schema": {"items": pair}, "draft": 7}),
            json!({"schema": {"$schema": draft_7, "items": pair}}),
        ] {
            assert!(fits(config.clone(), r#"["a", 1]"#));
            assert!(!fits(config, "[1]"));
        }
    }

    #[test]
    fn formats_are_checked_unless_turned_off() {
        let schema = json!({"format": "date"});
        assert!(!fits(json!({"schema": schema}), r#""2030-02-31""#));
        assert!(fits(
            json!({"schema": schema, "formats": false}),
            r#""2030-02-31""#
        ));
    }

    #[test]
    fn a_tombstone_passes_and_other_text_is_rejected() {
        let mut plugin = plugin(json!({"schema": {"type": "object"}})).unwrap();
        assert_eq!(plugin.process(Record::default()), Verdict::Keep);
        assert_matches!(plugin.process("{"), Verdict::Reject(why) if why.contains("not JSON"));
    }

    #[test]
    fn a_wrong_schema_is_refused_with_its_place() {
        for (schema, advice) in [
            (
                json!({"properties": {"a": {"type": "text"}}}),
                "schema.properties.a.type",
            ),
            (
                json!({"$ref": "https://example.com/s.json"}),
                "example.com/s.json",
            ),
            (json!({"pattern": "("}), "regex"),
        ] {
            let error = plugin(json!({"schema": schema})).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
