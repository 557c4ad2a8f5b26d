//! A JSON value that stays text until an edit has to look inside it.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer, Serialize,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::Result;

/// Always valid JSON. It turns back into bytes with `into`, so `Output::value` takes it.
#[derive(Clone, Debug)]
pub struct Json<'a>(pub(super) Node<'a>);

#[derive(Clone, Debug)]
pub(super) enum Node<'a> {
    Text(Cow<'a, str>),
    Object(Vec<Member<'a>>),
    Array(Vec<Json<'a>>),
}

#[derive(Clone, Debug)]
pub(super) struct Member<'a> {
    /// As it was written, with its quotes.
    pub name: Cow<'a, str>,
    pub value: Json<'a>,
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let not_json = |cause: &dyn fmt::Display| format!("the value is not JSON: {cause}");
        let text = str::from_utf8(bytes).map_err(|error| not_json(&error))?;
        let parsed = match split(text) {
            Some(container) => container.map(Self),
            None => serde_json::from_str::<&RawValue>(text).map(Self::from),
        };
        Ok(parsed.map_err(|error| not_json(&error))?)
    }

    /// The JSON of a string, a number or anything else that serializes.
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Ok(Self(Node::Text(serde_json::to_string(value)?.into())))
    }

    /// Its JSON text.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Node::Text(text) => Cow::Borrowed(text),
            _ => {
                let mut length = 0;
                self.write(&mut |piece| length += piece.len());
                let mut text = String::with_capacity(length);
                self.write(&mut |piece| text.push_str(piece));
                Cow::Owned(text)
            }
        }
    }

    fn write(&self, out: &mut impl FnMut(&str)) {
        match &self.0 {
            Node::Text(text) => out(text),
            Node::Object(members) => {
                out("{");
                for (place, member) in members.iter().enumerate() {
                    if place > 0 {
                        out(",");
                    }
                    out(&member.name);
                    out(":");
                    member.value.write(out);
                }
                out("}");
            }
            Node::Array(elements) => {
                out("[");
                for (place, element) in elements.iter().enumerate() {
                    if place > 0 {
                        out(",");
                    }
                    element.write(out);
                }
                out("]");
            }
        }
    }

    /// Takes an object or an array apart, one level deep.
    pub(super) fn open(&mut self) -> &mut Node<'a> {
        let container = match &self.0 {
            Node::Text(Cow::Borrowed(text)) => split(text),
            Node::Text(Cow::Owned(text)) => split(text).map(|split| split.map(Node::into_owned)),
            _ => None,
        };
        if let Some(container) = container {
            self.0 = container.expect("a `Json` holds valid JSON");
        }
        &mut self.0
    }
}

/// The contents of `text`, if it is a JSON string.
pub fn unquote(text: &str) -> Option<Cow<'_, str>> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') {
        serde_json::from_str(text).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inside))
    }
}

/// `None` if `text` is not an object or an array.
fn split(text: &str) -> Option<serde_json::Result<Node<'_>>> {
    text.trim_ascii_start().starts_with(['{', '[']).then(|| {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let container = deserializer.deserialize_any(Split)?;
        deserializer.end().map(|()| container)
    })
}

struct Split;

impl<'a> Visitor<'a> for Split {
    type Value = Node<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Node<'a>, A::Error> {
        let mut members = Vec::new();
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let (name, value) = (name.get().into(), value.into());
            members.push(Member { name, value });
        }
        Ok(Node::Object(members))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Node<'a>, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = seq.next_element::<&RawValue>()? {
            elements.push(element.into());
        }
        Ok(Node::Array(elements))
    }
}

impl Node<'_> {
    fn into_owned(self) -> Node<'static> {
        let json = |Json(node): Json| Json(node.into_owned());
        let member = |Member { name, value }| Member {
            name: Cow::Owned(name.into_owned()),
            value: json(value),
        };
        match self {
            Self::Text(text) => Node::Text(Cow::Owned(text.into_owned())),
            Self::Object(members) => Node::Object(members.into_iter().map(member).collect()),
            Self::Array(elements) => Node::Array(elements.into_iter().map(json).collect()),
        }
    }
}

impl Member<'_> {
    pub fn is_called(&self, name: &str) -> bool {
        let written = &self.name.as_bytes()[1..self.name.len() - 1];
        // An escape is always longer than what it stands for.
        match written.len().checked_sub(name.len()) {
            None => false,
            Some(0) => written == name.as_bytes() && !written.contains(&b'\\'),
            Some(_) => written.contains(&b'\\') && unquote(&self.name).is_some_and(|n| n == name),
        }
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(Node::Text(Cow::Borrowed(raw.get())))
    }
}

impl From<Json<'_>> for Vec<u8> {
    fn from(json: Json) -> Self {
        json.text().into_owned().into_bytes()
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}
