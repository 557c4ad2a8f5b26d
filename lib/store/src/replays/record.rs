//! A replay's row, and its position as the checkpoints give it.

use std::collections::HashSet;

use databus_model::{Key, LaneId, OffsetRange, PartitionId, Replay};

use super::{ReplayProgress, ReplayState};
use crate::{
    Error, Result, checkpoints,
    files::{markers, replace},
    resources::encode_key,
    session::{Session, from_json, from_millis, to_json},
};

pub struct Record {
    pub replay: Replay,
    pub source_id: i64,
    /// How far it got in each range. `None` while it runs.
    pub reached: Option<Vec<i64>>,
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

    /// Takes out the ranges of the partitions that are gone. Returns what was unread of them.
    pub async fn abandon(
        &mut self,
        session: &mut Session,
        is_gone: impl Fn(&PartitionId) -> bool,
    ) -> Result<Vec<OffsetRange>> {
        let positions = self.positions(session).await?;
        let mut cut = Vec::new();
        for (range, start) in self.replay.ranges.iter().zip(positions) {
            if is_gone(&range.partition) && start < range.end {
                cut.push(OffsetRange {
                    start,
                    ..range.clone()
                });
            }
        }
        // The old files are the only copy of what is gone.
        if self.replay.replaces && !cut.is_empty() {
            self.end(session).await?;
            return Ok(cut);
        }
        self.replay
            .ranges
            .retain(|range| !is_gone(&range.partition));
        let sql = "UPDATE replays SET document = $2 WHERE id = $1";
        let arguments = [self.replay.id.into(), to_json(&self.replay).into()];
        session.execute(sql, &arguments).await?;
        Ok(cut)
    }

    pub async fn end(&self, session: &mut Session) -> Result<()> {
        let reached = self.positions(session).await?;
        let sql = "UPDATE replays SET reached = $2 WHERE id = $1";
        let arguments = [self.replay.id.into(), to_json(&reached).into()];
        session.execute(sql, &arguments).await?;
        let is_done = self.replay.ranges.iter().map(|it| it.end).eq(reached);
        if self.replay.replaces {
            replace::end(session, &self.replay, is_done).await?;
        }
        if !is_done {
            for &writer in self.replay.lanes.values() {
                markers::forget_writer(session, writer).await?;
            }
        }
        Ok(())
    }

    pub async fn progress(&self, session: &mut Session) -> Result<ReplayProgress> {
        let (replay, positions) = (&self.replay, self.positions(session).await?);
        let ranges = replay.ranges.iter().zip(positions);
        let done = ranges.map(|(range, position)| position - range.start).sum();
        let total = replay
            .ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum();
        let is_removing = replay.replaces && replace::is_removing(session, replay).await?;
        Ok(ReplayProgress {
            id: replay.id,
            team: replay.team.clone(),
            rule: replay.rule.clone(),
            source: replay.source.clone(),
            reads: replay.reads,
            state: match self.reached {
                None => ReplayState::Running,
                Some(_) if done == total && is_removing => ReplayState::Running,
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
pub fn leave_out(range: &mut OffsetRange, earlier: &[Record]) {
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

pub async fn complete(session: &mut Session) -> Result<Vec<Record>> {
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

pub async fn of_rule(session: &mut Session, rule: &Key) -> Result<Vec<Record>> {
    let sql = records_where!("rule = $1");
    decode(session.rows(sql, &[encode_key(rule).into()]).await?)
}

pub async fn one(session: &mut Session, rule: &Key, id: i64) -> Result<Record> {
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
