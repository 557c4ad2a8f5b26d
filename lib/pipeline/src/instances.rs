//! The plugin instances that one worker has borrowed for a batch, and what they log and count.

use std::{
    collections::hash_map::Entry,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use databus_model::PluginLog;
use databus_plugin_host::{Fault, Input, Instance, Level, Verdict};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{
    meter::PluginMeter,
    pool::{Pool, Pooled},
    rule::{Chain, Step},
    tally::Tallies,
};

/// There is one, since the room for instances is the process's.
static POOL: LazyLock<Mutex<Pool<Running>>> = LazyLock::new(|| Mutex::new(Pool::new()));

/// The pool bounds memory, so instances that hold this much go back in mid-batch.
const MAX_BORROWED_BYTES: usize = 256 << 20;
/// Further lines are lost until these are taken.
const MAX_LOGS: usize = 1000;

#[derive(Default)]
pub(crate) struct Instances {
    /// By the plugin's key.
    borrowed: HashMap<u64, Pooled<Running>>,
    borrowed_bytes: usize,
    pub logs: Vec<PluginLog>,
    pub tallies: Tallies,
}

struct Running {
    instance: Instance,
    meter: PluginMeter,
}

/// A plugin's place in the pool. Its instances end with it.
pub(crate) struct PoolKey(u64);

pub(crate) enum Failure {
    /// No instance could be made, which is not the event's fault.
    Start(Fault),
    Call(Fault),
}

impl Instances {
    /// After a fault, tries once more on a fresh instance.
    #[inline]
    pub fn call(
        &mut self,
        chain: &Chain,
        step: &Step,
        input: &Input,
        now: Instant,
    ) -> Result<Verdict, Failure> {
        match self.call_once(chain, step, input, now) {
            Err(Failure::Call(_)) => self.call_once(chain, step, input, now),
            Err(Failure::Start(Fault::Capacity(_))) if self.evict_oldest() => {
                self.call(chain, step, input, now)
            }
            outcome => outcome,
        }
    }

    fn call_once(
        &mut self,
        chain: &Chain,
        step: &Step,
        input: &Input,
        now: Instant,
    ) -> Result<Verdict, Failure> {
        let PoolKey(key) = step.plugin.key;
        let borrowed = match self.borrowed.entry(key) {
            Entry::Occupied(borrowed) => borrowed.into_mut(),
            Entry::Vacant(vacant) => {
                let spare = POOL.lock().take(key);
                let spare = spare.map_or_else(|| Pooled::start(chain, step, now), Ok);
                let borrowed = vacant.insert(spare.map_err(Failure::Start)?);
                self.borrowed_bytes += borrowed.bytes;
                borrowed
            }
        };
        let Running { instance, meter } = &mut borrowed.item;
        let sampled = meter.call();
        let verdict = instance.process(input);
        if let Some(began) = sampled {
            meter.timed(began);
        }
        // Rules share instances, so lines are taken while it is clear whose they are.
        let (lines, bytes) = (instance.take_logs(), instance.allocated_bytes());
        self.borrowed_bytes += bytes - borrowed.bytes;
        (borrowed.bytes, borrowed.last_used) = (bytes, now);
        for line in lines {
            self.log(chain, step, line.level, chain.conceal(&line.message).into());
        }
        if let Err(fault) = &verdict {
            self.discard(key);
            let (partition, offset) = (input.event.partition, input.event.offset);
            let fault = fault.to_string();
            let message = format!(
                "at offset {offset} of {partition}, {}",
                chain.conceal(&fault)
            );
            self.log(chain, step, Level::Error, message);
        }
        if self.borrowed_bytes > MAX_BORROWED_BYTES {
            self.give_back();
        }
        verdict.map_err(Failure::Call)
    }

    /// Ends a batch.
    pub fn give_back(&mut self) {
        self.borrowed_bytes = 0;
        if self.borrowed.is_empty() {
            return;
        }
        self.borrowed.values_mut().for_each(Pooled::publish_counts);
        let mut pool = POOL.lock();
        let all = self.borrowed.drain();
        let _evicted = Vec::from_iter(all.flat_map(|(key, borrowed)| pool.put(key, borrowed)));
        drop(pool);
    }

    pub fn evict_idle(&self) {
        let _evicted = POOL.lock().evict_idle(Instant::now());
    }

    /// Returns whether there was one.
    fn evict_oldest(&mut self) -> bool {
        self.give_back();
        let evicted = POOL.lock().evict_oldest(|_| true);
        evicted.is_some()
    }

    fn discard(&mut self, key: u64) {
        if let Some(mut broken) = self.borrowed.remove(&key) {
            self.borrowed_bytes -= broken.bytes;
            broken.publish_counts();
            broken.item.meter.faults.increment(1);
        }
    }

    fn log(&mut self, chain: &Chain, step: &Step, level: Level, message: String) {
        if self.logs.len() < MAX_LOGS {
            self.logs.push(PluginLog {
                at: jiff::Timestamp::now(),
                team: chain.team.clone(),
                rule: chain.rule.clone(),
                plugin: step.label.clone(),
                level: level.to_string(),
                message,
            });
        }
    }
}

impl PoolKey {
    pub fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Drop for PoolKey {
    fn drop(&mut self) {
        let _evicted = POOL.lock().evict_plugin(self.0);
    }
}

impl Pooled<Running> {
    fn start(chain: &Chain, step: &Step, now: Instant) -> Result<Self, Fault> {
        Ok(Self {
            item: Running {
                instance: step.plugin.configured.instantiate()?,
                meter: PluginMeter::new(&chain.team, &step.label),
            },
            team: chain.team.clone(),
            bytes: 0,
            last_used: now,
        })
    }

    fn publish_counts(&mut self) {
        let Running { instance, meter } = &mut self.item;
        meter.publish(instance.take_counts());
    }
}
