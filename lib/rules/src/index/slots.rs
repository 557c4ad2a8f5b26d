//! A slot for each path that some rule names, filled by one walk over a scanned event.
//!
//! The walk follows the event and looks its names up, so its cost does not grow with the slots.

use foldhash::HashMap;

use crate::{
    Json,
    path::{Spread, Step},
};

pub(super) type Slot = u32;

pub(super) const VALUE: Slot = 0;
pub(super) const META: Slot = 1;

/// A slot keeps room for this many values from one event to the next.
const KEPT_VALUES: usize = 256;

/// The paths as a tree, with a branch for each slot.
pub(super) struct Paths(Vec<Branch>);

#[derive(Default)]
struct Branch {
    /// The [`name_bit`] of every name in `members`, which spares most other names the look-up.
    name_bits: u64,
    members: HashMap<Box<str>, Slot>,
    elements: HashMap<i64, Slot>,
    spreads: Vec<(Spread, Slot)>,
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
    pub roots: [Option<Json<'a>>; 2],
    first_meta_place: u32,
}

/// A walk that took every member as written met the same name twice in one object.
struct RepeatedName;

impl Paths {
    pub fn new() -> Self {
        Self(vec![Branch::default(), Branch::default()])
    }

    /// The slot that `steps` lead to from `start`.
    pub fn slot(&mut self, start: Slot, steps: &[Step]) -> Slot {
        steps.iter().fold(start, |parent, step| {
            let new = self.0.len() as Slot;
            let slot = self.0[parent as usize].follow(step, new);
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
        if branch.name_bits != 0 || !branch.elements.is_empty() || !branch.spreads.is_empty() {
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
        if branch.name_bits != 0 {
            let mut visit_member = |(name, value): (&str, Json)| match branch.member(name) {
                Some(slot) if slots.places[slot as usize].last() > Some(&place) => {
                    Err(RepeatedName)
                }
                Some(slot) => self.visit::<WARY>(slots, slot, value),
                None => Ok(()),
            };
            match WARY {
                true => json.members().try_for_each(&mut visit_member)?,
                false => json.written_members().try_for_each(&mut visit_member)?,
            }
        }
        if !branch.elements.is_empty() {
            let length = json.elements().count() as i64;
            for (position, element) in (0..).zip(json.elements()) {
                for position in [position, position - length] {
                    if let Some(&slot) = branch.elements.get(&position) {
                        self.visit::<WARY>(slots, slot, element)?;
                    }
                }
            }
        }
        for &(spread, slot) in &branch.spreads {
            let visit = |value| self.visit::<WARY>(slots, slot, value);
            match spread {
                Spread::Children => json.children().try_for_each(visit)?,
                Spread::Descendants => json.descendants().try_for_each(visit)?,
                Spread::Flattened => json.flattened().try_for_each(visit)?,
            }
        }
        Ok(())
    }
}

impl Branch {
    /// The slot that `step` leads to. If there is none yet, it becomes `new`.
    fn follow(&mut self, step: &Step, new: Slot) -> Slot {
        match step {
            Step::Member(name) => self.member(name).unwrap_or_else(|| {
                self.name_bits |= name_bit(name);
                self.members.insert(name.clone(), new);
                new
            }),
            Step::Element(position) => *self.elements.entry(*position).or_insert(new),
            Step::Spread(spread) => match self.spreads.iter().find(|known| known.0 == *spread) {
                Some(&(_, slot)) => slot,
                None => {
                    self.spreads.push((*spread, new));
                    new
                }
            },
        }
    }

    #[inline]
    fn member(&self, name: &str) -> Option<Slot> {
        if self.name_bits & name_bit(name) == 0 {
            return None;
        }
        self.members.get(name).copied()
    }
}

#[inline]
fn name_bit(name: &str) -> u64 {
    let first = name.bytes().next().unwrap_or_default();
    1 << ((usize::from(first) * 5 + name.len()) % 64)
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

    #[inline]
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
    #[inline]
    pub fn places(&self, slot: Slot, within: Option<u32>) -> &'a [u32] {
        let places = &self.slots.places[slot as usize][..];
        let Some(start) = within else {
            return places;
        };
        let end = self.slots.finds[start as usize].end;
        let places = &places[places.partition_point(|&place| place < start)..];
        &places[..places.iter().take_while(|&&place| place < end).count()]
    }

    #[inline]
    pub fn json(&self, place: u32) -> Json<'a> {
        let root = self.roots[usize::from(place >= self.first_meta_place)];
        let root = root.expect("a place lies in a document that was walked");
        root.at(self.slots.finds[place as usize].node)
    }
}
