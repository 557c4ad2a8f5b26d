//! The entries under each hashed key, in one array. A look-up among 100,000 rules then waits for
//! one cache line, where a map of lists would wait for three in a row.

use crate::prefetch;

/// Stands for a hashed key. Two keys that share one only cost a needless evaluation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tag(u32);

const VACANT: Tag = Tag(u32::MAX);
/// For each entry.
const SKETCH_BITS: usize = 16;

/// The tags rise. Each lies at its home, or as soon after it as there is room.
#[derive(Default)]
pub(super) struct Tags {
    cells: Vec<(Tag, u32)>,
    homes: usize,
    /// A bit for each tag. Most that an event has are in no rule, and this tells so from the cache.
    sketch: Box<[u64]>,
}

impl Tag {
    #[inline]
    pub fn of(hash: u64) -> Self {
        Self((hash as u32).min(VACANT.0 - 1))
    }

    #[inline]
    fn in_sketch(self, words: usize) -> (usize, u64) {
        (self.home(words), 1 << (self.0 % 64))
    }

    #[inline]
    fn home(self, homes: usize) -> usize {
        ((u64::from(self.0) * homes as u64) >> 32) as usize
    }
}

impl Tags {
    pub fn new(mut entries: Vec<(Tag, u32)>) -> Self {
        entries.sort_unstable();
        let (mut cells, homes) = (Vec::new(), entries.len() * 2);
        let mut sketch = vec![0; entries.len() * SKETCH_BITS / 64 + 1];
        for entry in entries {
            let (word, bit) = entry.0.in_sketch(sketch.len());
            sketch[word] |= bit;
            cells.resize(cells.len().max(entry.0.home(homes)), (VACANT, 0));
            cells.push(entry);
        }
        cells.resize(cells.len().max(homes), (VACANT, 0));
        cells.shrink_to_fit();
        Self {
            cells,
            homes,
            sketch: sketch.into(),
        }
    }

    #[inline(always)]
    fn may_hold(&self, tag: Tag) -> bool {
        let (word, bit) = tag.in_sketch(self.sketch.len());
        self.sketch[word] & bit != 0
    }

    /// Ahead of [`Tags::narrow`].
    #[inline(always)]
    pub fn prefetch_sketch(&self, tag: Tag) {
        prefetch(&self.sketch[tag.in_sketch(self.sketch.len()).0]);
    }

    /// Leaves out most of the tags that have no entry, and prefetches the entries of the others.
    #[inline(always)]
    pub fn narrow(&self, tags: &mut Vec<Tag>) {
        // Without a branch, which the processor would often guess wrongly.
        let mut kept = 0;
        for place in 0..tags.len() {
            let tag = tags[place];
            tags[kept] = tag;
            kept += usize::from(self.may_hold(tag));
        }
        tags.truncate(kept);
        for tag in tags {
            prefetch(&self.cells[tag.home(self.homes)]);
        }
    }

    /// Gives `found` the entries of the tag.
    #[inline(always)]
    pub fn find(&self, tag: Tag, found: &mut impl FnMut(u32)) {
        let cells = self.cells[tag.home(self.homes)..].iter();
        for &(other, entry) in cells.take_while(|cell| cell.0 <= tag) {
            if other == tag {
                found(entry);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_finds_all_its_entries_and_no_others() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in 1..200 {
            let mut tag = || match rng.u8(..4) {
                0 => Tag::of(rng.u64(..3)),
                1 => Tag::of(u64::MAX - rng.u64(..3)),
                _ => Tag::of(rng.u64(..)),
            };
            let entries = Vec::from_iter((0..size).map(|entry| (tag(), entry)));
            let tags = Tags::new(entries.clone());
            for asked in entries.iter().map(|entry| entry.0).chain([tag(), tag()]) {
                let mut found = Vec::new();
                tags.find(asked, &mut |entry| found.push((asked, entry)));
                assert!(found.is_empty() || tags.may_hold(asked));
                assert!(found.iter().eq(entries.iter().filter(|it| it.0 == asked)));
            }
        }
    }
}
