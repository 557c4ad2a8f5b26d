//! One worker's plugin instances, and what they log and count.

use std::{
    collections::{BTreeMap, BTreeSet, hash_map::Entry},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use databus_model::{Name, PluginLog};
use databus_plugin_host::{Fault, Input, Instance, Level, Verdict};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{
    plugin::Plugin,
    rule::{Chain, Step},
};

const IDLE: Duration = Duration::from_secs(300);
/// Further lines are lost until these are taken.
const MAX_LOGS: usize = 1000;
/// For each team and plugin, over all versions and configurations. The rest count as `other`.
const MAX_COUNTERS: usize = 64;

#[derive(Default)]
pub(crate) struct Instances {
    /// By the plugin's id.
    running: HashMap<u64, Running>,
    /// Those that were called since their counts were last published.
    called: Vec<u64>,
    pub logs: Vec<PluginLog>,
}

struct Running {
    instance: Instance,
    plugin: Weak<Plugin>,
    team: Name,
    /// The plugin's name without its version.
    name: String,
    last_used: Instant,
    called: bool,
}

pub(crate) enum Failure {
    /// No instance could be made, which is not the event's fault.
    Start(Fault),
    Call(Fault),
}

impl Instances {
    /// After a fault, tries once more on a fresh instance.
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
        let id = step.plugin.id;
        let running = match self.running.entry(id) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(vacant) => {
                vacant.insert(Running::start(chain, step, now).map_err(Failure::Start)?)
            }
        };
        running.last_used = now;
        if !std::mem::replace(&mut running.called, true) {
            self.called.push(id);
        }
        let verdict = running.instance.process(input);
        // Rules share instances, so lines are taken while it is clear whose they are.
        for line in running.instance.take_logs() {
            self.log(chain, step, line.level, line.message);
        }
        verdict.map_err(|fault| {
            if let Some(mut broken) = self.running.remove(&id) {
                broken.publish_counts();
                let labels = [("team", broken.team.to_string()), ("plugin", broken.name)];
                metrics::counter!("databus_plugin_faults_total", &labels).increment(1);
            }
            let (partition, offset) = (input.event.partition, input.event.offset);
            self.log(
                chain,
                step,
                Level::Error,
                format!("at offset {offset} of {partition}, {fault}"),
            );
            Failure::Call(fault)
        })
    }

    pub fn publish_counts(&mut self) {
        for id in self.called.drain(..) {
            if let Some(running) = self.running.get_mut(&id) {
                running.publish_counts();
            }
        }
    }

    pub fn evict_idle(&mut self) {
        let now = Instant::now();
        self.running.retain(|_, running| {
            running.plugin.strong_count() > 0 && now - running.last_used < IDLE
        });
    }

    /// Returns whether there was one.
    fn evict_oldest(&mut self) -> bool {
        let oldest = self
            .running
            .iter()
            .min_by_key(|(_, running)| running.last_used);
        let evicted = oldest
            .map(|(&id, _)| id)
            .and_then(|id| self.running.remove(&id));
        evicted
            .map(|mut running| running.publish_counts())
            .is_some()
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

impl Running {
    fn start(chain: &Chain, step: &Step, now: Instant) -> Result<Self, Fault> {
        Ok(Self {
            instance: step.plugin.configured.instantiate()?,
            plugin: Arc::downgrade(&step.plugin),
            team: chain.team.clone(),
            name: step.label.split('@').take(1).collect(),
            last_used: now,
            called: false,
        })
    }

    fn publish_counts(&mut self) {
        type Names = BTreeSet<Arc<str>>;
        // The recorder never forgets a series, so the bound is as global as the recorder.
        static KNOWN: Mutex<BTreeMap<(Name, String), Names>> = Mutex::new(BTreeMap::new());
        self.called = false;
        for (counter, amount) in self.instance.take_counts() {
            let mut known = KNOWN.lock();
            let names = known
                .entry((self.team.clone(), self.name.clone()))
                .or_default();
            if names.len() < MAX_COUNTERS {
                names.insert(counter.clone());
            }
            let counter = if names.contains(&counter) {
                &counter
            } else {
                "other"
            };
            let labels = [
                ("team", self.team.to_string()),
                ("plugin", self.name.clone()),
                ("counter", counter.to_owned()),
            ];
            metrics::counter!("databus_plugin_counts_total", &labels).increment(amount);
        }
    }
}
