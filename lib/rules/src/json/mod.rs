//! Values inside a scanned JSON text. Nothing is copied or decoded until it is read.

mod escape;
mod name;
mod names;
mod number;
mod scan;
mod short;
mod stops;
mod value;

use std::{cell::Cell, iter};

use foldhash::{HashMap, HashMapExt};

pub(crate) use self::{
    escape::read_escape,
    name::Name,
    names::Names,
    number::Number,
    scan::is_number,
    short::{Short, StoredShort},
    value::{Comparison, Scalar, Value},
};
pub use scan::{InvalidJson, Scanner};

/// Objects up to this size are searched for repeated names without a hash map.
const FEW_MEMBERS: usize = 16;

/// One value of a scanned text. Of an object's members with the same name, it shows the last.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    text: &'a str,
    scanned: &'a Scanner,
    index: u32,
}

/// In this order, and with a kind of two bytes, the last three fields are written as one word.
#[derive(Default)]
#[repr(C)]
struct Node {
    start: u32,
    end: u32,
    /// The first node that is not inside this one.
    next: u32,
    kind: Kind,
    /// For an object: its members have been searched for repeated names.
    settled: Cell<bool>,
    /// For a member's name: a later member has the same one.
    replaced: Cell<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(u16)]
pub(crate) enum Kind {
    #[default]
    Null,
    False,
    True,
    Number,
    String,
    /// A string with escapes.
    Escaped,
    Array,
    Object,
}

impl<'a> Json<'a> {
    fn root(text: &'a str, scanned: &'a Scanner) -> Self {
        Self {
            text,
            scanned,
            index: 0,
        }
    }

    /// The value as it was written.
    #[inline]
    pub fn raw(self) -> &'a str {
        let node = self.node();
        &self.text[node.start as usize..node.end as usize]
    }

    /// The text of a string.
    #[inline(always)]
    pub fn as_str(self) -> Option<&'a str> {
        let node = self.node();
        match node.kind {
            Kind::String => Some(&self.text[node.start as usize + 1..node.end as usize - 1]),
            Kind::Escaped => self.scanned.unescaped(self.index, self.raw()),
            _ => None,
        }
    }

    /// The same, spared the checks that a `str` takes.
    #[inline(always)]
    pub(crate) fn as_bytes(self) -> Option<&'a [u8]> {
        let node = self.node();
        match node.kind {
            Kind::String => self
                .text
                .as_bytes()
                .get(node.start as usize + 1..node.end as usize - 1),
            Kind::Escaped => self.as_str().map(str::as_bytes),
            _ => None,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        self.node().kind
    }

    /// Identifies the value within its text. Values that start later have higher ones.
    pub(crate) fn index(self) -> u32 {
        self.index
    }

    /// Another value of the same text.
    #[inline]
    pub(crate) fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    /// Whether `other` is this value or lies inside it.
    pub(crate) fn encloses(self, other: Self) -> bool {
        (self.index..self.node().next).contains(&other.index)
    }

    pub(crate) fn member(self, name: &str) -> Option<Self> {
        let named = self.written_names().filter(|written| written.is(name));
        Some(named.last()?.value)
    }

    /// A negative position counts from the end.
    pub(crate) fn element(self, position: i64) -> Option<Self> {
        let from_start = match position {
            0.. => position,
            _ => position + self.elements().count() as i64,
        };
        self.elements().nth(from_start.try_into().ok()?)
    }

    pub(crate) fn elements(self) -> impl Iterator<Item = Self> {
        self.inside(self.kind() == Kind::Array)
    }

    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.settle();
        self.written_members().filter(|(_, value)| value.counts())
    }

    fn written_members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let named = |name: Name<'a>| (name.as_str().unwrap_or_default(), name.value);
        self.written_names().map(named)
    }

    /// The elements of an array, or the values of an object.
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.settle();
        let is_array = self.kind() == Kind::Array;
        self.inside(true)
            .filter(move |child| is_array || child.counts())
    }

    /// This value and all that it holds, in the order of the text.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        let mut open = smallvec::SmallVec::<_, 8>::new();
        open.push(self.children());
        iter::once(self).chain(iter::from_fn(move || {
            loop {
                let Some(value) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                if value.node().next > value.index + 1 {
                    open.push(value.children());
                }
                return Some(value);
            }
        }))
    }

    /// The elements of an array and of the arrays in it. Any other value gives itself.
    #[inline]
    pub(crate) fn flattened(self) -> impl Iterator<Item = Self> {
        let mut rest = self.index..self.node().next;
        iter::from_fn(move || {
            let mut values = rest.by_ref().map(|index| self.at(index));
            let value = values.find(|value| value.kind() != Kind::Array)?;
            rest.start = value.node().next;
            Some(value)
        })
    }

    #[inline]
    fn node(self) -> &'a Node {
        &self.scanned.nodes[self.index as usize]
    }

    /// The name of the member whose value this is.
    #[inline]
    fn name(self) -> Self {
        self.at(self.index - 1)
    }

    fn counts(self) -> bool {
        !self.name().node().replaced.get()
    }

    /// The values written directly inside this one, if `wanted`.
    #[inline]
    fn inside(self, wanted: bool) -> impl Iterator<Item = Self> {
        let names = u32::from(self.kind() == Kind::Object);
        let end = if wanted { self.node().next } else { 0 };
        let mut next = self.index + 1;
        iter::from_fn(move || {
            let value = (next < end).then(|| self.at(next + names))?;
            next = value.node().next;
            Some(value)
        })
    }

    /// Marks the members that later ones replace, the first time that anyone needs to know.
    fn settle(self) {
        if self.kind() != Kind::Object || self.node().settled.replace(true) {
            return;
        }
        let replace = |value: Self| value.name().node().replaced.set(true);
        let members: smallvec::SmallVec<_, FEW_MEMBERS> = self.written_members().collect();
        if members.len() > FEW_MEMBERS {
            let mut latest = HashMap::with_capacity(members.len());
            let earlier = |(name, value)| latest.insert(name, value);
            return members.into_iter().filter_map(earlier).for_each(replace);
        }
        for (place, &(name, value)) in members.iter().enumerate() {
            if members[place + 1..].iter().any(|later| later.0 == name) {
                replace(value);
            }
        }
    }
}

impl Scanner {
    /// The text of the string at `index`, which is written as `raw`.
    #[cold]
    fn unescaped(&self, index: u32, raw: &str) -> Option<&str> {
        let place = self.escaped.binary_search_by_key(&index, |entry| entry.0);
        let decode = || escape::unescape(&raw[1..raw.len() - 1]);
        Some(self.escaped[place.ok()?].1.get_or_init(decode))
    }
}

impl Kind {
    #[inline]
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array | Self::Object)
    }
}
