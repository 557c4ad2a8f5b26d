//! Plugin instances between batches. Any worker may take one, so their number follows the plugins
//! and how many run at once, not the plugins times the workers.
//!
//! Whatever is evicted is returned, so that the caller can end it outside the pool's lock.

use std::time::{Duration, Instant};

use databus_model::Name;
use foldhash::HashMap;

const IDLE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// What one team's instances may have allocated. Past that, its least recently used end.
const TEAM_BYTES: usize = 4 << 30;

pub(crate) struct Pool<T> {
    /// By plugin, with the least recently used first.
    spare: HashMap<u64, Vec<Pooled<T>>>,
    bytes: HashMap<Name, usize>,
    swept_at: Instant,
}

pub(crate) struct Pooled<T> {
    pub item: T,
    pub team: Name,
    pub bytes: usize,
    pub last_used: Instant,
}

impl<T> Pool<T> {
    pub fn new() -> Self {
        Self {
            spare: HashMap::default(),
            bytes: HashMap::default(),
            swept_at: Instant::now(),
        }
    }

    /// The one used last, so that those which only a peak needed go idle.
    pub fn take(&mut self, plugin: u64) -> Option<Pooled<T>> {
        let taken = self.spare.get_mut(&plugin)?.pop()?;
        Some(self.released(taken))
    }

    pub fn put(&mut self, plugin: u64, pooled: Pooled<T>) -> Vec<Pooled<T>> {
        let team = pooled.team.clone();
        *self.bytes.entry(team.clone()).or_default() += pooled.bytes;
        self.spare.entry(plugin).or_default().push(pooled);
        let mut evicted = Vec::new();
        while self.bytes[&team] > TEAM_BYTES {
            evicted.extend(self.evict_oldest(|pooled| pooled.team == team));
        }
        evicted
    }

    pub fn evict_oldest(&mut self, among: impl Fn(&Pooled<T>) -> bool) -> Option<Pooled<T>> {
        let lists = self.spare.values_mut();
        let lists = lists.filter(|list| list.first().is_some_and(&among));
        let evicted = lists.min_by_key(|list| list[0].last_used)?.remove(0);
        Some(self.released(evicted))
    }

    pub fn evict_plugin(&mut self, plugin: u64) -> Vec<Pooled<T>> {
        let all = self.spare.remove(&plugin).into_iter().flatten();
        all.map(|evicted| self.released(evicted)).collect()
    }

    pub fn evict_idle(&mut self, now: Instant) -> Vec<Pooled<T>> {
        if now - self.swept_at < SWEEP_INTERVAL {
            return Vec::new();
        }
        self.swept_at = now;
        let mut idle = Vec::new();
        self.spare.retain(|_, list| {
            idle.extend(list.extract_if(.., |pooled| now - pooled.last_used >= IDLE));
            !list.is_empty()
        });
        idle.into_iter().map(|idle| self.released(idle)).collect()
    }

    fn released(&mut self, pooled: Pooled<T>) -> Pooled<T> {
        if let Some(bytes) = self.bytes.get_mut(&pooled.team) {
            *bytes -= pooled.bytes;
        }
        pooled
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);

    /// Its item is the second at which it was last used.
    fn pooled(second: u64, team: &str, bytes: usize) -> Pooled<u64> {
        Pooled {
            item: second,
            team: team.parse().unwrap(),
            bytes,
            last_used: *START + Duration::from_secs(second),
        }
    }

    fn seconds(evicted: impl IntoIterator<Item = Pooled<u64>>) -> Vec<u64> {
        evicted.into_iter().map(|pooled| pooled.item).collect()
    }

    #[test]
    fn a_team_over_its_memory_loses_its_own_least_recently_used() {
        let (mut pool, third) = (Pool::new(), TEAM_BYTES / 3);
        pool.put(0, pooled(0, "modest", third));
        for plugin in 1..=3 {
            assert!(pool.put(plugin, pooled(plugin, "greedy", third)).is_empty());
        }
        assert_eq!(seconds(pool.take(1)), [1]);
        let grown = pooled(4, "greedy", 2 * third);
        assert_eq!(seconds(pool.put(1, grown)), [2]);

        assert_eq!(seconds(pool.evict_plugin(1)), [4]);
        assert!(pool.put(5, pooled(5, "greedy", 2 * third)).is_empty());
        assert_eq!(seconds(pool.evict_oldest(|_| true)), [0]);
    }

    #[test]
    fn instances_that_only_a_peak_needed_go_idle() {
        let mut pool = Pool::new();
        for second in [0, 1, 2] {
            pool.put(7, pooled(second, "team", 1));
        }
        assert_eq!(seconds(pool.take(7)), [2]);
        pool.put(7, pooled(200, "team", 1));

        let later = *START + IDLE + Duration::from_secs(100);
        assert_eq!(seconds(pool.evict_idle(later)), [0, 1]);
        assert_eq!(seconds(pool.take(7)), [200]);
        assert!(pool.take(7).is_none());
    }
}
