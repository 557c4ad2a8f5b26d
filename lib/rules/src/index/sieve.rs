//! Narrows all rules down to the few that an event might match.
//!
//! Each rule is filed under the need that the fewest events are expected to meet. Where many rules
//! share a key, a further sieve behind that key files them by another of their needs.

use aho_corasick::AhoCorasick;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{
    intervals::Intervals,
    keys::{Key, Need, Scale, View},
    probes::Probes,
    program::Address,
    slots::{Filled, Slot},
    tags::{Tag, Tags},
    variety::Variety,
};
use crate::Json;

/// More rules than this under one key get a sieve of their own.
const CROWD: usize = 4;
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
    views: Probes<View>,
    hashed: Tags,
    searches: Probes<Search>,
}

/// A way to look a value up, other than by a hash.
enum Search {
    Inside(AhoCorasick, Vec<Entry>),
    Between(Scale, Intervals<Entry>),
}

/// A rule on its way into a sieve.
#[derive(Clone)]
pub(super) struct Filing<'a> {
    address: Address,
    needs: SmallVec<&'a Need, 2>,
    /// How many keys of the sieves above lead to a copy of this rule.
    copies: u32,
}

/// One event's way through the sieves.
#[derive(Default)]
pub(super) struct Candidates {
    /// The rules that may match, each once.
    pub rules: Vec<Address>,
    sieves: Vec<Entry>,
    /// What the event has of one sieve's hashed keys.
    tags: Vec<Tag>,
}

/// A bit for each entry that is among one event's candidates. Between events, none is set.
#[derive(Default)]
pub(super) struct Seen(Vec<u64>);

impl<'a> Filing<'a> {
    pub fn new(address: Address, needs: SmallVec<&'a Need, 2>) -> Self {
        Self {
            address,
            needs,
            copies: 1,
        }
    }

    /// The place of the need that the fewest events should meet.
    fn rarest_need(&self, variety: &Variety) -> Option<usize> {
        let copies = self.copies as usize;
        let affordable = |need: &Need| copies == 1 || copies * need.len() <= MAX_COPIES.max(copies);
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

    /// The first step towards an event's candidates.
    pub fn probe(&self, filled: &Filled, candidates: &mut Candidates) {
        self.sieves[0].tags_of(filled, &mut candidates.tags);
    }

    /// The second.
    pub fn narrow(&self, candidates: &mut Candidates) {
        self.sieves[0].hashed.narrow(&mut candidates.tags);
    }

    /// The last: goes on from the first sieve, through every one that the event leads to.
    pub fn follow(&self, filled: &Filled, candidates: &mut Candidates, Seen(seen): &mut Seen) {
        let words = (self.first_sieve as usize + self.sieves.len()).div_ceil(64);
        if seen.len() < words {
            seen.resize(words, 0);
        }
        let seen = seen.as_mut_slice();
        let Candidates {
            rules,
            sieves,
            tags,
        } = candidates;
        rules.clear();
        sieves.clear();
        let mut sieve = &self.sieves[0];
        for sifted in 0.. {
            sieve.sift(filled, tags, &mut |entry| {
                let (word, bit) = (&mut seen[entry as usize / 64], 1 << (entry % 64));
                if *word & bit == 0 {
                    *word |= bit;
                    match entry < self.first_sieve {
                        true => rules.push(entry),
                        false => sieves.push(entry),
                    }
                }
            });
            let Some(&next) = sieves.get(sifted) else {
                break;
            };
            sieve = &self.sieves[(next - self.first_sieve) as usize];
            sieve.tags_of(filled, tags);
            sieve.hashed.narrow(tags);
        }
        for entries in [rules, sieves] {
            entries
                .iter()
                .for_each(|&entry| seen[entry as usize / 64] = 0);
        }
    }

    fn add(&mut self, mut rules: Vec<Filing>, level: usize) -> Entry {
        let place = self.sieves.len();
        self.sieves.push(Sieve::default());
        let variety = Variety::of(rules.iter().flat_map(|rule| &rule.needs).copied());
        let mut unfiled = Vec::new();
        let mut filed = Vec::new();
        for (number, rule) in rules.iter_mut().enumerate() {
            let Some(best) = rule.rarest_need(&variety).filter(|_| level <= MAX_LEVELS) else {
                unfiled.push(rule.address);
                continue;
            };
            let need = rule.needs.swap_remove(best);
            rule.copies *= need.len() as u32;
            filed.extend(need.iter().map(|key| (key, number)));
        }
        filed.sort_unstable();
        let mut entries = Vec::new();
        for same in filed.chunk_by(|a, b| a.0 == b.0) {
            let (key, sharing) = (same[0].0, same.iter().map(|&(_, number)| &rules[number]));
            if same.len() > CROWD {
                entries.push((key, self.add(sharing.cloned().collect(), level + 1)));
            } else {
                entries.extend(sharing.map(|rule| (key, rule.address)));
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
        let mut searches = Vec::new();
        for ((slot, scale), ranges) in ranges {
            searches.push((slot, Search::Between(scale, Intervals::new(ranges))));
        }
        for (slot, (texts, entries)) in texts {
            match AhoCorasick::new(texts) {
                Ok(searcher) => searches.push((slot, Search::Inside(searcher, entries))),
                Err(_) => unfiled.extend(entries),
            }
        }
        Self {
            unfiled,
            views: Probes::new(views),
            hashed: Tags::new(tagged),
            searches: Probes::new(searches),
        }
    }

    fn tags_of(&self, filled: &Filled, tags: &mut Vec<Tag>) {
        tags.clear();
        self.views.each(filled, |slot, json, view| {
            if let Some(tag) = view.hash_of(json).map(|hash| tag(slot, hash)) {
                self.hashed.prefetch_sketch(tag);
                tags.push(tag);
            }
        });
    }

    #[inline(always)]
    fn sift(&self, filled: &Filled, tags: &[Tag], found: &mut impl FnMut(Entry)) {
        self.unfiled.iter().copied().for_each(&mut *found);
        tags.iter().for_each(|&tag| self.hashed.find(tag, found));
        (self.searches).each(filled, |_, json, search| search.run(json, found));
    }
}

impl Search {
    #[inline(never)]
    fn run(&self, json: Json, found: &mut impl FnMut(Entry)) {
        match self {
            Self::Inside(searcher, entries) => {
                let hits = searcher.find_overlapping_iter(json.as_bytes().unwrap_or_default());
                hits.for_each(|hit| found(entries[hit.pattern().as_usize()]));
            }
            Self::Between(scale, intervals) => {
                if let Some(place) = scale.place_of(json) {
                    intervals.holding(place, found);
                }
            }
        }
    }
}

#[inline]
fn tag(slot: Slot, hash: u64) -> Tag {
    Tag::of(hash ^ (u64::from(slot) * 0x9e37_79b9))
}
