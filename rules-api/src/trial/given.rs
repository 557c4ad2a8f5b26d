//! An event that a user wrote, rather than one that was read from Kafka.

use std::collections::BTreeMap;

use databus_model::{Headers, PartitionId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Record;

/// The rest of an event's record, as a `meta` condition sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Meta {
    /// Defaults to the source's first.
    pub topic: Option<String>,
    pub partition: i32,
    pub key: Option<String>,
    pub headers: BTreeMap<String, Option<String>>,
    /// Milliseconds since 1970. Defaults to now.
    pub timestamp: Option<i64>,
}

impl Meta {
    /// The value is `event`, or else the text `raw`.
    pub(super) fn record(
        &self,
        event: Option<&Value>,
        raw: Option<&str>,
        default_topic: &str,
    ) -> Result<Record, &'static str> {
        let value = match (event, raw) {
            (Some(event), None) => event.to_string(),
            (None, Some(raw)) => raw.to_owned(),
            _ => return Err("give either `event`, or its exact text as `raw`"),
        };
        let mut headers = Vec::new();
        for (name, value) in &self.headers {
            let value = value.as_ref().map(String::as_bytes);
            Headers::pack(&mut headers, name.as_bytes(), value);
        }
        Ok(Record {
            partition: PartitionId {
                topic: self.topic.as_deref().unwrap_or(default_topic).into(),
                number: self.partition,
                ..PartitionId::default()
            },
            offset: 0,
            timestamp: (self.timestamp).unwrap_or_else(|| jiff::Timestamp::now().as_millisecond()),
            key: self.key.clone().map(String::into_bytes),
            value: Some(value.into_bytes()),
            headers,
            flaw: None,
        })
    }
}
