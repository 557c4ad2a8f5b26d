//! Clusters and their topics, through a plain client that shares no code with the router.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{
        AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
        TopicReplication,
    },
    client::DefaultClientContext,
    config::FromClientConfig,
    consumer::{BaseConsumer, Consumer},
};

use crate::{PATIENCE, Record, Sender, eventually, services::address, unique};

#[derive(Clone, Debug)]
pub struct Kafka {
    pub brokers: String,
}

/// A topic, which need not exist.
#[derive(Clone, Debug)]
pub struct Topic {
    pub kafka: Kafka,
    pub name: String,
}

impl Kafka {
    /// The shared cluster that tests read from.
    pub fn a() -> Self {
        Self::at(&address("DATABUS_TEST_KAFKA_A"))
    }

    /// The shared cluster that tests deliver to.
    pub fn b() -> Self {
        Self::at(&address("DATABUS_TEST_KAFKA_B"))
    }

    /// Where the second cluster takes logins: `admin` may do anything, `guest` what ACLs allow.
    /// A password is the user's name and `-secret`.
    pub fn b_sasl_brokers() -> String {
        address("DATABUS_TEST_KAFKA_B_SASL")
    }

    pub fn at(brokers: &str) -> Self {
        Self {
            brokers: brokers.to_owned(),
        }
    }

    pub fn topic(&self, name: &str) -> Topic {
        Topic {
            kafka: self.clone(),
            name: name.to_owned(),
        }
    }

    /// A topic with a new name, which is not created yet.
    pub fn fresh(&self, prefix: &str) -> Topic {
        self.topic(&unique(prefix))
    }

    /// Creates many topics at once, each with one partition.
    pub fn create(&self, topics: &[Topic]) {
        let single = |topic| NewTopic::new(topic, 1, TopicReplication::Fixed(1));
        let new = Vec::from_iter(topics.iter().map(|topic| single(topic.name.as_str())));
        let results = block_on(self.admin().create_topics(&new, &patient()));
        assert!(results.unwrap().iter().all(Result::is_ok));
        topics[topics.len() - 1].await_partitions(1);
    }

    pub fn delete<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) {
        let names = Vec::from_iter(topics.into_iter().map(|topic| topic.name.as_str()));
        let results = block_on(self.admin().delete_topics(&names, &patient()));
        assert!(results.unwrap().iter().all(Result::is_ok));
    }

    /// Waits until a consumer group has settled with this many members.
    #[track_caller]
    pub fn await_members(&self, group: &str, count: usize) {
        let client: BaseConsumer = self.client(&[]);
        let members = || {
            let list = client
                .fetch_group_list(Some(group), Duration::from_secs(2))
                .ok()?;
            let group = list
                .groups()
                .first()
                .filter(|group| group.state() == "Stable")?;
            Some(group.members().len())
        };
        eventually(members, |&members| members == Some(count));
    }

    /// Counts the offsets in the first partition of each topic, whenever it is called.
    pub fn counter<'a>(&self, topics: &'a [Topic]) -> impl Fn() -> usize + use<'a> {
        let client: BaseConsumer = self.client(&[]);
        move || {
            let end = |topic: &Topic| client.fetch_watermarks(&topic.name, 0, PATIENCE).unwrap().1;
            topics.iter().map(end).sum::<i64>() as usize
        }
    }

    pub fn config(&self, settings: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        config.set("reconnect.backoff.max.ms", "500");
        for (name, value) in settings {
            config.set(*name, *value);
        }
        config
    }

    pub(crate) fn client<T: FromClientConfig>(&self, settings: &[(&str, &str)]) -> T {
        self.config(settings).create().unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }
}

impl Topic {
    pub fn create(&self, partitions: i32) -> Self {
        self.create_with(partitions, &[])
    }

    pub fn create_with(&self, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let mut topic = NewTopic::new(&self.name, partitions, TopicReplication::Fixed(1));
        topic.config = settings.to_vec();
        let admin = self.kafka.admin();
        let results = block_on(admin.create_topics([&topic], &patient()));
        results.unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
        self.clone()
    }

    pub fn grow(&self, partitions: i32) {
        let request = NewPartitions::new(&self.name, partitions as usize);
        let admin = self.kafka.admin();
        let results = block_on(admin.create_partitions([&request], &patient()));
        results.unwrap().remove(0).unwrap();
        self.await_partitions(partitions);
    }

    /// Replaces all its settings.
    pub fn configure(&self, settings: &[(&str, &str)]) {
        let mut request = AlterConfig::new(ResourceSpecifier::Topic(&self.name));
        request.entries.extend(settings.iter().copied());
        let admin = self.kafka.admin();
        let results = block_on(admin.alter_configs([&request], &patient()));
        results.unwrap().remove(0).unwrap();
    }

    pub fn delete(&self) {
        self.kafka.delete([self]);
        self.await_partitions(0);
    }

    /// Does to the first partition what retention would.
    pub fn delete_before(&self, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        let mut first = offsets.add_partition(&self.name, 0);
        first.set_offset(Offset::Offset(offset)).unwrap();
        let admin = self.kafka.admin();
        let deleted = block_on(admin.delete_records(&offsets, &patient())).unwrap();
        deleted.elements()[0].error().unwrap();
    }

    pub fn send(&self, records: impl IntoIterator<Item = impl Into<Record>>) {
        Sender::new(self, &[]).send(records).flush();
    }

    /// Zero if it does not exist.
    pub fn partitions(&self) -> i32 {
        let client: BaseConsumer = self.kafka.client(&[]);
        let count = || {
            let metadata = client.fetch_metadata(Some(&self.name), PATIENCE);
            metadata.map(|metadata| metadata.topics()[0].partitions().len() as i32)
        };
        eventually(count, Result::is_ok).unwrap()
    }

    /// A consumer group's offset in each partition, as a lag monitor sees it. Zero for none.
    pub fn committed(&self, group: &str) -> Vec<i64> {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.name, 0, self.partitions() - 1);
        let client: BaseConsumer = self.kafka.client(&[("group.id", group)]);
        let fetch = || client.committed_offsets(partitions.clone(), PATIENCE);
        let committed = eventually(fetch, Result::is_ok).unwrap();
        let offsets = committed.elements().into_iter().map(|entry| entry.offset());
        offsets
            .map(|offset| offset.to_raw().unwrap().max(0))
            .collect()
    }

    fn await_partitions(&self, count: i32) {
        eventually(|| self.partitions(), |&seen| seen == count);
    }
}

fn patient() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(future)
}
