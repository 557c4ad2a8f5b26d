//! The paths that rules name, and the one walk over a scanned event that fills their slots.
//!
//! The walk follows the event and looks its names up, so its cost does not grow with the slots.

use foldhash::HashMap;

use super::slots::{Filled, META, RepeatedName, Slot, Slots, VALUE};
use crate::{
    Json,
    json::{Kind, Name, Names},
    path::Step,
};

const FEW_SLOTS: usize = 2000;

/// The paths as a tree, with a branch for each slot that some path leads on from.
#[derive(Clone)]
pub(super) struct Paths {
    branches: Vec<Option<Box<Branch>>>,
    /// For each slot but the two roots: the slot before it, and the step from there.
    origins: Vec<Option<(Slot, Step)>>,
}

/// The steps that lead on from a slot.
#[derive(Clone, Default)]
struct Branch {
    names: Names<Member>,
    elements: HashMap<i64, Option<Slot>>,
    children: Option<Slot>,
    descendants: Option<Slot>,
}

#[derive(Clone, Default)]
struct Member {
    whole: Option<Slot>,
    flattened: Option<Slot>,
}

/// A walk over one document. A wary one leaves out the members that later ones replace.
struct Walk<'a, const WARY: bool> {
    branches: &'a [Option<Box<Branch>>],
    slots: &'a mut Slots,
    root: Json<'a>,
}

impl Paths {
    pub fn new() -> Self {
        Self {
            branches: vec![None, None],
            origins: vec![None, None],
        }
    }

    /// Whether a copy for each edit is affordable.
    pub fn are_few(&self) -> bool {
        self.branches.len() <= FEW_SLOTS
    }

    /// The slot that `steps` lead to from `start`.
    pub fn slot(&mut self, start: Slot, steps: &[Step]) -> Slot {
        steps.iter().fold(start, |parent, step| {
            let new = self.branches.len() as Slot;
            let branch = self.branches[parent as usize].get_or_insert_default();
            let slot = *branch.follow(step).get_or_insert(new);
            if slot == new {
                self.branches.push(None);
                self.origins.push(Some((parent, step.clone())));
            }
            slot
        })
    }

    /// The steps that lead from `start` to `slot`.
    pub fn steps(&self, start: Slot, mut slot: Slot) -> Vec<Step> {
        let mut steps = Vec::new();
        while slot != start
            && let Some((parent, step)) = &self.origins[slot as usize]
        {
            steps.push(step.clone());
            slot = *parent;
        }
        steps.reverse();
        steps
    }

    pub fn fill<'a>(&self, slots: &'a mut Slots, roots: [Option<Json<'a>>; 2]) -> Filled<'a> {
        // Repeated names are rare, and looking for them ahead of time is slow.
        let first_meta_place = self
            .walk::<false>(slots, &roots)
            .or_else(|RepeatedName| self.walk::<true>(slots, &roots));
        Filled::new(slots, roots, first_meta_place.unwrap_or_default())
    }

    fn walk<const WARY: bool>(
        &self,
        slots: &mut Slots,
        roots: &[Option<Json>; 2],
    ) -> Result<u32, RepeatedName> {
        slots.reset(self.branches.len());
        let mut first_place = 0;
        for slot in [VALUE, META] {
            first_place = slots.next_place();
            if let Some(root) = roots[slot as usize] {
                let branches = &self.branches;
                Walk::<WARY> {
                    branches,
                    slots,
                    root,
                }
                .visit(slot, root, None)?;
            }
        }
        Ok(first_place)
    }
}

impl<const WARY: bool> Walk<'_, WARY> {
    /// `object` is the place of the object that has `json` as a member.
    #[inline(always)]
    fn visit(&mut self, slot: Slot, json: Json, object: Option<u32>) -> Result<(), RepeatedName> {
        let place = self.slots.push(slot, json, object)?;
        if let Some(branch) = &self.branches[slot as usize] {
            self.visit_beneath(branch, place, json.index())?;
        }
        Ok(())
    }

    fn visit_beneath(
        &mut self,
        branch: &Branch,
        place: u32,
        node: u32,
    ) -> Result<(), RepeatedName> {
        let json = self.root.at(node);
        if WARY && json.kind() == Kind::Object {
            for value in json.children() {
                self.visit_member(branch, place, Name::of(value))?;
            }
        } else if !branch.names.is_empty() {
            for name in json.written_names() {
                self.visit_member(branch, place, name)?;
            }
        }
        if !branch.elements.is_empty() {
            self.visit_elements(branch, node)?;
        }
        if let Some(slot) = branch.children {
            self.visit_children(slot, node)?;
        }
        if let Some(slot) = branch.descendants {
            self.visit_descendants(slot, node)?;
        }
        self.slots.close(place);
        Ok(())
    }

    /// The member is one of the object that was found at `place`.
    #[inline(always)]
    fn visit_member(
        &mut self,
        branch: &Branch,
        place: u32,
        name: Name,
    ) -> Result<(), RepeatedName> {
        let Some(member) = branch.names.get(name) else {
            return Ok(());
        };
        if let Some(slot) = member.whole {
            self.visit(slot, name.value, Some(place))?;
        }
        if let Some(slot) = member.flattened {
            match name.value.kind() {
                Kind::Array => self.visit_flattened(slot, place, name.value.index())?,
                _ => self.visit(slot, name.value, Some(place))?,
            }
        }
        Ok(())
    }

    // Inlined, the rest would slow the visits of members down.

    #[inline(never)]
    fn visit_flattened(&mut self, slot: Slot, object: u32, node: u32) -> Result<(), RepeatedName> {
        self.slots.check_unvisited(slot, object)?;
        (self.root.at(node).flattened()).try_for_each(|element| self.visit(slot, element, None))
    }

    #[inline(never)]
    fn visit_elements(&mut self, branch: &Branch, node: u32) -> Result<(), RepeatedName> {
        let json = self.root.at(node);
        let length = json.elements().count() as i64;
        for (position, element) in (0..).zip(json.elements()) {
            for position in [position, position - length] {
                if let Some(&Some(slot)) = branch.elements.get(&position) {
                    self.visit(slot, element, None)?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn visit_children(&mut self, slot: Slot, node: u32) -> Result<(), RepeatedName> {
        (self.root.at(node).children()).try_for_each(|child| self.visit(slot, child, None))
    }

    #[inline(never)]
    fn visit_descendants(&mut self, slot: Slot, node: u32) -> Result<(), RepeatedName> {
        (self.root.at(node).descendants()).try_for_each(|value| self.visit(slot, value, None))
    }
}

impl Branch {
    /// The slot that `step` leads to, for the caller to fill in if there is none.
    fn follow(&mut self, step: &Step) -> &mut Option<Slot> {
        match step {
            Step::Member(name) => &mut self.names.entry(name).whole,
            Step::Flattened(name) => &mut self.names.entry(name).flattened,
            Step::Element(position) => self.elements.entry(*position).or_default(),
            Step::Children => &mut self.children,
            Step::Descendants => &mut self.descendants,
        }
    }
}
