//! A set of lanes that is cheap to copy: copies share every shard that neither has changed.

use std::sync::Arc;

use databus_model::LaneId;
use foldhash::HashMap;

use crate::Lane;

const SHARDS: usize = 256;

#[derive(Clone)]
pub(crate) struct Shards(Vec<Arc<HashMap<LaneId, Lane>>>);

impl Default for Shards {
    fn default() -> Self {
        let empty = Arc::default();
        Self(vec![empty; SHARDS])
    }
}

impl Shards {
    pub fn get(&self, lane: LaneId) -> Option<&Lane> {
        self.0[shard(lane)].get(&lane)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.0.iter().flat_map(|shard| shard.values())
    }

    pub fn insert(&mut self, lane: Lane) {
        Arc::make_mut(&mut self.0[shard(lane.id)]).insert(lane.id, lane);
    }

    pub fn remove(&mut self, lane: LaneId) -> Option<Lane> {
        Arc::make_mut(&mut self.0[shard(lane)]).remove(&lane)
    }

    /// The lanes that `older` lacks, or has in another version.
    pub fn unlike<'a>(&'a self, older: Option<&'a Self>) -> impl Iterator<Item = &'a Lane> {
        let pairs = self.0.iter().enumerate();
        let pairs = pairs.map(move |(place, new)| (new, older.map(|older| &older.0[place])));
        let changed = pairs.filter(|(new, old)| old.is_none_or(|old| !Arc::ptr_eq(old, new)));
        changed.flat_map(|(new, old)| {
            new.values().filter(move |lane| {
                let old = old.and_then(|old| old.get(&lane.id));
                old.is_none_or(|old| old.version != lane.version)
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
    use crate::Course;

    fn lane(id: u64, version: u64) -> Lane {
        let name = || "a".parse().unwrap();
        Lane {
            id: LaneId(id),
            rule: name(),
            version,
            course: Arc::new(Course {
                team: name(),
                destination: name(),
                fixed_topics: Box::default(),
                has_templates: true,
                files: Box::default(),
                rows: Box::default(),
                copies: 1,
            }),
        }
    }

    #[test]
    fn a_copy_is_unlike_its_original_only_in_what_was_put_since() {
        let mut older = Shards::default();
        (0..1000).for_each(|id| older.insert(lane(id, 1)));
        let mut newer = older.clone();
        newer.remove(LaneId(3));
        newer.insert(lane(7, 2));
        newer.insert(lane(2000, 3));

        let changed = newer.unlike(Some(&older)).map(|lane| lane.id.0);
        assert_eq!(Vec::from_iter(changed), [7, 2000]);
        assert_eq!(newer.unlike(None).count(), 1000);
    }
}
