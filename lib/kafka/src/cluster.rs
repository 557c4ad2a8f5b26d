//! Asks a cluster about its topics and offsets.

mod admin;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use databus_model::{Connection, OWN_TOPICS, PartitionId, TopicId};
use rdkafka::{Offset, TopicPartitionList, types::RDKafkaType};
use regex::RegexSet;

use crate::{Code, Error, Result, native::Handle, settings};

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Cluster {
    handle: Handle,
    connection: Connection,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
    pub partition_count: i32,
}

/// A field is unset where the login may not read it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TopicConfig {
    pub max_message_bytes: Option<usize>,
    pub compacted: bool,
    /// Unset also where events never expire.
    pub retention: Option<Duration>,
}

/// The topics that a source's list of names and patterns stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicSelection {
    pub topics: Vec<Topic>,
    pub missing: Vec<String>,
    /// Topics that may well exist, but cannot be read now, each with the reason.
    pub unreadable: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Earliest,
    /// The end, as a `read_committed` consumer sees it.
    Latest,
    /// The first event at or after this many milliseconds since 1970, else the end.
    Time(i64),
}

impl Cluster {
    /// Returns at once: the first question makes the connection.
    pub fn connect(connection: &Connection) -> Result<Self> {
        let mut config = settings::client(connection)?;
        config.set("isolation.level", "read_committed");
        let handle = Handle::new(&config, RDKafkaType::RD_KAFKA_CONSUMER)?;
        Ok(Self {
            handle,
            connection: connection.clone(),
        })
    }

    /// An entry that starts with `^` is a pattern. No pattern matches `except`, or a topic that
    /// Kafka or Databus keeps for itself.
    pub fn select(&self, entries: &[String], except: &str) -> Result<TopicSelection> {
        let (patterns, mut names): (BTreeSet<_>, BTreeSet<_>) = entries
            .iter()
            .cloned()
            .partition(|entry| entry.starts_with('^'));
        if !patterns.is_empty() {
            let patterns = RegexSet::new(&patterns)
                .map_err(|error| Error::new(Code::InvalidArgument, error.to_string()))?;
            let all = self.explained(self.handle.client().fetch_metadata(None, TIMEOUT))?;
            let own = |name: &str| name.starts_with("__") || name.starts_with(OWN_TOPICS);
            let all = all.topics().iter().map(|topic| topic.name());
            let matching = all.filter(|name| patterns.is_match(name) && !own(name));
            names.extend(matching.filter(|name| *name != except).map(str::to_owned));
        }
        let names = Vec::from_iter(names);
        let mut selection = TopicSelection::default();
        for (name, described) in names.iter().zip(self.topics(&names)?) {
            match described {
                Ok(topic) => selection.topics.push(topic),
                Err(error) if error.is_missing_topic() => selection.missing.push(name.clone()),
                Err(error) => selection.unreadable.push((name.clone(), error.to_string())),
            }
        }
        Ok(selection)
    }

    pub fn topic(&self, name: &str) -> Result<Topic> {
        self.topics(&[name.to_owned()])?.remove(0)
    }

    /// One answer for each name, in order. No name may repeat.
    pub fn topics(&self, names: &[String]) -> Result<Vec<Result<Topic>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut described = self.explained(admin::describe_topics(&self.handle, names))?;
        let answer = |name: &String| {
            let unknown = || Err(Error::new(Code::UnknownTopic, "no such topic"));
            let topic = described.remove(name).unwrap_or_else(unknown);
            topic.map_err(|error| error.about(format_args!("topic {name}")))
        };
        Ok(names.iter().map(answer).collect())
    }

    /// One answer for each name, in order. Nothing depends on these, so a failure leaves them unset.
    pub fn configs(&self, names: &[String]) -> Vec<TopicConfig> {
        if names.is_empty() {
            return Vec::new();
        }
        let described = admin::describe_configs(&self.handle, names).unwrap_or_default();
        let config = |name| {
            described
                .get(name)
                .map(TopicConfig::parse)
                .unwrap_or_default()
        };
        names.iter().map(config).collect()
    }

    /// Creates a topic with the cluster's own defaults, unless it exists.
    pub fn create_topic(
        &self,
        name: &str,
        partitions: Option<i32>,
        config: &[(&str, &str)],
    ) -> Result<()> {
        let created = admin::create_topic(&self.handle, name, partitions.unwrap_or(-1), config);
        match self.explained(created) {
            Err(error) if error.code == Code::TopicAlreadyExists => Ok(()),
            Err(error) if error.code == Code::UnsupportedFeature => self.create_by_asking(name),
            other => other.map_err(|error| error.about(format_args!("cannot create topic {name}"))),
        }
    }

    /// The embedded broker has no admin API. It creates a topic when a producer asks about it.
    fn create_by_asking(&self, name: &str) -> Result<()> {
        let mut config = settings::client(&self.connection)?;
        config.set("allow.auto.create.topics", "true");
        let producer = Handle::new(&config, RDKafkaType::RD_KAFKA_PRODUCER)?;
        producer.client().fetch_metadata(Some(name), TIMEOUT)?;
        Ok(())
    }

    /// One offset for each partition, in order.
    pub fn offsets(&self, partitions: &[PartitionId], place: Place) -> Result<Vec<i64>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = match place {
            Place::Earliest => Offset::Beginning,
            Place::Latest => Offset::End,
            Place::Time(milliseconds) => Offset::Offset(milliseconds.max(0)),
        };
        // Asked first, so that an event which arrives between the two questions is not passed over.
        let ends = match place {
            Place::Time(_) => self.offsets(partitions, Place::Latest)?,
            _ => Vec::new(),
        };
        let mut list = TopicPartitionList::with_capacity(partitions.len());
        for partition in partitions {
            list.add_partition(&partition.topic, partition.number)
                .set_offset(wanted)?;
        }
        self.explained(admin::list_offsets(&self.handle, &mut list))?;
        let answers = list.elements().into_iter().zip(partitions).enumerate();
        let offset = |(index, (answer, partition)): (usize, (Element, _))| {
            answer
                .error()
                .map_err(|error| Error::from(error).about(partition))?;
            match (answer.offset(), ends.get(index)) {
                (Offset::Offset(offset), _) | (_, Some(&offset)) => Ok(offset),
                _ => Err(Error::new(Code::OffsetNotAvailable, "no offset yet").about(partition)),
            }
        };
        answers.map(offset).collect()
    }

    fn explained<T>(&self, outcome: std::result::Result<T, impl Into<Error>>) -> Result<T> {
        self.handle.poll(Duration::ZERO);
        let answer = outcome.map_err(|error| self.handle.explain(error.into()))?;
        self.handle.succeeded();
        Ok(answer)
    }
}

type Element<'a> = rdkafka::topic_partition_list::TopicPartitionListElem<'a>;

impl Topic {
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        (0..self.partition_count).map(|number| PartitionId {
            topic: self.name.clone(),
            topic_id: self.id,
            number,
        })
    }
}

impl TopicSelection {
    pub fn partitions(&self) -> Vec<PartitionId> {
        self.topics.iter().flat_map(Topic::partitions).collect()
    }
}

impl TopicConfig {
    fn parse(entries: &HashMap<String, String>) -> Self {
        let number = |name: &str| entries.get(name)?.parse::<u64>().ok();
        let policy = entries
            .get("cleanup.policy")
            .map_or("delete", String::as_str);
        let retention = number("retention.ms").filter(|_| policy.contains("delete"));
        Self {
            max_message_bytes: number("max.message.bytes").map(|bytes| bytes as usize),
            compacted: policy.contains("compact"),
            retention: retention.map(Duration::from_millis),
        }
    }
}
