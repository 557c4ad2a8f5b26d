//! Keeps the tables of files small, and in line with the checkpoints.

use std::collections::HashMap;

use databus_model::{LaneId, OffsetRange, PartitionId, Stored};

use super::replace::Hull;
use crate::{
    Result, Store, reports,
    session::{Session, from_json, to_json},
};

pub(super) const REMEMBERED_DAYS: i64 = 31;
const HOUR: i64 = 3_600_000;

impl Store {
    /// The epoch of every partition's owner, with the id of its source.
    pub async fn epochs(&self) -> Result<Vec<(i64, PartitionId, i64)>> {
        let sql = "SELECT source_id, partition_id, epoch FROM checkpoints";
        let rows: Vec<(i64, String, i64)> = self.database.reader().await?.rows(sql, &[]).await?;
        let rows = rows.iter();
        rows.map(|(source, partition, epoch)| Ok((*source, from_json(partition)?, *epoch)))
            .collect()
    }

    /// After a log was cut back to `end`: the offsets from there on are those of new events.
    /// Files that hold the earlier ones can never be replaced.
    pub async fn cut_file_marks(&self, source_id: i64, id: &PartitionId, end: i64) -> Result<()> {
        let sql = "UPDATE file_marks SET next = $3
                   WHERE source_id = $1 AND partition_id = $2 AND next > $3";
        let arguments = [source_id.into(), to_json(id).into(), end.into()];
        let mut session = self.transaction().await?;
        session.execute(sql, &arguments).await?;
        let sql = "SELECT id, covers FROM file_sets WHERE doomed = 0 AND paths IS NOT NULL";
        let mut only_copies = Vec::new();
        for (set, covers) in session.rows::<(String, String)>(sql, &[]).await? {
            let covers: Vec<OffsetRange> = from_json(&covers)?;
            if covers.iter().any(|it| it.partition == *id && it.end > end) {
                only_copies.push([set]);
            }
        }
        let sql = "UPDATE file_sets SET paths = NULL, replaced_by = NULL
                   WHERE id IN (SELECT value ->> 0 FROM {rows})";
        session.execute_for(sql, &only_copies, &[]).await?;
        session.commit().await
    }

    pub async fn forget_old_files(&self) -> Result<()> {
        self.forget_passed_marks().await?;
        let mut session = self.transaction().await?;
        let sql = "DELETE FROM file_markers WHERE due < {now} - $1";
        let age = [(REMEMBERED_DAYS * 24 * HOUR).into()];
        session.execute(sql, &age).await?;
        let sql = "DELETE FROM file_sets WHERE at < {now} - $1 AND replaced_by IS NULL
                   RETURNING id, lane, covers";
        let mut lanes = HashMap::new();
        for (id, lane, covers) in session.rows::<(String, i64, String)>(sql, &age).await? {
            let (_, hull) = lanes.entry(lane).or_insert((id, Hull::default()));
            hull.add(&from_json::<Vec<OffsetRange>>(&covers)?);
        }
        for (lane, (id, hull)) in lanes {
            let sql = "INSERT INTO file_sets VALUES ($1, '', $2, $2, 0, $3, NULL, NULL, 0)";
            let arguments = [id.into(), lane.into(), to_json(&hull.ranges()).into()];
            session.execute(sql, &arguments).await?;
        }
        session.commit().await
    }

    /// A mark matters only until the checkpoint has passed it.
    async fn forget_passed_marks(&self) -> Result<()> {
        let sql = "SELECT source_id, writer, partition_id, next FROM file_marks
                   WHERE at < {now} - $1 ORDER BY source_id";
        let marks: Vec<(i64, i64, String, i64)> = {
            let mut session = self.database.reader().await?;
            session.rows(sql, &[HOUR.into()]).await?
        };
        let mut passed = Vec::new();
        for of_source in marks.chunk_by(|a, b| a.0 == b.0) {
            let checkpoints = self.checkpoints(of_source[0].0).await?;
            let checkpoints = HashMap::<_, _>::from_iter(checkpoints);
            for (_, writer, partition, next) in of_source {
                let checkpoint = checkpoints.get(&from_json::<PartitionId>(partition)?);
                let offset = checkpoint.map(|checkpoint| checkpoint.offset(LaneId(*writer as u64)));
                if offset.is_none_or(|offset| !(0..*next).contains(&offset)) {
                    passed.push((*writer, partition.clone(), *next));
                }
            }
        }
        let sql = "DELETE FROM file_marks WHERE (writer, partition_id, next) IN (
                       SELECT CAST(value ->> 0 AS BIGINT), value ->> 1, CAST(value ->> 2 AS BIGINT)
                       FROM {rows})";
        let mut session = self.database.writer().await?;
        session.execute_for(sql, &passed, &[]).await
    }
}

/// Takes out of `backlogs` the lanes of `rules` whose events only wait in open files or batches,
/// on routers that run. An edit closes those, so the new version routes none of them.
pub async fn without_open_files(
    session: &mut Session,
    rules: Vec<&Stored>,
    mut backlogs: HashMap<LaneId, i64>,
) -> Result<HashMap<LaneId, i64>> {
    if backlogs.is_empty() {
        return Ok(backlogs);
    }
    let reports = reports::fresh(session).await?;
    for (stored, rule) in rules.iter().filter_map(|it| Some((it, it.rule()?))) {
        let sources = reports.iter().flat_map(|report| &report.sources);
        let sources = Vec::from_iter(sources.filter(|source| source.name == rule.source));
        let owned = sources.iter().map(|source| source.owned.len()).sum();
        if !sources
            .iter()
            .any(|source| source.partitions == Some(owned))
        {
            continue;
        }
        for target in rule.to.iter().filter(|target| target.topic.is_none()) {
            let lane = stored.bindings.lanes[&target.destination];
            let mut not_live = sources.iter().flat_map(|source| &source.lanes);
            if !not_live.any(|report| report.lane == lane) {
                backlogs.remove(&lane);
            }
        }
    }
    Ok(backlogs)
}
