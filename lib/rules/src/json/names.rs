//! A map by member names. Each name of each event is looked up here, so a short one takes only a
//! multiplication and a comparison or two. With a `HashMap`, all of matching takes 5% longer.

use std::hash::BuildHasher;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Json, Name, Short, name::Initials};

const FIRST_CELLS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Names<T> {
    /// A power of two, at most half of them taken. A name lies at its home, or soon after it.
    cells: Vec<(Short, T)>,
    taken: usize,
    initials: Initials,
    long: HashMap<Box<str>, T>,
}

impl<T: Clone + Default> Names<T> {
    pub fn is_empty(&self) -> bool {
        self.taken == 0 && self.long.is_empty()
    }

    /// Adds the name if it is new.
    pub fn entry(&mut self, name: &str) -> &mut T {
        self.initials.add(name);
        let Some(short) = Short::of(name) else {
            return self.long.entry(name.into()).or_default();
        };
        if self.taken * 2 >= self.cells.len() {
            let vacant = vec![(Short::NONE, T::default()); FIRST_CELLS.max(self.taken * 4)];
            for cell in std::mem::replace(&mut self.cells, vacant) {
                let (Ok(place) | Err(place)) = self.search(cell.0);
                self.cells[place] = cell;
            }
        }
        let place = self.search(short).unwrap_or_else(|vacant| {
            self.taken += 1;
            self.cells[vacant].0 = short;
            vacant
        });
        &mut self.cells[place].1
    }

    #[inline(always)]
    pub fn get(&self, name: Name) -> Option<&T> {
        if !self.initials.may_hold(name) {
            return None;
        }
        let Some(short) = name.as_short() else {
            return self.long.get(name.as_str()?);
        };
        self.cells.get(self.search(short).ok()?).map(|cell| &cell.1)
    }

    /// Gives `found` what it has for each member of `object`, with the index of the member's value.
    #[inline(always)]
    pub fn each_in(&self, object: Json, mut found: impl FnMut(&T, u32)) {
        // A write that waits for one look-up would hold up the next.
        let mut hits = SmallVec::<_, 16>::new();
        for name in object.written_names() {
            if let Some(own) = self.get(name) {
                hits.push((own, name.value.index()));
            }
        }
        hits.iter().for_each(|&(own, node)| found(own, node));
    }

    /// The name's place, or else the vacant one where it belongs.
    #[inline(always)]
    fn search(&self, name: Short) -> Result<usize, usize> {
        let mask = self.cells.len().wrapping_sub(1);
        let mut place = self.long.hasher().hash_one(name) as usize & mask;
        loop {
            match self.cells.get(place) {
                Some(cell) if cell.0 == name => return Ok(place),
                Some(cell) if cell.0 != Short::NONE => place = (place + 1) & mask,
                _ => return Err(place),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scanner;

    #[test]
    fn a_name_is_found_however_it_is_written_and_wherever_it_stands() {
        let (mut rng, mut scanner) = (fastrand::Rng::with_seed(1), Scanner::default());
        let (mut names, mut plain) = (Names::default(), HashMap::default());
        for number in 1..3000 {
            let mut name = || {
                let letters = 0..rng.usize(..20);
                String::from_iter(letters.filter_map(|_| rng.choice(['a', 'b', '\0', 'é'])))
            };
            let (added, other) = (name(), name().replace('\0', "a"));
            *names.entry(&added) = number;
            plain.insert(added.clone(), number);
            let padding = " ".repeat(number % 20);
            let text = serde_json::json!({added: 0, other: 0}).to_string() + &padding;
            for name in scanner.scan(text.as_bytes()).unwrap().written_names() {
                assert_eq!(names.get(name), plain.get(name.as_str().unwrap()), "{text}");
            }
        }
    }
}
