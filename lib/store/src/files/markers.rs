//! The folders that wait for their `_SUCCESS`: due, then complete, then written and forgotten.

use databus_model::{LaneId, Name, PartitionId};

use super::FileCommit;
use crate::{
    Result, Store,
    session::{Session, from_json, to_json},
};

#[derive(Debug)]
pub struct Marker {
    pub writer: LaneId,
    pub folder: String,
    pub lane: LaneId,
    /// Where each partition ended, some time after it fell due. The lane must get there.
    pub ends: Option<Vec<(PartitionId, i64)>>,
}

macro_rules! markers_where {
    ($condition:literal) => {
        concat!(
            "SELECT writer, folder, lane, ends FROM file_markers WHERE ",
            $condition
        )
    };
}

macro_rules! for_markers {
    ($statement:literal) => {
        concat!(
            $statement,
            " WHERE (writer, folder) IN (SELECT CAST(value ->> 0 AS BIGINT), value ->> 1 FROM {rows})"
        )
    };
}

impl Store {
    /// Those that are due and not complete.
    pub async fn due_markers(&self, source_id: i64) -> Result<Vec<Marker>> {
        let sql = markers_where!("source_id = $1 AND complete = 0 AND due <= {now}");
        let mut session = self.database.reader().await?;
        decode(session.rows(sql, &[source_id.into()]).await?)
    }

    /// Those that can be written now.
    pub async fn complete_markers(&self, destination: &Name) -> Result<Vec<Marker>> {
        let sql = markers_where!(
            "destination = $1 AND complete = 1 AND lane NOT IN (SELECT lane FROM file_commits)
             AND lane NOT IN (SELECT lane FROM file_sets WHERE replaced_by IS NOT NULL AND doomed = 1)"
        );
        let mut session = self.database.reader().await?;
        decode(session.rows(sql, &[(**destination).into()]).await?)
    }

    pub async fn set_marker_ends(
        &self,
        markers: &[Marker],
        ends: &[(PartitionId, i64)],
    ) -> Result<()> {
        let sql = for_markers!("UPDATE file_markers SET ends = COALESCE(ends, $2)");
        let mut session = self.database.writer().await?;
        let ends = [to_json(ends).into()];
        session.execute_for(sql, &keys(markers), &ends).await
    }

    pub async fn set_markers_complete(&self, markers: &[Marker]) -> Result<()> {
        let sql = for_markers!("UPDATE file_markers SET complete = 1");
        let mut session = self.database.writer().await?;
        session.execute_for(sql, &keys(markers), &[]).await
    }

    pub async fn forget_markers(&self, markers: &[Marker]) -> Result<()> {
        let sql = for_markers!("DELETE FROM file_markers");
        let mut session = self.database.writer().await?;
        session.execute_for(sql, &keys(markers), &[]).await
    }
}

pub(super) async fn add(
    session: &mut Session,
    commit: &FileCommit,
    markers: &[(String, i64)],
) -> Result<()> {
    let sql = "INSERT INTO file_markers
               SELECT $2, value ->> 0, $3, $4, $5, CAST(value ->> 1 AS BIGINT), NULL, 0
               FROM {rows} WHERE true ON CONFLICT DO NOTHING";
    let others = [
        commit.writer.into(),
        commit.lane.into(),
        commit.source_id.into(),
        (*commit.destination).into(),
    ];
    session.execute_for(sql, markers, &others).await
}

/// What a cancelled replay has written completes no folder.
pub async fn forget_writer(session: &mut Session, writer: LaneId) -> Result<()> {
    let sql = "DELETE FROM file_markers WHERE writer = $1";
    session.execute(sql, &[writer.into()]).await
}

fn keys(markers: &[Marker]) -> Vec<(LaneId, &str)> {
    let keys = markers.iter();
    keys.map(|marker| (marker.writer, &*marker.folder))
        .collect()
}

fn decode(rows: Vec<(i64, String, i64, Option<String>)>) -> Result<Vec<Marker>> {
    let markers = rows.into_iter().map(|(writer, folder, lane, ends)| {
        Ok(Marker {
            writer: LaneId(writer as u64),
            folder,
            lane: LaneId(lane as u64),
            ends: ends.as_deref().map(from_json).transpose()?,
        })
    });
    markers.collect()
}
