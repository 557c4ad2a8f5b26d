//! How a source takes events over HTTP.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::resource::is_default;

/// Holds the sender's own id for an event, which then stands for its place in Kafka.
pub const ORIGIN_HEADER: &str = "databus-origin";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ingest {
    /// For requests that name none. Defaults to the source's first.
    #[serde(skip_serializing_if = "is_default")]
    pub topic: Option<String>,
    /// A path or a template for each event's key, for requests that name none.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// A path or a template for each event's own id, for requests that name none.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The origins whose pages may send, such as `https://shop.example.com`, or `*` for any.
    #[serde(skip_serializing_if = "is_default")]
    pub cors: Vec<String>,
    /// Refuse every request, the operator's too.
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
}
