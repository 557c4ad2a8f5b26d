//! Replays and redrives: starting them, how far they are, and ending them.

use std::collections::{BTreeMap, HashSet};

use databus_model::{Key, Kind, LaneId, Name, OffsetRange, Reads, Replay};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Store, checkpoints,
    resources::{encode_key, load_one},
    session::{Session, from_json, from_millis, to_json},
};

/// How many of a rule's replays are listed.
const LISTED: usize = 100;

pub struct NewReplay {
    pub rule: Key,
    /// The source that the ranges were read from.
    pub source: Name,
    pub reads: Reads,
    /// For a redrive, all that the dead-letter topic holds: earlier redrives are left out here.
    pub ranges: Vec<OffsetRange>,
    pub rate: Option<u32>,
    pub author: String,
}

#[derive(Debug, Serialize, Deserialize)]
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
    pub at: jiff::Timestamp,
    #[serde(skip)]
    pub lanes: Vec<LaneId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayState {
    Running,
    Done,
    Cancelled,
}

pub struct Record {
    pub replay: Replay,
    source_id: i64,
    /// How far it got in each range. `None` while it runs.
    reached: Option<Vec<i64>>,
    author: String,
    at: i64,
}

macro_rules! records_where {
    ($condition:literal) => {
        concat!(
            "SELECT document, source_id, reached, author, at
             FROM replays JOIN revisions USING (revision) WHERE ",
            $condition,
            " ORDER BY id DESC"
        )
    };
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
        let mut lanes = BTreeMap::new();
        for lane in stored.bindings.lanes.values() {
            lanes.insert(*lane, LaneId(draft.ids.take() as u64));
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
        };
        let arguments = [
            replay.id.into(),
            encode_key(&new.rule).into(),
            source.id.into(),
            draft.revision().0.into(),
            to_json(&replay).into(),
        ];
        let sql = "INSERT INTO replays VALUES ($1, $2, $3, $4, $5, NULL)";
        draft.session.execute(sql, &arguments).await?;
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

    /// Does nothing to one that has ended.
    pub async fn cancel_replay(&self, rule: &Key, id: i64, author: &str) -> Result<()> {
        let mut draft = self.draft().await?;
        let record = one(&mut draft.session, rule, id).await?;
        let is_running = record.reached.is_none();
        if is_running {
            record.end(&mut draft.session).await?;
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

impl Record {
    /// The offset of its slowest lane in each range.
    async fn positions(&self, session: &mut Session) -> Result<Vec<i64>> {
        if let Some(reached) = &self.reached {
            return Ok(reached.clone());
        }
        let rows = checkpoints::with_lanes_apart(session, self.source_id).await?;
        let position = |range: &OffsetRange| {
            let offset_of = |lane: &LaneId| {
                let mut listed = rows.get(&range.partition)?.lanes();
                listed.find_map(|(listed, offset)| (listed == *lane).then_some(offset))
            };
            let slowest = self.replay.lanes.values().map(offset_of).min().flatten();
            slowest.map_or(range.start, |offset| offset.clamp(range.start, range.end))
        };
        Ok(self.replay.ranges.iter().map(position).collect())
    }

    async fn end(&self, session: &mut Session) -> Result<()> {
        let reached = to_json(&self.positions(session).await?);
        let sql = "UPDATE replays SET reached = $2 WHERE id = $1";
        session
            .execute(sql, &[self.replay.id.into(), reached.into()])
            .await
    }

    async fn progress(&self, session: &mut Session) -> Result<ReplayProgress> {
        let (replay, positions) = (&self.replay, self.positions(session).await?);
        let ranges = replay.ranges.iter().zip(positions);
        let done = ranges.map(|(range, position)| position - range.start).sum();
        let total = replay
            .ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum();
        Ok(ReplayProgress {
            id: replay.id,
            team: replay.team.clone(),
            rule: replay.rule.clone(),
            source: replay.source.clone(),
            reads: replay.reads,
            state: match self.reached {
                None => ReplayState::Running,
                Some(_) if done == total => ReplayState::Done,
                Some(_) => ReplayState::Cancelled,
            },
            done,
            total,
            rate: replay.rate,
            author: self.author.clone(),
            at: from_millis(self.at),
            lanes: replay.lanes.values().copied().collect(),
        })
    }
}

/// Narrows `range` to its first stretch that no earlier redrive has sent or is sending.
fn leave_out(range: &mut OffsetRange, earlier: &[Record]) {
    let mut covered = Vec::new();
    for record in earlier {
        for (n, old) in record.replay.ranges.iter().enumerate() {
            let end = record
                .reached
                .as_ref()
                .map_or(old.end, |reached| reached[n]);
            if old.partition == range.partition && old.start < end {
                covered.push((old.start, end));
            }
        }
    }
    covered.sort();
    for (start, end) in covered {
        if start > range.start {
            range.end = range.end.min(start);
            break;
        }
        range.start = range.start.max(end);
    }
}

pub async fn cancel_for(session: &mut Session, lanes: &HashSet<LaneId>) -> Result<()> {
    for record in running(session).await? {
        if record.replay.lanes.keys().any(|lane| lanes.contains(lane)) {
            record.end(session).await?;
        }
    }
    Ok(())
}

async fn complete(session: &mut Session) -> Result<Vec<Record>> {
    let mut complete = Vec::new();
    for record in running(session).await? {
        let progress = record.progress(session).await?;
        if progress.done == progress.total {
            complete.push(record);
        }
    }
    Ok(complete)
}

pub async fn running(session: &mut Session) -> Result<Vec<Record>> {
    decode(session.rows(records_where!("reached IS NULL"), &[]).await?)
}

async fn of_rule(session: &mut Session, rule: &Key) -> Result<Vec<Record>> {
    let sql = records_where!("rule = $1");
    decode(session.rows(sql, &[encode_key(rule).into()]).await?)
}

async fn one(session: &mut Session, rule: &Key, id: i64) -> Result<Record> {
    let sql = records_where!("rule = $1 AND id = $2");
    let found = decode(
        session
            .rows(sql, &[encode_key(rule).into(), id.into()])
            .await?,
    )?
    .pop();
    found.ok_or_else(|| Error::NotFound(format!("replay {id} of rule {rule}")))
}

type RecordRow = (String, i64, Option<String>, String, i64);

fn decode(rows: Vec<RecordRow>) -> Result<Vec<Record>> {
    let records = rows
        .into_iter()
        .map(|(document, source_id, reached, author, at)| {
            Ok(Record {
                replay: from_json(&document)?,
                source_id,
                reached: reached.as_deref().map(from_json).transpose()?,
                author,
                at,
            })
        });
    records.collect()
}
