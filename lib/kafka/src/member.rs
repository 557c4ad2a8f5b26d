//! Membership of a consumer group, which decides who owns each partition.
//!
//! The member reads nothing: a [`Fetcher`](crate::Fetcher) does. So back-pressure never keeps it
//! from polling, and a partition can start long after it was assigned.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use databus_model::{Connection, PartitionId};
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Offset, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext},
    error::KafkaError,
    types::RDKafkaRespErr,
};

use crate::{Result, settings};

pub struct Member(BaseConsumer<Mailbox>);

/// Partitions, as topic and number, that this member gains or loses.
pub enum Rebalance {
    Assigned(Vec<(String, i32)>),
    /// The group waits until [`Member::released`] is called.
    Revoked(Vec<(String, i32)>),
}

#[derive(Default)]
struct Mailbox {
    rebalance: Mutex<Option<Rebalance>>,
    leaving: AtomicBool,
}

impl Member {
    pub fn new(connection: &Connection, group: &str) -> Result<Self> {
        let mut config = settings::client(connection)?;
        config
            .set("group.id", group)
            .set("partition.assignment.strategy", "cooperative-sticky")
            .set("enable.auto.commit", "false")
            .set("session.timeout.ms", "10000")
            .set("heartbeat.interval.ms", "500")
            // How long a rebalance waits for a frozen member.
            .set("max.poll.interval.ms", "60000")
            .set("topic.metadata.refresh.interval.ms", "3000");
        Ok(Self(config.create_with_context(Mailbox::default())?))
    }

    pub fn subscribe(&self, topics: &[String]) -> Result<()> {
        if topics.is_empty() {
            self.0.unsubscribe();
            return Ok(());
        }
        Ok(self
            .0
            .subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?)
    }

    pub fn poll(&self, timeout: Duration) -> Result<Option<Rebalance>> {
        let error = self.0.poll(timeout).and_then(|polled| polled.err());
        match (self.0.context().rebalance.lock().take(), error) {
            (None, Some(error)) => Err(error.into()),
            (rebalance, _) => Ok(rebalance),
        }
    }

    /// Whether it has failed for good, and must be replaced.
    pub fn has_failed(&self) -> bool {
        self.0.client().fatal_error().is_some()
    }

    /// Lets the group hand out the partitions of the last [`Rebalance::Revoked`].
    pub fn released(&self) {
        confirm(self.0.incremental_unassign(&TopicPartitionList::new()));
    }

    /// Copies offsets to the group, for lag monitors. Databus never reads them back.
    pub fn publish(&self, offsets: &[(PartitionId, i64)]) {
        if offsets.is_empty() || self.0.assignment_lost() {
            return;
        }
        let mut list = TopicPartitionList::with_capacity(offsets.len());
        for (partition, offset) in offsets {
            let mut entry = list.add_partition(&partition.topic, partition.number);
            confirm(entry.set_offset(Offset::Offset(*offset)));
        }
        confirm(self.0.commit(&list, CommitMode::Async));
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.0.context().leaving.store(true, Relaxed);
    }
}

/// The group recovers from these failures by itself.
fn confirm(outcome: std::result::Result<(), KafkaError>) {
    if let Err(error) = outcome {
        tracing::debug!(%error, "a call to the consumer group failed");
    }
}

impl ConsumerContext for Mailbox {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let nothing = TopicPartitionList::new();
        let entries = list.elements().into_iter();
        let partitions = entries
            .map(|entry| (entry.topic().to_owned(), entry.partition()))
            .collect();
        *self.rebalance.lock() = if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            confirm(consumer.incremental_assign(&nothing));
            Some(Rebalance::Assigned(partitions))
        } else if self.leaving.load(Relaxed) {
            confirm(consumer.incremental_unassign(&nothing));
            None
        } else {
            Some(Rebalance::Revoked(partitions))
        };
    }
}

impl ClientContext for Mailbox {
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        tracing::debug!(target: "librdkafka", "{line}");
    }

    /// `poll` returns it too.
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(target: "librdkafka", "{reason}");
    }
}
