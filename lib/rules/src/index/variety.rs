//! Guesses how many events meet a need. With no sample of events, the number of different keys
//! that rules use for a field is the best sign of how many values it takes, and so how rare each is.

use std::mem::{Discriminant, discriminant};

use foldhash::{HashMap, HashSet};

use super::{
    keys::{Key, Need, Part, View},
    slots::Slot,
};

/// How many different keys there are of each sort.
pub(super) struct Variety(HashMap<Sort, usize>);

#[derive(PartialEq, Eq, Hash)]
struct Sort(Slot, Discriminant<Key>, Option<Discriminant<Part>>);

impl Variety {
    pub fn of<'a>(needs: impl Iterator<Item = &'a Need>) -> Self {
        let mut counts = HashMap::default();
        for key in needs.flatten().collect::<HashSet<_>>() {
            *counts.entry(Sort::of(key)).or_default() += 1;
        }
        Self(counts)
    }

    /// `need` must be one of those that were counted.
    pub fn chance(&self, need: &Need) -> f64 {
        let one_of_its_sort = |key| 1.0 / (self.0[&Sort::of(key)] + 1) as f64;
        let chances = need.iter().map(|key| match &key.1 {
            Key::Hashed(View::Presence, _) => 1.0,
            Key::Hashed(..) => one_of_its_sort(key),
            Key::Inside(_) => one_of_its_sort(key) * 1.5,
            // Ranges come late: a crowd under a hashed key can still be sifted by range, whereas
            // ranges that overlap form no crowd to sift.
            Key::Between(_, bounds) if bounds[0] > 0 && bounds[1] < u128::MAX => 0.6,
            Key::Between(..) => 0.8,
        });
        chances.sum()
    }
}

impl Sort {
    fn of((slot, key): &(Slot, Key)) -> Self {
        let part = match key {
            Key::Hashed(View::Text { part, .. }, _) => Some(discriminant(part)),
            _ => None,
        };
        Self(*slot, discriminant(key), part)
    }
}
