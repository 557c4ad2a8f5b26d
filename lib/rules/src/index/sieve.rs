//! Narrows all rules down to the few that an event might match.
//!
//! Each rule is filed under the need that the fewest events are expected to meet. Where many rules
//! share a key, a further sieve behind that key files them by another of their needs.

use std::hash::BuildHasher;

use aho_corasick::AhoCorasick;
use foldhash::{HashMap, HashSet, fast::FixedState};
use smallvec::SmallVec;

use super::{
    intervals::Intervals,
    keys::{Key, Need, Scale, View},
    program::Address,
    slots::{Filled, Slot},
    tags::{Tag, Tags},
    variety::Variety,
};
use crate::Json;

/// More rules than this under one key get a sieve of their own.
const CROWD: usize = 8;
const MAX_LEVELS: usize = 6;
/// Filing a rule by two lists takes an entry for each pair of their keys. This caps those.
const MAX_COPIES: usize = 256;

/// The first is where every event starts.
pub(super) struct Sieves {
    sieves: Vec<Sieve>,
    /// An [`Entry`] below this is a rule's address, and from it on a sieve.
    first_sieve: Entry,
}

type Entry = u32;

#[derive(Default)]
struct Sieve {
    /// The rules with no need left to file them by.
    unfiled: Vec<Address>,
    /// In the order of their slots.
    probes: Vec<(Slot, Vec<Probe>)>,
    hashed: Tags,
}

/// One way to look a slot's value up.
enum Probe {
    Hashed(View),
    Inside(AhoCorasick, Vec<Entry>),
    Between(Scale, Intervals<Entry>),
}

/// A rule on its way into a sieve.
#[derive(Clone)]
pub(super) struct Filing<'a> {
    address: Address,
    needs: SmallVec<&'a Need, 2>,
    /// How many keys of the sieves above lead to a copy of this rule.
    copies: usize,
}

/// The buffers of a search, reused from one event to the next.
#[derive(Default)]
pub(super) struct Candidates {
    rules: Vec<Address>,
    sieves: Vec<Entry>,
    /// A bit for each entry that is in one of the two lists.
    seen: Vec<u64>,
    /// What the event has of one sieve's hashed keys.
    tags: Vec<Tag>,
}

impl<'a> Filing<'a> {
    pub fn new(address: Address, needs: &'a [Need]) -> Self {
        Self {
            address,
            needs: needs.iter().collect(),
            copies: 1,
        }
    }

    /// The place of the need that the fewest events should meet.
    fn rarest_need(&self, variety: &Variety) -> Option<usize> {
        let affordable = |need: &Need| {
            self.copies == 1 || self.copies * need.len() <= MAX_COPIES.max(self.copies)
        };
        let needs = self
            .needs
            .iter()
            .enumerate()
            .filter(|(_, need)| affordable(need));
        let chances = needs.map(|(place, need)| (place, variety.chance(need)));
        Some(chances.min_by(|a, b| a.1.total_cmp(&b.1))?.0)
    }
}

impl Sieves {
    /// Every address is below `addresses`.
    pub fn new(rules: Vec<Filing>, addresses: usize) -> Self {
        let mut sieves = Self {
            sieves: Vec::new(),
            first_sieve: addresses as Entry,
        };
        sieves.add(rules, 1);
        sieves
    }

    /// The rules that may match, each once.
    pub fn sift<'c>(&self, filled: &Filled, candidates: &'c mut Candidates) -> &'c [Address] {
        candidates.reset(self.first_sieve as usize + self.sieves.len());
        let (mut sieve, mut sifted) = (&self.sieves[0], 0);
        let mut tags = std::mem::take(&mut candidates.tags);
        loop {
            let mut found = |entry| candidates.add(entry, self.first_sieve);
            sieve.sift(filled, &mut tags, &mut found);
            let Some(&next) = candidates.sieves.get(sifted) else {
                candidates.tags = tags;
                return &candidates.rules;
            };
            (sieve, sifted) = (&self.sieves[(next - self.first_sieve) as usize], sifted + 1);
        }
    }

    fn add(&mut self, rules: Vec<Filing>, level: usize) -> Entry {
        let place = self.sieves.len();
        self.sieves.push(Sieve::default());
        let variety = Variety::of(rules.iter().flat_map(|rule| &rule.needs).copied());
        let mut unfiled = Vec::new();
        let mut filed = HashMap::<_, SmallVec<_, 1>>::default();
        for mut rule in rules {
            let Some(best) = rule.rarest_need(&variety).filter(|_| level <= MAX_LEVELS) else {
                unfiled.push(rule.address);
                continue;
            };
            let need = rule.needs.swap_remove(best);
            rule.copies *= need.len();
            for key in need {
                filed.entry(key).or_default().push(rule.clone());
            }
        }
        let mut entries = Vec::new();
        for (key, rules) in filed {
            if rules.len() > CROWD {
                entries.push((key, self.add(rules.into_vec(), level + 1)));
            } else {
                entries.extend(rules.iter().map(|rule| (key, rule.address)));
            }
        }
        self.sieves[place] = Sieve::new(unfiled, &entries);
        self.first_sieve + place as Entry
    }
}

impl Sieve {
    fn new(mut unfiled: Vec<Address>, entries: &[(&(Slot, Key), Entry)]) -> Self {
        let mut tagged = Vec::new();
        let mut views = HashSet::default();
        let mut texts = HashMap::<_, (Vec<_>, Vec<_>)>::default();
        let mut ranges = HashMap::<_, Vec<_>>::default();
        for &(&(slot, ref key), entry) in entries {
            match key {
                &Key::Hashed(view, hash) => {
                    views.insert((slot, view));
                    tagged.push((tag(slot, hash), entry));
                }
                Key::Inside(text) => texts.entry(slot).or_default().extend([(text, entry)]),
                Key::Between(scale, bounds) => {
                    ranges
                        .entry((slot, *scale))
                        .or_default()
                        .push((**bounds, entry));
                }
            }
        }
        let mut probes = HashMap::<_, Vec<_>>::default();
        let mut add = |slot, probe| probes.entry(slot).or_default().push(probe);
        for (slot, view) in views {
            add(slot, Probe::Hashed(view));
        }
        for ((slot, scale), ranges) in ranges {
            add(slot, Probe::Between(scale, Intervals::new(ranges)));
        }
        for (slot, (texts, entries)) in texts {
            match AhoCorasick::new(texts) {
                Ok(searcher) => add(slot, Probe::Inside(searcher, entries)),
                Err(_) => unfiled.extend(entries),
            }
        }
        let mut probes = Vec::from_iter(probes);
        probes.sort_unstable_by_key(|&(slot, _)| slot);
        Self {
            unfiled,
            probes,
            hashed: Tags::new(tagged),
        }
    }

    fn sift(&self, filled: &Filled, tags: &mut Vec<Tag>, found: &mut impl FnMut(Entry)) {
        tags.clear();
        self.unfiled.iter().copied().for_each(&mut *found);
        // Follows whichever is fewer: the slots that rules ask about, or those that the event has.
        let sparse = filled.slots().len() < self.probes.len();
        for turn in 0..self.probes.len().min(filled.slots().len()) {
            let asked = match sparse {
                true => self
                    .probes
                    .binary_search_by_key(&filled.slots()[turn], |&(slot, _)| slot),
                false => Ok(turn),
            };
            let Ok((slot, probes)) = asked.map(|place| &self.probes[place]) else {
                continue;
            };
            for &place in filled.places(*slot, None) {
                for probe in probes {
                    probe.ask(*slot, filled.json(place), tags, found);
                }
            }
        }
        self.hashed.find(tags, found);
    }
}

impl Probe {
    /// A hashed key is only added to `tags`, to be looked up with the others.
    #[inline(always)]
    fn ask(&self, slot: Slot, json: Json, tags: &mut Vec<Tag>, found: &mut impl FnMut(Entry)) {
        match self {
            Probe::Hashed(view) => tags.extend(view.hash_of(json).map(|hash| tag(slot, hash))),
            Probe::Inside(searcher, entries) => {
                let hits = searcher.find_overlapping_iter(json.as_str().unwrap_or_default());
                hits.for_each(|hit| found(entries[hit.pattern().as_usize()]));
            }
            Probe::Between(scale, intervals) => {
                if let Some(place) = scale.place_of(json) {
                    intervals.holding(place, found);
                }
            }
        }
    }
}

#[inline]
fn tag(slot: Slot, hash: u64) -> Tag {
    Tag::of(FixedState::default().hash_one((slot, hash)))
}

impl Candidates {
    fn reset(&mut self, entries: usize) {
        for entry in self.rules.drain(..).chain(self.sieves.drain(..)) {
            self.seen[entry as usize / 64] = 0;
        }
        if self.seen.len() * 64 < entries {
            self.seen.resize(entries.div_ceil(64), 0);
        }
    }

    #[inline]
    fn add(&mut self, entry: Entry, first_sieve: Entry) {
        let (word, bit) = (&mut self.seen[entry as usize / 64], 1 << (entry % 64));
        if *word & bit == 0 {
            *word |= bit;
            match entry < first_sieve {
                true => self.rules.push(entry),
                false => self.sieves.push(entry),
            }
        }
    }
}
