//! A map of lanes that is cheap to copy: copies share every shard that neither has changed.

use std::sync::Arc;

use databus_model::LaneId;
use foldhash::HashMap;

const SHARDS: usize = 256;

#[derive(Clone)]
pub(crate) struct Shards<V>(Vec<Arc<HashMap<LaneId, V>>>);

impl<V: Clone> Default for Shards<V> {
    fn default() -> Self {
        let empty = Arc::default();
        Self(vec![empty; SHARDS])
    }
}

impl<V: Clone> Shards<V> {
    pub fn get(&self, lane: LaneId) -> Option<&V> {
        self.0[shard(lane)].get(&lane)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().flat_map(|shard| shard.values())
    }

    pub fn insert(&mut self, lane: LaneId, value: V) {
        Arc::make_mut(&mut self.0[shard(lane)]).insert(lane, value);
    }

    pub fn remove(&mut self, lane: LaneId) {
        Arc::make_mut(&mut self.0[shard(lane)]).remove(&lane);
    }
}

impl<V> Shards<Arc<V>> {
    /// The values that `older` does not share.
    pub fn unlike<'a>(&'a self, older: Option<&'a Self>) -> impl Iterator<Item = &'a Arc<V>> {
        let pairs = self.0.iter().enumerate();
        let pairs = pairs.map(move |(place, new)| (new, older.map(|older| &older.0[place])));
        let changed = pairs.filter(|(new, old)| old.is_none_or(|old| !Arc::ptr_eq(old, new)));
        changed.flat_map(|(new, old)| {
            new.iter().filter_map(move |(lane, value)| {
                let old = old.and_then(|old| old.get(lane));
                old.is_none_or(|old| !Arc::ptr_eq(old, value))
                    .then_some(value)
            })
        })
    }
}

fn shard(lane: LaneId) -> usize {
    lane.0 as usize % SHARDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_unlike_its_original_only_in_what_was_put_since() {
        let mut older = Shards::default();
        (0..1000).for_each(|n| older.insert(LaneId(n), Arc::new(n)));
        let mut newer = older.clone();
        newer.remove(LaneId(3));
        newer.insert(LaneId(7), Arc::new(7));
        newer.insert(LaneId(2000), Arc::new(2000));

        let changed = newer.unlike(Some(&older)).map(|value| **value);
        assert_eq!(Vec::from_iter(changed), [7, 2000]);
        assert_eq!(newer.unlike(None).count(), 1000);
    }
}
