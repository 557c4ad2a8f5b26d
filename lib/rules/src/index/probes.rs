//! What a sieve asks about each slot, in time that follows the event and not the slots.

use foldhash::HashMap;

use super::slots::{Filled, Slot};
use crate::Json;

/// In the order of their slots.
pub(super) struct Probes<P>(Vec<(Slot, Vec<P>)>);

impl<P> Default for Probes<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P> Probes<P> {
    pub fn new(probes: impl IntoIterator<Item = (Slot, P)>) -> Self {
        let mut by_slot = HashMap::<_, Vec<_>>::default();
        for (slot, probe) in probes {
            by_slot.entry(slot).or_default().push(probe);
        }
        let mut by_slot = Vec::from_iter(by_slot);
        by_slot.sort_unstable_by_key(|&(slot, _)| slot);
        Self(by_slot)
    }

    /// Gives `ask` each value of the event with each probe of its slot.
    #[inline(always)]
    pub fn each(&self, filled: &Filled, mut ask: impl FnMut(Slot, Json, &P)) {
        // Follows whichever is fewer: the slots that rules ask about, or those that the event has.
        let sparse = filled.slots().len() < self.0.len();
        for turn in 0..self.0.len().min(filled.slots().len()) {
            let asked = match sparse {
                true => (self.0).binary_search_by_key(&filled.slots()[turn], |&(slot, _)| slot),
                false => Ok(turn),
            };
            let Ok((slot, probes)) = asked.map(|place| &self.0[place]) else {
                continue;
            };
            for &place in filled.places(*slot, None) {
                let json = filled.json(place);
                probes.iter().for_each(|probe| ask(*slot, json, probe));
            }
        }
    }
}
