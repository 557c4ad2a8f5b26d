//! A running source: what its supervisor, its readers and the workers share.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwap;
use databus_kafka::{Cluster, Code, Error, Place};
use databus_model::{Connection, Gap, LaneId, PartitionId, Reads};
use databus_pipeline::Lane;
use databus_sink::{KafkaOptions, KafkaSink, Upstream};
use parking_lot::{Mutex, RwLock};

use crate::{
    Options, holds::Holds, meters::SourceMeters, outlet::Outlet, partition::Partition, plan::Plan,
};

pub struct Source {
    pub id: i64,
    pub definition: databus_model::Source,
    pub plan: ArcSwap<Plan>,
    pub partitions: RwLock<BTreeMap<PartitionId, Arc<Partition>>>,
    pub holds: Holds,
    pub dead_letters: Outlet,
    /// A list of one, as a shipment's fixed topics.
    pub dead_letter_topic: [Arc<str>; 1],
    pub meters: SourceMeters,
    pub health: Mutex<Health>,
    /// Stored before the checkpoint that passes them.
    pub gaps: Mutex<Vec<Gap>>,
    pub live_is_lagging: AtomicBool,
    pub stopping: AtomicBool,
    /// Itself, as sinks know it.
    pub upstream: Weak<dyn Upstream>,
}

#[derive(Default)]
pub struct Health {
    pub problems: BTreeMap<Concern, String>,
    pub missing_topics: Vec<String>,
    /// Known once the source's start is stored.
    pub partition_count: Option<usize>,
    pub is_paced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Cluster,
    Group,
    Claims,
    Checkpoints,
    Reading,
    Schemas,
    Folders,
    Pace,
}

impl Health {
    /// What keeps events from being read.
    pub fn problem(&self) -> Option<String> {
        self.first_of(&[
            Concern::Cluster,
            Concern::Claims,
            Concern::Reading,
            Concern::Schemas,
        ])
    }

    /// What the owned partitions are read in spite of.
    pub fn warning(&self) -> Option<String> {
        self.first_of(&[Concern::Group, Concern::Checkpoints, Concern::Pace])
    }

    fn first_of(&self, concerns: &[Concern]) -> Option<String> {
        let mut problems = concerns.iter().filter_map(|each| self.problems.get(each));
        problems.next().cloned()
    }
}

/// Why a partition does not hold an offset.
pub enum Beyond {
    /// Retention deleted it. The partition now starts here.
    Start(i64),
    /// The log was cut back, as after an unclean election. The partition now ends here.
    End(i64),
}

impl Source {
    pub fn new(
        id: i64,
        definition: databus_model::Source,
        plan: Plan,
        options: &Options,
    ) -> Arc<Self> {
        let dead_letters = Outlet::new(Box::new(KafkaSink::new(KafkaOptions {
            connection: definition.dead_letter_connection(),
            create_topics: true,
            transactional_prefix: None,
        })));
        let dead_letter_topic = definition.dead_letter_topic();
        dead_letters.sink.prepare(&[&dead_letter_topic]);
        Arc::new_cyclic(|itself: &Weak<Self>| Self {
            id,
            upstream: itself.clone(),
            plan: ArcSwap::from_pointee(plan),
            partitions: RwLock::default(),
            holds: Holds::default(),
            dead_letters,
            dead_letter_topic: [dead_letter_topic.into()],
            meters: SourceMeters::new(&definition.name, options.lanes_with_metrics),
            health: Mutex::default(),
            gaps: Mutex::default(),
            live_is_lagging: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
            definition,
        })
    }

    /// Whether `other` differs at most in its grants and its `ingest`, so that no restart is needed.
    pub fn reads_as(&self, id: i64, other: &databus_model::Source) -> bool {
        let teams = self.definition.teams.clone();
        self.id == id
            && !self.stopping.load(Relaxed)
            && self.definition
                == databus_model::Source {
                    teams,
                    ingest: self.definition.ingest.clone(),
                    ..other.clone()
                }
    }

    pub fn owned(&self) -> Vec<Arc<Partition>> {
        self.partitions.read().values().cloned().collect()
    }

    pub fn connection(&self, reads: Reads) -> Connection {
        match reads {
            Reads::Source => self.definition.connection(),
            Reads::DeadLetters => self.definition.dead_letter_connection(),
        }
    }

    pub fn outlet<'a>(&'a self, plan: &'a Plan, lane: LaneId) -> Option<&'a Outlet> {
        self.outlet_of(plan, lane, plan.lane(lane))
    }

    /// The same, where the plan's lane has been looked up already.
    pub fn outlet_of<'a>(
        &'a self,
        plan: &'a Plan,
        id: LaneId,
        lane: Option<&Lane>,
    ) -> Option<&'a Outlet> {
        match id {
            LaneId::UNDECODABLE => Some(&self.dead_letters),
            _ => plan.outlet(lane?),
        }
    }

    /// Keeps the outcome for `status`, and logs a problem once, not at every retry.
    pub fn note<T>(&self, concern: Concern, outcome: Result<T, impl ToString>) -> Option<T> {
        let (source, problems) = (&self.definition.name, &mut self.health.lock().problems);
        match &outcome {
            Ok(_) => {
                if let Some(problem) = problems.remove(&concern) {
                    tracing::info!(%source, "recovered from: {problem}");
                }
            }
            Err(error) => {
                let problem = error.to_string();
                if problems.insert(concern, problem.clone()).is_none() {
                    tracing::warn!(%source, "{problem}");
                }
            }
        }
        outcome.ok()
    }

    /// Finds out why a fetch at `offset` was out of range.
    pub fn locate(&self, partition: &Partition, offset: i64) -> Result<Beyond, Error> {
        let cluster = Cluster::connect(&self.connection(partition.reads))?;
        let id = partition.id();
        let edge = |place| Ok::<_, Error>(cluster.offsets(std::slice::from_ref(id), place)?[0]);
        let (start, end) = (edge(Place::Earliest)?, edge(Place::Latest)?);
        if cluster.topic(&id.topic)?.id != id.topic_id {
            Err(Error::new(
                Code::UnknownTopicId,
                format!("topic {} was recreated", id.topic),
            ))
        } else if offset < start {
            Ok(Beyond::Start(start))
        } else if offset > end {
            Ok(Beyond::End(end))
        } else {
            Err(Error::new(
                Code::OffsetOutOfRange,
                format!("{id}: offset {offset} is out of range"),
            ))
        }
    }

    pub fn report_gap(&self, partition: &PartitionId, from: i64, to: i64, lanes: Vec<LaneId>) {
        let source = self.definition.name.clone();
        tracing::error!(%source, %partition, from, to, lanes = lanes.len(), "Kafka deleted events before they were routed");
        self.meters.lost.increment((to - from) as u64);
        let (partition, at) = (partition.clone(), jiff::Timestamp::now());
        self.gaps.lock().push(Gap {
            source,
            partition,
            from,
            to,
            lanes,
            at,
        });
    }
}
