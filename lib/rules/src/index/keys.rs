//! What a condition needs from an event, in forms that can be looked up.
//!
//! A key may admit more than its condition does, but never less: every candidate is evaluated.

use std::{
    hash::{BuildHasher, Hasher},
    net::IpAddr,
};

use foldhash::{HashMap, fast::FixedState};
use smallvec::SmallVec;

use super::{
    paths::Paths,
    slots::{META, Slot, VALUE},
};
use crate::{
    Json, Wildcard,
    condition::Clause,
    json::{Comparison, Kind, Number, Scalar},
    path::Step,
    predicate::Predicate,
    wildcard::fold_case,
};

/// How many ways to file a set of alternatives are offered.
const MAX_CHOICES: usize = 4;
/// How much of a text is searched for inside values. The rest adds little.
const MAX_INSIDE: usize = 64;

/// The condition cannot hold unless the event has one of these keys.
pub(super) type Need = [(Slot, Key)];

/// Those of many rules, in one array. A list for each would take three times the memory.
#[derive(Default)]
pub(super) struct Needs {
    keys: Vec<(Slot, Key)>,
    /// How many keys each need has.
    lengths: Vec<u32>,
    /// How many needs each rule has.
    counts: Vec<u32>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// The hash of a view of the value.
    Hashed(View, u64),
    /// A string holds these bytes.
    Inside(Box<[u8]>),
    /// The value lies within these bounds, both included.
    Between(Scale, Box<[u128; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum View {
    /// Any value at all.
    Presence,
    Scalar,
    Text {
        part: Part,
        folded: bool,
    },
}

/// Lengths are in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    Whole,
    Start(u32),
    End(u32),
}

/// A way to place values on one line that keeps their order, though some may share a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Scale {
    Number,
    Text,
    Address,
}

impl crate::Condition {
    /// Whether the index can pass over the events that do not match. If not, it is evaluated on
    /// every event, or on every one that has some field.
    pub fn is_indexed(&self) -> bool {
        let by_value = |need: &Vec<(_, _)>| need.iter().all(|(_, key)| *key != PRESENCE);
        match &*self.0 {
            Clause::All(parts) if parts.is_empty() => true,
            Clause::Test(_, predicate) if matches!(**predicate, Predicate::Exists) => true,
            clause => needs(clause, VALUE, &mut Paths::new()).iter().any(by_value),
        }
    }
}

impl Needs {
    /// Those of the next rule.
    pub fn add(&mut self, clause: &Clause, paths: &mut Paths) {
        let needs = needs(clause, VALUE, paths);
        self.counts.push(needs.len() as u32);
        for need in needs {
            self.lengths.push(need.len() as u32);
            self.keys.extend(need);
        }
    }

    pub fn by_rule(&self) -> impl Iterator<Item = SmallVec<&Need, 2>> {
        let mut keys = &self.keys[..];
        let lengths = self.lengths.iter();
        let mut needs = lengths.filter_map(move |&length| keys.split_off(..length as usize));
        (self.counts.iter()).map(move |&count| needs.by_ref().take(count as usize).collect())
    }
}

/// Everything that `clause` is known to need, when its paths start at `from`.
fn needs(clause: &Clause, from: Slot, paths: &mut Paths) -> Vec<Vec<(Slot, Key)>> {
    match clause {
        Clause::All(parts) => needs_of_all(parts, from, paths),
        Clause::Any(parts) => {
            let branches: Vec<_> = parts.iter().map(|part| needs(part, from, paths)).collect();
            if branches.iter().any(Vec::is_empty) {
                return Vec::new();
            }
            // Any one need of each branch will do. Branches tend to be alike, so the first needs
            // go together, and the second, and so on.
            let most = branches.iter().map(Vec::len).max().unwrap_or(0);
            let together = |place: usize| {
                let picked = branches.iter().map(|needs| &needs[place % needs.len()]);
                picked.flatten().cloned().collect()
            };
            (0..most.min(MAX_CHOICES)).map(together).collect()
        }
        Clause::Test(path, predicate) => {
            let slot = paths.slot(from, path);
            let mut choices = keys(predicate);
            choices.retain(|keys| !keys.is_empty());
            if choices.is_empty() {
                choices.push(vec![PRESENCE]);
            }
            let at_slot = |keys: Vec<Key>| keys.into_iter().map(|key| (slot, key)).collect();
            choices.into_iter().map(at_slot).collect()
        }
        Clause::Some(path, part) => {
            let slot = paths.slot(from, path);
            let inner = needs(part, slot, paths);
            if inner.is_empty() {
                vec![vec![(slot, PRESENCE)]]
            } else {
                inner
            }
        }
        Clause::Meta(part) => needs(part, META, paths),
        Clause::Not(_) | Clause::Compare(..) | Clause::Filter(_) => Vec::new(),
    }
}

/// Joins the bounds that several comparisons put on the same single value.
fn needs_of_all(parts: &[Clause], from: Slot, paths: &mut Paths) -> Vec<Vec<(Slot, Key)>> {
    let mut all = Vec::new();
    let mut ranges = HashMap::<_, [u128; 2]>::default();
    for part in parts {
        let needs = needs(part, from, paths);
        if let (Clause::Test(path, _), [need]) = (part, &needs[..])
            && let [(slot, Key::Between(scale, bounds))] = &need[..]
            && path.iter().all(Step::is_single)
        {
            let [low, high] = ranges.entry((*slot, *scale)).or_insert(**bounds);
            (*low, *high) = (bounds[0].max(*low), bounds[1].min(*high));
        } else {
            all.extend(needs);
        }
    }
    let range = |((slot, scale), bounds)| vec![(slot, Key::Between(scale, Box::new(bounds)))];
    all.extend(ranges.into_iter().map(range));
    all
}

const PRESENCE: Key = Key::Hashed(View::Presence, 0);

/// Lists of keys. A value that satisfies `predicate` has a key of each list that is not empty.
fn keys(predicate: &Predicate) -> Vec<Vec<Key>> {
    let equal = |scalar: &Scalar| Key::Hashed(View::Scalar, scalar.value().fingerprint());
    let only = match predicate {
        Predicate::Exists | Predicate::IsScalar | Predicate::Length(..) => return Vec::new(),
        Predicate::OneOf(set) => return vec![set.iter().map(equal).collect()],
        Predicate::Wildcard(wildcard) => return wildcard_keys(wildcard, false),
        Predicate::WildcardIgnoringCase(wildcard) => return wildcard_keys(wildcard, true),
        Predicate::Regex(regex) => {
            let literals = &regex.literals;
            return vec![
                literals
                    .starts
                    .iter()
                    .map(|text| text_key(Part::Start, text, false))
                    .collect(),
                literals
                    .ends
                    .iter()
                    .map(|text| text_key(Part::End, text, false))
                    .collect(),
                literals
                    .insides
                    .iter()
                    .map(|text| inside_key(text))
                    .collect(),
            ];
        }
        Predicate::LineStart(start) => text_key(Part::Start, start.as_bytes(), false),
        Predicate::InNetwork(network) => {
            let bounds = [network.network(), network.broadcast()].map(address_place);
            Key::Between(Scale::Address, Box::new(bounds))
        }
        Predicate::Compare(Comparison::Equal, scalar) => equal(scalar),
        Predicate::Compare(comparison, scalar) => match scalar {
            Scalar::Number { nearest, .. } => {
                beyond(Scale::Number, *comparison, number_place(*nearest))
            }
            Scalar::Text(text) => beyond(Scale::Text, *comparison, text_place(text)),
            Scalar::Null | Scalar::Bool(_) => equal(scalar),
        },
    };
    vec![vec![only]]
}

fn wildcard_keys(wildcard: &Wildcard, folded: bool) -> Vec<Vec<Key>> {
    let [first, middle @ .., last] = &wildcard.pieces[..] else {
        return vec![vec![text_key(
            |_| Part::Whole,
            wildcard.pieces[0].as_bytes(),
            folded,
        )]];
    };
    let longest = middle.iter().max_by_key(|piece| piece.len());
    let inside = longest.filter(|piece| !folded && !piece.is_empty());
    let keys = [
        (!first.is_empty()).then(|| text_key(Part::Start, first.as_bytes(), folded)),
        (!last.is_empty()).then(|| text_key(Part::End, last.as_bytes(), folded)),
        inside.map(|piece| inside_key(piece.as_bytes())),
    ];
    keys.into_iter().map(Vec::from_iter).collect()
}

fn text_key(part: fn(u32) -> Part, text: &[u8], folded: bool) -> Key {
    let part = part(text.len() as u32);
    Key::Hashed(View::Text { part, folded }, hash_bytes(text))
}

fn inside_key(text: &[u8]) -> Key {
    Key::Inside(text[..text.len().min(MAX_INSIDE)].into())
}

fn beyond(scale: Scale, comparison: Comparison, place: u128) -> Key {
    let bounds = match comparison {
        Comparison::Less | Comparison::AtMost => [0, place],
        _ => [place, u128::MAX],
    };
    Key::Between(scale, Box::new(bounds))
}

impl View {
    /// The hash that a key with this view must have to admit `json`.
    #[inline(always)]
    pub fn hash_of(self, json: Json) -> Option<u64> {
        match self {
            Self::Presence => Some(0),
            Self::Scalar => Some(json.fingerprint()),
            Self::Text {
                part,
                folded: false,
            } => part.hash_of(json.as_bytes()?),
            Self::Text { part, folded: true } => part.hash_of(fold_case(json.as_str()?).as_bytes()),
        }
    }
}

impl Part {
    #[inline(always)]
    fn hash_of(self, text: &[u8]) -> Option<u64> {
        Some(hash_bytes(match self {
            Self::Whole => text,
            Self::Start(length) => text.get(..length as usize)?,
            Self::End(length) => &text[text.len().checked_sub(length as usize)?..],
        }))
    }
}

impl Scale {
    #[inline(always)]
    pub fn place_of(self, json: Json) -> Option<u128> {
        match self {
            Self::Number if json.kind() != Kind::Number => None,
            Self::Number => Some(number_place(Number::parse(json.raw()).nearest)),
            Self::Text => json.as_str().map(text_place),
            Self::Address => json.as_str()?.parse().ok().map(address_place),
        }
    }
}

#[inline]
fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

fn number_place(number: f64) -> u128 {
    let bits = number.to_bits();
    u128::from(if number < 0.0 { !bits } else { bits | 1 << 63 })
}

fn text_place(text: &str) -> u128 {
    let byte = |place| text.as_bytes().get(place).copied().unwrap_or(0);
    u128::from_be_bytes(std::array::from_fn(byte))
}

fn address_place(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
