//! The shared index: finds the rules that an event matches, at a cost that follows the matches.
//!
//! An event fills the [`slots`], the [`sieve`] turns those into candidates, and the [`program`]
//! evaluates each candidate. A few events take each step together, so that the memory for one's
//! next step is [fetched](crate::prefetch) while the others take their turns.

mod check;
mod intervals;
mod keys;
mod paths;
mod probes;
mod program;
mod sieve;
mod slots;
mod tags;
mod variety;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use self::{
    paths::Paths,
    program::Program,
    sieve::{Candidates, Filing, Seen, Sieves},
    slots::{Filled, Slots, VALUE},
};
use crate::{Condition, Interner, Json, path::Step};

/// How many events are matched together.
pub const GROUP: usize = 8;

/// Up to this weight of conditions, building everything anew takes about a millisecond.
const LIGHT: usize = 2_000;

/// Rules that can be edited, each a condition with a value, under an id of the caller's choice.
///
/// A large set is indexed in two layers, so that an edit rebuilds only a small one. When those
/// rebuilds add up to the cost of the whole, all is built anew, without the traces of old rules.
pub struct RuleSet<T> {
    base: Arc<Layer<T>>,
    /// The places in `base` of the rules that are still current.
    places: HashMap<u64, u32>,
    /// The places of the others.
    removed: HashSet<u32>,
    recent: HashMap<u64, (Condition, T)>,
    /// The weight of all that was built since `base`.
    spent: usize,
    paths: Interner<[Step]>,
}

/// A rule set as it was at one moment.
pub struct Index<T> {
    base: Arc<Layer<T>>,
    removed: HashSet<u32>,
    /// If the base's paths are few, its own start with them, so that one walk serves both.
    recent: Option<Layer<T>>,
}

/// The buffers that matching needs, reused from one event to the next.
#[derive(Default)]
pub struct Scratch {
    slots: [Slots; GROUP],
    candidates: [Candidates; GROUP],
    /// For recent rules whose paths do not start with the base's.
    own_slots: Slots,
    seen: Seen,
}

struct Layer<T> {
    paths: Paths,
    sieves: Sieves,
    program: Program,
    values: Vec<T>,
    conditions: Vec<Condition>,
    weight: usize,
}

impl<T> Default for RuleSet<T> {
    fn default() -> Self {
        Self {
            base: Arc::new(Layer::new(Paths::new(), Vec::new())),
            places: HashMap::default(),
            removed: HashSet::default(),
            recent: HashMap::default(),
            spent: 0,
            paths: Interner::default(),
        }
    }
}

impl<T: Clone> RuleSet<T> {
    /// Adds a rule, or replaces the one with this id.
    pub fn insert(&mut self, id: u64, mut condition: Condition, value: T) {
        self.remove(id);
        condition.share_paths(&mut self.paths);
        self.recent.insert(id, (condition, value));
    }

    pub fn remove(&mut self, id: u64) {
        self.recent.remove(&id);
        self.removed.extend(self.places.remove(&id));
    }

    pub fn index(&mut self) -> Index<T> {
        let recent: usize = self.recent.values().map(|rule| rule.0.0.weight()).sum();
        self.spent += recent + self.removed.len();
        if self.spent >= self.base.weight || self.base.weight + recent <= LIGHT {
            self.merge();
        }
        let recent = || {
            let shared = Some(&self.base.paths).filter(|paths| paths.are_few());
            let paths = shared.map_or_else(Paths::new, Paths::clone);
            Layer::new(paths, self.recent.values().cloned().collect())
        };
        Index {
            base: self.base.clone(),
            removed: self.removed.clone(),
            recent: (!self.recent.is_empty()).then(recent),
        }
    }

    fn merge(&mut self) {
        let Layer {
            conditions, values, ..
        } = &*self.base;
        let kept = self.places.iter().map(|(&id, &place)| {
            let place = place as usize;
            (id, (conditions[place].clone(), values[place].clone()))
        });
        let mut rules: Vec<_> = kept.chain(std::mem::take(&mut self.recent)).collect();
        rules.sort_unstable_by_key(|&(id, _)| id);
        self.places = rules.iter().map(|&(id, _)| id).zip(0..).collect();
        self.base = Arc::new(Layer::new(
            Paths::new(),
            rules.into_iter().map(|(_, rule)| rule).collect(),
        ));
        self.removed = HashSet::default();
        self.spent = 0;
    }
}

impl<T> Index<T> {
    /// How many events to match at once. Each takes memory for every path.
    pub fn group(&self) -> usize {
        if self.base.paths.are_few() { GROUP } else { 1 }
    }

    /// Calls `matched` once for each rule that the event matches, in no fixed order.
    /// `meta` is the document that `meta` conditions see.
    pub fn matches<'i>(
        &'i self,
        value: Option<Json>,
        meta: Option<Json>,
        scratch: &mut Scratch,
        mut matched: impl FnMut(&'i T),
    ) {
        self.matches_each(&[[value, meta]], scratch, |_, rule| matched(rule));
    }

    /// The same for up to [`GROUP`] events, each a value and its metadata. `matched` also gets the
    /// event's place, and these come in order.
    pub fn matches_each<'i>(
        &'i self,
        events: &[[Option<Json>; 2]],
        scratch: &mut Scratch,
        mut matched: impl FnMut(usize, &'i T),
    ) {
        let (base, candidates) = (&*self.base, &mut scratch.candidates[..events.len()]);
        let sharing = self.recent.as_ref().filter(|_| base.paths.are_few());
        let mut group = SmallVec::<_, GROUP>::new();
        for ((slots, roots), own) in scratch.slots.iter_mut().zip(events).zip(&mut *candidates) {
            let filled = sharing.unwrap_or(base).paths.fill(slots, *roots);
            base.sieves.probe(&filled, own);
            group.push(filled);
        }
        candidates
            .iter_mut()
            .for_each(|own| base.sieves.narrow(own));
        for (filled, own) in group.iter().zip(&mut *candidates) {
            base.sieves.follow(filled, own, &mut scratch.seen);
        }
        for own in candidates.iter() {
            own.rules
                .iter()
                .for_each(|&start| base.program.prefetch(start));
        }
        for (event, (filled, own)) in group.iter().zip(candidates).enumerate() {
            base.evaluate(filled, own, |place| {
                if !self.removed.contains(&place) {
                    matched(event, &base.values[place as usize]);
                }
            });
            let Some(recent) = &self.recent else { continue };
            let filled = match sharing {
                Some(_) => filled,
                None => &recent.paths.fill(&mut scratch.own_slots, events[event]),
            };
            recent.sieves.probe(filled, own);
            recent.sieves.narrow(own);
            recent.sieves.follow(filled, own, &mut scratch.seen);
            recent.evaluate(filled, own, |place| {
                matched(event, &recent.values[place as usize])
            });
        }
    }
}

impl<T> Layer<T> {
    fn new(mut paths: Paths, rules: Vec<(Condition, T)>) -> Self {
        let (conditions, values): (Vec<_>, Vec<_>) = rules.into_iter().unzip();
        let mut program = Program::default();
        let compile = |(place, Condition(clause)): (u32, &Condition)| {
            let address = program.add(place, clause, &mut paths);
            (address, keys::needs(clause, VALUE, &mut paths))
        };
        let compiled: Vec<_> = (0..).zip(&conditions).map(compile).collect();
        let filings = compiled
            .iter()
            .map(|(address, needs)| Filing::new(*address, needs));
        Self {
            sieves: Sieves::new(filings.collect(), program.len()),
            weight: conditions
                .iter()
                .map(|condition| condition.0.weight())
                .sum(),
            paths,
            program,
            values,
            conditions,
        }
    }

    fn evaluate(&self, filled: &Filled, candidates: &Candidates, mut matched: impl FnMut(u32)) {
        for &address in &candidates.rules {
            if self.program.accepts(address, filled, None) {
                matched(self.program.rule(address));
            }
        }
    }
}
