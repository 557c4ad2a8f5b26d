//! Runs batches of events through a source's rules, on one thread.

mod sight;
mod views;

use std::{
    slice,
    time::{Duration, Instant},
};

use databus_model::{Event, LaneId, Name, PluginLog};
use databus_rules::{PREFETCHED, Scanner, prefetch};
use foldhash::HashMap;
use smallvec::SmallVec;

use self::views::Passage;
use crate::{
    Budget, Cause, DeadLetter, Output, Routes, Undecodable,
    breaker::FIRST_PAUSE,
    clock,
    id::{Lineage, Origin, Signature},
    instances::Instances,
    journey::{Journey, MAX_GROWTH, Mishap, Stepping, Subject},
    matcher::Matcher,
    output::Draft,
    rule::{Chain, Filed, Route},
};

/// Buffers and plugin instances, which last from one batch and one snapshot to the next.
/// Its thread needs a stack of [`databus_plugin_host::THREAD_STACK`].
#[derive(Default)]
pub struct Worker {
    matcher: Matcher,
    /// For what a grant's steps make of an event.
    view_matcher: Matcher,
    /// The lanes of one rule that want one event.
    lanes: Vec<LaneId>,
    stepper: Stepper,
    decoded: databus_decode::Buffer,
    takes_json: bool,
}

/// One batch on its way through the rules.
struct Run<'a, A, W, B> {
    events: &'a [Event<'a>],
    among: A,
    wants: W,
    budget: &'a B,
    lanes: &'a mut Vec<LaneId>,
    stepper: &'a mut Stepper,
    /// By the view's version.
    passages: HashMap<u64, Passage>,
    draft: Draft,
}

#[derive(Default)]
struct Stepper {
    instances: Instances,
    scanners: Vec<Scanner>,
    grant_scanner: Scanner,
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
    /// When its team was last seen to have time left.
    admitted_at: Option<Instant>,
    time: Duration,
    bytes: usize,
    /// Once set, the rule gets no more events of this batch.
    halt: Option<Cause>,
    /// How many events the steps ran on, and the lanes that wanted the first.
    events: u32,
    lanes: SmallVec<LaneId, 2>,
    /// The index of the last event, if the steps got through it.
    served: Option<usize>,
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

    /// For events that are JSON already, whatever their source's format.
    pub fn taking_json(mut self) -> Self {
        self.takes_json = true;
        self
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
        self.run_among(routes, events, |_| true, wants, budget)
    }

    /// The same, where no lane outside `among` wants any event. That spares the steps of grants.
    pub fn run_among(
        &mut self,
        routes: &Routes,
        events: &[Event],
        among: impl Fn(LaneId) -> bool,
        wants: impl Fn(LaneId, usize) -> bool,
        budget: impl Budget,
    ) -> Output {
        // The output refers to events by index, so what no step changes leaves as it came.
        let decoder = routes.decoder().filter(|_| !self.takes_json);
        let batch = decoder.map(|decoder| decoder.decode(events, &mut self.decoded));
        let events = batch.as_ref().map_or(events, |batch| &batch.events[..]);
        let mut run = Run {
            events,
            among,
            wants,
            budget: &budget,
            lanes: &mut self.lanes,
            stepper: &mut self.stepper,
            passages: HashMap::default(),
            draft: Draft::default(),
        };
        let mut plain = Vec::new();
        self.matcher.find(routes, events, |found| {
            let (index, mut matched) = (found.index, !found.rules.is_empty());
            for rule in found.rules {
                let subject = Subject::new(&events[index], found.value, Lineage::default());
                match rule.is_plain {
                    true => plain.push((&*rule.route, index)),
                    false => run.follow(&rule.route, index, subject),
                }
            }
            for (view, rules) in found.views.iter().map(|id| &routes.views[id]) {
                matched |= run.through_view(&mut self.view_matcher, &view.chain, rules, index);
            }
            match found.undecodable {
                None => run.draft.unmatched += usize::from(!matched),
                Some(_) if let Some(flaw) = batch.as_ref().and_then(|it| it.flaw(index)) => {
                    run.bury_undecodable(index, flaw);
                }
                Some(undecodable) => run.bury_undecodable(index, undecodable),
            }
        });
        run.follow_plain(events, &plain);
        run.finish()
    }

    /// Tells which rules a decoded event matches, each by one of its lanes, without running their steps.
    pub fn matches(
        &mut self,
        routes: &Routes,
        event: &Event,
        mut matched: impl FnMut(LaneId),
    ) -> Result<(), Undecodable> {
        let mut tell =
            |rules: &[&Filed]| rules.iter().for_each(|it| matched(it.route.targets[0].0));
        let mut undecodable = None;
        self.matcher.find(routes, slice::from_ref(event), |found| {
            undecodable = found.undecodable;
            tell(found.rules);
            for (view, rules) in found.views.iter().map(|id| &routes.views[id]) {
                let sight = self.stepper.look(&view.chain, event).unwrap_or_default();
                self.stepper.instances.give_back();
                let seen = Vec::from_iter(sight.events.iter().map(|(it, _)| it.apply(event)));
                self.view_matcher
                    .find(rules, &seen, |found| tell(found.rules));
            }
        });
        undecodable.map_or(Ok(()), Err)
    }

    /// Ends the plugin instances that no rule has used for some minutes.
    pub fn evict_idle(&mut self) {
        self.stepper.instances.evict_idle();
    }

    /// From now on, counts and times the calls of steps. Meant for routes of one rule.
    pub fn tally_steps(&mut self) {
        self.stepper.instances.tallies.0 = Some(Vec::new());
    }

    /// Ends the tallying.
    pub fn take_tallies(&mut self) -> Vec<crate::StepTally> {
        self.stepper.instances.tallies.0.take().unwrap_or_default()
    }

    /// What plugins have logged since the last call, and their faults.
    pub fn take_logs(&mut self) -> Vec<PluginLog> {
        std::mem::take(&mut self.stepper.instances.logs)
    }
}

impl<A, W: Fn(LaneId, usize) -> bool, B: Budget> Run<'_, A, W, B> {
    /// Takes the event at `index` through a rule that it matches.
    #[inline(always)]
    fn follow(&mut self, route: &Route, index: usize, subject: Subject) {
        self.lanes.clear();
        for &(lane, _) in &route.targets {
            if !self.lanes.contains(&lane) && (self.wants)(lane, index) {
                self.lanes.push(lane);
            }
        }
        if self.lanes.is_empty() {
            return;
        }
        let event = &self.events[index];
        let mut journey = Journey::new(route, self.lanes, event, index, &mut self.draft);
        match &route.chain {
            Some(chain) => self.stepper.run(chain, &mut journey, subject, self.budget),
            None if journey.ends_in_loop() => {}
            None => journey.deliver(subject),
        }
    }

    fn follow_plain(&mut self, events: &[Event], matches: &[(&Route, usize)]) {
        self.draft.store.records.reserve(matches.len());
        for group in matches.chunks(PREFETCHED) {
            group.iter().for_each(|&(route, _)| prefetch(route));
            for &(route, index) in group {
                let subject = Subject::new(&events[index], None, Lineage::default());
                self.follow(route, index, subject);
            }
        }
    }

    fn bury_undecodable(&mut self, index: usize, undecodable: impl ToString) {
        if (self.wants)(LaneId::UNDECODABLE, index) {
            let letter = letter(&self.events[index], index, undecodable);
            (self.draft).bury(LaneId::UNDECODABLE, letter, self.draft.mark());
        }
    }

    fn finish(mut self) -> Output {
        for (_, account) in self.stepper.accounts.drain() {
            let time = account.time / account.lanes.len() as u32;
            let shares = account
                .lanes
                .iter()
                .map(|&lane| (lane, account.events, time));
            self.draft.stepped.extend(shares);
        }
        for (team, account) in self.stepper.teams.drain() {
            self.budget.charge(&team, account.time);
        }
        self.stepper.instances.give_back();
        self.draft.finish()
    }
}

impl TeamAccount {
    fn of<'a>(
        teams: &'a mut HashMap<Name, Self>,
        team: &Name,
        budget: &impl Budget,
    ) -> &'a mut Self {
        teams.entry(team.clone()).or_insert_with(|| Self {
            time: Duration::ZERO,
            budget: budget.of_team(team),
        })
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
        let account = (self.accounts.entry(chain.version)).or_insert_with(|| Account {
            lanes: journey.lanes.into(),
            ..Account::default()
        });
        // A grant's steps can make several events of one, and those are not parted for time.
        let is_new = account.served.take() != Some(journey.index);
        if let Some(cause) = account.halt.as_ref().filter(|_| is_new) {
            return journey.stop(cause);
        }
        let began = clock::now();
        // No time is spent while the clock stands still.
        if is_new && account.admitted_at.replace(began) != Some(began) {
            let team = TeamAccount::of(&mut self.teams, &chain.team, budget);
            if team.time >= team.budget {
                return journey.stop(account.halt.insert(Cause::TeamOverBudget));
            }
        }
        if journey.ends_in_loop() {
            return;
        }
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
        let ended = clock::now();
        if ended != began {
            account.time += ended - began;
            TeamAccount::of(&mut self.teams, &chain.team, budget).time += ended - began;
        }
        account.bytes += journey.growth();
        if !self.offline && (account.time >= budget.of_rule() || account.bytes >= MAX_GROWTH) {
            account.halt = Some(Cause::OverBudget);
        }
        if matches!(outcome, Ok(()) | Err(Mishap::Fault(_))) {
            account.events += 1;
            account.served = Some(journey.index);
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

fn letter(event: &Event, index: usize, undecodable: impl ToString) -> DeadLetter {
    let no_rule = Signature::of("");
    DeadLetter {
        event: index,
        id: Origin::new(event, no_rule).id(no_rule, Lineage::default()),
        reason: undecodable.to_string(),
        target: false,
        of_grant: false,
    }
}
