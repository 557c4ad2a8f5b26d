//! Where a string may stop: a bit for each quote, backslash and control character of a text.
//!
//! They are marked ahead of the scan, with the widest vectors that the processor has. Searching
//! from each string's start instead would make every search wait for the one before it.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const BLOCK: usize = 64;
/// How many bits a word that is read from any byte has left, once it is shifted to its place.
const REACH: usize = 56;

/// The buffer of the bits, reused from one text to the next.
#[derive(Default)]
pub(super) struct Marks(Vec<[u8; 8]>);

/// The lowest bit of each byte comes first. The end of the text is a stop too.
#[derive(Clone, Copy)]
pub(super) struct Stops<'a>(&'a [u8]);

impl Marks {
    pub fn stops_of(&mut self, text: &[u8]) -> Stops<'_> {
        let words = text.len() / BLOCK + 2;
        if self.0.len() < words {
            self.0.resize(words, [0; 8]);
        }
        dispatch!(Level::new(), simd => mark(simd, text, &mut self.0));
        Stops(self.0.as_flattened())
    }
}

impl Stops<'_> {
    /// The first from `at` on, which must not be past the end.
    #[inline(always)]
    pub fn next(self, mut at: usize) -> usize {
        while let Some(word) = self.0.get(at / 8..at / 8 + 8).and_then(<[u8]>::as_array) {
            match u64::from_le_bytes(*word) >> (at % 8) {
                0 => at += REACH,
                found => return at + found.trailing_zeros() as usize,
            }
        }
        at
    }
}

#[inline(always)]
fn mark<S: Simd>(simd: S, text: &[u8], words: &mut [[u8; 8]]) {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    for (word, block) in words.iter_mut().zip(blocks) {
        *word = stops_of(simd, block).to_le_bytes();
    }
    let last = match text.last_chunk() {
        // Reading some bytes twice is quicker than waiting for a copy.
        Some(block) => stops_of(simd, block).unbounded_shr((BLOCK - rest.len()) as u32),
        None => {
            let mut padded = [0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            stops_of(simd, &padded)
        }
    };
    words[blocks.len()] = (last | 1 << rest.len()).to_le_bytes();
}

#[inline(always)]
fn stops_of<S: Simd>(simd: S, block: &[u8; BLOCK]) -> u64 {
    let block = u8x64::from_slice(simd, block);
    (block.simd_eq(b'"') | block.simd_eq(b'\\') | block.simd_lt(b' ')).to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_stop_is_the_one_that_a_plain_search_finds() {
        let (mut rng, mut marks) = (fastrand::Rng::with_seed(1), Marks::default());
        let is_stop = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
        for _ in 0..1000 {
            let (length, one_in) = (rng.usize(..300), 1 << rng.u8(..9));
            let byte = |_| match rng.usize(..one_in) {
                0 => rng.u8(..),
                _ => b'a',
            };
            let text = Vec::from_iter((0..length).map(byte));
            let stops = marks.stops_of(&text);
            for at in 0..=length {
                let plain = text[at..].iter().position(is_stop).unwrap_or(length - at);
                assert_eq!(stops.next(at), at + plain, "from {at} in {text:?}");
            }
        }
    }
}
