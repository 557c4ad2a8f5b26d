//! Edits that change a rule's text and not its matches, so that every run delivers the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Rig;

static EDITS: AtomicUsize = AtomicUsize::new(0);

/// Gives the next rule the other spelling of its condition. It starts from the last.
pub fn next_edit(rig: &Rig) -> databus_testkit::Document {
    let (edit, count) = (EDITS.fetch_add(1, Relaxed), rig.rules.len());
    let number = count - 1 - edit % count;
    match edit / count % 2 {
        0 => rig.rule(number).when(&rig.rules[number].pattern),
        _ => rig.rule(number),
    }
}
