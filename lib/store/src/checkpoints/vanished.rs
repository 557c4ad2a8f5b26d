//! Clears up after a topic that was deleted, whether or not another now has its name.

use std::collections::HashSet;

use databus_model::{Gap, Kind, LaneId, OffsetRange, PartitionId};

use super::decode;
use crate::{
    Result, Store, replays, reports,
    session::{from_json, to_json},
};

impl Store {
    /// Drops the rows of partitions that Kafka no longer has, and their ranges in running
    /// replays. What a lane had yet to route there is recorded as a gap.
    pub async fn forget_partitions(&self, source_id: i64, gone: &[PartitionId]) -> Result<()> {
        let lookup: HashSet<_> = gone.iter().collect();
        let is_gone = |partition: &PartitionId| lookup.contains(partition);
        let gone: Vec<_> = gone.iter().map(|partition| [to_json(partition)]).collect();
        let source = [source_id.into()];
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
            is_change |= record.replay.ranges.len() < ranges || !unread.is_empty();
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
        reports::record_gaps(&mut draft, &Vec::from_iter(gaps)).await?;
        if is_change {
            self.publish(draft, "router").await.map(drop)
        } else {
            draft.session.commit().await
        }
    }
}
