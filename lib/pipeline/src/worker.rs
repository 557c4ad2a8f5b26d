//! Runs batches of events through a source's rules, on one thread.

use std::time::{Duration, Instant};

use databus_model::{Event, LaneId, Name, PluginLog};
use databus_rules::Scanner;
use foldhash::HashMap;

use crate::{
    Budget, Cause, DeadLetter, Output, Routes, Undecodable,
    breaker::FIRST_PAUSE,
    id::{Lineage, Origin, Signature},
    instances::Instances,
    journey::{Journey, MAX_GROWTH, Mishap, Stepping, Subject},
    matcher::Matcher,
    output::Draft,
    rule::Chain,
};

/// Buffers and plugin instances, which last from one batch and one snapshot to the next.
/// Its thread needs a stack of [`databus_plugin_host::THREAD_STACK`].
#[derive(Default)]
pub struct Worker {
    matcher: Matcher,
    /// The lanes of one rule that want one event.
    lanes: Vec<LaneId>,
    stepper: Stepper,
}

#[derive(Default)]
struct Stepper {
    instances: Instances,
    scanners: Vec<Scanner>,
    /// What each rule has used in this batch, by its version.
    accounts: HashMap<u64, Account>,
    teams: HashMap<Name, TeamAccount>,
    offline: bool,
}

struct TeamAccount {
    time: Duration,
    budget: Duration,
}

#[derive(Default)]
struct Account {
    time: Duration,
    bytes: usize,
    /// Once set, the rule gets no more events of this batch.
    halt: Option<Cause>,
}

impl Worker {
    pub fn new() -> Self {
        Self::default()
    }

    /// For events that will not come again: no rule is over budget, or held for failing.
    pub fn offline() -> Self {
        let mut worker = Self::default();
        worker.stepper.offline = true;
        worker
    }

    /// `wants` tells whether a lane is to get the event at an index. A rule's steps run once for
    /// an event, and only if one of its lanes wants it.
    pub fn run(
        &mut self,
        routes: &Routes,
        events: &[Event],
        wants: impl Fn(LaneId, usize) -> bool,
        budget: impl Budget,
    ) -> Output {
        let Self {
            matcher,
            lanes,
            stepper,
        } = self;
        let mut draft = Draft::default();
        for (index, event) in events.iter().enumerate() {
            let decoded = matcher.find(routes, event, |route, json| {
                lanes.clear();
                for &(lane, _) in &route.targets {
                    if !lanes.contains(&lane) && wants(lane, index) {
                        lanes.push(lane);
                    }
                }
                if lanes.is_empty() {
                    return;
                }
                let mut journey = Journey::new(route, lanes, event, index, &mut draft);
                let subject = Subject::source(event, json);
                match &route.chain {
                    Some(chain) => stepper.run(chain, &mut journey, subject, &budget),
                    None if journey.ends_in_loop() => {}
                    None => journey.deliver(subject),
                }
            });
            if let Err(undecodable) = decoded
                && wants(LaneId::UNDECODABLE, index)
            {
                draft.bury(
                    LaneId::UNDECODABLE,
                    letter(event, index, undecodable),
                    draft.mark(),
                );
            }
        }
        stepper.accounts.clear();
        for (team, account) in stepper.teams.drain() {
            budget.charge(&team, account.time);
        }
        stepper.instances.give_back();
        draft.finish()
    }

    /// Tells which rules an event matches, each by one of its lanes, without running them.
    pub fn matches(
        &mut self,
        routes: &Routes,
        event: &Event,
        mut matched: impl FnMut(LaneId),
    ) -> Result<(), Undecodable> {
        self.matcher
            .find(routes, event, |route, _| matched(route.targets[0].0))
    }

    /// Ends the plugin instances that no rule has used for some minutes.
    pub fn evict_idle(&mut self) {
        self.stepper.instances.evict_idle();
    }

    /// What plugins have logged since the last call, and their faults.
    pub fn take_logs(&mut self) -> Vec<PluginLog> {
        std::mem::take(&mut self.stepper.instances.logs)
    }
}

impl Stepper {
    fn run(
        &mut self,
        chain: &Chain,
        journey: &mut Journey,
        subject: Subject,
        budget: &impl Budget,
    ) {
        let account = self.accounts.entry(chain.version).or_default();
        if let Some(cause) = &account.halt {
            return journey.stop(cause);
        }
        let team = match self.teams.get_mut(&chain.team) {
            Some(team) => team,
            None => self.teams.entry(chain.team.clone()).or_insert(TeamAccount {
                time: Duration::ZERO,
                budget: budget.of_team(&chain.team),
            }),
        };
        if team.time >= team.budget {
            return journey.stop(account.halt.insert(Cause::TeamOverBudget));
        }
        if journey.ends_in_loop() {
            return;
        }
        let began = Instant::now();
        if !self.offline
            && let Err(cause) = chain.breaker.admit(began)
        {
            return journey.stop(account.halt.insert(cause));
        }
        if self.scanners.len() <= chain.steps.len() {
            self.scanners
                .resize_with(chain.steps.len() + 1, Scanner::default);
        }
        let mut stepping = Stepping {
            chain,
            instances: &mut self.instances,
            began,
            interrupt_after: match budget.interrupts() {
                true => budget.of_rule(),
                false => Duration::MAX,
            },
        };
        let outcome = journey.run_steps(&mut stepping, 0, subject, &mut self.scanners);
        let ended = Instant::now();
        account.time += ended - began;
        team.time += ended - began;
        account.bytes += journey.growth();
        if !self.offline && (account.time >= budget.of_rule() || account.bytes >= MAX_GROWTH) {
            account.halt = Some(Cause::OverBudget);
        }
        match outcome {
            Ok(()) => chain.breaker.succeeded(),
            Err(Mishap::Fault(reason)) => {
                chain.breaker.failed(&reason, ended);
                journey.undo();
                journey.bury(&reason);
            }
            Err(Mishap::Interrupted) => {
                journey.undo();
                journey.stop(account.halt.insert(Cause::OverBudget));
            }
            Err(Mishap::NoInstance(reason)) => {
                let retry_at = ended + FIRST_PAUSE;
                journey.undo();
                journey.stop(
                    account
                        .halt
                        .insert(Cause::PluginFailing { reason, retry_at }),
                );
            }
        }
    }
}

fn letter(event: &Event, index: usize, undecodable: Undecodable) -> DeadLetter {
    let no_rule = Signature::of("");
    DeadLetter {
        event: index,
        id: Origin::new(event, no_rule).id(no_rule, Lineage::default()),
        reason: undecodable.to_string(),
        target: false,
    }
}
