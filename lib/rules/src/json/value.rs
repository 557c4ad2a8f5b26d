//! What conditions compare, and how: RFC 9535, section 2.3.5.2.2.

use std::{cmp::Ordering, hash::BuildHasher};

use foldhash::{HashMap, fast::FixedState};

use super::{Json, Kind, Number, Short};

/// A value from an event, a literal or a function.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// What a path gives when the event lacks it.
    Nothing,
    Null,
    Bool(bool),
    Number(Number<'a>),
    Text(&'a str),
    Container(Json<'a>),
}

/// A literal in a condition.
#[derive(Clone, Debug)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Number {
        nearest: f64,
        long: Option<Box<str>>,
    },
    Text(Box<str>),
}

/// `!=` is not here: it is the negation of `==`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

impl<'a> Json<'a> {
    #[inline(always)]
    pub(crate) fn value(self) -> Value<'a> {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::False => Value::Bool(false),
            Kind::True => Value::Bool(true),
            Kind::Number => Value::Number(Number::parse(self.raw())),
            Kind::String | Kind::Escaped => self.as_str().map_or(Value::Nothing, Value::Text),
            Kind::Array | Kind::Object => Value::Container(self),
        }
    }

    /// That of its value, but quicker.
    #[inline(always)]
    pub(crate) fn fingerprint(self) -> u64 {
        match self.as_short() {
            Some(short) => FixedState::default().hash_one(short),
            None => self.value().fingerprint(),
        }
    }
}

impl Value<'_> {
    pub fn count(count: u64) -> Self {
        Self::Number(Number::short(count as f64))
    }

    /// The characters of a string, or the children of a container.
    pub fn length(self) -> Self {
        match self {
            Self::Text(text) => Self::count(text.chars().count() as u64),
            Self::Container(json) => Self::count(json.children().count() as u64),
            _ => Self::Nothing,
        }
    }

    /// The same for equal scalars.
    #[inline]
    pub fn fingerprint(self) -> u64 {
        let hasher = FixedState::default();
        match self {
            Self::Text(text) => Short::of(text)
                .map_or_else(|| hasher.hash_one(text), |short| hasher.hash_one(short)),
            Self::Number(number) => hasher.hash_one(number),
            Self::Bool(truth) => hasher.hash_one(2 + u8::from(truth)),
            Self::Null => hasher.hash_one(1_u8),
            Self::Nothing | Self::Container(_) => 0,
        }
    }

    /// `None` when the two are neither equal nor ordered.
    #[inline]
    fn order(self, other: Value) -> Option<Ordering> {
        let equal = match (self, other) {
            (Self::Number(left), Value::Number(right)) => return Some(left.compare(right)),
            (Self::Text(left), Value::Text(right)) => return Some(left.cmp(right)),
            (Self::Nothing, Value::Nothing) | (Self::Null, Value::Null) => true,
            (Self::Bool(left), Value::Bool(right)) => left == right,
            (Self::Container(left), Value::Container(right)) => deeply_equal(left, right),
            _ => false,
        };
        equal.then_some(Ordering::Equal)
    }
}

impl Scalar {
    /// `text` must be a JSON number.
    pub fn number(text: &str) -> Self {
        let Number { nearest, long } = Number::parse(text);
        let long = long.map(Box::from);
        Self::Number { nearest, long }
    }

    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Number { nearest, long } => Value::Number(Number {
                nearest: *nearest,
                long: long.as_deref(),
            }),
            Self::Text(text) => Value::Text(text),
        }
    }
}

impl Comparison {
    #[inline]
    pub fn holds(self, left: Value, right: Value) -> bool {
        left.order(right).is_some_and(|order| self.accepts(order))
    }

    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }

    /// The comparison that says the same with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Equal => Self::Equal,
            Self::AtLeast => Self::AtMost,
            Self::Greater => Self::Less,
        }
    }
}

/// Takes time in proportion to the smaller side, and no stack.
fn deeply_equal(left: Json, right: Json) -> bool {
    let mut pending = vec![(left, right)];
    while let Some((left, right)) = pending.pop() {
        match (left.kind(), right.kind()) {
            (Kind::Array, Kind::Array) if same_length(left, right) => {
                pending.extend(left.elements().zip(right.elements()));
            }
            (Kind::Object, Kind::Object) if same_length(left, right) => {
                let others: HashMap<_, _> = right.members().collect();
                for (name, value) in left.members() {
                    match others.get(name) {
                        Some(&other) => pending.push((value, other)),
                        None => return false,
                    }
                }
            }
            (Kind::Array | Kind::Object, _) => return false,
            _ if !Comparison::Equal.holds(left.value(), right.value()) => return false,
            _ => {}
        }
    }
    true
}

fn same_length(left: Json, right: Json) -> bool {
    left.children().map(drop).eq(right.children().map(drop))
}
