//! The entries under each hashed key, in one array. A look-up among 100,000 rules then waits for
//! one cache line, where a map of lists would wait for three in a row.

use std::hint::black_box;

/// Stands for a hashed key. Two keys that share one only cost a needless evaluation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tag(u32);

const VACANT: Tag = Tag(u32::MAX);

/// The tags rise. Each lies at its home, or as soon after it as there is room.
#[derive(Default)]
pub(super) struct Tags {
    cells: Vec<(Tag, u32)>,
    homes: usize,
}

impl Tag {
    #[inline]
    pub fn of(hash: u64) -> Self {
        Self((hash as u32).min(VACANT.0 - 1))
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
        for entry in entries {
            cells.resize(cells.len().max(entry.0.home(homes)), (VACANT, 0));
            cells.push(entry);
        }
        cells.resize(cells.len().max(homes), (VACANT, 0));
        cells.shrink_to_fit();
        Self { cells, homes }
    }

    /// Gives `found` the entries of each of the tags.
    #[inline]
    pub fn find(&self, tags: &[Tag], mut found: impl FnMut(u32)) {
        // In a loop of their own, the waits for memory overlap.
        for tag in tags {
            black_box(self.cells[tag.home(self.homes)].0);
        }
        for &tag in tags {
            let cells = self.cells[tag.home(self.homes)..].iter();
            for &(other, entry) in cells.take_while(|cell| cell.0 <= tag) {
                if other == tag {
                    found(entry);
                }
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
                tags.find(&[asked], |entry| found.push((asked, entry)));
                assert!(found.iter().eq(entries.iter().filter(|it| it.0 == asked)));
            }
        }
    }
}
