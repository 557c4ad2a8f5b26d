//! Claims partitions in the store, checkpoints them, and lets them go.

use std::{
    collections::BTreeMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use crossbeam_channel::Sender;
use databus_kafka::{Cluster, Place};
use databus_lanes::Checkpoint;
use databus_model::{PartitionId, Reads, Revision};
use databus_pipeline::Stopped;
use databus_sink::Origin;
use databus_store::EARLIEST;
use foldhash::{HashMap, HashSet};

use super::files;
use crate::{
    Shared,
    partition::Partition,
    source::{Concern, Source},
};

const CLAIM_RETRY: Duration = Duration::from_secs(1);
/// Plugins usually load within this, and then their rules need not start out behind.
const LOADING_WAIT: Duration = Duration::from_secs(2);
/// How long a partition that is let go waits for its events in flight.
const DRAIN: Duration = Duration::from_secs(5);
const DRAIN_POLL: Duration = Duration::from_millis(5);
/// An unchanged checkpoint is stored this often all the same, to learn whether it was fenced.
const REFRESH: Duration = Duration::from_secs(5);

pub struct Ownership<'a> {
    shared: &'a Shared,
    source: &'a Source,
    cluster: &'a Cluster,
    to_reader: Sender<Arc<Partition>>,
    /// Claimed, and waiting until the revision that was current then is loaded.
    claims: BTreeMap<PartitionId, Claim>,
    stored: HashMap<PartitionId, (Checkpoint, Instant)>,
    next_claim: Instant,
}

struct Claim {
    epoch: i64,
    checkpoint: Checkpoint,
    revision: Revision,
    at: Instant,
}

/// The live offsets of the source partitions whose checkpoints were just stored.
type LiveOffsets = Vec<(PartitionId, i64)>;

impl<'a> Ownership<'a> {
    pub fn new(
        shared: &'a Shared,
        source: &'a Source,
        cluster: &'a Cluster,
        to_reader: Sender<Arc<Partition>>,
    ) -> Self {
        Self {
            shared,
            source,
            cluster,
            to_reader,
            claims: BTreeMap::new(),
            stored: HashMap::default(),
            next_claim: Instant::now(),
        }
    }

    /// Lets go of what is not wanted, and claims and starts what is.
    pub fn move_toward(&mut self, wanted: &BTreeMap<PartitionId, Reads>) {
        self.release(|id| !wanted.contains_key(id));
        let owned = self.source.partitions.read();
        let is_new = |id: &&PartitionId| !owned.contains_key(id) && !self.claims.contains_key(id);
        let new: Vec<_> = wanted.keys().filter(is_new).cloned().collect();
        drop(owned);
        if Instant::now() >= self.next_claim
            && self
                .source
                .note(Concern::Claims, self.claim(&new, wanted))
                .is_none()
        {
            self.next_claim = Instant::now() + CLAIM_RETRY;
        }
        if !self.claims.is_empty() {
            self.start_claimed(wanted);
        }
    }

    fn claim(
        &mut self,
        partitions: &[PartitionId],
        wanted: &BTreeMap<PartitionId, Reads>,
    ) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let claims = self
            .shared
            .runtime
            .block_on(self.shared.store.claim(self.source.id, partitions))?;
        let unread = claims
            .rows
            .iter()
            .filter(|(id, _, row)| row.live == EARLIEST && wanted[id] == Reads::Source);
        let unread: Vec<_> = unread.map(|(id, ..)| id.clone()).collect();
        let earliest: HashMap<_, _> = unread
            .iter()
            .zip(self.cluster.offsets(&unread, Place::Earliest)?)
            .collect();
        for (id, epoch, mut checkpoint) in claims.rows {
            checkpoint.live = earliest.get(&id).copied().unwrap_or(checkpoint.live);
            self.claims.insert(
                id,
                Claim {
                    epoch,
                    checkpoint,
                    revision: claims.revision,
                    at: Instant::now(),
                },
            );
        }
        Ok(())
    }

    fn start_claimed(&mut self, wanted: &BTreeMap<PartitionId, Reads>) {
        let plan = self.source.plan.load();
        let loading = plan
            .routes
            .stopped()
            .any(|(_, why)| matches!(why, Stopped::Loading));
        let ready = |_: &_, claim: &mut Claim| {
            claim.revision <= plan.revision && !(loading && claim.at.elapsed() < LOADING_WAIT)
        };
        for (id, claim) in self.claims.extract_if(.., ready) {
            let origin = Origin {
                source_id: self.source.id,
                partition: id.clone(),
                epoch: claim.epoch,
            };
            let partition = Arc::new(Partition::new(
                self.source,
                origin,
                wanted[&id],
                claim.checkpoint,
            ));
            tracing::debug!(partition = %id, epoch = claim.epoch, "claimed");
            if partition.reads == Reads::Source {
                self.to_reader
                    .send(partition.clone())
                    .expect("the reader ends after us");
            }
            self.source.partitions.write().insert(id, partition);
            self.shared.news.ring();
        }
    }

    /// Drains the chosen partitions, and any that were closed, and stores where they got to.
    pub fn release(&mut self, chosen: impl Fn(&PartitionId) -> bool) -> LiveOffsets {
        self.claims.retain(|id, _| !chosen(id));
        let mut leaving = self.source.owned();
        leaving.retain(|partition| partition.is_closed() || chosen(partition.id()));
        if leaving.is_empty() {
            return Vec::new();
        }
        leaving.iter().for_each(|partition| partition.close());
        let ids = HashSet::from_iter(leaving.iter().map(|partition| partition.id()));
        let deadline = Instant::now() + DRAIN;
        while Instant::now() < deadline
            && !leaving
                .iter()
                .all(|partition| partition.is_idle(self.source))
        {
            thread::sleep(DRAIN_POLL);
            files::flush(self.source, |it| ids.contains(&it.origin.partition));
        }
        drop(ids);
        let last = |partition: &Arc<Partition>| {
            let checkpoint = partition.last_checkpoint(self.source);
            partition.books.settle(self.source, &checkpoint);
            partition.books.release(self.source, |_| true);
            (partition.clone(), checkpoint)
        };
        let live_offsets = self.store(leaving.iter().map(last).collect());
        for partition in leaving {
            self.source.partitions.write().remove(partition.id());
            self.stored.remove(partition.id());
        }
        self.shared.news.ring();
        live_offsets
    }

    pub fn checkpoint(&mut self, retention: &HashMap<Arc<str>, Duration>) -> LiveOffsets {
        let mut due = Vec::new();
        for partition in self.source.owned() {
            partition.progress.lock().retention = retention.get(&partition.id().topic).copied();
            let checkpoint = partition.checkpoint(self.source);
            partition.books.settle(self.source, &checkpoint);
            partition
                .buried
                .settle(&self.source.plan.load(), &checkpoint);
            let stored = self.stored.get(partition.id());
            if stored.is_none_or(|(stored, at)| *stored != checkpoint || at.elapsed() > REFRESH) {
                due.push((partition, checkpoint));
            }
        }
        self.store(due)
    }

    /// A partition that another router has claimed is closed. If the group still gives it to us,
    /// we claim it back.
    fn store(&mut self, checkpoints: Vec<(Arc<Partition>, Checkpoint)>) -> LiveOffsets {
        if checkpoints.is_empty() {
            return Vec::new();
        }
        let began = Instant::now();
        let saved = self.save(&checkpoints);
        self.source.meters.checkpoint_time.record(began.elapsed());
        let Some(fenced) = self.source.note(Concern::Checkpoints, saved) else {
            return Vec::new();
        };
        let (plan, mut live_offsets) = (self.source.plan.load(), Vec::new());
        for (partition, checkpoint) in checkpoints {
            let id = partition.id();
            if fenced.contains(id) {
                tracing::debug!(partition = %id, "fenced");
                partition.close();
                self.next_claim = Instant::now() + CLAIM_RETRY;
                continue;
            }
            for outlet in plan.outlets.values() {
                outlet.sink.checkpointed(&partition.origin, &checkpoint);
            }
            if partition.reads == Reads::Source {
                live_offsets.push((id.clone(), checkpoint.live));
            }
            self.stored.insert(id.clone(), (checkpoint, Instant::now()));
        }
        live_offsets
    }

    fn save(&self, checkpoints: &[(Arc<Partition>, Checkpoint)]) -> Result<Vec<PartitionId>> {
        let (store, runtime) = (&self.shared.store, &self.shared.runtime);
        let gaps = self.source.gaps.lock().clone();
        for gap in gaps {
            runtime.block_on(store.record_gap(&gap))?;
            self.source.gaps.lock().remove(0);
        }
        for (partition, _) in checkpoints {
            let truncated_to = partition.progress.lock().truncated_to;
            if let Some(end) = truncated_to {
                runtime.block_on(store.cut_file_marks(self.source.id, partition.id(), end))?;
            }
        }
        let row = |(partition, checkpoint): &(Arc<Partition>, Checkpoint)| {
            (
                partition.id().clone(),
                partition.origin.epoch,
                checkpoint.clone(),
            )
        };
        let rows: Vec<_> = checkpoints.iter().map(row).collect();
        Ok(runtime.block_on(store.save(self.source.id, &rows))?)
    }
}
