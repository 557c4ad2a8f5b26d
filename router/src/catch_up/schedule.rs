//! Chooses which lanes a catch-up reader reads for next.
//!
//! Lanes that go at the same pace form a company. Partitions and companies take turns. Within a
//! company, turns start alternately at the lowest offset, which gathers the others on the way, and
//! at the highest, so that a short backlog does not wait for a long one.

use std::{sync::Arc, time::Instant};

use databus_model::LaneId;
use foldhash::HashMap;

use super::{Duty, turn::Turn};
use crate::{
    holds::{Gate, Gates, Slow},
    partition::{Partition, Progress},
    plan::Plan,
    source::Source,
};

const TURNS_IN_A_ROUND: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Company {
    pub replay: Option<i64>,
    pub slow: Option<Slow>,
}

/// A company's last turn in a partition.
#[derive(Clone, Copy)]
pub struct Served {
    pub at: Instant,
    pub from_lowest: bool,
}

/// The lanes of one company that can be read for now, each with its next offset.
struct Waiting {
    company: Company,
    served: Option<Served>,
    lanes: Vec<(LaneId, i64)>,
}

struct Survey<'a> {
    duty: Duty,
    plan: &'a Plan,
    gates: Gates<'a>,
    known: HashMap<LaneId, Gate>,
}

/// Begins the turns of one round. A slow company has its round to itself.
pub fn choose(source: &Source, duty: Duty) -> Vec<Turn<'_>> {
    let plan = source.plan.load_full();
    let mut survey = Survey {
        duty,
        plan: &plan,
        gates: Gates::new(source, &plan),
        known: HashMap::default(),
    };
    let longest_wait = |partition: Arc<Partition>| {
        let waiting = survey.longest_waiting(&partition.settle_if_due(source))?;
        Some((waiting.served.map(|served| served.at), partition))
    };
    let mut partitions: Vec<_> = source
        .owned()
        .into_iter()
        .filter_map(longest_wait)
        .collect();
    partitions.sort_by_key(|(served_at, _)| *served_at);

    let mut turns = Vec::<Turn>::new();
    for (_, partition) in partitions.into_iter().take(TURNS_IN_A_ROUND) {
        let mut progress = partition.progress.lock();
        let Some(mut waiting) = survey
            .longest_waiting(&progress)
            .filter(|_| !partition.is_closed())
        else {
            continue;
        };
        let alone = waiting.company.slow.is_some();
        if turns
            .first()
            .is_some_and(|first| alone || first.partition.reads != partition.reads)
        {
            continue;
        }
        let from_lowest = waiting.served.is_none_or(|served| !served.from_lowest);
        if !from_lowest {
            let highest = waiting.lanes.iter().map(|&(_, next)| next).max();
            waiting.lanes.retain(|&(_, next)| Some(next) == highest);
        }
        turns.push(Turn::begin(
            source,
            &partition,
            &mut progress,
            waiting.company,
            &waiting.lanes,
            from_lowest,
        ));
        if alone {
            break;
        }
    }
    turns
}

impl Survey<'_> {
    fn longest_waiting(&mut self, progress: &Progress) -> Option<Waiting> {
        let mut companies = HashMap::<Company, Vec<_>>::default();
        for (lane, next) in progress.ledger.behind() {
            let gate = self
                .known
                .entry(lane)
                .or_insert_with(|| self.gates.of(lane));
            let replay = self.plan.replay(lane).map(|replay| replay.id);
            let ours =
                gate.slow.is_some_and(Slow::is_computing) == (self.duty == Duty::SlowPlugins);
            if ours && gate.open && progress.quota(replay).is_some() {
                companies
                    .entry(Company {
                        replay,
                        slow: gate.slow,
                    })
                    .or_default()
                    .push((lane, next));
            }
        }
        let waiting = |(company, lanes)| Waiting {
            company,
            served: progress.served.get(&company).copied(),
            lanes,
        };
        companies
            .into_iter()
            .map(waiting)
            .min_by_key(|waiting| waiting.served.map(|served| served.at))
    }
}
