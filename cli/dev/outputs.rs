//! The topics that the router writes in the embedded broker: their sizes, and a sample of them.

use std::{collections::BTreeMap, time::Duration};

use databus_kafka::{Batch, Cluster, Fetcher, Pace, Place};
use databus_model::{Connection, PartitionId, Source};

use super::documents::Documents;

/// Of a burst, only the last few records of each partition are sampled.
const LAST_FEW: i64 = 3;
const FETCH_PATIENCE: Duration = Duration::from_secs(2);

pub struct Outputs {
    cluster: Cluster,
    fetcher: Fetcher,
    /// Deliveries to files are not among these.
    pub has_files: bool,
    input_topic: String,
    dead_letter_topics: Vec<String>,
    partitions: BTreeMap<PartitionId, Cursor>,
    samples: u64,
}

#[derive(Default)]
struct Cursor {
    next: i64,
    end: i64,
    /// The number of the last sample that came from it.
    last_turn: u64,
}

impl Outputs {
    pub fn new(broker: &Connection, documents: &Documents) -> anyhow::Result<Self> {
        Ok(Self {
            cluster: Cluster::connect(broker)?,
            fetcher: Fetcher::new(broker, Pace::Roaming)?,
            has_files: documents.files.is_some(),
            input_topic: documents.topic.clone(),
            dead_letter_topics: documents
                .sources
                .iter()
                .map(Source::dead_letter_topic)
                .collect(),
            partitions: BTreeMap::new(),
            samples: 0,
        })
    }

    pub fn refresh(&mut self) -> anyhow::Result<()> {
        let wanted = [&["^".to_owned()], &self.dead_letter_topics[..]].concat();
        let partitions = self
            .cluster
            .select(&wanted, &self.input_topic)?
            .partitions();
        let ends = self.cluster.offsets(&partitions, Place::Latest)?;
        for (partition, end) in partitions.into_iter().zip(ends) {
            let cursor = self.partitions.entry(partition).or_default();
            (cursor.next, cursor.end) = (cursor.next.max(end - LAST_FEW), end);
        }
        Ok(())
    }

    /// How many records each topic has been given, if any.
    pub fn sizes(&self) -> BTreeMap<&str, i64> {
        let mut sizes = BTreeMap::new();
        for (partition, cursor) in self.partitions.iter().filter(|(_, cursor)| cursor.end > 0) {
            *sizes.entry(&*partition.topic).or_default() += cursor.end;
        }
        sizes
    }

    /// A batch that starts with a record not yet sampled. Partitions take turns.
    pub fn sample(&mut self) -> Option<Batch> {
        let waiting = self
            .partitions
            .iter_mut()
            .filter(|(_, cursor)| cursor.next < cursor.end);
        let (partition, cursor) = waiting.min_by_key(|(_, cursor)| cursor.last_turn)?;
        let offset = cursor.next;
        self.samples += 1;
        (cursor.next, cursor.last_turn) = (offset + 1, self.samples);
        // In a flood the broker may have dropped the record by now.
        self.fetcher
            .read(partition, offset, FETCH_PATIENCE, |_, batch| Some(batch))
            .ok()
    }

    pub fn skip_to_end(&mut self) {
        self.partitions
            .values_mut()
            .for_each(|cursor| cursor.next = cursor.end);
    }
}
