//! Names of resources and of Kafka topics.

use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_NAME: usize = 100;
const MAX_TOPIC: usize = 249;

/// A resource's name: lower-case letters, digits and hyphens.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[a-z0-9-]{1,100}$"))]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
pub enum InvalidName {
    #[error("{0:?} is not a valid name: use 1 to {MAX_NAME} of a-z, 0-9 and \"-\"")]
    Resource(String),
    #[error(
        "{0:?} is not a valid topic: use 1 to {MAX_TOPIC} of A-Z, a-z, 0-9, \".\", \"_\" and \"-\""
    )]
    Topic(String),
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let legal = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if (1..=MAX_NAME).contains(&text.len()) && text.bytes().all(legal) {
            Ok(Self(text.into()))
        } else {
            Err(InvalidName::Resource(excerpt(text)))
        }
    }
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Checks that Kafka would accept `topic` as a topic's name.
pub fn check_topic(topic: &str) -> Result<(), InvalidName> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    let fits = (1..=MAX_TOPIC).contains(&topic.len());
    if fits && topic.bytes().all(legal) && !matches!(topic, "." | "..") {
        Ok(())
    } else {
        Err(InvalidName::Topic(excerpt(topic)))
    }
}

/// Keeps an error short when the name came from a large field of an event.
fn excerpt(text: &str) -> String {
    text[..text.floor_char_boundary(300)].to_owned()
}
