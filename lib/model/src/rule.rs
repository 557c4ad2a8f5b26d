//! Which events a team wants, what to do to them, and where to send them.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Name, PluginRef, Target, resource::is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub team: Name,
    pub name: Name,
    /// The source that it reads.
    pub source: Name,
    /// A JSONPath filter, an EventBridge pattern, or a list that means all of them.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "is_default"
    )]
    pub when: Option<Value>,
    /// A further condition, over `{topic, partition, key, headers, timestamp}`.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "is_default"
    )]
    pub meta: Option<Value>,
    /// The plugins that each matched event passes, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    /// Where the events go afterwards.
    pub to: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// `builtin/NAME`, `NAME` or `NAME@VERSION`.
    pub plugin: PluginRef,
    /// `{"$value": NAME}` anywhere in it stands for one of the team's named values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: Option<Value>,
    /// What becomes of an event that the plugin rejects. Defaults to `dead_letter`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_reject: OnReject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnReject {
    #[default]
    DeadLetter,
    Drop,
}

impl Step {
    /// The team's values that the configuration refers to.
    pub fn value_names(&self) -> Vec<Name> {
        self.config
            .as_ref()
            .map_or(Vec::new(), Self::value_names_in)
    }

    pub fn value_names_in(config: &Value) -> Vec<Name> {
        let mut names = Vec::new();
        let mut unvisited = vec![config];
        while let Some(value) = unvisited.pop() {
            match value {
                Value::Object(fields) if fields.len() == 1 && fields.contains_key("$value") => {
                    names.extend(Name::deserialize(&fields["$value"]));
                }
                Value::Object(fields) => unvisited.extend(fields.values()),
                Value::Array(items) => unvisited.extend(items),
                _ => {}
            }
        }
        names
    }
}

/// Keeps `when: null` apart from no `when`: the first is a mistake, the second matches everything.
pub fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
