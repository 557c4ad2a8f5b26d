//! Notices when the secret files of a source or a destination change, so that it connects anew.

use std::{collections::BTreeMap, time::Duration};

use databus_model::{Changes, Digest, Key, Resource};
use tokio::time::{Instant, sleep_until};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Rotation {
    watched: BTreeMap<Key, (Resource, Digest)>,
    looked_at: Option<Instant>,
}

impl Rotation {
    /// Call it before connecting, so that no change falls between the two.
    pub fn follow(&mut self, changes: &Changes) {
        for key in &changes.deleted {
            self.watched.remove(key);
        }
        for resource in changes.put_but_rules().map(|stored| stored.resource) {
            let Some(now) = resource.outside_settings() else {
                continue;
            };
            // An edit of its grants makes no new connection, so it must not hide a change.
            let unnoticed = (self.watched.remove(&resource.key()))
                .filter(|(before, digest)| before.outside_settings().as_ref() != Some(digest));
            let connected_with = unnoticed.map_or(now, |(_, digest)| digest);
            self.watched
                .insert(resource.key(), (resource, connected_with));
        }
    }

    /// Waits for the next resources whose files have changed. It may be cancelled.
    pub async fn next(&mut self) -> Vec<Resource> {
        loop {
            sleep_until(*self.looked_at.get_or_insert_with(Instant::now) + INTERVAL).await;
            self.looked_at = None;
            let mut changed = Vec::new();
            for (key, (resource, digest)) in &mut self.watched {
                if let Some(now) = resource.outside_settings().filter(|now| now != digest) {
                    tracing::info!("the secrets of {} have changed", key.described());
                    *digest = now;
                    changed.push(resource.clone());
                }
            }
            if !changed.is_empty() {
                return changed;
            }
        }
    }
}
