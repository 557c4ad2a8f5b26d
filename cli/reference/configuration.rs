//! Every field of every document, from their JSON Schema.

use serde_json::Value;

use super::{code, link, table};

struct Types<'a> {
    definitions: &'a Value,
    /// The maps that get a section, in the order in which they were first named.
    named: Vec<&'a str>,
}

pub fn page() -> String {
    let schema = databus_api::document_schema();
    let mut types = Types {
        definitions: &schema["definitions"],
        named: Vec::new(),
    };
    let mut page = "# Configuration\n\n[Resources](../resources.md) explains the documents, and \
                    [commands](commands.md#databus-serve) has a server's options.\n"
        .to_owned();
    for kind in list(&types.definitions["Resource"]["oneOf"]) {
        let name = text(&kind["properties"]["kind"]["const"]);
        page += &types.section(name, kind);
    }
    let mut written = 0;
    while let Some(&name) = types.named.get(written) {
        let definition = &schema["definitions"][name];
        page += &types.section(name, definition);
        written += 1;
    }
    let properties = Vec::from_iter(databus_kafka::PROPERTIES.iter().map(code));
    page + "\n## Kafka properties\n\nWhat `properties` may hold: " + &properties.join(", ") + ".\n"
}

impl<'a> Types<'a> {
    fn section(&mut self, name: &str, schema: &'a Value) -> String {
        // A kind of document refers to its fields, or has them beside its tag.
        let parts = [schema, self.target(schema).map_or(&Value::Null, |it| it.1)];
        let mut rows = Vec::new();
        for part in parts {
            let fields = part["properties"].as_object().into_iter().flatten();
            for (field, about) in fields.filter(|(field, _)| *field != "kind") {
                let default = match &about["default"] {
                    _ if list(&part["required"]).any(|it| it == field) => "required".to_owned(),
                    Value::Null => String::new(),
                    Value::String(default) => code(default),
                    default => code(default),
                };
                let meaning = text(&about["description"]).to_owned();
                rows.push([code(field), self.described(about), default, meaning]);
            }
        }
        let about = parts.iter().find_map(|part| part["description"].as_str());
        let about = about.map(|text| format!("\n{text}\n")).unwrap_or_default();
        let fields = table(["Field", "Type", "Default", "Meaning"], rows.into_iter());
        format!("\n## {name}\n{about}{fields}")
    }

    fn described(&mut self, schema: &'a Value) -> String {
        if let Some((name, definition)) = self.target(schema) {
            if definition.get("properties").is_none() {
                return self.described(definition);
            }
            if !self.named.contains(&name) {
                self.named.push(name);
            }
            return link(name);
        }
        let values = schema.get("const").into_iter().chain(list(&schema["enum"]));
        let mut choices = Vec::from_iter(values.filter_map(Value::as_str).map(code));
        for choice in list(&schema["anyOf"]).chain(list(&schema["oneOf"])) {
            choices.push(self.described(choice));
        }
        choices.retain(|choice| choice != "null");
        if !choices.is_empty() {
            return choices.join(" or ");
        }
        let first = list(&schema["type"]).next().unwrap_or(&schema["type"]);
        match (text(first), schema["properties"].as_object()) {
            ("array", _) => format!("list of {}", self.described(&schema["items"])),
            ("object", Some(fields)) => {
                let names = Vec::from_iter(fields.keys().map(String::as_str));
                code(format!("{{{}}}", names.join(", ")))
            }
            ("object", None) => "map".to_owned(),
            ("string", _) => "text".to_owned(),
            ("", _) => "any".to_owned(),
            (other, _) => other.to_owned(),
        }
    }

    /// The definition that it refers to, with its name.
    fn target(&self, schema: &'a Value) -> Option<(&'a str, &'a Value)> {
        let reference = schema.get("$ref").or(schema["allOf"][0].get("$ref"))?;
        let name = text(reference).rsplit('/').next()?;
        Some((name, &self.definitions[name]))
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
