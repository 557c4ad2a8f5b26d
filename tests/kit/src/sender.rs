//! Writes records to a topic, once each and in order, whatever happens to the broker meanwhile.

use std::{sync::OnceLock, time::Duration};

use rdkafka::{
    ClientContext,
    error::{KafkaError, RDKafkaErrorCode},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};

use crate::{PATIENCE, Record, Topic, unique};

pub struct Sender {
    producer: BaseProducer<FirstFailure>,
    topic: String,
}

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl Sender {
    pub fn new(topic: &Topic, settings: &[(&str, &str)]) -> Self {
        let mut config = topic.kafka.config(settings);
        config.set("enable.idempotence", "true");
        config.set("message.max.bytes", "50000000");
        Self {
            producer: config.create_with_context(FirstFailure::default()).unwrap(),
            topic: topic.name.clone(),
        }
    }

    pub fn transactional(topic: &Topic) -> Self {
        Self::transactional_with(topic, &[])
    }

    pub fn transactional_with(topic: &Topic, more: &[(&str, &str)]) -> Self {
        let id = unique("sender");
        let settings = [
            ("transactional.id", &*id),
            ("transaction.timeout.ms", "600000"),
        ];
        let sender = Self::new(topic, &[&settings, more].concat());
        sender.producer.init_transactions(PATIENCE).unwrap();
        sender
    }

    pub fn send(&self, records: impl IntoIterator<Item = impl Into<Record>>) -> &Self {
        for record in records {
            self.send_one(&record.into());
        }
        self
    }

    /// Waits until the broker has all that was sent.
    pub fn flush(&self) {
        self.producer.flush(PATIENCE).unwrap();
        assert_eq!(self.producer.context().0.get(), None, "a record was lost");
    }

    /// Writes the records in a transaction that is left open.
    pub fn begin(&self, records: impl IntoIterator<Item = impl Into<Record>>) -> &Self {
        self.producer.begin_transaction().unwrap();
        self.send(records).flush();
        self
    }

    pub fn commit(&self) {
        self.producer.commit_transaction(PATIENCE).unwrap();
    }

    pub fn abort(&self) {
        self.producer.abort_transaction(PATIENCE).unwrap();
    }

    fn send_one(&self, record: &Record) {
        let mut unsent = BaseRecord::to(&self.topic).partition(record.partition);
        unsent.key = record.key.as_deref();
        unsent.payload = record.value.as_deref();
        unsent.timestamp = record.timestamp;
        for (key, value) in &record.headers {
            let value = value.as_deref();
            let headers = unsent.headers.unwrap_or_else(OwnedHeaders::new);
            unsent.headers = Some(headers.insert(Header { key, value }));
        }
        while let Err((error, again)) = self.producer.send(unsent) {
            let full = error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull);
            assert!(full, "cannot send to {}: {error}", self.topic);
            self.producer.poll(Duration::from_millis(10));
            unsent = again;
        }
    }
}

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}
