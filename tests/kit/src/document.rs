//! Documents to apply, all for the one team that the tests use.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Topic;

pub const TEAM: &str = "growth";

#[derive(Clone, Debug, Serialize)]
pub struct Document(pub Value);

impl Document {
    pub fn team() -> Self {
        Self::new("Team", TEAM)
    }

    /// Reads the topic from its start. It has the topic's name, and so dead letters of its own.
    pub fn source(topic: &Topic) -> Self {
        Self::new("Source", &topic.name)
            .brokers(&topic.kafka.brokers)
            .with("topics", [&topic.name])
            .with("start", "earliest")
            .with("teams", [TEAM])
    }

    pub fn destination(name: &str, brokers: &str) -> Self {
        let destination = Self::new("Destination", name).brokers(brokers);
        destination.with("teams", [TEAM])
    }

    pub fn files(name: &str, settings: &Value) -> Self {
        let destination = Self::new("Destination", name).with("files", settings);
        destination.with("teams", [TEAM])
    }

    pub fn rule(name: &str, source: &Topic) -> Self {
        let rule = Self::new("Rule", name).with("team", TEAM);
        rule.with("source", &source.name)
    }

    pub fn value(name: &str, value: impl Serialize) -> Self {
        let named = Self::new("Value", name).with("team", TEAM);
        named.with("value", value)
    }

    pub fn brokers(self, brokers: &str) -> Self {
        self.with("kafka.brokers", brokers)
    }

    pub fn when(self, condition: impl Serialize) -> Self {
        self.with("when", condition)
    }

    pub fn step(self, plugin: &str, config: Value) -> Self {
        self.adding("steps", json!({"plugin": plugin, "config": config}))
    }

    pub fn to(self, destination: &str, topic: &str) -> Self {
        self.adding("to", json!({"destination": destination, "topic": topic}))
    }

    /// Sets the field at a path such as `kafka.group` or `to.0.key`.
    pub fn with(mut self, path: &str, value: impl Serialize) -> Self {
        let mut field = &mut self.0;
        for part in path.split('.') {
            field = match part.parse::<usize>() {
                Ok(index) => &mut field[index],
                Err(_) => &mut field[part],
            };
        }
        *field = json!(value);
        self
    }

    /// Its address in the API.
    pub fn path(&self) -> String {
        let text = |field: &str| self.0[field].as_str();
        let team = text("team").map_or(String::new(), |team| format!("/teams/{team}"));
        let kind = text("kind").unwrap().to_lowercase();
        format!("/api/v1{team}/{kind}s/{}", text("name").unwrap())
    }

    fn new(kind: &str, name: &str) -> Self {
        Self(json!({"kind": kind, "name": name}))
    }

    fn adding(self, list: &str, item: Value) -> Self {
        let mut items = self.0[list].as_array().cloned().unwrap_or_default();
        items.push(item);
        self.with(list, items)
    }
}
