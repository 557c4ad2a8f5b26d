//! The reference workload in each format, beside the same events as JSON.

use databus_decode::avro::Schema;
use databus_testkit::{Document, Registry, Topic, workload};
use serde_json::{Map, Value, json};

const EVENTS: usize = 20_000;
const RULES: usize = 100;
const NESTED: [&str; 4] = ["user", "device", "geo", "props"];

pub struct Twin {
    /// The source's fields.
    pub format: Value,
    pub values: Vec<Vec<u8>>,
    conditions: Vec<String>,
}

/// The first is Avro. Its twin leaves out the optional fields that are null there.
pub fn avro(registry: &Registry) -> [Twin; 2] {
    let written = schema();
    let (frame, schema) = (
        registry.register(&written),
        Schema::parse(&written.to_string(), &[]).unwrap(),
    );
    let encode = |event: &String| {
        let mut value = frame.clone();
        schema.write_avro(event, &mut value).unwrap();
        value
    };
    let events = Vec::from_iter(workload::events(1).take(EVENTS));
    let avro = Twin {
        format: json!({"format": "avro", "schema_registry": {"url": registry.url}}),
        values: events.iter().map(encode).collect(),
        conditions: conditions().collect(),
    };
    let json = avro.as_json(events);
    [avro, json]
}

/// The first is CSV, with a column for each field and arrays as JSON. Its twin is as flat.
pub fn delimited() -> [Twin; 2] {
    let flat = |event: String| {
        let mut row = Map::new();
        flatten("", serde_json::from_str(&event).unwrap(), &mut row);
        row
    };
    let rows = Vec::from_iter(workload::events(1).take(EVENTS).map(flat));
    let mut types = Map::new();
    for (name, value) in rows.iter().flatten() {
        let kind = match value {
            Value::String(_) => "string",
            Value::Bool(_) => "bool",
            Value::Number(number) if number.is_f64() => "double",
            Value::Number(_) => "int64",
            _ => "json",
        };
        types.insert(name.clone(), kind.into());
    }
    let encode = |row: &Map<String, Value>| {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let cells = types.keys().map(|name| match row.get(name) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        });
        writer.write_record(cells).unwrap();
        writer.into_inner().unwrap()
    };
    let columns = types
        .iter()
        .map(|(name, kind)| json!({"name": name, "type": kind}));
    let flat = |when: String| {
        NESTED.iter().fold(when, |when, it| {
            when.replace(&format!("$.{it}."), &format!("$.{it}_"))
        })
    };
    let delimited = Twin {
        format: json!({"format": "delimited", "delimited": {"columns": Vec::from_iter(columns)}}),
        values: rows.iter().map(encode).collect(),
        conditions: conditions().map(flat).collect(),
    };
    let json = delimited.as_json(rows.iter().map(|row| json!(row).to_string()).collect());
    [delimited, json]
}

impl Twin {
    pub fn size(&self) -> usize {
        self.values.iter().map(Vec::len).sum::<usize>() / self.values.len()
    }

    /// The source, and rules that deliver to one topic of the destination `out`.
    pub fn documents(&self, input: &Topic, output: &str) -> Vec<Document> {
        let fields = self.format.as_object().unwrap().iter();
        let source = fields.fold(Document::source(input), |it, (name, value)| {
            it.with(name, value)
        });
        let rule = |(n, when)| {
            Document::rule(&format!("r{n}"), input)
                .when(when)
                .to("out", output)
        };
        let rules = self.conditions.iter().enumerate().map(rule);
        [source].into_iter().chain(rules).collect()
    }

    fn as_json(&self, events: Vec<String>) -> Self {
        Self {
            format: json!({"format": "json"}),
            values: events.into_iter().map(String::into_bytes).collect(),
            conditions: self.conditions.clone(),
        }
    }
}

fn conditions() -> impl Iterator<Item = String> {
    workload::rules(1, RULES).into_iter().map(|rule| rule.when)
}

fn flatten(name: &str, value: Value, row: &mut Map<String, Value>) {
    let Value::Object(members) = value else {
        row.insert(name[1..].to_owned(), value);
        return;
    };
    for (member, value) in members {
        flatten(&format!("{name}_{member}"), value, row);
    }
}

fn schema() -> Value {
    let record = |name: &str, fields: Value| {
        let fields = fields.as_object().unwrap().iter();
        let fields = fields.map(|(name, kind)| json!({"name": name, "type": kind}));
        json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
    };
    let array = |items: Value| json!({"type": "array", "items": items});
    let screen = record("Screen", json!({"w": "int", "h": "int"}));
    let device = json!({"os": "string", "version": "string", "agent": "string", "screen": screen});
    let props = json!({
        "level": "int",
        "scene": "string",
        "items": array(record("Item", json!({"sku": "string", "qty": "int"}))),
        "amount": ["null", "double"],
        "text": ["null", "string"],
    });
    let event = json!({
        "id": "string",
        "ts": {"type": "long", "logicalType": "timestamp-millis"},
        "app": "string",
        "event": "string",
        "user": record("User", json!({"id": "long", "session": "string"})),
        "device": record("Device", device),
        "geo": record("Geo", json!({"country": "string", "city": "string"})),
        "tags": array(json!("string")),
        "props": record("Props", props),
        "server": "string",
        "test": "boolean",
    });
    record("Event", event)
}
