//! What a plugin decided about an event.

use std::collections::HashMap;

use databus_model::{Event, Headers};

use crate::{
    Fault, Limits,
    abi::{self, Change},
    error::clip,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Keep,
    Drop,
    Reject(String),
    /// Never empty: emitting nothing is a drop.
    Emit(Vec<Emitted>),
}

/// How an emitted event differs from the incoming one. `None` is unchanged; `Some(None)` is null.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Emitted {
    pub key: Option<Option<Vec<u8>>>,
    pub value: Option<Option<Vec<u8>>>,
    /// All of its headers, for [`Headers::from_packed`].
    pub headers: Option<Vec<u8>>,
    /// Names and values. Of two with one name the last counts.
    pub variables: Vec<(String, String)>,
}

impl Verdict {
    #[inline]
    pub(crate) fn new(answer: abi::Verdict, event: &Event, limits: &Limits) -> Result<Self, Fault> {
        Ok(match answer {
            abi::Verdict::Keep => Self::Keep,
            abi::Verdict::Drop => Self::Drop,
            abi::Verdict::Reject(reason) => Self::Reject(clip(&reason)),
            abi::Verdict::Emit(outputs) if outputs.is_empty() => Self::Drop,
            abi::Verdict::Emit(outputs) => Self::Emit(emit(outputs, event, limits)?),
        })
    }
}

fn emit(outputs: Vec<Vec<Change>>, event: &Event, limits: &Limits) -> Result<Vec<Emitted>, Fault> {
    if outputs.len() > limits.output_events {
        return Err(Fault::output(limits));
    }
    let mut room = limits.output_bytes;
    let within_limit = |changes| {
        let emitted = Emitted::new(changes, event.headers);
        let left = room.checked_sub(emitted.size(event));
        room = left.ok_or_else(|| Fault::output(limits))?;
        Ok(emitted)
    };
    outputs.into_iter().map(within_limit).collect()
}

impl Emitted {
    /// The event that was emitted for `incoming`.
    pub fn apply<'a>(&'a self, incoming: &Event<'a>) -> Event<'a> {
        let headers = self.headers.as_deref();
        Event {
            key: self.key.as_ref().map_or(incoming.key, Option::as_deref),
            value: self.value.as_ref().map_or(incoming.value, Option::as_deref),
            headers: headers.map_or(incoming.headers, Headers::from_packed),
            ..*incoming
        }
    }

    fn new(changes: Vec<Change>, incoming: Headers) -> Self {
        let mut emitted = Self::default();
        let mut added = Vec::new();
        // For each name, how many headers had been added when it was last removed.
        let mut removed = HashMap::new();
        for change in changes {
            match change {
                Change::Value(value) => emitted.value = Some(value),
                Change::Key(key) => emitted.key = Some(key),
                Change::AddHeader(header) => added.push(header),
                Change::RemoveHeader(name) => _ = removed.insert(name.into_bytes(), added.len()),
                Change::Variable(set) => emitted.variables.push((set.name, set.value)),
            }
        }
        if added.is_empty() && removed.is_empty() {
            return emitted;
        }
        let packed = emitted.headers.insert(Vec::new());
        for (name, value) in incoming.iter() {
            if !removed.contains_key(name) {
                Headers::pack(packed, name, value);
            }
        }
        for (place, header) in added.iter().enumerate() {
            let name = header.name.as_bytes();
            if removed.get(name).is_none_or(|&before| place >= before) {
                Headers::pack(packed, name, header.value.as_deref());
            }
        }
        emitted
    }

    /// In bytes, counting the parts that it leaves unchanged.
    pub fn size(&self, incoming: &Event) -> usize {
        let event = self.apply(incoming);
        let parts = [event.key, event.value, Some(event.headers.packed())];
        let parts = parts.into_iter().flatten().map(<[u8]>::len);
        let variables = self.variables.iter();
        let variables = variables.map(|(name, value)| name.len() + value.len());
        parts.chain(variables).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(name: &str, value: &str) -> Change {
        let (name, value) = (name.into(), Some(value.into()));
        Change::AddHeader(abi::Header { name, value })
    }

    #[test]
    fn header_changes_apply_in_order_and_leave_the_other_headers_alone() {
        let mut incoming = Vec::new();
        Headers::pack(&mut incoming, b"a", Some(b"1"));
        Headers::pack(&mut incoming, b"\xff", None);
        Headers::pack(&mut incoming, b"a", Some(b"2"));
        let remove = Change::RemoveHeader("a".into());
        let changes = vec![add("a", "3"), add("b", "4"), remove, add("a", "5")];

        let packed = Emitted::new(changes, Headers::from_packed(&incoming)).headers;

        let mut expected = Vec::new();
        Headers::pack(&mut expected, b"\xff", None);
        Headers::pack(&mut expected, b"b", Some(b"4"));
        Headers::pack(&mut expected, b"a", Some(b"5"));
        assert_eq!(packed, Some(expected));
    }
}
