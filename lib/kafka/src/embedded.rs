//! A broker inside this process, for trying Databus out.
#![allow(unsafe_code)]

use rdkafka::{ClientConfig, config::RDKafkaLogLevel, types::RDKafkaType};
use rdkafka_sys as sys;

use crate::{
    Code, Error, Result,
    native::{Handle, Owned, c_string, check, text},
};

const BROKER_ID: i32 = 1;

/// librdkafka's mock cluster, on a free loopback port. It keeps the last 5 MiB of each partition,
/// in memory.
pub struct EmbeddedBroker {
    cluster: Owned<sys::rd_kafka_mock_cluster_t>,
    _handle: Handle,
}

unsafe extern "C" {
    fn rd_kafka_mock_set_controller_id(cluster: *mut sys::rd_kafka_mock_cluster_t, id: i32);
}

impl EmbeddedBroker {
    pub fn start() -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set_log_level(RDKafkaLogLevel::Error);
        let handle = Handle::new(&config, RDKafkaType::RD_KAFKA_PRODUCER)?;
        // SAFETY: the client outlives the cluster, which is ours.
        let cluster = unsafe {
            let cluster = sys::rd_kafka_mock_cluster_new(handle.as_ptr(), 1);
            Owned::new(cluster, sys::rd_kafka_mock_cluster_destroy)
        };
        let cluster = cluster.ok_or_else(|| Error::new(Code::Fail, "cannot start a broker"))?;
        // SAFETY: the cluster is alive. Admin requests wait until there is a controller.
        unsafe { rd_kafka_mock_set_controller_id(cluster.as_ptr(), BROKER_ID) };
        Ok(Self {
            cluster,
            _handle: handle,
        })
    }

    pub fn address(&self) -> String {
        // SAFETY: the cluster is alive and owns the text.
        unsafe { text(sys::rd_kafka_mock_cluster_bootstraps(self.cluster.as_ptr())) }
    }

    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<()> {
        let name = c_string(name)?;
        // SAFETY: the cluster and the name are alive.
        check(unsafe {
            sys::rd_kafka_mock_topic_create(self.cluster.as_ptr(), name.as_ptr(), partitions, 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use databus_model::Connection;

    use super::*;
    use crate::{Cluster, Fetcher, Guarantee, Pace, Place, Producer, Record};

    const PATIENCE: Duration = Duration::from_secs(30);

    #[test]
    fn the_clients_work_against_it_and_keep_every_byte() {
        let broker = EmbeddedBroker::start().unwrap();
        let connection = Connection::open(broker.address());
        let cluster = Cluster::connect(&connection).unwrap();
        assert!(cluster.topic("made").unwrap_err().is_missing_topic());
        cluster.create_topic("made", None, &[]).unwrap();
        broker.create_topic("events", 1).unwrap();
        let found = cluster.select(&["^made|events".to_owned()], "").unwrap();
        assert_eq!(found.topics.len(), 2);

        let producer = Producer::new(&connection, Guarantee::Gapless, 1 << 20).unwrap();
        let headers = [(&b"a\0b"[..], Some(&b""[..])), (b"\xff", None)];
        let record = Record {
            key: None,
            value: Some(b""),
            timestamp: 5,
            tag: 9,
        };
        producer
            .writer("events")
            .unwrap()
            .write(record, headers.into_iter())
            .unwrap();
        let report = std::iter::repeat_with(|| producer.reports(PATIENCE))
            .flatten()
            .next()
            .unwrap();
        assert_eq!((report.tag, report.outcome.is_ok()), (9, true));

        let partitions: Vec<_> = cluster.topic("events").unwrap().partitions().collect();
        assert_eq!(cluster.offsets(&partitions, Place::Latest).unwrap(), [1]);
        let mut fetcher = Fetcher::new(&connection, Pace::Roaming).unwrap();
        let batch = fetcher
            .read(&partitions[0], 0, PATIENCE, |_, batch| Some(batch))
            .unwrap();
        let event = batch.events().next().unwrap();
        assert_eq!(
            (event.key, event.value, event.timestamp),
            (None, Some(&b""[..]), 5)
        );
        assert_eq!(event.headers.iter().collect::<Vec<_>>(), headers);
    }
}
