//! Replays and redrives: starting them, how far they are, and ending them.

mod record;

use std::collections::{BTreeMap, BTreeSet};

use databus_model::{Key, Kind, LaneId, Name, OffsetRange, Reads, Replay};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Error, Result, Store,
    audit::Note,
    files::{Replacement, replace},
    resources::{encode_key, load_one},
    session::{from_documents, to_json},
};
pub use record::{cancel_for, running};
use record::{complete, leave_out, of_rule, one};

/// How many of a rule's replays are listed.
const LISTED: usize = 100;
/// For each team. Every router loads all that are running with each revision.
const MAX_RUNNING: usize = 20;

pub struct NewReplay {
    pub rule: Key,
    /// The source that the ranges were read from.
    pub source: Name,
    pub reads: Reads,
    /// For a redrive, all that the dead-letter topic holds: earlier redrives are left out here.
    pub ranges: Vec<OffsetRange>,
    pub rate: Option<u32>,
    pub author: String,
    /// With one, only its lane is replayed.
    pub replaces: Option<Replacement>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReplayProgress {
    pub id: i64,
    pub team: Name,
    pub rule: Name,
    pub source: Name,
    pub reads: Reads,
    pub state: ReplayState,
    /// Offsets dealt with, of `total`.
    pub done: i64,
    pub total: i64,
    pub rate: Option<u32>,
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
    #[serde(skip)]
    pub lanes: Vec<LaneId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplayState {
    Running,
    Done,
    Cancelled,
}

impl Store {
    /// Returns the replay's id, or `None` if its ranges hold nothing.
    pub async fn start_replay(&self, new: NewReplay) -> Result<Option<i64>> {
        let mut draft = self.draft().await?;
        let stored = load_one(&mut draft.session, &new.rule).await?;
        let rule = stored
            .rule()
            .filter(|rule| rule.source == new.source)
            .ok_or(Error::Stale)?;
        let source = load_one(&mut draft.session, &Key::global(Kind::Source, &new.source)).await?;
        let mut ranges = new.ranges;
        if new.reads == Reads::DeadLetters {
            let mut earlier = of_rule(&mut draft.session, &new.rule).await?;
            earlier.retain(|record| record.replay.reads == Reads::DeadLetters);
            ranges
                .iter_mut()
                .for_each(|range| leave_out(range, &earlier));
        }
        ranges.retain(|range| range.start < range.end);
        if ranges.is_empty() {
            draft.session.end("ROLLBACK").await?;
            return Ok(None);
        }
        let others = running(&mut draft.session).await?;
        let own = others.iter().filter(|other| other.replay.team == rule.team);
        if own.count() >= MAX_RUNNING {
            return Err(Error::Conflict(format!(
                "team {} has {MAX_RUNNING} replays and redrives running: wait for one, or cancel one",
                rule.team
            )));
        }
        // Destinations keep progress by lane, so a restored backup must not give these out again.
        let now = jiff::Timestamp::now().as_millisecond();
        let mut lanes = BTreeMap::new();
        for lane in stored.bindings.lanes.values() {
            if new.replaces.as_ref().is_none_or(|old| old.lane == *lane) {
                let id = now * 1000 + draft.ids.take() % 1000;
                lanes.insert(*lane, LaneId(id as u64));
            }
        }
        if lanes.is_empty() {
            return Err(Error::Stale);
        }
        let replay = Replay {
            id: draft.ids.take(),
            team: rule.team.clone(),
            rule: rule.name.clone(),
            source: new.source,
            reads: new.reads,
            lanes,
            ranges,
            rate: new.rate,
            replaces: new.replaces.is_some(),
        };
        if let Some(replacement) = &new.replaces {
            replace::begin(&mut draft.session, replay.id, replacement).await?;
        }
        let arguments = [
            replay.id.into(),
            encode_key(&new.rule).into(),
            source.id.into(),
            draft.revision().0.into(),
            to_json(&replay).into(),
        ];
        let sql = "INSERT INTO replays VALUES ($1, $2, $3, $4, $5, NULL)";
        draft.session.execute(sql, &arguments).await?;
        draft.notes.push(note(&replay, Action::Started));
        self.publish(draft, &new.author).await?;
        Ok(Some(replay.id))
    }

    pub async fn replay(&self, rule: &Key, id: i64) -> Result<ReplayProgress> {
        let mut session = self.snapshot().await?;
        let record = one(&mut session, rule, id).await?;
        let progress = record.progress(&mut session).await?;
        session.commit().await?;
        Ok(progress)
    }

    /// A rule's latest replays, or without one all that are running. Newest first.
    pub async fn replays(&self, rule: Option<&Key>) -> Result<Vec<ReplayProgress>> {
        let mut session = self.snapshot().await?;
        let records = match rule {
            Some(rule) => of_rule(&mut session, rule).await?,
            None => running(&mut session).await?,
        };
        let mut replays = Vec::new();
        for record in records {
            if replays.len() < LISTED || record.reached.is_none() {
                replays.push(record.progress(&mut session).await?);
            }
        }
        session.commit().await?;
        Ok(replays)
    }

    /// The replays, running or ended, that any of these lanes belong to.
    pub async fn replays_with(&self, lanes: &[LaneId]) -> Result<Vec<Replay>> {
        if lanes.is_empty() {
            return Ok(Vec::new());
        }
        let lanes = BTreeSet::from_iter(lanes);
        let mut session = self.database.reader().await?;
        let rows = session.rows("SELECT document FROM replays", &[]).await?;
        let mut replays: Vec<Replay> = from_documents(rows)?;
        replays.retain(|replay| replay.lanes.values().any(|lane| lanes.contains(lane)));
        Ok(replays)
    }

    /// Does nothing to one that has ended.
    pub async fn cancel_replay(&self, rule: &Key, id: i64, author: &str) -> Result<()> {
        let mut draft = self.draft().await?;
        let record = one(&mut draft.session, rule, id).await?;
        let is_running = record.reached.is_none();
        if is_running {
            record.end(&mut draft.session).await?;
            draft.notes.push(note(&record.replay, Action::Cancelled));
        }
        self.conclude(draft, is_running, author).await.map(drop)
    }

    /// Ends each replay whose lanes have all reached the ends of its ranges.
    pub async fn finish_replays(&self) -> Result<()> {
        // Most calls find none, and need not take the lock.
        if complete(&mut self.database.reader().await?)
            .await?
            .is_empty()
        {
            return Ok(());
        }
        let mut draft = self.draft().await?;
        let records = complete(&mut draft.session).await?;
        for record in &records {
            record.end(&mut draft.session).await?;
        }
        self.conclude(draft, !records.is_empty(), "router")
            .await
            .map(drop)
    }
}

fn note(replay: &Replay, action: Action) -> Note {
    let Replay { id, team, rule, .. } = replay;
    let noun = match replay.reads {
        Reads::Source => "replay",
        Reads::DeadLetters => "redrive",
    };
    let subject = format!("{noun} {id} of rule {team}/{rule}");
    Note(Some(team.clone()), action, subject)
}
