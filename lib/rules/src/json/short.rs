//! Most names and most texts that rules ask for are short. Packed into one integer, they compare
//! and hash without a loop or a call.

use std::hint::cold_path;

use super::{Json, Kind, Node, Scanner};

const MAX_LENGTH: usize = 14;

/// For each length: the bits that the text takes, and the length in its place.
static SHAPES: [[u128; 2]; MAX_LENGTH + 1] = {
    let (mut shapes, mut length) = ([[0; 2]; _], 0);
    while length <= MAX_LENGTH {
        shapes[length] = [
            (1 << (8 * length)) - 1,
            (length as u128) << (8 * MAX_LENGTH),
        ];
        length += 1;
    }
    shapes
};

/// The bytes from the lowest up, then zeros, then the length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Short(u128);

/// The same at rest, where it leaves a byte for an enum's tag.
#[derive(Clone, Copy)]
pub(crate) struct StoredShort([u8; MAX_LENGTH + 1]);

impl Short {
    /// Of a value that is no short text.
    pub const NONE: Self = Self(u128::MAX);
    /// Of a value that has not been read yet.
    pub const UNKNOWN: Self = Self(u128::MAX << 127);

    /// The first `length` of `bytes`.
    #[inline(always)]
    fn new(bytes: [u8; 16], length: usize) -> Self {
        let [kept, length] = SHAPES[length];
        Self(u128::from_le_bytes(bytes) & kept | length)
    }

    pub fn of(text: &str) -> Option<Self> {
        Some(StoredShort::of(text)?.load())
    }
}

impl StoredShort {
    pub fn of(text: &str) -> Option<Self> {
        let mut stored = [0; MAX_LENGTH + 1];
        let (bytes, length) = stored.split_at_mut(MAX_LENGTH);
        bytes
            .get_mut(..text.len())?
            .copy_from_slice(text.as_bytes());
        length[0] = text.len() as u8;
        Some(Self(stored))
    }

    #[inline(always)]
    pub fn load(&self) -> Short {
        let word = |bytes: Option<&[u8; 8]>| bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let (low, high) = (word(self.0.first_chunk()), word(self.0.last_chunk()) >> 8);
        Short(u128::from(high) << 64 | u128::from(low))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0[..usize::from(self.0[MAX_LENGTH])]
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("it was made of a text")
    }
}

impl Json<'_> {
    /// The text of a string, if it is short.
    #[inline(always)]
    pub(crate) fn as_short(self) -> Option<Short> {
        self.short_of(self.node())
    }

    /// The same for a node of this text.
    #[inline(always)]
    pub(super) fn short_of(self, node: &Node) -> Option<Short> {
        let start = node.start as usize + 1;
        let length = (node.end as usize).wrapping_sub(start + 1);
        if node.kind == Kind::String {
            if length > MAX_LENGTH {
                return None;
            }
            if let Some(bytes) = self.text.as_bytes().get(start..start + 16) {
                return Some(Short::new(*bytes.as_array()?, length));
            }
        } else if node.kind != Kind::Escaped {
            return None;
        }
        cold_path();
        Some(self.scanned.unusual_short(self.text, node)).filter(|&it| it != Short::NONE)
    }
}

impl Scanner {
    /// For a string with escapes, or a short one near the end of the text.
    #[inline(never)]
    fn unusual_short(&self, text: &str, string: &Node) -> Short {
        let (start, end) = (string.start as usize + 1, string.end as usize - 1);
        if let (Kind::String, Some(&last)) = (string.kind, text.as_bytes().last_chunk()) {
            let from_start = u128::from_le_bytes(last) >> (8 * (start + 16 - text.len()));
            return Short::new(from_start.to_le_bytes(), end - start);
        }
        let string = Json::root(text, self).at(string.next - 1);
        string.as_str().and_then(Short::of).unwrap_or(Short::NONE)
    }
}
