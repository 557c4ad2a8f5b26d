//! Writes a request's events to Kafka, and tells it when all of them are acknowledged.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use databus_kafka::{Code, Error, Guarantee, Producer, Result, TopicWriter};
use databus_model::{Connection, ORIGIN_HEADER};
use databus_pipeline::origin_header;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use super::{entrance::Room, unavailable};
use crate::Problem;

/// How long Kafka has for an event. After that it may still have been written.
const PATIENCE: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(500);
const LARGEST_BATCH: usize = 1_000_000;
/// The most that a batch of one event, with its origin, takes beside its key and value.
const FRAMING: usize = 140;

/// A producer, and a thread that takes its reports for as long as it is used.
pub struct Pump {
    producer: Producer,
    requests: Arc<Mutex<Requests>>,
}

/// One topic.
pub struct Outlet {
    writer: TopicWriter,
    pub pump: Arc<Pump>,
    topic: String,
    /// In bytes, of a batch.
    pub limit: usize,
    needs_keys: bool,
}

pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub origin: Option<u128>,
}

pub struct Receipt(oneshot::Receiver<Result<()>>, Arc<Pump>);

#[derive(Default)]
struct Requests {
    last_tag: usize,
    waiting: HashMap<usize, Request>,
    has_failed: bool,
}

struct Request {
    unreported: usize,
    outcome: Result<()>,
    answer: oneshot::Sender<Result<()>>,
    /// Held while the producer has the events, even if the sender has hung up.
    _room: Room,
}

impl Pump {
    /// `limit` is the size of the largest batch that its topics take.
    pub fn start(connection: &Connection, limit: usize) -> Result<Arc<Self>> {
        let batch_bytes = limit.saturating_sub(FRAMING).clamp(1, LARGEST_BATCH);
        let producer = Producer::new(connection, Guarantee::Within(PATIENCE), batch_bytes)?;
        let requests = Arc::<Mutex<Requests>>::default();
        let pump = Arc::new(Self {
            producer: producer.clone(),
            requests: requests.clone(),
        });
        let user = Arc::downgrade(&pump);
        let thread = thread::Builder::new().name("ingest".to_owned());
        (thread.spawn(move || take_reports(&producer, &requests, &user)))
            .map_err(|error| Error::new(Code::Fail, error.to_string()))?;
        Ok(pump)
    }

    /// Then it is replaced, and its topics are looked up again.
    pub fn has_failed(&self) -> bool {
        self.requests.lock().has_failed
    }
}

fn take_reports(producer: &Producer, requests: &Mutex<Requests>, user: &Weak<Pump>) {
    while user.strong_count() > 0 || !requests.lock().waiting.is_empty() {
        let reports = producer.reports(POLL);
        for run in reports.chunk_by(|a, b| a.tag == b.tag) {
            let failure = run.iter().find_map(|report| report.outcome.clone().err());
            (requests.lock()).settle(run[0].tag, run.len(), failure);
        }
    }
}

impl Requests {
    fn settle(&mut self, tag: usize, events: usize, failure: Option<Error>) {
        self.has_failed |= failure.is_some();
        let Some(mut request) = self.waiting.remove(&tag) else {
            return;
        };
        request.unreported -= events;
        request.outcome = request.outcome.and(failure.map_or(Ok(()), Err));
        match request.unreported {
            0 => _ = request.answer.send(request.outcome),
            _ => _ = self.waiting.insert(tag, request),
        }
    }
}

impl Outlet {
    pub fn new(pump: Arc<Pump>, topic: &str, limit: usize, needs_keys: bool) -> Result<Self> {
        Ok(Self {
            writer: pump.producer.writer(topic)?,
            pump,
            topic: topic.to_owned(),
            limit,
            needs_keys,
        })
    }

    pub fn is_too_large(&self, key: Option<usize>, value: usize) -> bool {
        key.unwrap_or(0) + value + FRAMING > self.limit
    }

    /// Why Kafka would refuse an event with a key and a value of these lengths, and its batch with it.
    pub fn refusal(&self, key: Option<usize>, value: usize) -> Option<String> {
        if self.is_too_large(key, value) {
            let (size, most) = (key.unwrap_or(0) + value, self.limit.saturating_sub(FRAMING));
            return Some(format!(
                "the event has {size} bytes, and its topic takes {most}"
            ));
        }
        (self.needs_keys && key.is_none())
            .then(|| "the topic is compacted, so an event needs a `key`".to_owned())
    }

    pub fn write<'a>(
        &self,
        records: impl ExactSizeIterator<Item = Record<'a>>,
        time: Timestamp,
        room: Room,
    ) -> Receipt {
        let ((answer, receipt), count) = (oneshot::channel(), records.len());
        let request = Request {
            // One more stands for the writing itself.
            unreported: count + 1,
            outcome: Ok(()),
            answer,
            _room: room,
        };
        let mut requests = self.pump.requests.lock();
        requests.last_tag += 1;
        let tag = requests.last_tag;
        requests.waiting.insert(tag, request);
        drop(requests);

        let (mut written, timestamp) = (0, time.as_millisecond());
        let outcome = records
            .into_iter()
            .try_for_each(|Record { key, value, origin }| {
                let origin = origin.map(|origin| origin_header(origin, &self.topic));
                let header = origin
                    .iter()
                    .map(|it| (ORIGIN_HEADER.as_bytes(), Some(&it[..])));
                let record = databus_kafka::Record {
                    key,
                    value: Some(value),
                    timestamp,
                    tag,
                };
                self.writer.write(record, header).map(|()| written += 1)
            });
        (self.pump.requests.lock()).settle(tag, count + 1 - written, outcome.err());
        Receipt(receipt, self.pump.clone())
    }
}

impl Receipt {
    pub async fn acknowledged(self) -> std::result::Result<(), Problem> {
        let Self(answer, pump) = self;
        let failure = match timeout(PATIENCE + GRACE, answer).await {
            Ok(Ok(Ok(()))) => return Ok(()),
            Ok(Ok(Err(error))) if error.code != Code::MessageTimedOut => error,
            _ => pump.producer.trouble(),
        };
        Err(unavailable(format!(
            "Kafka has not acknowledged every event: {failure}"
        )))
    }
}
