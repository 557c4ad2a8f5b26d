//! Reads a topic from its start, as a `read_committed` consumer sees it.

use std::time::{Duration, Instant};

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
};

use crate::{PATIENCE, Record, Topic, eventually, unique};

/// A broker tells of the end only in an empty answer, and under steady traffic it gives none.
const END_UNHEARD: Duration = Duration::from_secs(3);

pub struct Reader {
    consumer: BaseConsumer,
    topic: String,
    partitions: Vec<Position>,
    last_record: Instant,
}

#[derive(Clone)]
struct Position {
    next: i64,
    is_at_end: bool,
    /// The end when it was last asked for, or `None` if the broker has told of it since.
    asked_end: Option<i64>,
    end_known_at: Instant,
}

impl Reader {
    /// Waits for the topic to exist.
    #[track_caller]
    pub fn new(topic: &Topic) -> Self {
        let partitions = 0..eventually(|| topic.partitions(), |&count| count > 0);
        let consumer: BaseConsumer = topic.kafka.client(&[
            ("group.id", &unique("reader")),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
        ]);
        let mut assignment = TopicPartitionList::new();
        for number in partitions.clone() {
            let mut partition = assignment.add_partition(&topic.name, number);
            partition.set_offset(Offset::Beginning).unwrap();
        }
        consumer.assign(&assignment).unwrap();
        let start = Position {
            next: 0,
            is_at_end: false,
            asked_end: None,
            end_known_at: Instant::now(),
        };
        Self {
            consumer,
            topic: topic.name.clone(),
            partitions: vec![start; partitions.len()],
            last_record: Instant::now(),
        }
    }

    /// The next record, if one comes soon. The client gets over errors by itself.
    pub fn poll(&mut self) -> Option<Record> {
        match self.consumer.poll(Duration::from_millis(100))? {
            Ok(message) => {
                let record = Record::from(&message);
                let position = &mut self.partitions[record.partition as usize];
                (position.next, position.is_at_end) = (record.offset + 1, false);
                self.last_record = Instant::now();
                return Some(record);
            }
            Err(KafkaError::PartitionEOF(partition)) => {
                let position = &mut self.partitions[partition as usize];
                (position.is_at_end, position.asked_end) = (true, None);
                position.end_known_at = Instant::now();
            }
            Err(_) => {}
        }
        None
    }

    pub fn is_at_end(&mut self) -> bool {
        (0..).zip(&mut self.partitions).all(|(number, position)| {
            if !position.is_at_end && position.end_known_at.elapsed() > END_UNHEARD {
                let marks = (self.consumer).fetch_watermarks(&self.topic, number, END_UNHEARD);
                position.asked_end = marks.ok().map(|(_, end)| end);
                position.end_known_at = Instant::now();
            }
            position.is_at_end || position.asked_end.is_some_and(|end| position.next >= end)
        })
    }

    pub fn has_stalled(&self) -> bool {
        self.last_record.elapsed() > PATIENCE
    }
}

impl Topic {
    /// Waits until what it holds is `enough`, and returns all of that, in each partition's order.
    #[track_caller]
    pub fn read_until(&self, enough: impl Fn(&[Record]) -> bool) -> Vec<Record> {
        let mut reader = Reader::new(self);
        let mut records = Vec::new();
        while !(reader.is_at_end() && enough(&records)) {
            records.extend(reader.poll());
            assert!(
                !reader.has_stalled(),
                "{} stays at {} records, ending with {:#?}",
                self.name,
                records.len(),
                &records[records.len().saturating_sub(5)..],
            );
        }
        records
    }

    /// Waits for `count` records, and fails if there are more.
    #[track_caller]
    pub fn read(&self, count: usize) -> Vec<Record> {
        let records = self.read_until(|records| records.len() >= count);
        let first = &records[..records.len().min(20)];
        assert_eq!(records.len(), count, "{} has {first:#?}", self.name);
        records
    }

    /// Waits for exactly these values, in this order.
    #[track_caller]
    pub fn expect(&self, values: &[&str]) {
        let records = self.read(values.len());
        assert_eq!(records.iter().map(Record::text).collect::<Vec<_>>(), values);
    }

    /// What it holds now.
    #[track_caller]
    pub fn contents(&self) -> Vec<Record> {
        self.read_until(|_| true)
    }
}
