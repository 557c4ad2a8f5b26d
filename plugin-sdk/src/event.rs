//! An event, and the declaration of which parts of it a plugin reads.

use std::fmt::Display;

use serde::Deserialize;

use crate::{
    Result,
    json::{self, Json},
};

/// The parts of each event that a plugin reads. The partition, offset and timestamp always come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub(crate) fields: Vec<String>,
    pub(crate) value: bool,
    pub(crate) key: bool,
    pub(crate) headers: bool,
    pub(crate) topic: bool,
}

impl Needs {
    pub fn new() -> Self {
        Self::default()
    }

    /// A JSONPath that names one place. The router has found it already, so nothing is parsed.
    pub fn field(mut self, path: impl Display) -> Self {
        self.fields.push(path.to_string());
        self
    }

    pub fn value(mut self) -> Self {
        self.value = true;
        self
    }

    pub fn key(mut self) -> Self {
        self.key = true;
        self
    }

    pub fn headers(mut self) -> Self {
        self.headers = true;
        self
    }

    pub fn topic(mut self) -> Self {
        self.topic = true;
        self
    }
}

/// One Kafka record. Reading a part that the plugin's [`Needs`] left out panics, and says so.
pub struct Event<'a> {
    pub(crate) needs: &'a Needs,
    pub(crate) parts: Parts,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Parts {
    /// Their JSON texts, with a NUL between them.
    pub fields: String,
    pub value: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: String,
    pub value: Option<Vec<u8>>,
}

impl Event<'_> {
    /// A declared field. Ask for an `Option` if it may be missing or null.
    pub fn field<'a, T: Deserialize<'a>>(&'a self, path: &str) -> Result<T> {
        let text = self.field_text(path);
        serde_json::from_str(text.unwrap_or("null")).map_err(|error| match text {
            Some(_) => format!("{path}: {}", json::cause(&error)).into(),
            None => format!("{path} is missing").into(),
        })
    }

    /// The JSON text of a declared field, if the event has it.
    #[inline]
    pub fn field_text(&self, path: &str) -> Option<&str> {
        let Some(place) = self.needs.fields.iter().position(|field| field == path) else {
            undeclared(&format!("field({path:?})"))
        };
        let text = match self.needs.fields.len() {
            1 => &self.parts.fields,
            _ => self.parts.fields.split('\0').nth(place)?,
        };
        Some(text).filter(|text| !text.is_empty())
    }

    /// `None` for a tombstone.
    pub fn value(&self) -> Option<&[u8]> {
        check(self.needs.value, "value()");
        self.parts.value.as_deref()
    }

    /// The value, deserialized from JSON.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_slice(self.present_value()?)?)
    }

    /// The value, ready for edits that leave the rest of it exactly as it was.
    pub fn json(&self) -> Result<Json<'_>> {
        Json::parse(self.present_value()?)
    }

    fn present_value(&self) -> Result<&[u8]> {
        Ok(self.value().ok_or("the event has no value")?)
    }

    pub fn key(&self) -> Option<&[u8]> {
        check(self.needs.key, "key()");
        self.parts.key.as_deref()
    }

    /// In their order. Names may repeat.
    pub fn headers(&self) -> &[Header] {
        check(self.needs.headers, "headers()");
        &self.parts.headers
    }

    /// The value of the last header called `name`.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let header = self.headers().iter().rfind(|header| header.name == name);
        header?.value.as_deref()
    }

    pub fn topic(&self) -> &str {
        check(self.needs.topic, "topic()");
        &self.parts.topic
    }

    pub fn partition(&self) -> i32 {
        self.parts.partition
    }

    pub fn offset(&self) -> i64 {
        self.parts.offset
    }

    /// Kafka's timestamp in milliseconds since 1970, if the record has one.
    pub fn timestamp(&self) -> Option<i64> {
        Some(self.parts.timestamp).filter(|timestamp| *timestamp >= 0)
    }
}

fn check(declared: bool, call: &str) {
    if !declared {
        undeclared(call)
    }
}

fn undeclared(call: &str) -> ! {
    panic!("`process` reads a part of the event that was not declared: add .{call} to `needs`")
}
