//! The names of an object's members, read no further than it takes to tell them apart.

use super::{Json, Kind, Node, Short};

#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    node: &'a Node,
    /// That of its member.
    pub value: Json<'a>,
}

/// A set of names that may hold others too: a bit for each length and first byte.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Initials(u64);

impl<'a> Json<'a> {
    /// Of an object's members, even those that later members replace.
    #[inline(always)]
    pub(crate) fn written_names(self) -> impl Iterator<Item = Name<'a>> {
        let (object, mut next) = (self.node(), self.index as usize + 1);
        let end = if object.kind == Kind::Object {
            object.next
        } else {
            0
        };
        let nodes = &self.scanned.nodes[..end as usize];
        std::iter::from_fn(move || {
            let [node, value] = nodes.get(next..next + 2)?.as_array()?;
            let index = std::mem::replace(&mut next, value.next as usize) as u32 + 1;
            let value = self.at(index);
            Some(Name { node, value })
        })
    }
}

impl<'a> Name<'a> {
    pub fn of(value: Json<'a>) -> Self {
        let node = value.name().node();
        Self { node, value }
    }

    #[inline(always)]
    pub fn as_short(self) -> Option<Short> {
        self.value.short_of(self.node)
    }

    #[inline]
    pub fn is(self, name: &str) -> bool {
        // Most names are told apart by their length, quotes included, without reading them.
        let length = (self.node.end - self.node.start) as usize;
        let may_be = self.node.kind == Kind::Escaped || length == name.len() + 2;
        may_be && self.as_str() == Some(name)
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        self.value.name().as_str()
    }
}

impl Initials {
    pub fn add(&mut self, name: &str) {
        let first = name.bytes().next().unwrap_or(b'"');
        self.0 |= Self::bit(first, name.len() as u32 + 2);
    }

    #[inline(always)]
    pub fn may_hold(self, Name { node, value }: Name) -> bool {
        let first = value.text.as_bytes()[node.start as usize + 1];
        self.0 & Self::bit(first, node.end - node.start) != 0 || node.kind == Kind::Escaped
    }

    /// The length includes the quotes.
    #[inline(always)]
    fn bit(first: u8, length: u32) -> u64 {
        1 << (length.wrapping_mul(9).wrapping_add(first.into()) % 64)
    }
}
