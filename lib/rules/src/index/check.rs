//! What one instruction asks of a value. The commonest predicates are held in place, so that
//! asking follows no pointer.

use std::sync::Arc;

use crate::{
    Json, Wildcard,
    condition::Clause,
    filter::Expression,
    json::{Comparison, Kind, Number, Scalar, StoredShort, Value},
    path::Step,
    predicate::Predicate,
    regex::is_line_starting,
};

pub(super) enum Check {
    Text(StoredShort),
    Start(StoredShort),
    LineStart(StoredShort),
    Number(Comparison, f64),
    Kind(Kind),
    IsScalar,
    Other(Arc<Predicate>),
    Filter(Arc<Expression>),
}

impl Check {
    pub fn of(predicate: &Arc<Predicate>) -> Self {
        let in_place = match &**predicate {
            &Predicate::Compare(
                comparison,
                Scalar::Number {
                    nearest,
                    long: None,
                },
            ) => Some(Self::Number(comparison, nearest)),
            Predicate::Compare(Comparison::Equal, scalar) => match scalar {
                Scalar::Text(text) => StoredShort::of(text).map(Self::Text),
                Scalar::Null => Some(Self::Kind(Kind::Null)),
                Scalar::Bool(true) => Some(Self::Kind(Kind::True)),
                Scalar::Bool(false) => Some(Self::Kind(Kind::False)),
                Scalar::Number { .. } => None,
            },
            Predicate::LineStart(start) => StoredShort::of(start).map(Self::LineStart),
            Predicate::Wildcard(wildcard) => match &wildcard.pieces[..] {
                [start, end] if end.is_empty() => StoredShort::of(start).map(Self::Start),
                _ => None,
            },
            Predicate::IsScalar => Some(Self::IsScalar),
            _ => None,
        };
        in_place.unwrap_or_else(|| Self::Other(predicate.clone()))
    }

    /// The clause that asks it of the values at `path`.
    pub fn clause(&self, path: Vec<Step>) -> Clause {
        let equal = |scalar| Predicate::Compare(Comparison::Equal, scalar);
        let predicate = match *self {
            Self::Text(short) => equal(Scalar::Text(short.text().into())),
            Self::Start(short) => Predicate::Wildcard(Wildcard::of([short.text(), ""])),
            Self::LineStart(short) => Predicate::LineStart(short.text().into()),
            Self::Number(comparison, nearest) => {
                let long = None;
                Predicate::Compare(comparison, Scalar::Number { nearest, long })
            }
            Self::Kind(Kind::Null) => equal(Scalar::Null),
            Self::Kind(kind) => equal(Scalar::Bool(kind == Kind::True)),
            Self::IsScalar => Predicate::IsScalar,
            Self::Other(ref predicate) => return Clause::Test(path, predicate.clone()),
            Self::Filter(ref expression) => return Clause::Filter(expression.clone()),
        };
        Clause::test(path, predicate)
    }

    #[inline(always)]
    pub fn passes(&self, json: Json) -> bool {
        let text = || json.as_bytes();
        match self {
            Self::Text(short) => json.as_short() == Some(short.load()),
            Self::Start(short) => text().is_some_and(|text| text.starts_with(short.bytes())),
            Self::LineStart(short) => {
                text().is_some_and(|text| is_line_starting(text, short.bytes()))
            }
            Self::Number(comparison, number) => {
                json.kind() == Kind::Number
                    && comparison.accepts(Number::parse(json.raw()).compare(Number::short(*number)))
            }
            Self::Kind(kind) => json.kind() == *kind,
            Self::IsScalar => json.kind().is_scalar(),
            Self::Other(predicate) => predicate.holds(json),
            Self::Filter(expression) => expression.holds(json),
        }
    }

    /// The fingerprint of the only value that passes, if there is just one.
    pub fn only_value(&self) -> Option<u64> {
        let value = match self {
            Self::Text(short) => Value::Text(short.text()),
            Self::Number(Comparison::Equal, number) => Value::Number(Number::short(*number)),
            Self::Other(predicate) => match &**predicate {
                Predicate::Compare(Comparison::Equal, scalar) => scalar.value(),
                _ => return None,
            },
            _ => return None,
        };
        Some(value.fingerprint())
    }
}
