//! Each source's supervisor: finds its partitions, follows the consumer group, and decides which
//! partitions this router should own.

mod files;
mod ownership;
mod vanished;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use crossbeam_channel::Sender;
use databus_kafka::{Cluster, Fetcher, Member, Pace, Place, Rebalance, Topic};
use databus_model::{Name, PartitionId, Reads, Start};
use foldhash::HashMap;

use self::{ownership::Ownership, vanished::Vanished};
use crate::{
    Shared,
    live::LiveReader,
    plan::Plan,
    recovery,
    source::{Concern, Source},
    threads::{join, spawn},
    workers::Work,
};

const POLL: Duration = Duration::from_millis(50);
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// A group error that has not come again for this long is over.
const GROUP_ERROR_LIFE: Duration = Duration::from_secs(15);

struct Supervisor<'a> {
    shared: &'a Shared,
    source: &'a Source,
    cluster: &'a Cluster,
    /// `None` for a router that runs solo.
    member: Option<Member>,
    ownership: Ownership<'a>,
    topics: Vec<Topic>,
    vanished: Vanished,
    retention: HashMap<Arc<str>, Duration>,
    assigned: BTreeSet<(String, i32)>,
    started: bool,
    group_error_at: Option<Instant>,
    prepared: Option<Arc<Plan>>,
}

pub fn run(shared: &Arc<Shared>, source: &Arc<Source>, work: Sender<Work>) {
    recovery::keep_consuming(source, || consume(shared, source, work.clone()));
}

/// Returns when the source stops, or its clients fail.
fn consume(shared: &Arc<Shared>, source: &Arc<Source>, work: Sender<Work>) {
    let Some((cluster, fetcher, member)) = source.note(Concern::Cluster, connect(shared, source))
    else {
        return;
    };
    let (to_reader, claimed) = crossbeam_channel::unbounded();
    let reader = LiveReader::new(source.clone(), fetcher, work, shared.options.workers);
    let reader = spawn("live-reader", shared, move |_| reader.run(&claimed));
    let supervisor = Supervisor {
        shared,
        source,
        cluster: &cluster,
        member,
        ownership: Ownership::new(shared, source, &cluster, to_reader),
        topics: Vec::new(),
        vanished: Vanished::default(),
        retention: HashMap::default(),
        assigned: BTreeSet::new(),
        started: false,
        group_error_at: None,
        prepared: None,
    };
    supervisor.run();
    join([reader]);
}

fn connect(shared: &Shared, source: &Source) -> Result<(Cluster, Fetcher, Option<Member>)> {
    let (connection, definition) = (source.definition.connection(), &source.definition);
    let workers = shared.options.workers;
    let default_group = || format!("databus-{}-{}", shared.store.id(), definition.name);
    let group = definition.kafka.group.clone().unwrap_or_else(default_group);
    let member = (!shared.options.solo)
        .then(|| Member::new(&connection, &group))
        .transpose()?;
    Ok((
        Cluster::connect(&connection)?,
        Fetcher::new(&connection, Pace::Steady { workers })?,
        member,
    ))
}

impl Supervisor<'_> {
    fn run(mut self) {
        let (mut next_discovery, mut next_checkpoint) = (Instant::now(), Instant::now());
        while !self.source.stopping.load(Relaxed) && !self.has_failed() {
            if Instant::now() >= next_discovery {
                if self
                    .source
                    .note(Concern::Cluster, self.discover())
                    .is_some()
                {
                    self.forget_deleted_topics();
                }
                self.complete_folders();
                next_discovery = Instant::now() + DISCOVERY_INTERVAL;
            }
            if Instant::now() >= next_checkpoint {
                self.prepare_sinks();
                files::flush_finished(self.source);
                let stored = self.ownership.checkpoint(&self.retention);
                self.publish(&stored);
                self.source.meters.series.prune(self.source);
                next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
            }
            self.ownership.move_toward(&self.wanted());
            self.follow_group();
        }
        let stored = self.ownership.release(|_| true);
        self.publish(&stored);
    }

    fn has_failed(&self) -> bool {
        let failed = self.member.as_ref().is_some_and(Member::has_failed)
            || recovery::is_told_to_fail("consumer");
        if failed {
            let source = &self.source.definition.name;
            tracing::error!(%source, "the Kafka consumer failed, and will be replaced");
        }
        failed
    }

    /// Finds the source's topics, and stores its start if no router has.
    fn discover(&mut self) -> Result<()> {
        let definition = &self.source.definition;
        let mut found = self
            .cluster
            .select(&definition.topics, &self.source.dead_letter_topic[0])?;
        let unreadable = found
            .unreadable
            .first()
            .map(|(_, why)| anyhow::anyhow!("{why}"));
        if !self.started {
            // A topic left out now would be read from its earliest offset later.
            if let Some(error) = unreadable {
                return Err(error);
            }
            self.store_start(found.partitions())?;
            self.started = true;
        }
        let still_there = |topic: &&Topic| {
            found
                .unreadable
                .iter()
                .any(|(name, _)| **name == *topic.name)
        };
        found
            .topics
            .extend(self.topics.iter().filter(still_there).cloned());
        found.topics.sort_by(|a, b| a.name.cmp(&b.name));

        let names = |topics: &[Topic]| {
            topics
                .iter()
                .map(|topic| topic.name.to_string())
                .collect::<Vec<_>>()
        };
        let (before, now) = (names(&self.topics), names(&found.topics));
        if let Some(member) = self.member.as_ref().filter(|_| before != now) {
            member.subscribe(&now)?;
        }
        let configs = found.topics.iter().zip(self.cluster.configs(&now));
        self.retention = configs
            .filter_map(|(topic, config)| Some((topic.name.clone(), config.retention?)))
            .collect();

        let mut health = self.source.health.lock();
        let count = Some(found.partitions().len());
        if std::mem::replace(&mut health.partition_count, count) != count {
            self.shared.news.ring();
        }
        (health.missing_topics, self.topics) = (found.missing, found.topics);
        unreadable.map_or(Ok(()), Err)
    }

    fn forget_deleted_topics(&mut self) {
        let (shared, source, topics) = (self.shared, self.source, &self.topics);
        if let Err(error) = self.vanished.sweep(shared, source, self.cluster, topics) {
            tracing::debug!(%error, "cannot look for deleted topics");
        }
    }

    fn store_start(&self, partitions: Vec<PartitionId>) -> Result<()> {
        let (store, runtime) = (&self.shared.store, &self.shared.runtime);
        if runtime.block_on(store.is_started(self.source.id))? {
            return Ok(());
        }
        let place = match self.source.definition.start {
            Start::Latest => Place::Latest,
            Start::Earliest => Place::Earliest,
        };
        let offsets = self.cluster.offsets(&partitions, place)?;
        let starts: Vec<_> = partitions.into_iter().zip(offsets).collect();
        Ok(runtime.block_on(store.start_source(self.source.id, &starts))?)
    }

    /// The partitions assigned to this router. Whoever has the first also runs the redrives.
    fn wanted(&self) -> BTreeMap<PartitionId, Reads> {
        let is_ours = |partition: &PartitionId| {
            self.member.is_none()
                || self
                    .assigned
                    .contains(&(partition.topic.to_string(), partition.number))
        };
        let all = || self.topics.iter().flat_map(Topic::partitions);
        let mut wanted: BTreeMap<_, _> = all()
            .filter(is_ours)
            .map(|id| (id, Reads::Source))
            .collect();
        if all().next().is_some_and(|first| is_ours(&first)) {
            let plan = self.source.plan.load();
            let redrives = plan
                .replays
                .iter()
                .filter(|replay| replay.reads == Reads::DeadLetters);
            let ranges = redrives.flat_map(|redrive| &redrive.ranges);
            wanted.extend(ranges.map(|range| (range.partition.clone(), Reads::DeadLetters)));
        }
        wanted
    }

    fn follow_group(&mut self) {
        let Some(member) = &self.member else {
            return thread::sleep(POLL);
        };
        let rebalance = match member.poll(POLL) {
            Ok(rebalance) => rebalance,
            Err(error) => {
                self.group_error_at = Some(Instant::now());
                self.source.note(
                    Concern::Group,
                    Err::<(), _>(format!("consumer group: {error}")),
                );
                return;
            }
        };
        if rebalance.is_some()
            || self
                .group_error_at
                .take_if(|at| at.elapsed() > GROUP_ERROR_LIFE)
                .is_some()
        {
            self.source.note(Concern::Group, Ok::<_, String>(()));
        }
        match rebalance {
            None => return,
            Some(Rebalance::Assigned(partitions)) => self.assigned.extend(partitions),
            Some(Rebalance::Revoked(partitions)) => {
                for partition in &partitions {
                    self.assigned.remove(partition);
                }
                let wanted = self.wanted();
                self.ownership.release(|id| !wanted.contains_key(id));
                member.released();
            }
        }
        self.source.meters.rebalances.increment(1);
    }

    /// Has the sinks look up the topics that rules name, before the first event needs them.
    fn prepare_sinks(&mut self) {
        let plan = self.source.plan.load_full();
        let before = self.prepared.replace(plan.clone());
        let before = before.filter(|before| Arc::ptr_eq(&before.outlets, &plan.outlets));
        let before = before.as_ref().map(|before| &*before.routes);
        let mut topics = HashMap::<&Name, Vec<&str>>::default();
        for lane in plan.routes.lanes_since(before) {
            topics
                .entry(&lane.destination)
                .or_default()
                .extend(lane.fixed_topics.iter().map(Arc::as_ref));
        }
        for (destination, topics) in topics {
            if let Some(outlet) = plan.outlets.get(destination) {
                outlet.sink.prepare(&topics);
            }
        }
    }

    fn complete_folders(&self) {
        let partitions = Vec::from_iter(self.topics.iter().flat_map(Topic::partitions));
        let outcome = files::complete_folders(self.shared, self.source, self.cluster, &partitions);
        self.source.note(Concern::Folders, outcome);
    }

    fn publish(&self, live_offsets: &[(PartitionId, i64)]) {
        if let Some(member) = &self.member {
            member.publish(live_offsets);
        }
    }
}
