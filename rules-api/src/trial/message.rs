//! Events and deliveries as people are shown them: cut to a size, and without secrets.

use std::{collections::BTreeMap, fmt, str::FromStr};

use databus_model::{Name, PlaceKind};
use databus_pipeline::Secrets;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{Fate, Outcome, Record, Sent, Trial};

const MAX_VALUE: usize = 64 << 10;
/// Of a key, and of a header's name and value.
const MAX_TEXT: usize = 1024;
const MAX_HEADERS: usize = 64;
const MAX_OUTPUTS: usize = 10;

/// An event, or a delivery that was made of it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub origin: Origin,
    /// Milliseconds since 1970, or -1 for none.
    pub timestamp: i64,
    /// Only a delivery has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<Name>,
    /// A delivery has a topic, the path of a file's folder, a table or an index, or is for a webhook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    pub key: Option<String>,
    pub headers: BTreeMap<String, Option<String>>,
    /// As it is written if it is JSON. Otherwise a string, or null for a tombstone.
    #[schemars(with = "Value")]
    pub value: Box<RawValue>,
    pub json: bool,
    /// Whether only the start of some part is shown.
    pub truncated: bool,
}

/// Where an event is in its source. Written `TOPIC[PARTITION]@OFFSET`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// What a rule does with one event.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub outcome: Outcome,
    pub deliveries: usize,
    /// The first few deliveries.
    pub outputs: Vec<Message>,
    /// Why it, or a part of it, is a dead letter.
    pub reasons: Vec<String>,
    /// The step that dropped it, or a part of it, counted from 1.
    pub dropped_by: Option<usize>,
}

impl Message {
    pub(super) fn of(record: &Record) -> Self {
        Self::concealing(record, &Secrets::default())
    }

    fn concealing(record: &Record, secrets: &Secrets) -> Self {
        let event = record.event();
        let mut truncated = event.headers.iter().count() > MAX_HEADERS;
        let mut text = |bytes: &[u8], most: usize| {
            truncated |= bytes.len() > most;
            // Concealed whole, since a cut could leave too little of a secret to recognise.
            let whole = String::from_utf8_lossy(bytes);
            let shown = secrets.conceal(&whole);
            let end = if bytes.len() > most {
                most
            } else {
                shown.len()
            };
            shown[..shown.floor_char_boundary(end)].to_owned()
        };
        let headers = event.headers.iter().take(MAX_HEADERS).map(|(name, value)| {
            (
                text(name, MAX_TEXT),
                value.map(|value| text(value, MAX_TEXT)),
            )
        });
        let headers = headers.collect();
        let value = event.value.map(|value| text(value, MAX_VALUE));
        let is_intact = |bytes: &[u8]| bytes.len() <= MAX_VALUE && str::from_utf8(bytes).is_ok();
        let json = value
            .as_ref()
            .filter(|_| event.value.is_some_and(is_intact));
        let json = json.and_then(|value| on_one_line(value));
        Self {
            origin: Origin {
                topic: event.partition.topic.to_string(),
                partition: event.partition.number,
                offset: event.offset,
            },
            timestamp: event.timestamp,
            destination: None,
            topic: None,
            path: None,
            table: None,
            index: None,
            key: event.key.map(|key| text(key, MAX_TEXT)),
            headers,
            json: json.is_some(),
            value: json
                .unwrap_or_else(|| serde_json::value::to_raw_value(&value).unwrap_or_default()),
            truncated,
        }
    }
}

/// In valid JSON a line break can only be white space.
fn on_one_line(text: &str) -> Option<Box<RawValue>> {
    let json: &RawValue = serde_json::from_str(text).ok()?;
    RawValue::from_string(json.get().replace(['\n', '\r'], "")).ok()
}

impl Trial {
    pub(super) fn show(&self, sent: &Sent) -> Message {
        let place = |kind| (sent.kind == kind).then(|| self.secrets.conceal(&sent.topic).into());
        Message {
            destination: Some(sent.destination.clone()),
            topic: place(PlaceKind::Topic),
            path: place(PlaceKind::Path),
            table: place(PlaceKind::Table),
            index: place(PlaceKind::Index),
            ..Message::concealing(&sent.record, &self.secrets)
        }
    }

    pub(super) fn effect(&self, fate: &Fate) -> Effect {
        let outputs = fate.outputs.iter().take(MAX_OUTPUTS);
        Effect {
            outcome: fate.outcome,
            deliveries: fate.deliveries,
            outputs: outputs.map(|sent| self.show(sent)).collect(),
            reasons: fate.reasons.iter().take(MAX_OUTPUTS).cloned().collect(),
            dropped_by: fate.dropped_by.map(|step| step + 1),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]@{}", self.topic, self.partition, self.offset)
    }
}

impl FromStr for Origin {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (topic, rest) = text.split_once('[').ok_or(())?;
        let (partition, offset) = rest.split_once("]@").ok_or(())?;
        Ok(Self {
            topic: topic.to_owned(),
            partition: partition.parse().map_err(drop)?,
            offset: offset.parse().map_err(drop)?,
        })
    }
}
