//! Commits of files. One transaction records a set's staged names and moves its lane's marks.

pub mod markers;
pub mod replace;
pub mod schemas;
mod upkeep;

use std::{collections::HashMap, time::Duration};

use databus_model::{LaneId, Name, OffsetRange, PartitionId};
use serde::{Deserialize, Serialize};

pub use self::{
    markers::Marker,
    replace::{DoomedFiles, Replacement},
    upkeep::without_open_files,
};
use crate::{
    Result, Store, replays,
    session::{Argument, Session, from_json, to_json},
};

/// All that it takes to publish a set of staged files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCommit {
    pub id: String,
    pub source_id: i64,
    pub destination: Name,
    /// The rule's own lane.
    pub lane: LaneId,
    /// The same, or a replay's.
    pub writer: LaneId,
    pub files: Vec<Move>,
    /// Published after the files.
    pub manifests: Vec<Move>,
    pub advances: Vec<Advance>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub staged: String,
    pub path: String,
}

/// How a commit moves one partition's mark, under one owner's epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    pub partition: PartitionId,
    pub epoch: i64,
    pub from: i64,
    pub to: i64,
}

/// The first offset of a partition that is in none of a lane's files, and its owner's epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub epoch: i64,
    pub next: i64,
}

/// A commit that may not be published yet, and its age.
pub type Unpublished = (FileCommit, Duration);

impl Store {
    /// Returns `false` if another owner or another sink has come between, or the writer's replay
    /// has ended. After an error, call it again to learn the outcome.
    ///
    /// `covers` are the events' own offsets. `markers` are folders, each with when it falls due.
    pub async fn commit_files(
        &self,
        commit: &FileCommit,
        covers: &[OffsetRange],
        markers: &[(String, i64)],
    ) -> Result<bool> {
        let mut session = self.transaction().await?;
        let is_current = is_current(&mut session, commit).await?;
        let sql = "SELECT COUNT(*) FROM file_sets WHERE id = $1";
        let (recorded,): (i64,) = session.row(sql, &[commit.id.as_str().into()]).await?;
        if recorded > 0 || !is_current {
            session.end("ROLLBACK").await?;
            return Ok(recorded > 0);
        }
        set_marks(&mut session, commit, |advance| advance.to).await?;
        let sql = "INSERT INTO file_commits VALUES ($1, $2, {now}, $3)";
        let id = || commit.id.as_str().into();
        let arguments = [id(), commit.lane.into(), to_json(commit).into()];
        session.execute(sql, &arguments).await?;

        let moves = commit.manifests.iter().chain(&commit.files);
        let paths = Vec::from_iter(moves.map(|file| &file.path));
        let sql = "INSERT INTO file_sets VALUES ($1, $2, $3, $4, {now}, $5, $6, NULL, 0)";
        let arguments = [
            id(),
            (*commit.destination).into(),
            commit.lane.into(),
            commit.writer.into(),
            to_json(covers).into(),
            to_json(&paths).into(),
        ];
        session.execute(sql, &arguments).await?;
        markers::add(&mut session, commit, markers).await?;
        session.commit().await.map(|()| true)
    }

    pub async fn files_published(&self, commit: &FileCommit) -> Result<()> {
        let sql = "DELETE FROM file_commits WHERE id = $1";
        let mut session = self.database.writer().await?;
        session.execute(sql, &[commit.id.as_str().into()]).await
    }

    /// Takes back a commit whose staged files are gone, so that its events are written again.
    /// Returns `false` if it has been published meanwhile.
    pub async fn revoke_files(&self, commit: &FileCommit) -> Result<bool> {
        let (mut session, id) = (self.transaction().await?, [commit.id.as_str().into()]);
        let sql = "DELETE FROM file_commits WHERE id = $1 RETURNING id";
        let deleted: Vec<(String,)> = session.rows(sql, &id).await?;
        if !deleted.is_empty() {
            set_marks(&mut session, commit, |advance| advance.from).await?;
            let sql = "DELETE FROM file_sets WHERE id = $1";
            session.execute(sql, &id).await?;
        }
        session.commit().await.map(|()| !deleted.is_empty())
    }

    /// The writer's mark in each of the source's partitions, and its commits that they count on.
    pub async fn file_marks(
        &self,
        source_id: i64,
        writer: LaneId,
    ) -> Result<(HashMap<PartitionId, Mark>, Vec<Unpublished>)> {
        let mut session = self.snapshot().await?;
        let sql = "SELECT partition_id, epoch, COALESCE((SELECT next FROM file_marks
                       WHERE writer = $2 AND partition_id = checkpoints.partition_id), 0)
                   FROM checkpoints WHERE source_id = $1";
        let arguments = [source_id.into(), writer.into()];
        let rows: Vec<(String, i64, i64)> = session.rows(sql, &arguments).await?;
        let mut commits = unpublished(&mut session).await?;
        session.commit().await?;
        commits.retain(|(commit, _)| commit.writer == writer);
        let marks = rows
            .into_iter()
            .map(|(partition, epoch, next)| Ok((from_json(&partition)?, Mark { epoch, next })));
        Ok((marks.collect::<Result<_>>()?, commits))
    }

    pub async fn unpublished_files(&self) -> Result<Vec<Unpublished>> {
        unpublished(&mut self.database.reader().await?).await
    }
}

/// Locks the rows that could make it untrue.
async fn is_current(session: &mut Session, commit: &FileCommit) -> Result<bool> {
    let is_wanted = commit.writer == commit.lane || lock_replay(session, commit.writer).await?;
    let advances = commit.advances.iter();
    let advances: HashMap<_, _> = advances.map(|it| (to_json(&it.partition), it)).collect();
    let mut rows = Vec::from_iter(advances.keys().map(|partition| [partition]));
    // In the order of `claim` and `save`. A partition that has no row any more has no other owner.
    rows.sort();
    let sql = "INSERT INTO checkpoints SELECT $2, value ->> 0, 0, 0, '{}' FROM {rows}
               WHERE (SELECT epoch FROM checkpoints WHERE source_id = $2 AND partition_id = value ->> 0)
                   IS NOT NULL
               ON CONFLICT (source_id, partition_id) DO UPDATE SET epoch = checkpoints.epoch
               RETURNING partition_id, epoch";
    let source = [commit.source_id.into()];
    let epochs: Vec<(String, i64)> = session.rows_for(sql, &rows, &source).await?;
    let sql = "SELECT partition_id, next FROM file_marks
               WHERE writer = $2 AND partition_id IN (SELECT value ->> 0 FROM {rows})";
    let writer = [commit.writer.into()];
    let marks: Vec<(String, i64)> = session.rows_for(sql, &rows, &writer).await?;
    Ok(is_wanted
        && epochs.iter().all(|(id, it)| advances[id].epoch == *it)
        && marks.iter().all(|(id, it)| advances[id].from == *it))
}

/// Returns whether the replay that has this lane still runs.
async fn lock_replay(session: &mut Session, writer: LaneId) -> Result<bool> {
    let running = replays::running(session).await?;
    let mut replays = running.iter().map(|record| &record.replay);
    let Some(replay) = replays.find(|replay| replay.lanes.values().any(|it| *it == writer)) else {
        return Ok(false);
    };
    let sql = "UPDATE replays SET rule = rule WHERE id = $1 AND reached IS NULL RETURNING id";
    let locked: Vec<(i64,)> = session.rows(sql, &[replay.id.into()]).await?;
    Ok(!locked.is_empty())
}

async fn set_marks(
    session: &mut Session,
    commit: &FileCommit,
    offset: fn(&Advance) -> i64,
) -> Result<()> {
    let rows = commit.advances.iter();
    let rows = Vec::from_iter(rows.map(|it| (to_json(&it.partition), offset(it))));
    let sql = "INSERT INTO file_marks
               SELECT $2, value ->> 0, $3, CAST(value ->> 1 AS BIGINT), {now} FROM {rows} WHERE true
               ON CONFLICT (writer, partition_id) DO UPDATE SET next = excluded.next, at = excluded.at";
    let others = [commit.writer.into(), commit.source_id.into()];
    session.execute_for(sql, &rows, &others).await
}

async fn unpublished(session: &mut Session) -> Result<Vec<Unpublished>> {
    let sql = "SELECT document, {now} - at FROM file_commits ORDER BY id";
    let rows: Vec<(String, i64)> = session.rows(sql, &[]).await?;
    let decode = |(document, age): &(String, i64)| {
        let age = Duration::from_millis((*age).max(0) as u64);
        Ok((from_json(document)?, age))
    };
    rows.iter().map(decode).collect()
}

impl From<LaneId> for Argument<'_> {
    fn from(lane: LaneId) -> Self {
        Self::Integer(lane.0 as i64)
    }
}
