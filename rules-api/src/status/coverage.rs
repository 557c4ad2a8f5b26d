//! What the routers' reports add up to for one source.

use std::collections::{BTreeSet, HashMap, HashSet};

use databus_model::{
    Guarantee, Lag, LaneId, LaneReport, Name, Revision, RouterReport, SourceReport, Totals,
};

pub struct Coverage<'a> {
    source: &'a Name,
    any_router: bool,
    parts: Vec<(Revision, &'a SourceReport)>,
    /// `None` until its start is stored.
    pub partitions: Option<usize>,
    pub owned: usize,
}

impl<'a> Coverage<'a> {
    pub fn of(source: &'a Name, reports: impl IntoIterator<Item = &'a RouterReport>) -> Self {
        let (mut parts, mut any_router) = (Vec::new(), false);
        for report in reports {
            any_router = true;
            let part = report.sources.iter().find(|part| part.name == *source);
            parts.extend(part.map(|part| (report.revision, part)));
        }
        let owned = parts.iter().flat_map(|(_, part)| &part.owned);
        Self {
            source,
            any_router,
            partitions: parts.iter().filter_map(|(_, part)| part.partitions).max(),
            owned: owned
                .map(|owned| &owned.partition)
                .collect::<HashSet<_>>()
                .len(),
            parts,
        }
    }

    /// Whether its start is stored and every partition has an owner.
    pub fn is_complete(&self) -> bool {
        self.partitions
            .is_some_and(|partitions| self.owned >= partitions)
    }

    /// What keeps events that it holds from being read.
    pub fn outage(&self) -> Option<String> {
        let source = self.source;
        let problem = self
            .parts
            .iter()
            .find_map(|(_, part)| part.problem.as_ref());
        Some(match (problem, self.partitions) {
            _ if !self.any_router => {
                "no router is running: start `databus serve` or `databus router`".to_owned()
            }
            (Some(problem), _) => format!("source {source}: {problem}"),
            (_, None) => format!("source {source} has not started yet"),
            (_, Some(0)) => self
                .missing_topics()
                .unwrap_or_else(|| format!("source {source} matches no topic")),
            (_, Some(all)) if self.owned < all => {
                let cause = self.warning().map(|warning| format!(": {warning}"));
                let (unowned, cause) = (all - self.owned, cause.unwrap_or_default());
                format!("source {source}: {unowned} of {all} partitions have no router{cause}")
            }
            _ => return None,
        })
    }

    /// Anything that is wrong with it.
    pub fn trouble(&self) -> Option<String> {
        let warning = || Some(format!("source {}: {}", self.source, self.warning()?));
        self.outage()
            .or_else(warning)
            .or_else(|| self.missing_topics())
    }

    fn warning(&self) -> Option<&String> {
        self.parts
            .iter()
            .find_map(|(_, part)| part.warning.as_ref())
    }

    fn missing_topics(&self) -> Option<String> {
        let missing = self.parts.iter().flat_map(|(_, part)| &part.missing_topics);
        let missing = Vec::from_iter(missing.map(String::as_str).collect::<BTreeSet<_>>());
        let topics = Some(missing.join(", ")).filter(|topics| !topics.is_empty())?;
        Some(format!("source {}: no such topic: {topics}", self.source))
    }

    /// The oldest revision that a partition is routed with.
    pub fn revision(&self) -> Option<Revision> {
        let owners = self.parts.iter().filter(|(_, part)| !part.owned.is_empty());
        owners.map(|(revision, _)| *revision).min()
    }

    /// The live readers' lag, if any partition is read.
    pub fn lag(&self) -> Option<Lag> {
        let owned = self.parts.iter().flat_map(|(_, part)| &part.owned);
        owned.map(|owned| owned.lag).reduce(Lag::merge)
    }

    /// Each lane that is not live on some router, in its worst state and with its whole lag.
    pub fn lanes(&self) -> HashMap<LaneId, LaneReport> {
        let mut lanes: HashMap<LaneId, LaneReport> = HashMap::new();
        for lane in self.parts.iter().flat_map(|(_, part)| &part.lanes) {
            let merge = |known: &mut LaneReport| {
                known.lag = known.lag.merge(lane.lag);
                if lane.state > known.state {
                    (known.state, known.reason) = (lane.state, lane.reason.clone());
                    known.by_plugin = lane.by_plugin;
                }
            };
            lanes
                .entry(lane.lane)
                .and_modify(merge)
                .or_insert_with(|| lane.clone());
        }
        lanes
    }

    pub fn guarantees(&self) -> HashMap<LaneId, Guarantee> {
        let known = self.parts.iter().flat_map(|(_, part)| &part.guarantees);
        known.copied().collect()
    }

    pub fn totals(&self) -> Totals {
        let sum = |count: fn(&Totals) -> u64| {
            self.parts.iter().map(|(_, part)| count(&part.totals)).sum()
        };
        Totals {
            read: sum(|totals| totals.read),
            delivered: sum(|totals| totals.delivered),
            dropped: sum(|totals| totals.dropped),
            dead_letters: sum(|totals| totals.dead_letters),
        }
    }
}
