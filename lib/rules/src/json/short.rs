//! Most names and most texts that rules ask for are short. Packed into one integer, they compare
//! and hash without a loop or a call.

use super::{Json, Kind};

const MAX_LENGTH: usize = 14;

/// The bytes from the lowest up, then zeros, then the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Short(u128);

/// The same at rest, where it leaves a byte for an enum's tag.
#[derive(Clone, Copy)]
pub(crate) struct StoredShort([u8; MAX_LENGTH + 1]);

impl Short {
    /// The first `length` of `bytes`.
    #[inline(always)]
    fn new(bytes: [u8; 16], length: usize) -> Self {
        let text = u128::from_le_bytes(bytes) & ((1 << (8 * length)) - 1);
        Self(text | (length as u128) << (8 * MAX_LENGTH))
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
}

impl Json<'_> {
    /// The text of a string, if it is short.
    #[inline(always)]
    pub(crate) fn as_short(self) -> Option<Short> {
        let node = self.node();
        let start = node.start as usize + 1;
        let length = (node.end as usize).wrapping_sub(start + 1);
        match (node.kind, self.text.as_bytes().get(start..start + 16)) {
            (Kind::String, _) if length > MAX_LENGTH => None,
            (Kind::String, Some(bytes)) => Some(Short::new(bytes.try_into().ok()?, length)),
            (Kind::String | Kind::Escaped, _) => Short::of(self.as_str()?),
            _ => None,
        }
    }
}
