//! An event's way to the rules of a team whose grant makes a view.

use std::time::{Duration, Instant};

use databus_model::LaneId;

use super::{Run, TeamAccount, sight::Sight};
use crate::{
    Budget, Cause, DeadLetter, Routes,
    breaker::FIRST_PAUSE,
    clock,
    id::{Lineage, Origin, Signature},
    journey::{MAX_GROWTH, MAX_TIME, Mishap, Subject},
    matcher::Matcher,
    rule::Chain,
};

/// All that the team is told when its grant's steps fail.
const FAILING: &str = "a step of the team's grant on the source; ask the operator";

/// One view's part in one batch.
pub(super) struct Passage {
    /// False if none of its lanes takes part in the batch, or once they have been stopped.
    open: bool,
    /// `None` until its steps have run.
    time: Option<Duration>,
}

impl<A, W, B> Run<'_, A, W, B>
where
    A: Fn(LaneId) -> bool,
    W: Fn(LaneId, usize) -> bool,
    B: Budget,
{
    /// `grant` holds the steps, and `rules` are those behind them. Returns whether any matched.
    pub(super) fn through_view(
        &mut self,
        matcher: &mut Matcher,
        grant: &Chain,
        rules: &Routes,
        index: usize,
    ) -> bool {
        let passage = self
            .passages
            .entry(grant.version)
            .or_insert_with(|| Passage {
                open: rules.lanes().any(|lane| (self.among)(lane.id)),
                time: None,
            });
        if !passage.open {
            return false;
        }
        let (began, spent) = (clock::now(), passage.time);
        if let Err(cause) = self.admit(grant, spent, began) {
            self.halt(grant, rules, index, &cause);
            return false;
        }
        let sight = self.stepper.look(grant, &self.events[index]);
        let ended = clock::now();
        let matched = match sight {
            Ok(sight) => {
                grant.breaker.succeeded();
                self.show(matcher, grant, rules, index, sight)
            }
            Err(Mishap::Fault(reason)) => {
                grant.breaker.failed(FAILING, ended);
                self.withhold(grant, rules, index, &reason);
                false
            }
            Err(_) => {
                let (reason, retry_at) = (FAILING.to_owned(), ended + FIRST_PAUSE);
                self.halt(
                    grant,
                    rules,
                    index,
                    &Cause::PluginFailing { reason, retry_at },
                );
                false
            }
        };
        // Afterwards, so that the team's rules get the event that the time was spent on.
        TeamAccount::of(&mut self.stepper.teams, &grant.team, self.budget).time += ended - began;
        let passage = self.passages.entry(grant.version);
        passage
            .and_modify(|passage| passage.time = Some(spent.unwrap_or_default() + (ended - began)));
        matched
    }

    /// The steps' time is the team's, so its rules fall behind together and share a reader.
    fn admit(&mut self, grant: &Chain, spent: Option<Duration>, now: Instant) -> Result<(), Cause> {
        if self.stepper.offline || grant.steps.is_empty() {
            return Ok(());
        }
        let team = TeamAccount::of(&mut self.stepper.teams, &grant.team, self.budget);
        if team.time >= team.budget || spent >= Some(self.budget.of_rule()) {
            return Err(Cause::TeamOverBudget);
        }
        grant.breaker.admit(now)
    }

    fn show(
        &mut self,
        matcher: &mut Matcher,
        grant: &Chain,
        rules: &Routes,
        index: usize,
        Sight {
            events,
            mut rejection,
        }: Sight,
    ) -> bool {
        let (source, began, start) = (self.events[index], clock::now(), self.draft.mark());
        let mut matched = false;
        for (number, (seen, lineage)) in events.iter().enumerate() {
            if number > 0
                && (self.draft.growth_since(start) > MAX_GROWTH || began.elapsed() > MAX_TIME)
            {
                rejection = Some(Mishap::too_much());
                break;
            }
            if number > 0 && self.budget.interrupts() && began.elapsed() > self.budget.of_rule() {
                self.draft.undo(start);
                self.halt(grant, rules, index, &Cause::OverBudget);
                return matched;
            }
            let event = [seen.apply(&source)];
            matcher.find(rules, &event, |found| {
                for rule in found.rules {
                    matched = true;
                    let subject = Subject::new(&event[0], found.value, *lineage);
                    self.follow(&rule.route, index, subject);
                }
                if let Some(flaw) = found.undecodable {
                    rejection.get_or_insert_with(|| format!("after its steps, {flaw}"));
                }
            });
        }
        if let Some(reason) = rejection {
            self.withhold(grant, rules, index, &reason);
        }
        matched
    }

    /// Makes a dead letter for the source. One of the team's lanes carries it, since the source's
    /// own lane takes no part when those catch up.
    fn withhold(&mut self, grant: &Chain, rules: &Routes, index: usize, reason: &str) {
        let mut lanes = rules.lanes().map(|lane| lane.id);
        let carrier =
            lanes.find(|&lane| (self.wants)(lane, index) && !self.draft.has_stopped(lane));
        let Some(lane) = carrier else {
            return;
        };
        let signature = Signature::of(&grant.team);
        let letter = DeadLetter {
            event: index,
            id: Origin::new(&self.events[index], signature).id(signature, Lineage::default()),
            reason: format!("the grant of team {}: {reason}", grant.team),
            target: false,
            of_grant: true,
        };
        self.draft.bury(lane, letter, self.draft.mark());
    }

    /// Stops each of the team's lanes at the first event from `index` on that it wants.
    fn halt(&mut self, grant: &Chain, rules: &Routes, index: usize, cause: &Cause) {
        let passage = self.passages.entry(grant.version);
        passage.and_modify(|passage| passage.open = false);
        for lane in rules.lanes().filter(|lane| (self.among)(lane.id)) {
            let mut rest = index..self.events.len();
            if let Some(first) = rest.find(|&index| (self.wants)(lane.id, index)) {
                self.draft.stop(lane.id, first, cause);
            }
        }
    }
}
