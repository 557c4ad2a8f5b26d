//! The parts of a Kafka record that can be copied into its value.

use databus_plugin::{Event, Needs, Result, json::Json};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Metadata {
    Topic,
    Partition,
    Offset,
    Timestamp,
    Key,
    Header(String),
}

impl Metadata {
    pub fn declare(&self, needs: Needs) -> Needs {
        match self {
            Self::Topic => needs.topic(),
            Self::Key => needs.key(),
            Self::Header(_) => needs.headers(),
            Self::Partition | Self::Offset | Self::Timestamp => needs,
        }
    }

    /// Null where the record has none.
    pub fn of<'a>(&self, event: &Event) -> Result<Json<'a>> {
        let text = |bytes: Option<&[u8]>| Json::new(&bytes.map(String::from_utf8_lossy));
        match self {
            Self::Topic => Json::new(event.topic()),
            Self::Partition => Json::new(&event.partition()),
            Self::Offset => Json::new(&event.offset()),
            Self::Timestamp => Json::new(&event.timestamp()),
            Self::Key => text(event.key()),
            Self::Header(name) => text(event.header(name)),
        }
    }
}

impl TryFrom<String> for Metadata {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), text.strip_prefix("header:")) {
            ("topic", _) => Ok(Self::Topic),
            ("partition", _) => Ok(Self::Partition),
            ("offset", _) => Ok(Self::Offset),
            ("timestamp", _) => Ok(Self::Timestamp),
            ("key", _) => Ok(Self::Key),
            (_, Some(name)) => Ok(Self::Header(name.to_owned())),
            _ => Err(format!(
                "{text:?} is not topic, partition, offset, timestamp, key or header:NAME"
            )),
        }
    }
}
