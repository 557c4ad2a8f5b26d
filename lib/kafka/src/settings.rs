//! The client settings that every connection shares.

use databus_model::{Connection, Mechanism};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel};

use crate::{Code, Error, Result};

pub(crate) fn client(connection: &Connection) -> Result<ClientConfig> {
    let connection = connection
        .expanded()
        .map_err(|why| Error::new(Code::InvalidArgument, why))?;
    let mut config = ClientConfig::new();
    config
        .set_log_level(RDKafkaLogLevel::Warning)
        .set("bootstrap.servers", connection.brokers)
        .set("client.id", "databus")
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("reconnect.backoff.max.ms", "2000")
        .set("topic.metadata.refresh.interval.ms", "10000");
    if let Some(sasl) = connection.sasl {
        let mechanism = match sasl.mechanism {
            Mechanism::Plain => "PLAIN",
        };
        config
            .set("security.protocol", "sasl_plaintext")
            .set("sasl.mechanism", mechanism)
            .set("sasl.username", sasl.username)
            .set("sasl.password", sasl.password);
    }
    Ok(config)
}
