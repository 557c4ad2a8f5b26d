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
    keys::Needs,
    paths::Paths,
    program::Program,
    sieve::{Candidates, Filing, Seen, Sieves},
    slots::{Filled, Slots},
};
use crate::{Condition, Json, condition::Clause};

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
    recent: Recent<T>,
    /// The weight of all that was built since `base`.
    spent: usize,
}

/// The rules that came after the base. Their conditions are compiled at once, to save memory.
struct Recent<T> {
    paths: Paths,
    program: Program,
    /// Those that are still current: each one's place in the program, its weight and its value.
    rules: HashMap<u64, (u32, usize, T)>,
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
    weight: usize,
}

impl<T> Default for RuleSet<T> {
    fn default() -> Self {
        Self {
            base: Arc::new(Layer::new(Paths::new(), [])),
            places: HashMap::default(),
            removed: HashSet::default(),
            recent: Recent::new(),
            spent: 0,
        }
    }
}

impl<T: Clone> RuleSet<T> {
    /// Adds a rule, or replaces the one with this id.
    pub fn insert(&mut self, id: u64, Condition(clause): Condition, value: T) {
        self.remove(id);
        self.recent.add(id, &clause, value);
    }

    pub fn remove(&mut self, id: u64) {
        self.recent.rules.remove(&id);
        self.removed.extend(self.places.remove(&id));
    }

    pub fn index(&mut self) -> Index<T> {
        let recent: usize = self.recent.rules.values().map(|rule| rule.1).sum();
        self.spent += recent + self.removed.len();
        if self.spent >= self.base.weight || self.base.weight + recent <= LIGHT {
            self.merge();
        }
        self.recent.forget_removed();
        let recent = || {
            let shared = Some(&self.base.paths).filter(|paths| paths.are_few());
            let paths = shared.map_or_else(Paths::new, Paths::clone);
            Layer::new(paths, self.recent.rules.keys().map(|&id| self.rule(id)))
        };
        Index {
            base: self.base.clone(),
            removed: self.removed.clone(),
            recent: (!self.recent.rules.is_empty()).then(recent),
        }
    }

    fn merge(&mut self) {
        let mut ids = Vec::from_iter(self.places.keys().chain(self.recent.rules.keys()).copied());
        ids.sort_unstable();
        let rules = ids.iter().map(|&id| self.rule(id));
        *self = Self {
            base: Arc::new(Layer::new(Paths::new(), rules)),
            places: ids.into_iter().zip(0..).collect(),
            ..Self::default()
        };
    }

    fn rule(&self, id: u64) -> (Clause, T) {
        let (base, recent) = (&*self.base, &self.recent);
        match recent.rules.get(&id) {
            Some((place, _, value)) => (recent.program.read(*place, &recent.paths), value.clone()),
            None => {
                let place = self.places[&id];
                let value = base.values[place as usize].clone();
                (base.program.read(place, &base.paths), value)
            }
        }
    }
}

impl<T> Recent<T> {
    fn new() -> Self {
        Self {
            paths: Paths::new(),
            program: Program::default(),
            rules: HashMap::default(),
        }
    }

    fn add(&mut self, id: u64, clause: &Clause, value: T) {
        let rule = (self.program.rules(), clause.weight(), value);
        self.program.add(clause, &mut self.paths);
        self.rules.insert(id, rule);
    }

    /// Their instructions may hold large regexes and lists.
    fn forget_removed(&mut self) {
        if self.program.rules() as usize > self.rules.len() {
            let before = std::mem::replace(self, Self::new());
            for (id, (place, _, value)) in before.rules {
                self.add(id, &before.program.read(place, &before.paths), value);
            }
        }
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
    fn new(mut paths: Paths, rules: impl IntoIterator<Item = (Clause, T)>) -> Self {
        let (mut program, mut needs, mut weight) = (Program::default(), Needs::default(), 0);
        let compile = |(clause, value): (Clause, T)| {
            weight += clause.weight();
            needs.add(&clause, &mut paths);
            (program.add(&clause, &mut paths), value)
        };
        let (addresses, values): (Vec<_>, Vec<_>) = rules.into_iter().map(compile).unzip();
        let filings = addresses.into_iter().zip(needs.by_rule());
        let filings = filings.map(|(address, needs)| Filing::new(address, needs));
        Self {
            sieves: Sieves::new(filings.collect(), program.len()),
            paths,
            program,
            values,
            weight,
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
