//! The dead letters that are written while their lanes have yet to pass them. A held lane is given
//! the same events at each retry, and would write the same letters.

use std::sync::Arc;

use databus_lanes::{Ack, Checkpoint};
use databus_model::LaneId;
use databus_pipeline::DeliveryId;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::plan::Plan;

/// Further letters may be repeated.
const MOST: usize = 4096;

/// A lane, an offset and a delivery.
pub type Key = (LaneId, i64, DeliveryId);

/// One partition's.
#[derive(Clone, Default)]
pub struct Buried(Arc<Mutex<HashSet<Key>>>);

impl Buried {
    pub fn has(&self, letter: Key) -> bool {
        self.0.lock().contains(&letter)
    }

    /// Remembers the letter once its own `ack` says that it is written.
    pub fn watch(&self, letter: Key, ack: &Ack) {
        let buried = self.0.clone();
        ack.when_delivered(move || {
            let mut buried = buried.lock();
            if buried.len() < MOST {
                buried.insert(letter);
            }
        });
    }

    pub fn settle(&self, plan: &Plan, checkpoint: &Checkpoint) {
        let mut buried = self.0.lock();
        if buried.is_empty() {
            return;
        }
        let apart = HashMap::from_iter(checkpoint.lanes());
        let next = |lane| apart.get(&lane).copied().unwrap_or(checkpoint.live);
        buried.retain(|&(lane, offset, _)| plan.has(lane) && offset >= next(lane));
        buried.shrink_to_fit();
    }
}
