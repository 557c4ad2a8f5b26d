//! Notices when the secret files of a source or a destination change, so that it connects anew.

use std::{collections::BTreeMap, time::Duration};

use databus_model::{Changes, Digest, Key, Resource};
use tokio::time::{Instant, sleep_until};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Rotation {
    watched: BTreeMap<Key, Watched>,
    looked_at: Option<Instant>,
}

struct Watched {
    resource: Resource,
    connected_with: Vec<Option<Digest>>,
    /// It was edited while its files differed from those, so what it now uses is not known.
    in_doubt: bool,
}

impl Rotation {
    /// Call it before connecting, so that no change falls between the two.
    pub fn follow(&mut self, changes: &Changes) {
        for key in &changes.deleted {
            self.watched.remove(key);
        }
        for stored in &changes.put {
            self.watch(stored.resource.clone());
        }
    }

    fn watch(&mut self, resource: Resource) {
        let (key, now) = (resource.key(), resource.outside_settings());
        // An edit of its grants makes no new connection, so it must not hide a change.
        let unnoticed = self.watched.remove(&key).filter(|before| {
            let differs = before.resource.outside_settings() != before.connected_with;
            before.connected_with.len() == now.len() && (before.in_doubt || differs)
        });
        if !now.is_empty() {
            let watched = Watched {
                resource,
                in_doubt: unnoticed.is_some(),
                connected_with: unnoticed.map_or(now, |before| before.connected_with),
            };
            self.watched.insert(key, watched);
        }
    }

    /// Waits until it is time to look at the files again. It may be cancelled.
    pub async fn due(&mut self) {
        sleep_until(*self.looked_at.get_or_insert_with(Instant::now) + INTERVAL).await;
        self.looked_at = None;
    }

    /// The resources whose files have changed. One that cannot reconnect now is offered again.
    pub fn changed(&mut self, can_reconnect: impl Fn(&Key) -> bool) -> Vec<Resource> {
        let mut changed = Vec::new();
        for (key, watched) in &mut self.watched {
            let now = watched.resource.outside_settings();
            let mut files = watched.connected_with.iter().zip(&now);
            // A connection that works is not given up for one that cannot be made.
            let has_lost_one = files.any(|(before, now)| before.is_some() && now.is_none());
            let differs = watched.in_doubt || now != watched.connected_with;
            if differs && !has_lost_one && can_reconnect(key) {
                tracing::info!("the secrets of {} have changed", key.described());
                (watched.connected_with, watched.in_doubt) = (now, false);
                changed.push(watched.resource.clone());
            }
        }
        changed
    }
}
