//! A team's running quotas on this router: its plugins' time, and the bytes delivered for it.
//!
//! Catch-up readers leave half of each allowance alone, so that one rule's backlog does not put
//! the team's live rules behind as well.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use databus_model::{Name, Team};
use databus_pipeline::Budget;
use foldhash::HashMap;

use crate::allowance::{Allowance, seconds};

/// How many seconds' worth can be saved up.
const BURST: f64 = 4.0;
const KEPT_FOR_LIVE: f64 = 0.5;
/// Lanes that ran out wait until this much is back, so that their next turn is worth its fetch.
const WORTH_A_TURN: f64 = 0.75;
/// All of a team's plugins in one live batch. Each rule has a smaller budget of its own.
const LIVE_BATCH_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub struct Quotas(HashMap<Name, Arc<Quota>>);

pub struct Quota {
    /// Differs whenever the team's quotas have changed.
    pub version: u64,
    limits: databus_model::Quotas,
    workers: f64,
    plugin_seconds: Allowance,
    bytes: Allowance,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    PluginTime,
    Bytes,
}

/// What one pass may use.
#[derive(Clone, Copy)]
pub struct Ration<'a> {
    pub quotas: &'a Quotas,
    pub reader: Reader,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Live,
    /// A catch-up reader, in a turn that rules share.
    Shared,
    /// The same, in a turn for one slow rule.
    Own,
}

impl Reader {
    /// The time that one rule's plugins get for one batch.
    pub fn rule_budget(self) -> Duration {
        Duration::from_millis(match self {
            Self::Live => 50,
            Self::Shared => 200,
            Self::Own => 1000,
        })
    }
}

impl Quotas {
    pub fn put(&mut self, team: &Team, workers: usize) {
        if self
            .get(&team.name)
            .is_none_or(|quota| quota.limits != team.quotas)
        {
            let quota = Quota::new(team.quotas, workers as f64);
            self.0.insert(team.name.clone(), Arc::new(quota));
        }
    }

    pub fn remove(&mut self, team: &Name) {
        self.0.remove(team);
    }

    pub fn get(&self, team: &Name) -> Option<&Quota> {
        self.0.get(team).map(Arc::as_ref)
    }
}

impl Quota {
    fn new(limits: databus_model::Quotas, workers: f64) -> Self {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let allowance = |per_second| Allowance::full(per_second, per_second * BURST);
        Self {
            version: VERSIONS.fetch_add(1, Relaxed),
            plugin_seconds: allowance(limits.plugin_cpu * workers),
            bytes: allowance(limits.delivered_bytes_per_second.get() as f64),
            limits,
            workers,
        }
    }

    /// Whether lanes that have run out may be read for again.
    pub fn is_worth_a_turn(&self, usage: Usage) -> bool {
        let allowance = self.of(usage);
        allowance.left() >= allowance.most * WORTH_A_TURN
    }

    pub fn describe(&self, usage: Usage) -> String {
        match usage {
            Usage::PluginTime => format!(
                "the team's plugins together take too long: its quota plugin_cpu is {}",
                self.limits.plugin_cpu
            ),
            Usage::Bytes => format!(
                "the team is over its quota: delivered_bytes_per_second is {}",
                self.limits.delivered_bytes_per_second
            ),
        }
    }

    fn of(&self, usage: Usage) -> &Allowance {
        match usage {
            Usage::PluginTime => &self.plugin_seconds,
            Usage::Bytes => &self.bytes,
        }
    }
}

impl Ration<'_> {
    /// One thread's share of what the team has left.
    pub fn left(&self, team: &Name, usage: Usage) -> f64 {
        self.quotas.get(team).map_or(f64::INFINITY, |quota| {
            let allowance = quota.of(usage);
            let kept = if self.reader == Reader::Live {
                0.0
            } else {
                KEPT_FOR_LIVE
            };
            (allowance.left() - allowance.most * kept) / quota.workers
        })
    }

    pub fn spend(&self, team: &Name, usage: Usage, amount: f64) {
        if let Some(quota) = self.quotas.get(team) {
            quota.of(usage).spend(amount);
        }
    }
}

impl Budget for Ration<'_> {
    fn of_rule(&self) -> Duration {
        self.reader.rule_budget()
    }

    fn interrupts(&self) -> bool {
        self.reader != Reader::Own
    }

    fn of_team(&self, team: &Name) -> Duration {
        let left = seconds(self.left(team, Usage::PluginTime));
        if self.reader == Reader::Live {
            left.min(LIVE_BATCH_TIME)
        } else {
            left
        }
    }

    fn charge(&self, team: &Name, time: Duration) {
        self.spend(team, Usage::PluginTime, time.as_secs_f64());
    }
}
