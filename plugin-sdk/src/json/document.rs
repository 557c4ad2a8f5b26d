//! A JSON value that stays text until an edit has to look inside it.

use std::{borrow::Cow, fmt};

use serde::{Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::split::split;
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
    pub name: Name<'a>,
    pub value: Json<'a>,
}

#[derive(Clone, Debug)]
pub(super) struct Name<'a> {
    /// As it was written, with its quotes.
    text: Cow<'a, str>,
    has_escapes: bool,
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let not_json = |cause: &dyn fmt::Display| format!("the value is not JSON: {cause}");
        let text = str::from_utf8(bytes).map_err(|error| not_json(&error))?;
        split(text).map(Self).ok_or_else(|| {
            let flaw = serde_json::from_str::<IgnoredAny>(text).err();
            not_json(&flaw.map(|flaw| flaw.to_string()).unwrap_or_default()).into()
        })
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
                    out(&member.name.text);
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
        if let Node::Text(text) = &self.0
            && text.starts_with(['{', '['])
        {
            let container = match text {
                Cow::Borrowed(text) => split(text),
                Cow::Owned(text) => split(text).map(Node::into_owned),
            };
            self.0 = container.expect("a `Json` holds valid JSON");
        }
        &mut self.0
    }
}

/// The contents of `text`, if it is a JSON string.
pub fn unquote(text: &str) -> Option<Cow<'_, str>> {
    let inside = text.strip_circumfix('"', '"')?;
    if inside.contains('\\') {
        serde_json::from_str(text).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inside))
    }
}

impl Node<'_> {
    fn into_owned(self) -> Node<'static> {
        let json = |Json(node): Json| Json(node.into_owned());
        let member = |Member { name, value }| Member {
            name: Name::new(name.text.into_owned()),
            value: json(value),
        };
        match self {
            Self::Text(text) => Node::Text(Cow::Owned(text.into_owned())),
            Self::Object(members) => Node::Object(members.into_iter().map(member).collect()),
            Self::Array(elements) => Node::Array(elements.into_iter().map(json).collect()),
        }
    }
}

impl<'a> Name<'a> {
    /// `text` is a JSON string.
    #[inline]
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let has_escapes = text.bytes().any(|byte| byte == b'\\');
        Self { text, has_escapes }
    }
}

impl Member<'_> {
    #[inline]
    pub fn is_called(&self, name: &str) -> bool {
        let Name { text, has_escapes } = &self.name;
        match has_escapes {
            true => unquote(text).is_some_and(|unescaped| unescaped == name),
            false => text.as_bytes()[1..text.len() - 1] == *name.as_bytes(),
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
