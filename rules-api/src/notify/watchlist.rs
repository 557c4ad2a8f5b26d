//! Whose lane is whose, kept in step with the store, and what the routers' reports say of them.

use std::collections::{BTreeMap, HashMap};

use databus_model::{
    Gap, Key, Kind, Lag, LaneId, LaneState, Name, Notify, Resource, Revision, RouterReport,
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
        for stored in changes.put.iter().map(|packed| packed.unpack()) {
            let Some(rule) = stored.rule() else { continue };
            let (key, lanes) = (stored.resource.key(), stored.bindings.lanes.values());
            self.remove(&key);
            (self.owners).extend(lanes.clone().map(|&lane| (lane, key.clone())));
            let readers = self.readers.entry(rule.source.clone()).or_default();
            *readers.entry(rule.team.clone()).or_default() += 1;
            (self.rules).insert(key, (rule.source.clone(), lanes.copied().collect()));
        }
        (self.revision, self.webhooks) = (revision, webhooks);
        Ok(())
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
        let mut note = |source: &Name, lane, troubles: &[(Event, String)], doubt: bool| {
            for (team, subject) in self.concerned(source, lane) {
                let sightings = teams.entry(team.clone()).or_default();
                let told = |(event, why): &(Event, String)| (subject.clone(), *event, hide(why));
                sightings.troubles.extend(troubles.iter().map(told));
                sightings.doubtful.extend(doubt.then_some(subject));
            }
        };
        for source in self.readers.keys() {
            let coverage = Coverage::of(source, reports);
            let outage = coverage.outage();
            let doubt = outage.is_some();
            let lag = coverage.lag().unwrap_or_default();
            note(source, None, &troubles(outage, lag), doubt);
            for (lane, report) in coverage.lanes() {
                let is_stuck = report.state.is_stuck();
                let held = is_stuck.then(|| report.reason.unwrap_or_default());
                let doubt =
                    report.state != LaneState::CatchingUp || report.lag.seconds > CAUGHT_UP_SECONDS;
                note(source, Some(lane), &troubles(held, report.lag), doubt);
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
            Some(lane) => (self.owners.get(&lane).into_iter())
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

fn troubles(held: Option<String>, lag: Lag) -> Vec<(Event, String)> {
    let mut troubles = Vec::from_iter(held.map(|why| (Event::Held, why)));
    if let Some(left) = lag.retention_seconds.filter(|_| lag.is_expiring()) {
        let (events, left) = (lag.events, SignedDuration::from_secs(left));
        let why = format!("{events} events behind, and Kafka may delete the oldest in {left:#}");
        troubles.push((Event::Expiring, why));
    }
    troubles
}
