//! Whose lane is whose, kept in step with the store, and what the routers' reports say of them.

use std::collections::{BTreeMap, HashMap};

use databus_model::{
    Gap, Key, Kind, Lag, LaneId, LaneState, Name, Notify, Packed, Replay, Resource, Revision,
    RouterReport,
};
use databus_store::{Error, Store};
use jiff::{SignedDuration, Timestamp};

use super::{
    episodes::{Sightings, Subject},
    notice::Event,
};
use crate::{access::hide, status::Coverage};

/// A lane whose oldest event is older than this has yet to recover.
const CAUGHT_UP_SECONDS: i64 = 5;
/// A healthy source has some events under way, and their producers may have dated them long ago.
const UNDER_WAY: i64 = 1000;
/// Older gaps are from before any team had a webhook.
const GAP_NEWS: SignedDuration = SignedDuration::from_hours(24);

/// Empty for as long as no team has a webhook.
#[derive(Default)]
pub struct Watchlist {
    revision: Revision,
    pub webhooks: BTreeMap<Name, Notify>,
    /// Each rule's source and lanes.
    rules: HashMap<Key, (Name, Vec<LaneId>)>,
    owners: HashMap<LaneId, Key>,
    /// The rule of each lane of a replay or a redrive.
    replayed: HashMap<LaneId, Key>,
    /// For each source, how many rules each team has on it.
    readers: BTreeMap<Name, BTreeMap<Name, usize>>,
}

impl Watchlist {
    pub async fn refresh(&mut self, store: &Store) -> Result<(), Error> {
        let revision = store.revision().await?;
        if revision == self.revision {
            return Ok(());
        }
        let teams = store.list(Kind::Team, None).await?.into_iter();
        let webhooks = BTreeMap::from_iter(teams.filter_map(|stored| match stored.resource {
            Resource::Team(team) => Some((team.name, team.notify?)),
            _ => None,
        }));
        if webhooks.is_empty() {
            *self = Self {
                revision,
                ..Self::default()
            };
            return Ok(());
        }
        let known = (!self.webhooks.is_empty()).then_some(self.revision);
        let changes = store.changes_since(known.unwrap_or_default()).await?;
        changes.deleted.iter().for_each(|key| self.remove(key));
        for (_, stored) in Packed::unpack(&changes.rules) {
            let Some(rule) = stored.rule() else { continue };
            let (key, lanes) = (stored.resource.key(), stored.bindings.lanes.values());
            self.remove(&key);
            (self.owners).extend(lanes.clone().map(|&lane| (lane, key.clone())));
            let readers = self.readers.entry(rule.source.clone()).or_default();
            *readers.entry(rule.team.clone()).or_default() += 1;
            (self.rules).insert(key, (rule.source.clone(), lanes.copied().collect()));
        }
        self.replayed = changes.replays.iter().flat_map(lanes_of).collect();
        (self.revision, self.webhooks) = (revision, webhooks);
        Ok(())
    }

    /// A replay may have ended by the time that its gap is looked at.
    pub async fn recall_replays(&mut self, store: &Store, gaps: &[Gap]) -> Result<(), Error> {
        let mut lanes = Vec::from_iter(gaps.iter().flat_map(|gap| gap.lanes.iter().copied()));
        lanes.retain(|&lane| self.rule_of(lane).is_none());
        let replays = store.replays_with(&lanes).await?;
        self.replayed.extend(replays.iter().flat_map(lanes_of));
        Ok(())
    }

    fn rule_of(&self, lane: LaneId) -> Option<&Key> {
        self.owners.get(&lane).or_else(|| self.replayed.get(&lane))
    }

    fn remove(&mut self, key: &Key) {
        let Some(((source, lanes), team)) = self.rules.remove(key).zip(key.team.clone()) else {
            return;
        };
        for lane in lanes {
            self.owners.remove(&lane);
        }
        let readers = self.readers.entry(source).or_default();
        readers.entry(team).and_modify(|rules| *rules -= 1);
        readers.retain(|_, rules| *rules > 0);
    }

    pub fn has(&self, team: &Name, Subject { source, rule }: &Subject) -> bool {
        match rule {
            Some(rule) => (self.rules.get(&Key::in_team(Kind::Rule, team, rule)))
                .is_some_and(|(own, _)| own == source),
            None => (self.readers.get(source)).is_some_and(|teams| teams.contains_key(team)),
        }
    }

    /// By team.
    pub fn sightings(&self, reports: &[RouterReport], gaps: &[Gap]) -> HashMap<Name, Sightings> {
        let mut teams = HashMap::<Name, Sightings>::new();
        let mut note =
            |source: &Name, lane: Option<LaneId>, troubles: &[(Event, String)], doubt: bool| {
                for (team, subject) in self.concerned(source, lane) {
                    let sightings = teams.entry(team.clone()).or_default();
                    let is_replay = lane.is_some_and(|lane| self.replayed.contains_key(&lane));
                    let whose = if is_replay { "in a replay: " } else { "" };
                    let told = |(event, why): &(Event, String)| {
                        (subject.clone(), *event, format!("{whose}{}", hide(why)))
                    };
                    sightings.troubles.extend(troubles.iter().map(told));
                    sightings.doubtful.extend(doubt.then_some(subject));
                }
            };
        for source in self.readers.keys() {
            let coverage = Coverage::of(source, reports);
            let outage = coverage.outage();
            let lag = coverage.lag().unwrap_or_default();
            let is_behind = lag.seconds > CAUGHT_UP_SECONDS && lag.events > UNDER_WAY;
            let doubt = outage.is_some() || is_behind;
            note(source, None, &troubles(outage, lag), doubt);
            for (lane, report) in coverage.lanes() {
                let is_stuck = report.state.is_stuck();
                let held = is_stuck.then(|| report.discreet_reason().to_owned());
                // A replay reads old events on purpose.
                let lag = match self.replayed.contains_key(&lane) {
                    true => Lag::default(),
                    false => report.lag,
                };
                let doubt =
                    report.state != LaneState::CatchingUp || lag.seconds > CAUGHT_UP_SECONDS;
                note(source, Some(lane), &troubles(held, lag), doubt);
            }
        }
        for gap in gaps
            .iter()
            .filter(|gap| gap.at + GAP_NEWS > Timestamp::now())
        {
            let (topic, number) = (&gap.partition.topic, gap.partition.number);
            let (from, last) = (gap.from, gap.to - 1);
            let why = format!("offsets {from} to {last} of topic {topic}, partition {number}");
            let lanes = gap.lanes.iter().copied().map(Some);
            for lane in lanes.chain(gap.lanes.is_empty().then_some(None)) {
                note(&gap.source, lane, &[(Event::Lost, why.clone())], false);
            }
        }
        teams
    }

    /// The team with a webhook that owns the lane. Without a lane, all those that read the source.
    fn concerned(&self, source: &Name, lane: Option<LaneId>) -> Vec<(&Name, Subject)> {
        let subject = |rule| Subject {
            source: source.clone(),
            rule,
        };
        let mut concerned: Vec<_> = match lane {
            Some(lane) => (self.rule_of(lane).into_iter())
                .filter_map(|key| Some((key.team.as_ref()?, subject(Some(key.name.clone())))))
                .collect(),
            None => (self.readers.get(source).into_iter().flatten())
                .map(|(team, _)| (team, subject(None)))
                .collect(),
        };
        concerned.retain(|(team, _)| self.webhooks.contains_key(team));
        concerned
    }
}

fn lanes_of(replay: &Replay) -> impl Iterator<Item = (LaneId, Key)> {
    let rule = Key::in_team(Kind::Rule, &replay.team, &replay.rule);
    replay.lanes.values().map(move |&lane| (lane, rule.clone()))
}

fn troubles(held: Option<String>, lag: Lag) -> Vec<(Event, String)> {
    let mut troubles = Vec::from_iter(held.map(|why| (Event::Held, why)));
    if let Some(left) = lag.retention_seconds.filter(|_| lag.is_expiring()) {
        let (events, left) = (lag.events, SignedDuration::from_secs(left));
        let why = format!("{events} events behind, and Kafka may delete the oldest in {left:#}");
        troubles.push((Event::Expiring, why));
    }
    troubles
}

#[cfg(test)]
mod tests {
    use databus_model::{PartitionId, PartitionReport, SourceReport, Totals};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_source_that_is_far_behind_has_yet_to_recover() {
        let [source, team]: [Name; 2] = ["s", "t"].map(|name| name.parse().unwrap());
        let webhook = serde_json::from_value(json!({"url": "http://hook.example"})).unwrap();
        let watchlist = Watchlist {
            webhooks: [(team.clone(), webhook)].into(),
            readers: [(source.clone(), [(team.clone(), 1)].into())].into(),
            ..Watchlist::default()
        };
        for (events, seconds, is_well) in [(50_000, 7200, false), (50_000, 1, true), (3, 60, true)]
        {
            let owned = PartitionReport {
                partition: PartitionId::default(),
                lag: Lag {
                    events,
                    seconds,
                    ..Lag::default()
                },
            };
            let sources = vec![SourceReport {
                name: source.clone(),
                problem: None,
                warning: None,
                is_paced: false,
                missing_topics: Vec::new(),
                partitions: Some(1),
                owned: vec![owned],
                lanes: Vec::new(),
                guarantees: Vec::new(),
                totals: Totals::default(),
            }];
            let report = RouterReport {
                sources,
                ..RouterReport::default()
            };
            let seen = watchlist.sightings(&[report], &[]);
            assert_eq!(
                seen[&team].doubtful.is_empty(),
                is_well,
                "{events} {seconds}"
            );
        }
    }
}
