//! Removes the checkpoints of topics that were deleted, or deleted and made again.
//!
//! A topic without its checkpoints would be read again from its start. So they go only when the
//! cluster has said for a while that the topic is gone, and is known to be the cluster that had it.

use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use databus_kafka::{Cluster, Topic};
use databus_model::{PartitionId, TopicId};

use crate::{Shared, source::Source};

/// Longer than a broker, or another router, takes to learn of a new topic.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Vanished {
    /// The source's topics when it was last looked at.
    topics: Option<Vec<Topic>>,
    /// Every topic that this cluster has shown us.
    seen: HashSet<TopicId>,
    due: Option<Instant>,
}

impl Vanished {
    /// Call it with the source's topics whenever they have been looked up.
    pub fn sweep(
        &mut self,
        shared: &Shared,
        source: &Source,
        cluster: &Cluster,
        topics: &[Topic],
    ) -> Result<()> {
        if self.topics.as_deref() != Some(topics) {
            self.seen.extend(topics.iter().map(|topic| topic.id));
            self.topics = Some(topics.to_vec());
            self.due = Some(Instant::now() + GRACE);
        }
        if self.due.take_if(|due| *due <= Instant::now()).is_none() {
            return Ok(());
        }
        self.forget(shared, source, cluster)
            .inspect_err(|_| self.due = Some(Instant::now() + GRACE))
    }

    fn forget(&self, shared: &Shared, source: &Source, cluster: &Cluster) -> Result<()> {
        let (store, runtime) = (&shared.store, &shared.runtime);
        let rows = runtime.block_on(store.checkpoints(source.id))?;
        let mut stored: Vec<PartitionId> = rows.into_iter().map(|(id, _)| id).collect();
        if !stored.iter().any(|id| self.seen.contains(&id.topic_id)) {
            return Ok(());
        }
        // A redrive's topic may be on another cluster.
        stored.retain(|id| *id.topic != *source.dead_letter_topic[0]);
        let names = BTreeSet::from_iter(stored.iter().map(|id| id.topic.to_string()));
        let names = Vec::from_iter(names);
        let answers = cluster.topics(&names)?;
        stored.retain(|id| {
            let place = names.partition_point(|name| **name < *id.topic);
            match &answers[place] {
                Ok(topic) => topic.id != id.topic_id,
                Err(error) => error.is_missing_topic(),
            }
        });
        if let Some(first) = stored.first() {
            runtime.block_on(store.forget_partitions(source.id, &stored))?;
            let (source, count) = (&source.definition.name, stored.len());
            tracing::info!(%source, count, %first, "removed the checkpoints of deleted partitions");
        }
        Ok(())
    }
}
