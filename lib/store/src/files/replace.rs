//! `replay --replace`: which sets of files a replay takes the place of, and what goes when it ends.

use std::collections::BTreeMap;

use databus_model::{LaneId, Name, OffsetRange, PartitionId, Replay};

use super::upkeep::REMEMBERED_DAYS;
use crate::{
    Error, Result, Store, replays,
    session::{Session, from_json},
};

/// Whole sets of one lane's files, and ranges that hold their events and no other file's.
#[derive(Debug)]
pub struct Replacement {
    pub lane: LaneId,
    pub ranges: Vec<OffsetRange>,
    /// Whether events were asked for that are in no file yet. The lane itself will write them.
    pub is_cut: bool,
    sets: Vec<String>,
}

/// A set that was replaced, or that a replacement wrote before it was cancelled.
pub struct DoomedFiles {
    id: String,
    /// Manifests first.
    pub paths: Vec<String>,
}

/// One range for each partition, which grows to hold what is added.
#[derive(Default)]
pub(super) struct Hull(BTreeMap<PartitionId, (i64, i64)>);

impl Store {
    /// Widens `ranges` to whole sets of files.
    pub async fn plan_replacement(
        &self,
        source_id: i64,
        destination: &Name,
        lane: LaneId,
        ranges: &[OffsetRange],
    ) -> Result<Replacement> {
        // Before the sets, so that every event below these offsets is in a set that is read.
        let checkpoints = self.checkpoints(source_id).await?;
        let (marks, _) = self.file_marks(source_id, lane).await?;
        let filed = checkpoints.into_iter().map(|(partition, checkpoint)| {
            let mark = marks.get(&partition).map_or(0, |mark| mark.next);
            (partition, checkpoint.offset(lane).max(mark))
        });
        let filed: BTreeMap<_, _> = filed.collect();
        let filed = |range: &OffsetRange| filed.get(&range.partition).copied();
        let sql = "SELECT id, covers, CAST(CASE WHEN paths IS NULL THEN 1 ELSE 0 END AS BIGINT)
                   FROM file_sets WHERE lane = $1 AND doomed = 0
                       AND (destination = $2 OR paths IS NULL) ORDER BY at";
        let mut session = self.database.reader().await?;
        let rows: Vec<(String, String, i64)> = session
            .rows(sql, &[lane.into(), (**destination).into()])
            .await?;
        let mut others = Vec::new();
        for (id, covers, forgotten) in rows {
            others.push((id, from_json::<Vec<OffsetRange>>(&covers)?, forgotten > 0));
        }

        let (mut hull, mut sets, mut is_cut) = (Hull::default(), Vec::new(), false);
        for range in ranges.iter().filter(|range| range.start < range.end) {
            let end = range.end.min(filed(range).unwrap_or_default());
            is_cut |= end < range.end;
            hull.add(&[OffsetRange {
                end,
                ..range.clone()
            }]);
        }
        loop {
            let touched = others.extract_if(.., |(_, covers, _)| hull.overlaps(covers));
            let touched = Vec::from_iter(touched);
            if touched.is_empty() {
                break;
            }
            for (id, covers, is_forgotten) in touched {
                if is_forgotten {
                    return Err(Error::Conflict(format!(
                        "files written over {REMEMBERED_DAYS} days ago, or before Kafka cut its log \
                         back, cannot be replaced: start later"
                    )));
                }
                hull.add(&covers);
                sets.push(id);
            }
        }
        let ranges = hull.ranges();
        let is_ahead = |range: &OffsetRange| filed(range).is_some_and(|filed| filed < range.end);
        if ranges.iter().any(is_ahead) {
            return Err(Error::Conflict(
                "the old files hold events that the rule is still writing: try again once its \
                 open files are closed"
                    .into(),
            ));
        }
        Ok(Replacement {
            lane,
            ranges,
            is_cut,
            sets,
        })
    }

    pub async fn doomed_files(&self, destination: &Name) -> Result<Vec<DoomedFiles>> {
        let sql = "SELECT id, paths FROM file_sets
                   WHERE replaced_by IS NOT NULL AND doomed = 1 AND destination = $1
                       AND id NOT IN (SELECT id FROM file_commits) LIMIT 1000";
        let mut session = self.database.reader().await?;
        let rows: Vec<(String, String)> = session.rows(sql, &[(**destination).into()]).await?;
        let decode = |(id, paths): (String, String)| {
            let paths = from_json(&paths)?;
            Ok(DoomedFiles { id, paths })
        };
        rows.into_iter().map(decode).collect()
    }

    pub async fn files_removed(&self, set: &DoomedFiles) -> Result<()> {
        let sql = "DELETE FROM file_sets WHERE id = $1";
        let mut session = self.database.writer().await?;
        session.execute(sql, &[set.id.as_str().into()]).await
    }
}

/// The files of another replay would come too late to be replaced.
pub async fn begin(session: &mut Session, id: i64, replacement: &Replacement) -> Result<()> {
    let running = replays::running(session).await?;
    let mut others = running.iter().map(|record| &record.replay);
    if let Some(other) = others.find(|other| other.lanes.contains_key(&replacement.lane)) {
        let id = other.id;
        let message = format!("replay {id} of this rule is running: wait for it, or cancel it");
        return Err(Error::Conflict(message));
    }
    let sql = "UPDATE file_sets SET replaced_by = $2
               WHERE doomed = 0 AND id IN (SELECT value ->> 0 FROM {rows}) RETURNING id";
    let sets = Vec::from_iter(replacement.sets.iter().map(|set| [set]));
    let taken: Vec<(String,)> = session.rows_for(sql, &sets, &[id.into()]).await?;
    match taken.len() == sets.len() {
        true => Ok(()),
        false => Err(Error::Stale),
    }
}

/// Dooms the old files, or if the replay did not reach its end, the new ones.
pub async fn end(session: &mut Session, replay: &Replay, is_done: bool) -> Result<()> {
    let id = [replay.id.into()];
    if is_done {
        let sql = "UPDATE file_sets SET doomed = 1 WHERE replaced_by = $1";
        return session.execute(sql, &id).await;
    }
    let sql = "UPDATE file_sets SET replaced_by = NULL WHERE replaced_by = $1";
    session.execute(sql, &id).await?;
    for (&lane, &writer) in &replay.lanes {
        let sql = "UPDATE file_sets SET doomed = 1, replaced_by = $1
                   WHERE lane = $2 AND writer = $3 AND paths IS NOT NULL";
        let arguments = [replay.id.into(), lane.into(), writer.into()];
        session.execute(sql, &arguments).await?;
    }
    Ok(())
}

/// Once these lanes have other destinations, their new files are not where the old ones are.
pub async fn cancel_for(session: &mut Session, moved: &[LaneId]) -> Result<()> {
    for record in replays::running(session).await? {
        let Replay {
            replaces, lanes, ..
        } = &record.replay;
        if *replaces && moved.iter().any(|lane| lanes.contains_key(lane)) {
            record.end(session).await?;
        }
    }
    Ok(())
}

/// Whether files that the replay replaces are still there.
pub async fn is_removing(session: &mut Session, replay: &Replay) -> Result<bool> {
    let sql = "SELECT id FROM file_sets WHERE replaced_by = $1 LIMIT 1";
    let left: Vec<(String,)> = session.rows(sql, &[replay.id.into()]).await?;
    Ok(!left.is_empty())
}

impl Hull {
    pub fn add(&mut self, ranges: &[OffsetRange]) {
        for range in ranges.iter().filter(|range| range.start < range.end) {
            let known = self.0.entry(range.partition.clone());
            let (start, end) = known.or_insert((range.start, range.end));
            (*start, *end) = (range.start.min(*start), range.end.max(*end));
        }
    }

    pub fn ranges(self) -> Vec<OffsetRange> {
        let range = |(partition, (start, end))| OffsetRange {
            partition,
            start,
            end,
        };
        self.0.into_iter().map(range).collect()
    }

    fn overlaps(&self, ranges: &[OffsetRange]) -> bool {
        ranges.iter().any(|range| {
            let known = self.0.get(&range.partition);
            known.is_some_and(|&(start, end)| range.start < end && start < range.end)
        })
    }
}
