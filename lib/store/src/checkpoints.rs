//! One row for each source partition: who owns it, and how far each lane has got.
//!
//! Claiming and saving are single statements, so a router that freezes holds no lock.

mod vanished;

use std::collections::{HashMap, HashSet};

use databus_lanes::Checkpoint;
use databus_model::{LaneId, PartitionId, Revision};

use crate::{
    Result, Store,
    revision::head,
    session::{Session, from_json, to_json},
};

/// The offset of a partition that appeared after its source started. Its owner resolves it.
pub const EARLIEST: i64 = -2;

#[derive(Debug)]
pub struct Claims {
    /// Read after the claim. The new owner must run at least this one.
    pub revision: Revision,
    /// Each partition with its new epoch.
    pub rows: Vec<(PartitionId, i64, Checkpoint)>,
}

impl Store {
    pub async fn is_started(&self, source_id: i64) -> Result<bool> {
        let sql = "SELECT COUNT(*) FROM started_sources WHERE source_id = $1";
        let mut session = self.database.reader().await?;
        let (rows,): (i64,) = session.row(sql, &[source_id.into()]).await?;
        Ok(rows > 0)
    }

    /// Stores where each partition starts. Does nothing if the source is started already.
    pub async fn start_source(&self, source_id: i64, starts: &[(PartitionId, i64)]) -> Result<()> {
        let mut session = self.transaction().await?;
        let sql =
            "INSERT INTO started_sources VALUES ($1) ON CONFLICT DO NOTHING RETURNING source_id";
        let started: Vec<(i64,)> = session.rows(sql, &[source_id.into()]).await?;
        if !started.is_empty() {
            let rows: Vec<_> = starts
                .iter()
                .map(|(partition, offset)| (to_json(partition), offset))
                .collect();
            let sql = "INSERT INTO checkpoints
                       SELECT $2, value ->> 0, 0, CAST(value ->> 1 AS BIGINT), '{}' FROM {rows} WHERE true
                       ON CONFLICT DO NOTHING";
            session.execute_for(sql, &rows, &[source_id.into()]).await?;
        }
        session.commit().await
    }

    /// Raises the epoch of each partition, which fences its earlier owners. An epoch is at least
    /// the database's clock, so that a restored backup outranks what destinations have kept.
    pub async fn claim(&self, source_id: i64, partitions: &[PartitionId]) -> Result<Claims> {
        let mut rows: Vec<_> = partitions
            .iter()
            .map(|partition| [to_json(partition)])
            .collect();
        // Rows are always locked in this order, so two routers cannot deadlock.
        rows.sort();
        rows.dedup();
        let sql = "INSERT INTO checkpoints
                   SELECT $2, value ->> 0, {now}, $3, '{}' FROM {rows} WHERE true
                   ON CONFLICT (source_id, partition_id) DO UPDATE SET epoch = CASE
                       WHEN excluded.epoch > checkpoints.epoch THEN excluded.epoch
                       ELSE checkpoints.epoch + 1 END
                   RETURNING partition_id, epoch, live, apart";
        let mut session = self.database.writer().await?;
        let claimed: Vec<(String, i64, i64, String)> = session
            .rows_for(sql, &rows, &[source_id.into(), EARLIEST.into()])
            .await?;
        let (revision, _) = head(&mut session).await?;
        let rows = claimed.iter().map(|(partition, epoch, live, apart)| {
            Ok((from_json(partition)?, *epoch, decode(*live, apart)?))
        });
        let mut rows = rows.collect::<Result<Vec<(PartitionId, _, _)>>>()?;
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Claims { revision, rows })
    }

    pub async fn checkpoints(&self, source_id: i64) -> Result<Vec<(PartitionId, Checkpoint)>> {
        let sql = "SELECT partition_id, live, apart FROM checkpoints WHERE source_id = $1";
        let mut session = self.database.reader().await?;
        let rows: Vec<(String, i64, String)> = session.rows(sql, &[source_id.into()]).await?;
        rows.iter()
            .map(|(partition, live, apart)| Ok((from_json(partition)?, decode(*live, apart)?)))
            .collect()
    }

    /// Writes each row that still has the given epoch. Returns the others, which are fenced.
    pub async fn save(
        &self,
        source_id: i64,
        rows: &[(PartitionId, i64, Checkpoint)],
    ) -> Result<Vec<PartitionId>> {
        let mut encoded = Vec::new();
        for (partition, epoch, checkpoint) in rows {
            encoded.push((
                to_json(partition),
                epoch,
                checkpoint.live,
                to_json(&checkpoint.apart),
            ));
        }
        encoded.sort();
        // An upsert rather than a join, so that both databases look each row up by its key.
        let sql = "INSERT INTO checkpoints
                   SELECT $2, value ->> 0, CAST(value ->> 1 AS BIGINT), CAST(value ->> 2 AS BIGINT), value ->> 3
                   FROM {rows}
                   WHERE (SELECT epoch FROM checkpoints WHERE source_id = $2 AND partition_id = value ->> 0)
                       IS NOT NULL
                   ON CONFLICT (source_id, partition_id)
                   DO UPDATE SET live = excluded.live, apart = excluded.apart
                   WHERE checkpoints.epoch = excluded.epoch
                   RETURNING partition_id";
        let mut session = self.database.writer().await?;
        let saved: Vec<(String,)> = session
            .rows(sql, &[to_json(&encoded).into(), source_id.into()])
            .await?;
        let saved = saved.iter().map(|(partition,)| from_json(partition));
        let saved = saved.collect::<Result<HashSet<PartitionId>>>()?;
        let partitions = rows.iter().map(|(partition, ..)| partition);
        Ok(partitions
            .filter(|partition| !saved.contains(partition))
            .cloned()
            .collect())
    }
}

/// How many offsets each lane of these sources is behind the live one, if it is.
pub async fn backlogs(
    session: &mut Session,
    sources: &[[String; 1]],
) -> Result<HashMap<LaneId, i64>> {
    let sql = "SELECT live, apart FROM checkpoints WHERE apart <> '{}' AND source_id IN (
                   SELECT id FROM resources WHERE key IN (SELECT value ->> 0 FROM {rows}))";
    let mut backlogs = HashMap::new();
    for (live, apart) in session.rows_for::<(i64, String)>(sql, sources, &[]).await? {
        for (lane, offset) in decode(live, &apart)?.lanes() {
            if offset < live {
                *backlogs.entry(lane).or_default() += live - offset.max(0);
            }
        }
    }
    Ok(backlogs)
}

/// The rows of a source that list any lane.
pub async fn with_lanes_apart(
    session: &mut Session,
    source_id: i64,
) -> Result<HashMap<PartitionId, Checkpoint>> {
    let sql =
        "SELECT partition_id, live, apart FROM checkpoints WHERE source_id = $1 AND apart <> '{}'";
    let rows: Vec<(String, i64, String)> = session.rows(sql, &[source_id.into()]).await?;
    let rows = rows.iter();
    rows.map(|(partition, live, apart)| Ok((from_json(partition)?, decode(*live, apart)?)))
        .collect()
}

pub async fn forget_source(session: &mut Session, source_id: i64) -> Result<()> {
    for sql in [
        "DELETE FROM checkpoints WHERE source_id = $1",
        "DELETE FROM loads WHERE source_id = $1",
        "DELETE FROM started_sources WHERE source_id = $1",
    ] {
        session.execute(sql, &[source_id.into()]).await?;
    }
    Ok(())
}

fn decode(live: i64, apart: &str) -> Result<Checkpoint> {
    let apart = from_json(apart)?;
    Ok(Checkpoint { live, apart })
}
