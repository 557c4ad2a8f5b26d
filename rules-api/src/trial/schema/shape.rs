//! What a sample holds at each path.

use std::collections::BTreeMap;

use databus_rules::member_path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const MAX_FIELDS: usize = 5000;
const MAX_DEPTH: usize = 16;
/// An object with more names than this holds data in them, such as ids.
const MAX_MEMBERS: usize = 500;
/// Of a name, and of an example.
const MAX_TEXT: usize = 200;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub path: String,
    /// As JSON Schema names them, the commonest first.
    pub types: Vec<String>,
    /// The share of the events that have it, from 0 to 1.
    pub presence: f64,
    /// The latest value other than null, as JSON text.
    pub example: Option<String>,
}

#[derive(Default)]
pub struct Shapes {
    root: Shape,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    events: usize,
    fields: usize,
    overflowed: bool,
}

#[derive(Default)]
struct Shape {
    /// How many values of each type there were.
    types: BTreeMap<&'static str, usize>,
    /// How many events had any, and the last that did.
    events: usize,
    last_event: usize,
    example: Option<String>,
    members: BTreeMap<String, Self>,
    items: Option<Box<Self>>,
}

impl Shapes {
    pub fn add(&mut self, event: &Value) {
        self.progress.events += 1;
        self.root.add(event, 0, &mut self.progress);
    }

    pub fn is_complete(&self) -> bool {
        !self.progress.overflowed
    }

    /// The event itself is listed only if it is not always an object.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        self.root.list("$", self.progress.events, &mut fields);
        fields.retain(|field| field.path != "$" || field.types.iter().any(|it| it != "object"));
        fields
    }

    pub fn json_schema(&self) -> Value {
        let mut schema = Map::new();
        let draft = "https://json-schema.org/draft/2020-12/schema";
        schema.insert("$schema".into(), draft.into());
        schema.extend(self.root.json_schema());
        schema.into()
    }
}

impl Shape {
    fn add(&mut self, value: &Value, depth: usize, progress: &mut Progress) {
        *self.types.entry(type_of(value)).or_default() += 1;
        self.events += usize::from(self.last_event != progress.events);
        self.last_event = progress.events;
        match value {
            Value::Object(_) | Value::Array(_) if depth == MAX_DEPTH => progress.overflowed = true,
            Value::Object(members) => {
                for (name, value) in members {
                    let fits = self.members.len() < MAX_MEMBERS && name.len() <= MAX_TEXT;
                    if self.members.contains_key(name) || progress.admits(fits) {
                        let member = self.members.entry(name.clone()).or_default();
                        member.add(value, depth + 1, progress);
                    }
                }
            }
            Value::Array(items) => {
                for item in items {
                    if self.items.is_some() || progress.admits(true) {
                        let shape = self.items.get_or_insert_default();
                        shape.add(item, depth + 1, progress);
                    }
                }
            }
            Value::Null => {}
            scalar => {
                let example = || scalar.to_string().chars().take(MAX_TEXT).collect();
                self.example.get_or_insert_with(example);
            }
        }
    }

    /// The commonest first. Where there are other numbers, integers count among them.
    fn types(&self) -> Vec<&'static str> {
        let mut counts = self.types.clone();
        if counts.contains_key("number") {
            let integers = counts.remove("integer").unwrap_or(0);
            counts
                .entry("number")
                .and_modify(|count| *count += integers);
        }
        let mut types: Vec<_> = counts.keys().copied().collect();
        types.sort_by_key(|name| std::cmp::Reverse(counts[name]));
        types
    }

    fn list(&self, path: &str, events: usize, fields: &mut Vec<Field>) {
        fields.push(Field {
            path: path.to_owned(),
            types: self.types().into_iter().map(String::from).collect(),
            presence: self.events as f64 / events as f64,
            example: self.example.clone(),
        });
        for (name, member) in &self.members {
            member.list(&member_path(path, name), events, fields);
        }
        if let Some(items) = &self.items {
            items.list(&format!("{path}[*]"), events, fields);
        }
    }

    fn json_schema(&self) -> Map<String, Value> {
        let mut schema = Map::new();
        match &self.types()[..] {
            // A field that was only ever null may be anything.
            [] | ["null"] => {}
            [only] => _ = schema.insert("type".into(), json!(only)),
            several => _ = schema.insert("type".into(), json!(several)),
        }
        if !self.members.is_empty() {
            let is_always_there = |(_, member): &(&String, &Self)| {
                member.types.values().sum::<usize>() == self.types["object"]
            };
            let required = self.members.iter().filter(is_always_there);
            let required = required.map(|(name, _)| name.as_str());
            let properties = self.members.iter();
            let properties = properties.map(|(name, member)| (name, member.json_schema()));
            schema.insert("required".into(), required.collect());
            schema.insert("properties".into(), properties.collect());
        }
        if let Some(items) = &self.items {
            schema.insert("items".into(), items.json_schema().into());
        }
        schema
    }
}

impl Progress {
    /// Whether there is room for one more field. Once one is refused, it is refused every time.
    fn admits(&mut self, fits: bool) -> bool {
        let admitted = fits && self.fields < MAX_FIELDS;
        self.fields += usize::from(admitted);
        self.overflowed |= !admitted;
        admitted
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
