//! A Kafka record, to send or as it was read.

use std::fmt;

use rdkafka::message::{BorrowedMessage, Headers, Message};
use serde_json::Value;

#[derive(Clone, Default, PartialEq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// Left out, it is the time of sending.
    pub timestamp: Option<i64>,
    pub partition: i32,
    /// Ignored when sending.
    pub offset: i64,
}

impl Record {
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::default()
        }
    }

    pub fn keyed(self, key: impl Into<Vec<u8>>) -> Self {
        Self {
            key: Some(key.into()),
            ..self
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default()).into_owned()
    }

    pub fn json(&self) -> Value {
        let parsed = serde_json::from_slice(self.value.as_deref().unwrap_or_default());
        parsed.unwrap_or_else(|error| panic!("{self:?} is not JSON: {error}"))
    }

    /// The value of the last header called `name`.
    pub fn header(&self, name: &str) -> Option<String> {
        let (_, value) = self.headers.iter().rfind(|(other, _)| other == name)?;
        Some(String::from_utf8_lossy(value.as_deref()?).into_owned())
    }
}

impl From<&str> for Record {
    fn from(value: &str) -> Self {
        Self::new(value)
    }
}

impl From<Value> for Record {
    fn from(value: Value) -> Self {
        Self::new(value.to_string())
    }
}

impl From<&BorrowedMessage<'_>> for Record {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        let headers = headers.map(|header| (header.key.into(), header.value.map(Vec::from)));
        Self {
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.collect(),
            timestamp: message.timestamp().to_millis(),
            partition: message.partition(),
            offset: message.offset(),
        }
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |bytes: &Option<Vec<u8>>| match bytes {
            Some(bytes) => format!("'{:.200}'", bytes.escape_ascii().to_string()),
            None => "null".to_owned(),
        };
        write!(f, "[{}]@{} ", self.partition, self.offset)?;
        write!(f, "at {:?} ", self.timestamp)?;
        write!(f, "{} = {}", show(&self.key), show(&self.value))?;
        for (name, value) in &self.headers {
            write!(f, " {name:?}: {}", show(value))?;
        }
        Ok(())
    }
}
