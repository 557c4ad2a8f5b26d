//! Gives a tree its types. Where a field is text, `123` and `no` are text too; where it may be
//! anything, only `true`, `false`, `null` and decimal numbers are not.

use std::{fmt::Display, slice};

use serde::de::{
    self, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};

use super::{
    DocumentError, Position, likely_spelling,
    tree::{Content, Node},
};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    message: String,
    /// Set by the innermost node that it passes through.
    at: Option<Position>,
}

impl Mistake {
    pub fn or_at(self, at: Position) -> DocumentError {
        self.at.unwrap_or(at).error(self.message)
    }

    fn unknown(what: &str, word: &str, known: &[&str]) -> Self {
        // Escaped, so that a no-break space shows.
        let (likely, word) = (likely_spelling(word, known), word.escape_debug());
        Self::custom(match likely {
            Some(likely) => format!("unknown {what} `{word}`: did you mean `{likely}`?"),
            None => format!("unknown {what} `{word}`: expected {}", known.join(", ")),
        })
    }
}

impl de::Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        Self { message, at: None }
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("field", field, known)
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, known)
    }
}

impl Node {
    fn place<T>(&self, outcome: Result<T, Mistake>) -> Result<T, Mistake> {
        outcome.map_err(|mistake| Mistake {
            at: mistake.at.or(Some(self.at)),
            ..mistake
        })
    }

    fn expected<T>(&self, what: &str) -> Result<T, Mistake> {
        let found = match &self.content {
            _ if self.is_null() => "nothing",
            Content::Plain(_) | Content::Quoted(_) => "a single value",
            Content::List(_) => "a list",
            Content::Map(_) if what == "text" => {
                "a map: put a value that starts with `{` in quotes"
            }
            Content::Map(_) => "a map",
        };
        let message = format!("expected {what}, found {found}");
        self.place(Err(Mistake::custom(message)))
    }
}

fn visit_plain<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Mistake> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
    let is_decimal = match digits {
        // A postcode, not octal.
        [b'0', b'0'..=b'9', ..] => false,
        [b'0'..=b'9' | b'.', ..] => true,
        _ => false,
    };
    let float = text.parse::<f64>().ok().filter(|_| is_decimal);
    match (text, float) {
        ("true" | "True" | "TRUE", _) => visitor.visit_bool(true),
        ("false" | "False" | "FALSE", _) => visitor.visit_bool(false),
        (_, None) => visitor.visit_str(text),
        _ if let Ok(number) = text.parse() => visitor.visit_u64(number),
        _ if let Ok(number) = text.parse() => visitor.visit_i64(number),
        (_, Some(number)) if number.is_finite() && !digits.iter().all(u8::is_ascii_digit) => {
            visitor.visit_f64(number)
        }
        _ => Err(Mistake::custom(
            "this number does not fit in 64 bits: put it in quotes if it is text",
        )),
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.place(match &self.content {
            _ if self.is_null() => visitor.visit_unit(),
            Content::Plain(text) => visit_plain(text, visitor),
            Content::Quoted(text) => visitor.visit_str(text),
            Content::List(items) => visitor.visit_seq(Items(items.iter())),
            Content::Map(fields) => visitor.visit_map(Fields(fields)),
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.text() {
            Some(text) if !self.is_null() => self.place(visitor.visit_str(text)),
            _ => self.expected("text"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.text().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.expected("true or false"),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.content {
            Content::List(_) => self.deserialize_any(visitor),
            _ => self.expected("a list such as [a, b]"),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match self.content {
            Content::Map(_) => self.deserialize_any(visitor),
            _ => self.expected(&format!("a map of {}", fields.join(", "))),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match self.text() {
            Some(text) => self.place(visitor.visit_enum(text.into_deserializer())),
            None => self.expected(&variants.join(" or ")),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map identifier ignored_any
    }
}

// These place errors themselves, since a type such as `Name` is checked after its node is read.

struct Items<'a>(slice::Iter<'a, Node>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Mistake;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Mistake>
    where
        S: DeserializeSeed<'de>,
    {
        let item = self.0.next();
        item.map(|item| item.place(seed.deserialize(item)))
            .transpose()
    }
}

struct Fields<'a>(&'a [(Node, Node)]);

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Mistake;

    fn next_key_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Mistake>
    where
        S: DeserializeSeed<'de>,
    {
        let Some((key, _)) = self.0.first() else {
            return Ok(None);
        };
        let name = key.text().unwrap_or_default();
        key.place(seed.deserialize(name.into_deserializer()))
            .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mistake> {
        let (_, value) = self.0.split_off_first().expect("a value follows its key");
        value.place(seed.deserialize(value))
    }
}
