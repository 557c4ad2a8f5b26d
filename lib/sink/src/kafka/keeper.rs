//! The sink's own thread: it looks topics up, creates them, and starts producers and sessions.
//!
//! Senders never wait for the network, and no thread inherits a catch-up reader's low priority.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use databus_kafka::{Cluster, Code, Error, Result, TopicConfig};
use foldhash::HashMap;

use super::{
    Shared,
    outlet::Outlets,
    topic::{Namer, Phase},
};

const TICK: Duration = Duration::from_millis(100);
const LOOKUPS_AT_ONCE: usize = 1000;
/// For each namer. A template over a user id would otherwise fill the cluster with topics.
pub const MAX_CREATED_TOPICS: usize = 2500;
/// How long a replaced sink gives its records in flight.
const CLOSING_GRACE: Duration = Duration::from_secs(2);

struct Keeper<'a> {
    shared: &'a Arc<Shared>,
    cluster: Result<Cluster>,
    outlets: Outlets,
    created: HashMap<Namer, usize>,
}

/// What a look-up found: the topic's settings, or `None` if it is absent.
type Found = Result<Option<TopicConfig>>;

pub fn run(shared: &Arc<Shared>) {
    let cluster = Cluster::connect(&shared.options.connection);
    let mut keeper = Keeper {
        shared,
        cluster,
        outlets: Outlets::default(),
        created: HashMap::default(),
    };
    while let Some((indexes, names)) = keeper.wait_for_work() {
        let found = keeper
            .look_up(&indexes, &names)
            .unwrap_or_else(|error| vec![Err(error); names.len()]);
        for ((index, name), found) in indexes.into_iter().zip(&names).zip(found) {
            keeper.conclude(index, name, found);
        }
        shared.opened.notify_all();
    }
    shared.state.lock().abandon();
}

impl Keeper<'_> {
    /// The topics that are due, or `None` once the sink has closed.
    fn wait_for_work(&self) -> Option<(Vec<usize>, Vec<String>)> {
        let mut state = self.shared.state.lock();
        loop {
            self.shared.sessions.start_new(self.shared);
            let now = Instant::now();
            if state
                .closed_at
                .is_some_and(|at| state.is_drained() || now > at + CLOSING_GRACE)
            {
                return None;
            }
            state.forget_idle_topics(now);
            let due = state.topics.iter().filter(|(_, topic)| topic.is_due(now));
            let due = due
                .take(LOOKUPS_AT_ONCE)
                .map(|(index, topic)| (index, topic.name.to_string()));
            let (indexes, names): (Vec<_>, Vec<_>) = due.unzip();
            if !names.is_empty() && state.closed_at.is_none() {
                return Some((indexes, names));
            }
            self.shared.wanted.wait_for(&mut state, TICK);
        }
    }

    fn look_up(&mut self, indexes: &[usize], names: &[String]) -> Result<Vec<Found>> {
        if self.cluster.is_err() {
            self.cluster = Cluster::connect(&self.shared.options.connection);
        }
        let cluster = self.cluster.as_ref().map_err(Error::clone)?;
        let mut exists = Vec::new();
        for ((&index, name), topic) in indexes.iter().zip(names).zip(cluster.topics(names)?) {
            exists.push(match topic {
                Ok(_) => Ok(true),
                Err(error) if !error.is_missing_topic() => Err(error),
                Err(_) if !self.shared.options.create_topics => Ok(false),
                Err(_) => {
                    let namer = self.shared.state.lock().topics[index].namer.clone();
                    let created = self.created.entry(namer).or_default();
                    let capped = *created >= MAX_CREATED_TOPICS;
                    self.shared.state.lock().topics[index].capped = capped;
                    create(cluster, name, capped).inspect(|&made| *created += usize::from(made))
                }
            });
        }
        let found = |(exists, config): (Result<bool>, _)| Ok(exists?.then_some(config));
        Ok(exists
            .into_iter()
            .zip(cluster.configs(names))
            .map(found)
            .collect())
    }

    fn conclude(&mut self, index: usize, name: &str, found: Found) {
        let phase = found.and_then(|config| match config {
            Some(config) => self.open(index, name, config),
            None => Ok(Phase::Absent),
        });
        let topic = &mut self.shared.state.lock().topics[index];
        match phase {
            Ok(phase) => topic.checked(phase, Instant::now()),
            // No topic of that name can exist: it differs from another only by "." and "_".
            Err(error) if error.code == Code::InvalidTopic => {
                topic.checked(Phase::Absent, Instant::now())
            }
            Err(error) => topic.fail(error.to_string(), Instant::now()),
        }
    }

    fn open(&mut self, index: usize, name: &str, config: TopicConfig) -> Result<Phase> {
        let shape = self.shared.update(|state| {
            state.topics[index].learn(config);
            state.topics[index].shape()
        });
        if self.shared.options.transactional_prefix.is_none() {
            let writer = Arc::new(self.outlets.writer(self.shared, shape, name)?);
            let _replaced = self
                .shared
                .update(|state| state.topics[index].writer.replace(writer));
        }
        Ok(Phase::Open)
    }
}

/// Returns whether the topic now exists.
fn create(cluster: &Cluster, name: &str, capped: bool) -> Result<bool> {
    if !capped {
        cluster.create_topic(name, None, &[])?;
        tracing::info!(topic = name, "created a topic");
    }
    Ok(!capped)
}
