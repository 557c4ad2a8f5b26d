//! A loop on rdkafka's safe API: it consumes, produces, and commits what has been acknowledged.
//! Its clients have the settings of `lib/kafka`. It parses nothing.

use std::time::{Duration, Instant};

use databus_testkit::Kafka;
use rdkafka::{
    Message,
    consumer::{BaseConsumer, CommitMode, Consumer},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::contender::{Job, READY};

const WAIT: Duration = Duration::from_millis(100);
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// Delivery reports and the clock are looked at once in this many events.
const BATCH: usize = 1000;

pub fn run(job: &Job) -> ! {
    let (consumer, producer) = (consumer(job), producer(job));
    consumer.subscribe(&[&job.input]).unwrap();
    while consumer.assignment().unwrap().count() < job.partitions {
        assert!(consumer.poll(WAIT).is_none());
    }
    println!("{READY}");

    let mut committed = Instant::now();
    loop {
        let mut consumed = 0;
        for message in std::iter::from_fn(|| consumer.poll(WAIT)).take(BATCH) {
            let message = message.unwrap();
            let n = message.offset() as usize * job.partitions + message.partition() as usize;
            for &output in &job.fan_out[n % job.fan_out.len()] {
                let mut record = BaseRecord::to(&job.outputs[output]);
                (record.key, record.payload) = (message.key(), message.payload());
                record.timestamp = message.timestamp().to_millis();
                record.headers = job.id_header.then(|| {
                    OwnedHeaders::new_with_capacity(1).insert(Header {
                        key: "databus-id",
                        value: Some(&[b'0'; 32]),
                    })
                });
                producer.send(record).unwrap();
            }
            consumed += 1;
        }
        producer.poll(Duration::ZERO);
        if consumed > 0 && committed.elapsed() > COMMIT_INTERVAL {
            // The client's own `flush` would stand still for a tenth of a second.
            while producer.in_flight_count() > 0 {
                producer.poll(Duration::from_millis(1));
            }
            consumer.commit_consumer_state(CommitMode::Async).unwrap();
            committed = Instant::now();
        }
    }
}

fn consumer(job: &Job) -> BaseConsumer {
    let cores = std::thread::available_parallelism().unwrap().get();
    let read_ahead = (2048 * cores.clamp(2, 8)).to_string();
    let settings = [
        ("group.id", job.group.as_str()),
        ("isolation.level", "read_committed"),
        ("check.crcs", "true"),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.commit", "false"),
        ("queued.max.messages.kbytes", &read_ahead),
        ("fetch.max.bytes", "8388608"),
        ("fetch.wait.max.ms", "100"),
        ("fetch.queue.backoff.ms", "2"),
    ];
    Kafka::at(&job.source).config(&settings).create().unwrap()
}

fn producer(job: &Job) -> BaseProducer {
    let settings = [
        ("enable.idempotence", "true"),
        ("enable.gapless.guarantee", "true"),
        ("message.timeout.ms", "0"),
        ("partitioner", "murmur2_random"),
        ("linger.ms", "5"),
        ("queue.buffering.max.messages", "0"),
    ];
    Kafka::at(&job.destination)
        .config(&settings)
        .create()
        .unwrap()
}
