//! Fetches, compiles and configures plugins in the background.
//!
//! Each team's code has a queue and, while that has work, a thread. So a slow compile, a slow
//! `init` or an unreachable store delays only the steps that use that code.

use std::{
    collections::VecDeque,
    hash::Hash,
    sync::{Arc, OnceLock, Weak},
    thread,
    time::Duration,
};

use databus_model::{Digest, Name};
use databus_plugin_host::{Code, Fault, Host, Refusal, THREAD_STACK};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{plugin::Plugin, values::Versioned};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// Where uploaded plugins come from.
pub trait PluginCode: Send + Sync {
    /// May block. After an error it is called again, for as long as a rule needs the code.
    fn fetch(&self, digest: &Digest) -> Result<Vec<u8>, String>;
}

pub(crate) struct Loader {
    tools: Arc<Tools>,
    queues: WeakMap<(Name, CodeName), Queue>,
    loads: WeakMap<Identity, Load>,
}

struct Tools {
    host: Host,
    code: Arc<dyn PluginCode>,
    wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum CodeName {
    Builtin(Name),
    Uploaded(Digest),
}

/// Steps with the same identity share a plugin, and its instances.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    team: Name,
    code: CodeName,
    /// As text, since the order of its fields can matter.
    config: Option<String>,
    /// Each with its revision.
    values: Vec<(Name, i64)>,
}

/// A plugin that is loaded or on its way. Dropping the last handle gives up on it.
pub(crate) struct Load {
    pub outcome: OnceLock<Result<Arc<Plugin>, Refusal>>,
    /// Keeps the code compiled for further configurations.
    queue: Arc<Queue>,
    config: Option<Value>,
    values: Vec<Arc<Versioned>>,
}

struct Queue {
    team: Name,
    name: CodeName,
    code: OnceLock<Result<Code, Refusal>>,
    /// `None` while no thread works on it.
    waiting: Mutex<Option<VecDeque<Weak<Load>>>>,
}

impl Loader {
    pub fn new(host: Host, code: Arc<dyn PluginCode>, wake: Box<dyn Fn() + Send + Sync>) -> Self {
        Self {
            tools: Arc::new(Tools { host, code, wake }),
            queues: WeakMap::new(),
            loads: WeakMap::new(),
        }
    }

    /// `values` are those that `config` refers to.
    pub fn load(
        &mut self,
        team: &Name,
        code: CodeName,
        config: Option<&Value>,
        values: Vec<Arc<Versioned>>,
    ) -> Arc<Load> {
        let revisions = values
            .iter()
            .map(|value| (value.named.name.clone(), value.revision.0));
        let identity = Identity {
            team: team.clone(),
            code: code.clone(),
            config: config.map(Value::to_string),
            values: revisions.collect(),
        };
        self.loads.get_or_insert(identity, || {
            let queue = self.queues.get_or_insert((team.clone(), code.clone()), || {
                Arc::new(Queue {
                    team: team.clone(),
                    name: code,
                    code: OnceLock::new(),
                    waiting: Mutex::default(),
                })
            });
            let load = Arc::new(Load {
                outcome: OnceLock::new(),
                queue,
                config: config.cloned(),
                values,
            });
            self.tools.enqueue(&load);
            load
        })
    }
}

impl Tools {
    fn enqueue(self: &Arc<Self>, load: &Arc<Load>) {
        let mut waiting = load.queue.waiting.lock();
        if waiting.is_none() {
            let (tools, queue) = (self.clone(), load.queue.clone());
            let builder = thread::Builder::new().name("plugin-loader".into());
            if let Err(error) = builder
                .stack_size(THREAD_STACK)
                .spawn(move || tools.work_off(&queue))
            {
                let refusal = Refusal::Unavailable(format!("cannot start a thread: {error}"));
                load.outcome.get_or_init(|| Err(refusal));
                return;
            }
        }
        waiting
            .get_or_insert_default()
            .push_back(Arc::downgrade(load));
    }

    fn work_off(&self, queue: &Queue) {
        while let Some(wanted) = queue.next() {
            let mut pause = FIRST_RETRY;
            while let Some(load) = wanted.upgrade() {
                match self.attempt(&load) {
                    Err(
                        passing @ (Refusal::Unavailable(_) | Refusal::Start(Fault::Capacity(_))),
                    ) => {
                        tracing::warn!("cannot load a plugin, and will try again: {passing}");
                    }
                    outcome => {
                        load.outcome.get_or_init(|| outcome.map(Arc::new));
                        (self.wake)();
                        break;
                    }
                }
                drop(load);
                thread::sleep(pause);
                pause = LAST_RETRY.min(pause * 2);
            }
        }
    }

    fn attempt(&self, load: &Load) -> Result<Plugin, Refusal> {
        let Queue {
            team, name, code, ..
        } = &*load.queue;
        let code = match code.get() {
            Some(known) => known,
            None => match self.compile(team, name) {
                Err(passing @ Refusal::Unavailable(_)) => return Err(passing),
                lasting => code.get_or_init(|| lasting),
            },
        };
        let code = code.as_ref().map_err(Refusal::clone)?;
        Plugin::new(code, load.config.as_ref(), &load.values)
    }

    fn compile(&self, team: &Name, name: &CodeName) -> Result<Code, Refusal> {
        match name {
            CodeName::Builtin(name) => self.host.builtin(name),
            CodeName::Uploaded(digest) => self.host.admit_for(
                team,
                &self.code.fetch(digest).map_err(Refusal::Unavailable)?,
            ),
        }
    }
}

impl Queue {
    /// After `None` the caller's thread must end: the next load starts another.
    fn next(&self) -> Option<Weak<Load>> {
        let mut waiting = self.waiting.lock();
        let next = waiting.as_mut()?.pop_front();
        waiting.take_if(|_| next.is_none());
        next
    }
}

/// Finds what others still hold, and forgets the rest whenever it has doubled.
struct WeakMap<K, V> {
    entries: HashMap<K, Weak<V>>,
    sweep_at: usize,
}

impl<K: Eq + Hash, V> WeakMap<K, V> {
    fn new() -> Self {
        Self {
            entries: HashMap::default(),
            sweep_at: 0,
        }
    }

    fn get_or_insert(&mut self, key: K, make: impl FnOnce() -> Arc<V>) -> Arc<V> {
        if self.entries.len() > self.sweep_at {
            self.entries.retain(|_, value| value.strong_count() > 0);
            self.sweep_at = 2 * self.entries.len();
        }
        let entry = self.entries.entry(key).or_default();
        let value = entry.upgrade().unwrap_or_else(make);
        *entry = Arc::downgrade(&value);
        value
    }
}
