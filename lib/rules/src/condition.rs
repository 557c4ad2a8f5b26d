//! The neutral tree that filters and patterns both become, and that the index takes.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use crate::{
    Mistake, filter,
    json::{Comparison, Scalar},
    path::Step,
    pattern,
    predicate::{Predicate, ScalarSet},
};

/// How deeply a condition's parentheses, filters, functions, maps and lists may nest.
pub(crate) const MAX_NESTING: usize = 256;

/// From this many values of one field, a set is quicker than trying each.
const SET_SIZE: usize = 5;

/// The members of the document that `meta` conditions see.
const META_FIELDS: [&str; 5] = ["topic", "partition", "key", "headers", "timestamp"];

/// Which events a rule wants.
#[derive(Clone, Debug)]
pub struct Condition(pub(crate) Arc<Clause>);

/// Paths start at the event, or within [`Clause::Some`] at the value that is being tried.
#[derive(Clone, Debug)]
pub(crate) enum Clause {
    All(Box<[Clause]>),
    Any(Box<[Clause]>),
    Not(Box<Clause>),
    /// Some value at the path satisfies the predicate.
    Test(Vec<Step>, Arc<Predicate>),
    /// Some one value at the path satisfies all of the clause.
    Some(Vec<Step>, Box<Clause>),
    /// A comparison that is not between one field and a literal.
    Compare(Comparison, Box<[Side<Vec<Step>>; 2]>),
    /// A filter that the other clauses cannot express. Never within [`Clause::Some`].
    Filter(Arc<filter::Expression>),
    /// A clause about the event's metadata, not its value.
    Meta(Box<Clause>),
}

/// One side of a comparison, with a path or with the slot of one.
#[derive(Clone, Debug)]
pub(crate) enum Side<P> {
    Literal(Scalar),
    /// The value at the path, if there is exactly one.
    Value(P),
    /// The same from the event, even within [`Clause::Some`].
    RootValue(P),
    Count(P),
}

impl Condition {
    /// Takes a filter, a pattern or a list of them, about the event's value.
    pub fn parse(written: &Value) -> Result<Self, Mistake> {
        parse(written, 0).map(|clause| Self(Arc::new(clause)))
    }

    /// Takes the same about the event's metadata.
    pub fn parse_meta(written: &Value) -> Result<Self, Mistake> {
        let clause = parse(written, 0)?;
        clause.check_meta()?;
        Ok(Self(Arc::new(Clause::Meta(Box::new(clause)))))
    }

    /// Roughly, the work of indexing it: one for each test, and for each value of a list.
    pub fn weight(&self) -> usize {
        self.0.weight()
    }

    /// With no conditions at all, it matches every event.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let clauses = conditions
            .into_iter()
            .map(|condition| Arc::unwrap_or_clone(condition.0));
        Self(Arc::new(Clause::all(clauses.collect())))
    }
}

fn parse(written: &Value, depth: usize) -> Result<Clause, Mistake> {
    const EMPTY: &str = "the condition is empty; to match every event, leave it out";
    match written {
        _ if depth > MAX_NESTING => Err(Mistake::new(too_deep())),
        Value::String(text) if !text.trim().is_empty() => filter::parse(text).map(filter::lower),
        Value::Object(fields) if !fields.is_empty() => pattern::parse(fields),
        Value::Array(list) if !list.is_empty() => {
            let clauses = list.iter().enumerate().map(|(place, item)| {
                parse(item, depth + 1)
                    .map_err(|mistake| mistake.within(&format!("item {}", place + 1)))
            });
            clauses.collect::<Result<_, _>>().map(Clause::all)
        }
        Value::Bool(_) | Value::Number(_) => Err(Mistake::new(format!(
            "{written} is not a condition; write a filter such as \"$.app == 'shop'\", \
             or a pattern such as {{app: [shop]}}"
        ))),
        _ => Err(Mistake::new(EMPTY)),
    }
}

pub(crate) fn too_deep() -> String {
    format!("the condition nests deeper than the limit of {MAX_NESTING} levels")
}

impl Clause {
    pub fn test(path: Vec<Step>, predicate: Predicate) -> Self {
        Self::Test(path, Arc::new(predicate))
    }

    pub fn all(clauses: Vec<Self>) -> Self {
        let (mut kept, mut denied) = (Vec::new(), Vec::new());
        for clause in clauses {
            match clause {
                Self::All(inner) => kept.extend(inner),
                Self::Not(inner) => denied.push(*inner),
                other => kept.push(other),
            }
        }
        // As one negation, many `!=` on a field become a set.
        if !denied.is_empty() {
            kept.push(Self::any(denied).negated());
        }
        Self::only(kept).unwrap_or_else(Self::All)
    }

    pub fn any(clauses: Vec<Self>) -> Self {
        let flat = clauses.into_iter().flat_map(|clause| match clause {
            Self::Any(inner) => inner.into_vec(),
            other => vec![other],
        });
        Self::only(gather_sets(flat.collect())).unwrap_or_else(Self::Any)
    }

    pub fn some(mut path: Vec<Step>, clause: Self) -> Self {
        match clause {
            Self::Test(rest, predicate) => {
                path.extend_from_slice(&rest);
                Self::Test(path, predicate)
            }
            other => Self::Some(path, Box::new(other)),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    /// Roughly, the work of indexing it.
    pub fn weight(&self) -> usize {
        match self {
            Self::Test(_, predicate) => match &**predicate {
                Predicate::OneOf(set) => set.iter().len(),
                _ => 1,
            },
            _ => 1 + self.parts().iter().map(Self::weight).sum::<usize>(),
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) | Self::Any(parts) => parts,
            Self::Not(part) | Self::Some(_, part) | Self::Meta(part) => std::slice::from_ref(part),
            Self::Test(..) | Self::Compare(..) | Self::Filter(_) => &[],
        }
    }

    fn only(clauses: Vec<Self>) -> Result<Self, Box<[Self]>> {
        let only = <[Self; 1]>::try_from(clauses);
        only.map(|[only]| only).map_err(Vec::into_boxed_slice)
    }

    fn as_equality(&self) -> Option<(&[Step], &Scalar)> {
        match self {
            Self::Test(path, predicate) => match &**predicate {
                Predicate::Compare(Comparison::Equal, scalar) => Some((path, scalar)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Refuses a field that metadata never has.
    fn check_meta(&self) -> Result<(), Mistake> {
        let (Self::Test(path, _) | Self::Some(path, _)) = self else {
            return self.parts().iter().try_for_each(Self::check_meta);
        };
        match path.first() {
            Some(Step::Member(name) | Step::Flattened(name))
                if !META_FIELDS.contains(&name.split('.').next().unwrap_or_default()) =>
            {
                let (name, fields) = (crate::mistake::excerpt(name), META_FIELDS.join(", "));
                Err(Mistake::new(format!(
                    "metadata has no {name:?}; it has {fields}"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Among alternatives, turns each field's many equalities into one look-up in a set.
fn gather_sets(clauses: Vec<Clause>) -> Vec<Clause> {
    if clauses.len() < SET_SIZE {
        return clauses;
    }
    let mut values = HashMap::<_, Vec<_>>::default();
    for (path, scalar) in clauses.iter().filter_map(Clause::as_equality) {
        values.entry(path).or_default().push(scalar);
    }
    values.retain(|_, scalars| scalars.len() >= SET_SIZE);
    let sets = values.iter().map(|(path, scalars)| {
        let mut set = ScalarSet::default();
        scalars
            .iter()
            .for_each(|&scalar| set.insert(scalar.clone()));
        Clause::test(path.to_vec(), Predicate::OneOf(set))
    });
    let in_a_set = |clause: &Clause| {
        let equality = clause.as_equality();
        equality.is_some_and(|(path, _)| values.contains_key(path))
    };
    let others = clauses.iter().filter(|clause| !in_a_set(clause));
    sets.chain(others.cloned()).collect()
}
