//! A slot for each path that some rule names, with the values that one event has there.

use std::{
    cell::{Cell, OnceCell},
    slice,
};

use crate::{Json, json::Short};

pub(super) type Slot = u32;

pub(super) const VALUE: Slot = 0;
pub(super) const META: Slot = 1;

/// A slot keeps room for this many values from one event to the next.
const KEPT_VALUES: usize = 1024;
/// A slot with more values than this may be worth sorting.
pub(super) const MANY_VALUES: usize = 32;
/// Sorting costs about as much as this many searches.
const SEARCHES_BEFORE_SORTING: u32 = 16;

/// The buffers of a walk, reused from one event to the next.
#[derive(Default)]
pub(super) struct Slots {
    /// In the order of the walk, so what was found beneath a value follows it directly.
    finds: Vec<Find>,
    /// For each slot.
    contents: Vec<Content>,
    /// The slots that have any values.
    filled: Vec<Slot>,
}

/// A slot's places in `finds`. Most slots have one value, and most checks need only its text.
#[derive(Default)]
struct Content {
    count: u32,
    first: u32,
    /// The text of the first value, once it has been asked for.
    short: Cell<Short>,
    /// All the places, if there are several.
    places: Vec<u32>,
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
pub(super) struct RepeatedName;

impl Slots {
    /// Empties them, and has at least `count`.
    pub fn reset(&mut self, count: usize) {
        self.finds.clear();
        for &slot in &self.filled {
            let content = &mut self.contents[slot as usize];
            if std::mem::take(&mut content.count) as usize > KEPT_VALUES {
                content.places = Vec::new();
            }
        }
        self.filled.clear();
        if self.contents.len() < count {
            self.contents.resize_with(count, Content::default);
        }
    }

    #[inline(always)]
    pub fn next_place(&self) -> u32 {
        self.finds.len() as u32
    }

    /// Fails if the slot has had a value from the object at this place.
    #[inline(always)]
    pub fn check_unvisited(&self, slot: Slot, object: u32) -> Result<(), RepeatedName> {
        self.contents[slot as usize].check_unvisited(object)
    }

    /// Gives the value's place. `object` is that of the object that has it as a member.
    #[inline(always)]
    pub fn push(
        &mut self,
        slot: Slot,
        json: Json,
        object: Option<u32>,
    ) -> Result<u32, RepeatedName> {
        let (place, content) = (self.next_place(), &mut self.contents[slot as usize]);
        if content.count == 0 {
            (content.count, content.first) = (1, place);
            content.short.set(Short::UNKNOWN);
            self.filled.push(slot);
        } else {
            content.add(place, object)?;
        }
        self.finds.push(Find {
            node: json.index(),
            end: place + 1,
        });
        Ok(place)
    }

    /// All that lies beneath the value at `place` has been pushed.
    #[inline(always)]
    pub fn close(&mut self, place: u32) {
        self.finds[place as usize].end = self.next_place();
    }
}

impl Content {
    #[inline(always)]
    fn places(&self) -> &[u32] {
        match self.count {
            0 => &[],
            1 => slice::from_ref(&self.first),
            _ => &self.places,
        }
    }

    #[inline(always)]
    fn check_unvisited(&self, object: u32) -> Result<(), RepeatedName> {
        match self.places().last() {
            Some(&last) if last > object => Err(RepeatedName),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn add(&mut self, place: u32, object: Option<u32>) -> Result<(), RepeatedName> {
        object.map_or(Ok(()), |object| self.check_unvisited(object))?;
        if self.count == 1 {
            self.places.clear();
            self.places.push(self.first);
        }
        self.places.push(place);
        self.count += 1;
        Ok(())
    }
}

impl<'a> Filled<'a> {
    #[inline(always)]
    pub fn new(slots: &'a Slots, roots: [Option<Json<'a>>; 2], first_meta_place: u32) -> Self {
        Self {
            slots,
            roots,
            first_meta_place,
            searches: Cell::new(0),
            sorted: OnceCell::new(),
        }
    }

    /// The text of the slot's value, if it has just one. That is `NONE` unless it is short.
    #[inline(always)]
    pub fn only_short(&self, slot: Slot) -> Option<Short> {
        let content = &self.slots.contents[slot as usize];
        if content.count != 1 {
            return None;
        }
        if content.short.get() == Short::UNKNOWN {
            content
                .short
                .set(self.json(content.first).as_short().unwrap_or(Short::NONE));
        }
        Some(content.short.get())
    }

    /// The slots that hold anything.
    pub fn slots(&self) -> &'a [Slot] {
        &self.slots.filled
    }

    /// The places of a slot's values: all, or those that were found from the place `within`.
    #[inline(always)]
    pub fn places(&self, slot: Slot, within: Option<u32>) -> &'a [u32] {
        let places = self.slots.contents[slot as usize].places();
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
