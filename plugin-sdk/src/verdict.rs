//! What a plugin answers.

use std::fmt::Display;

use serde::Serialize;

use crate::{Header, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Pass the event on, byte for byte.
    Keep,
    /// The event is not wanted.
    Drop,
    /// The event is wrong. It becomes a dead letter, unless the step says `on_reject: drop`.
    Reject(String),
    /// Pass these on instead. Emitting nothing is a drop.
    Emit(Vec<Output>),
}

/// An emitted event: the incoming one, with changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Value(Option<Vec<u8>>),
    Key(Option<Vec<u8>>),
    AddHeader(Header),
    /// Removes every header of that name.
    RemoveHeader(String),
    Variable {
        name: String,
        value: String,
    },
}

impl Verdict {
    pub fn keep_if(wanted: bool) -> Self {
        if wanted { Self::Keep } else { Self::Drop }
    }

    pub fn reject(reason: impl Display) -> Self {
        Self::Reject(reason.to_string())
    }
}

impl From<Output> for Verdict {
    fn from(output: Output) -> Self {
        Self::Emit(vec![output])
    }
}

impl FromIterator<Output> for Verdict {
    fn from_iter<I: IntoIterator<Item = Output>>(outputs: I) -> Self {
        Self::Emit(outputs.into_iter().collect())
    }
}

impl Output {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn value(self, value: impl Into<Vec<u8>>) -> Self {
        self.with(Change::Value(Some(value.into())))
    }

    /// Sets the value to the JSON of `value`.
    pub fn serialize(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.value(serde_json::to_vec(value)?))
    }

    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        self.with(Change::Key(Some(key.into())))
    }

    /// Sets a header, in place of any others of that name.
    pub fn header(self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        let header = Header {
            name: name.to_owned(),
            value: Some(value.into()),
        };
        self.without_header(name).with(Change::AddHeader(header))
    }

    pub fn without_header(self, name: &str) -> Self {
        self.with(Change::RemoveHeader(name.to_owned()))
    }

    /// Fills `{var.NAME}` in the rule's templates.
    pub fn variable(self, name: &str, value: impl Display) -> Self {
        let (name, value) = (name.to_owned(), value.to_string());
        self.with(Change::Variable { name, value })
    }

    /// Makes any change, such as `Change::Value(None)` for a tombstone.
    pub fn with(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }
}
