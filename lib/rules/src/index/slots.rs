//! A slot for each path that some rule names, filled by one walk over a scanned event.
//!
//! The walk follows the event and looks its names up, so its cost does not grow with the slots.

use std::cell::{Cell, OnceCell};

use foldhash::HashMap;

use crate::{
    Json,
    json::{Kind, Short},
    path::Step,
};

pub(super) type Slot = u32;

pub(super) const VALUE: Slot = 0;
pub(super) const META: Slot = 1;

const FEW_SLOTS: usize = 2000;
/// A slot keeps room for this many values from one event to the next.
const KEPT_VALUES: usize = 1024;
/// A slot with more values than this may be worth sorting.
pub(super) const MANY_VALUES: usize = 32;
/// Sorting costs about as much as this many searches.
const SEARCHES_BEFORE_SORTING: u32 = 16;

/// The paths as a tree, with a branch for each slot.
#[derive(Clone)]
pub(super) struct Paths(Vec<Branch>);

/// The steps that lead on from a slot.
#[derive(Clone, Default)]
struct Branch {
    is_followed: bool,
    short_names: HashMap<Short, Member>,
    long_names: HashMap<Box<str>, Member>,
    elements: HashMap<i64, Option<Slot>>,
    children: Option<Slot>,
    descendants: Option<Slot>,
}

#[derive(Clone, Default)]
struct Member {
    whole: Option<Slot>,
    flattened: Option<Slot>,
}

/// The buffers of a walk, reused from one event to the next.
#[derive(Default)]
pub(super) struct Slots {
    /// In the order of the walk, so what was found beneath a value follows it directly.
    finds: Vec<Find>,
    /// For each slot, its places in `finds`.
    places: Vec<Vec<u32>>,
    /// The slots that have any.
    filled: Vec<Slot>,
}

struct Find {
    node: u32,
    /// The first place that is not beneath this one.
    end: u32,
}

/// One event's slots.
pub(super) struct Filled<'a> {
    slots: &'a Slots,
    /// By [`VALUE`] and [`META`].
    roots: [Option<Json<'a>>; 2],
    first_meta_place: u32,
    searches: Cell<u32>,
    /// The slot, fingerprint and place of each value in the slots with many, in that order.
    sorted: OnceCell<Vec<(Slot, u64, u32)>>,
}

/// A walk that took every member as written met the same name twice in one object.
struct RepeatedName;

impl Paths {
    pub fn new() -> Self {
        Self(vec![Branch::default(), Branch::default()])
    }

    /// Whether a copy for each edit is affordable.
    pub fn are_few(&self) -> bool {
        self.0.len() <= FEW_SLOTS
    }

    /// The slot that `steps` lead to from `start`.
    pub fn slot(&mut self, start: Slot, steps: &[Step]) -> Slot {
        steps.iter().fold(start, |parent, step| {
            let new = self.0.len() as Slot;
            let slot = *self.0[parent as usize].follow(step).get_or_insert(new);
            if slot == new {
                self.0.push(Branch::default());
            }
            slot
        })
    }

    pub fn fill<'a>(&self, slots: &'a mut Slots, roots: [Option<Json<'a>>; 2]) -> Filled<'a> {
        if slots.places.len() < self.0.len() {
            slots.places.resize_with(self.0.len(), Vec::new);
        }
        // Repeated names are rare, and looking for them ahead of time is slow.
        let first_meta_place = self
            .walk::<false>(slots, roots)
            .or_else(|RepeatedName| self.walk::<true>(slots, roots));
        Filled {
            slots,
            roots,
            first_meta_place: first_meta_place.unwrap_or_default(),
            searches: Cell::new(0),
            sorted: OnceCell::new(),
        }
    }

    fn walk<const WARY: bool>(
        &self,
        slots: &mut Slots,
        [value, meta]: [Option<Json>; 2],
    ) -> Result<u32, RepeatedName> {
        slots.clear();
        value.map_or(Ok(()), |value| self.visit::<WARY>(slots, VALUE, value))?;
        let first_meta_place = slots.finds.len() as u32;
        meta.map_or(Ok(()), |meta| self.visit::<WARY>(slots, META, meta))?;
        Ok(first_meta_place)
    }

    #[inline(always)]
    fn visit<const WARY: bool>(
        &self,
        slots: &mut Slots,
        slot: Slot,
        json: Json,
    ) -> Result<(), RepeatedName> {
        let place = slots.push(slot, json);
        let branch = &self.0[slot as usize];
        if branch.is_followed {
            self.visit_beneath::<WARY>(slots, branch, place, json)?;
            slots.finds[place as usize].end = slots.finds.len() as u32;
        }
        Ok(())
    }

    fn visit_beneath<const WARY: bool>(
        &self,
        slots: &mut Slots,
        branch: &Branch,
        place: u32,
        json: Json,
    ) -> Result<(), RepeatedName> {
        if WARY && json.kind() == Kind::Object {
            for value in json.children() {
                self.visit_member::<WARY>(slots, branch, place, value)?;
            }
        } else if !(branch.short_names.is_empty() && branch.long_names.is_empty()) {
            for value in json.written_values() {
                self.visit_member::<WARY>(slots, branch, place, value)?;
            }
        }
        if !branch.elements.is_empty() {
            let length = json.elements().count() as i64;
            for (position, element) in (0..).zip(json.elements()) {
                for position in [position, position - length] {
                    if let Some(&Some(slot)) = branch.elements.get(&position) {
                        self.visit::<WARY>(slots, slot, element)?;
                    }
                }
            }
        }
        if let Some(slot) = branch.children {
            json.children()
                .try_for_each(|child| self.visit::<WARY>(slots, slot, child))?;
        }
        if let Some(slot) = branch.descendants {
            self.visit_descendants::<WARY>(slots, slot, json)?;
        }
        Ok(())
    }

    /// `value` is a member of the object that was found at `place`.
    #[inline(always)]
    fn visit_member<const WARY: bool>(
        &self,
        slots: &mut Slots,
        branch: &Branch,
        place: u32,
        value: Json,
    ) -> Result<(), RepeatedName> {
        let Some(member) = branch.member(value.name()) else {
            return Ok(());
        };
        if let Some(slot) = member.whole {
            slots.check_unvisited(slot, place)?;
            self.visit::<WARY>(slots, slot, value)?;
        }
        if let Some(slot) = member.flattened {
            slots.check_unvisited(slot, place)?;
            for element in value.flattened() {
                self.visit::<WARY>(slots, slot, element)?;
            }
        }
        Ok(())
    }

    /// Its large iterator would slow every other visit down.
    #[inline(never)]
    fn visit_descendants<const WARY: bool>(
        &self,
        slots: &mut Slots,
        slot: Slot,
        json: Json,
    ) -> Result<(), RepeatedName> {
        json.descendants()
            .try_for_each(|value| self.visit::<WARY>(slots, slot, value))
    }
}

impl Branch {
    /// The slot that `step` leads to, for the caller to fill in if there is none.
    fn follow(&mut self, step: &Step) -> &mut Option<Slot> {
        self.is_followed = true;
        match step {
            Step::Member(name) => &mut self.member_mut(name).whole,
            Step::Flattened(name) => &mut self.member_mut(name).flattened,
            Step::Element(position) => self.elements.entry(*position).or_default(),
            Step::Children => &mut self.children,
            Step::Descendants => &mut self.descendants,
        }
    }

    fn member_mut(&mut self, name: &str) -> &mut Member {
        match Short::of(name) {
            Some(short) => self.short_names.entry(short).or_default(),
            None => self.long_names.entry(name.into()).or_default(),
        }
    }

    #[inline(always)]
    fn member(&self, name: Json) -> Option<&Member> {
        match name.as_short() {
            Some(short) => self.short_names.get(&short),
            None => self.long_names.get(name.as_str()?),
        }
    }
}

impl Slots {
    fn clear(&mut self) {
        self.finds.clear();
        for slot in self.filled.drain(..) {
            let places = &mut self.places[slot as usize];
            places.clear();
            places.shrink_to(KEPT_VALUES);
        }
    }

    #[inline(always)]
    fn check_unvisited(&self, slot: Slot, since: u32) -> Result<(), RepeatedName> {
        match self.places[slot as usize].last() {
            Some(&last) if last > since => Err(RepeatedName),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn push(&mut self, slot: Slot, json: Json) -> u32 {
        let place = self.finds.len() as u32;
        self.finds.push(Find {
            node: json.index(),
            end: place + 1,
        });
        let places = &mut self.places[slot as usize];
        if places.is_empty() {
            self.filled.push(slot);
        }
        places.push(place);
        place
    }
}

impl<'a> Filled<'a> {
    /// The slots that hold anything.
    pub fn slots(&self) -> &'a [Slot] {
        &self.slots.filled
    }

    /// The places of a slot's values: all, or those that were found from the place `within`.
    #[inline(always)]
    pub fn places(&self, slot: Slot, within: Option<u32>) -> &'a [u32] {
        let places = &self.slots.places[slot as usize][..];
        let Some(start) = within else {
            return places;
        };
        let end = self.slots.finds[start as usize].end;
        let places = &places[places.partition_point(|&place| place < start)..];
        &places[..places.iter().take_while(|&&place| place < end).count()]
    }

    /// The places of a slot's values that have this fingerprint. `None` when it is quicker to try
    /// them all, because they are few or seldom asked for.
    pub fn holding(&self, slot: Slot, fingerprint: u64) -> Option<impl Iterator<Item = u32>> {
        let has_many = |slot: &Slot| self.places(*slot, None).len() > MANY_VALUES;
        self.searches.update(|searches| searches.saturating_add(1));
        if self.searches.get() <= SEARCHES_BEFORE_SORTING || !has_many(&slot) {
            return None;
        }
        let sorted = self.sorted.get_or_init(|| {
            let mut all = Vec::new();
            for slot in self.slots().iter().copied().filter(has_many) {
                let places = self.places(slot, None).iter();
                all.extend(places.map(|&place| (slot, self.json(place).fingerprint(), place)));
            }
            all.sort_unstable();
            all
        });
        let from = &sorted[sorted.partition_point(|&value| value < (slot, fingerprint, 0))..];
        let equal = from
            .iter()
            .take_while(move |value| (value.0, value.1) == (slot, fingerprint));
        Some(equal.map(|&(.., place)| place))
    }

    #[inline(always)]
    pub fn json(&self, place: u32) -> Json<'a> {
        let root = self.roots[usize::from(place >= self.first_meta_place)];
        let root = root.expect("a place lies in a document that was walked");
        root.at(self.slots.finds[place as usize].node)
    }
}
