//! What a test says about one delivery.

use std::collections::BTreeMap;

use databus_model::present;
use databus_pipeline::Secrets;
use databus_rules::{Json, Path, Scanner};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::trial::Sent;

/// Of a value in a failure.
const MAX_SHOWN: usize = 500;

/// What it leaves out may be anything.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expected {
    destination: Option<String>,
    /// Or a file's folder, a table or an index.
    #[serde(alias = "path", alias = "table", alias = "index")]
    topic: Option<String>,
    /// Null for no key.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    key: Option<Option<String>>,
    /// Null for a header that must be absent.
    headers: BTreeMap<String, Option<String>>,
    /// The whole value.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    /// Parts of the value, by path.
    fields: BTreeMap<String, Value>,
    /// Paths that the value must lack.
    absent: Vec<String>,
}

impl Expected {
    /// Fails for a path that is none.
    pub(super) fn differences(
        &self,
        sent: &Sent,
        secrets: &Secrets,
    ) -> Result<Vec<String>, String> {
        let (event, mut differences) = (sent.record.event(), Vec::new());
        let mut differs = |what: &str, expected: Option<&str>, found: Option<&str>| {
            let [expected, found] = [expected, found].map(|text| {
                let start = text.unwrap_or("nothing").chars().take(MAX_SHOWN);
                secrets.conceal(&String::from_iter(start)).into_owned()
            });
            differences.push(format!("expected {expected} as {what}, but found {found}"));
        };

        let mut texts = Vec::new();
        let destination = self.destination.as_deref();
        texts.extend(destination.map(|it| {
            (
                "the destination",
                Some(it),
                Some(sent.destination.as_bytes()),
            )
        }));
        let topic = self.topic.as_deref();
        texts.extend(topic.map(|it| ("the topic", Some(it), Some(sent.topic.as_bytes()))));
        texts.extend((self.key.as_ref()).map(|it| ("the key", it.as_deref(), event.key)));
        let headers = self.headers.iter();
        texts.extend(headers.map(|(name, it)| (&**name, it.as_deref(), event.headers.get(name))));
        for (what, expected, found) in texts {
            if expected.map(str::as_bytes) != found {
                let found = found.map(String::from_utf8_lossy);
                differs(what, expected, found.as_deref());
            }
        }

        let mut scanner = Scanner::default();
        let root = event.value.and_then(|value| scanner.scan(value).ok());
        let whole = self.value.iter().map(|value| ("$", Some(value)));
        let fields = self.fields.iter().map(|(path, it)| (&**path, Some(it)));
        let absent = self.absent.iter().map(|path| (&**path, None));
        for (written, expected) in whole.chain(fields).chain(absent) {
            let path = written.parse::<Path>().map_err(|why| why.to_string())?;
            let found = root.and_then(|root| path.find(root));
            let expected = expected.map(Value::to_string);
            if !is_same(expected.as_deref(), found) {
                differs(written, expected.as_deref(), found.map(Json::raw));
            }
        }
        Ok(differences)
    }
}

fn is_same(expected: Option<&str>, found: Option<Json>) -> bool {
    let mut scanner = Scanner::default();
    let expected = expected.and_then(|text| scanner.scan(text.as_bytes()).ok());
    match (expected, found) {
        (Some(expected), Some(found)) => expected.equals(found),
        (expected, found) => expected.is_none() && found.is_none(),
    }
}

/// Keeps `key: null` apart from no `key`.
fn given<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}
