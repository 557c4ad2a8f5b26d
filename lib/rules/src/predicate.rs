//! The questions that a condition can ask about one value.

use std::{net::IpAddr, sync::Arc};

use hashbrown::HashTable;
use ipnet::IpNet;

use crate::{
    Json, Wildcard,
    json::{Comparison, Scalar, Value},
    regex::{Regex, is_line_starting},
    wildcard::fold_case,
};

#[derive(Debug)]
pub(crate) enum Predicate {
    Exists,
    IsScalar,
    Compare(Comparison, Scalar),
    OneOf(ScalarSet),
    Length(Comparison, Scalar),
    Regex(Arc<Regex>),
    /// The regex `TEXT.*` on a whole string, which is the commonest of all.
    LineStart(Box<str>),
    Wildcard(Wildcard),
    /// Its pieces have their case folded.
    WildcardIgnoringCase(Wildcard),
    InNetwork(IpNet),
}

#[derive(Debug, Default)]
pub(crate) struct ScalarSet(HashTable<Scalar>);

impl Predicate {
    pub fn matching(regex: &Arc<Regex>) -> Self {
        let start = regex.line_start.clone();
        start.map_or_else(|| Self::Regex(regex.clone()), Self::LineStart)
    }

    pub fn holds(&self, json: Json) -> bool {
        let text = || json.as_str();
        match self {
            Self::Exists => true,
            Self::IsScalar => json.kind().is_scalar(),
            Self::Compare(comparison, scalar) => comparison.holds(json.value(), scalar.value()),
            Self::OneOf(set) => set.contains(json.value()),
            Self::Length(comparison, scalar) => {
                comparison.holds(json.value().length(), scalar.value())
            }
            Self::Regex(regex) => text().is_some_and(|text| regex.matches(text)),
            Self::LineStart(start) => {
                (json.as_bytes()).is_some_and(|text| is_line_starting(text, start.as_bytes()))
            }
            Self::Wildcard(wildcard) => text().is_some_and(|text| wildcard.matches(text)),
            Self::WildcardIgnoringCase(wildcard) => {
                text().is_some_and(|text| wildcard.matches(&fold_case(text)))
            }
            Self::InNetwork(network) => {
                let address = text().and_then(|text| text.parse::<IpAddr>().ok());
                address.is_some_and(|address| network.contains(&address))
            }
        }
    }
}

impl ScalarSet {
    pub fn insert(&mut self, scalar: Scalar) {
        let hash = |scalar: &Scalar| scalar.value().fingerprint();
        if !self.contains(scalar.value()) {
            self.0.insert_unique(hash(&scalar), scalar, hash);
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Scalar> {
        self.0.iter()
    }

    fn contains(&self, value: Value) -> bool {
        let equal = |scalar: &Scalar| Comparison::Equal.holds(value, scalar.value());
        self.0.find(value.fingerprint(), equal).is_some()
    }
}
