//! JSONPath filter expressions (RFC 9535), in which `$` and a top-level `@` are the event.

mod advice;
mod cursor;
mod evaluate;
mod lower;
mod outline;
mod parse;
mod query;

use std::sync::Arc;

pub(crate) use self::{lower::lower, outline::operands, parse::parse, query::parse_path};
use crate::{
    json::{Comparison, Scalar},
    regex::Regex,
};

#[derive(Debug)]
pub(crate) enum Expression {
    Or(Vec<Expression>),
    And(Vec<Expression>),
    Not(Box<Expression>),
    Exists(Query),
    Compare(Operand, Comparison, Operand),
    /// `match` or `search` with a literal regex.
    Matches(Operand, Arc<Regex>),
    /// The same with a regex from the event.
    MatchesFound {
        text: Operand,
        regex: Operand,
        whole: bool,
    },
}

#[derive(Debug)]
pub(crate) enum Operand {
    Literal(Scalar),
    /// The only value that a query finds.
    Value(Query),
    Length(Box<Operand>),
    Count(Query),
}

#[derive(Debug)]
pub(crate) struct Query {
    /// Whether it starts with `$`, not `@`.
    absolute: bool,
    segments: Vec<Segment>,
}

#[derive(Debug)]
struct Segment {
    /// Whether it starts with `..`.
    descends: bool,
    selectors: Vec<Selector>,
}

#[derive(Debug)]
enum Selector {
    Name(Box<str>),
    Index(i64),
    Wildcard,
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        step: i64,
    },
    Filter(Box<Expression>),
}
