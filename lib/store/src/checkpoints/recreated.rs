//! Clears up after a topic that was deleted and made again: the same name, with another id.

use std::collections::{HashMap, HashSet};

use databus_model::{Gap, Kind, LaneId, OffsetRange, PartitionId};

use super::decode;
use crate::{
    Result, Store, replays, reports,
    session::{from_documents, from_json, to_json},
};

impl Store {
    /// Drops the rows of the earlier topics that have the names of those `claimed`, and their
    /// ranges in running replays. What a lane had yet to route there is recorded as a gap.
    pub(super) async fn forget_replaced_topics(
        &self,
        source_id: i64,
        claimed: &[PartitionId],
    ) -> Result<()> {
        let ids: HashMap<_, _> = claimed.iter().map(|id| (&id.topic, id.topic_id)).collect();
        let is_gone = |id: &PartitionId| ids.get(&id.topic).is_some_and(|new| *new != id.topic_id);
        let sql = "SELECT partition_id FROM checkpoints WHERE source_id = $1";
        let source = [source_id.into()];
        let rows = self.database.reader().await?.rows(sql, &source).await?;
        let gone = from_documents(rows)?.into_iter().filter(is_gone);
        let gone: Vec<_> = gone.map(|partition| [to_json(&partition)]).collect();
        if gone.is_empty() {
            return Ok(());
        }
        let sources = self.list(Kind::Source, None).await?;
        let name = sources.iter().find(|stored| stored.id == source_id);
        let name = name.map(|stored| stored.resource.key().name);

        let mut draft = self.draft().await?;
        let session = &mut draft.session;
        let mut missed: Vec<(OffsetRange, Vec<LaneId>)> = Vec::new();
        let mut replaying = HashSet::new();
        let mut is_change = false;
        let mut running = replays::running(session).await?;
        running.retain(|record| record.source_id == source_id);
        for mut record in running {
            let lanes: Vec<_> = record.replay.lanes.values().copied().collect();
            let ranges = record.replay.ranges.len();
            let unread = record.abandon(session, is_gone).await?;
            is_change |= record.replay.ranges.len() < ranges;
            missed.extend(unread.into_iter().map(|range| (range, lanes.clone())));
            replaying.extend(lanes);
        }
        let sql = "DELETE FROM checkpoints
                   WHERE source_id = $2 AND partition_id IN (SELECT value ->> 0 FROM {rows})
                   RETURNING partition_id, live, apart";
        let rows: Vec<(String, i64, String)> = session.rows_for(sql, &gone, &source).await?;
        for (partition, live, apart) in rows {
            for (offset, mut lanes) in decode(live, &apart)?.apart {
                lanes.retain(|lane| !replaying.contains(lane));
                let range = OffsetRange {
                    partition: from_json(&partition)?,
                    start: offset.max(0),
                    end: live,
                };
                if range.start < range.end && !lanes.is_empty() {
                    missed.push((range, lanes));
                }
            }
        }
        let gaps = missed.into_iter().filter_map(|(range, lanes)| {
            Some(Gap {
                source: name.clone()?,
                partition: range.partition,
                from: range.start,
                to: range.end,
                lanes,
                at: jiff::Timestamp::now(),
            })
        });
        reports::record_gaps(session, &Vec::from_iter(gaps)).await?;
        if is_change {
            self.publish(draft, "router").await.map(drop)
        } else {
            draft.session.commit().await
        }
    }
}
