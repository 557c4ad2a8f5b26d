//! Avro schemas, compiled to a flat list of types, and the values written with them.

mod decimal;
mod from_json;
mod original;
mod parse;
mod reader;
mod resolve;
mod to_json;

use crate::json::Literal;

pub use self::{decimal::unscaled, reader::Reader};
pub(crate) use self::{from_json::write_bytes, to_json::json_limit};

/// How deeply a value may nest. Only a recursive schema gets near it.
const MAX_DEPTH: usize = 200;

#[derive(Debug)]
pub struct Schema {
    types: Vec<Type>,
    pub root: TypeId,
    /// As JSON that stands alone: the types that it takes from other schemas are written out.
    pub text: String,
    /// Of the text.
    pub fingerprint: u64,
}

/// A type's place in its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(usize);

#[derive(Debug)]
pub enum Type {
    Null,
    Boolean,
    Int(Meaning),
    Long(Meaning),
    Float,
    Double,
    String,
    Bytes(Meaning),
    Fixed(Named, usize, Meaning),
    Enum(Named, Enum),
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record(Named, Vec<Field>),
}

/// A logical type. One that is unknown, or wrong for its type, is plain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Plain,
    Date,
    /// Of the day.
    Time(Unit),
    Timestamp(Unit),
    LocalTimestamp(Unit),
    Decimal {
        precision: usize,
        scale: usize,
    },
    /// Each value has a scale of its own.
    BigDecimal,
    Uuid,
    Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

#[derive(Debug, Default)]
pub struct Named {
    pub name: String,
    pub aliases: Vec<String>,
}

#[derive(Debug)]
pub struct Enum {
    pub symbols: Vec<String>,
    /// Whether it reads symbols that it does not have.
    pub has_default: bool,
    quoted: Vec<Literal>,
}

#[derive(Debug)]
pub struct Field {
    pub named: Named,
    pub kind: TypeId,
    pub default: Option<serde_json::Value>,
    member: Literal,
}

impl std::ops::Index<TypeId> for Schema {
    type Output = Type;

    #[inline(always)]
    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl Unit {
    pub fn in_a_second(self) -> i64 {
        match self {
            Self::Millis => 1_000,
            Self::Micros => 1_000_000,
            Self::Nanos => 1_000_000_000,
        }
    }
}
