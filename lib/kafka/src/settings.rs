//! The client settings that every connection shares.

use std::{collections::BTreeMap, ops::Deref};

use databus_model::{Codec, Connection, Mechanism, likely_spelling};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel};

use crate::{Code, Error, Result};

/// The properties that a document may set. None of them runs code, holds a secret, or weakens a
/// guarantee of delivery.
pub const PROPERTIES: &[&str] = &[
    "broker.address.family",
    "broker.address.ttl",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "compression.level",
    "connections.max.idle.ms",
    "fetch.min.bytes",
    "fetch.wait.max.ms",
    "heartbeat.interval.ms",
    "linger.ms",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "session.timeout.ms",
    "socket.connection.setup.timeout.ms",
    "socket.keepalive.enable",
    "socket.nagle.disable",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "ssl.cipher.suites",
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.endpoint.identification.algorithm",
];

/// A client's configuration, in which the document's `properties` win over what is set later.
pub(crate) struct Settings {
    config: ClientConfig,
    chosen: BTreeMap<String, String>,
}

pub(crate) fn client(connection: &Connection) -> Result<Settings> {
    let invalid = |why| Error::new(Code::InvalidArgument, why);
    let connection = connection.expanded().map_err(invalid)?;
    let mut settings = Settings {
        config: ClientConfig::new(),
        chosen: connection.properties,
    };
    settings.config.set_log_level(RDKafkaLogLevel::Info);
    for (name, value) in &settings.chosen {
        check_property(name, value).map_err(invalid)?;
        settings.config.set(name, value);
    }
    let protocol = match (&connection.sasl, &connection.tls) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    let codec = match connection.compression {
        Codec::None => "none",
        Codec::Gzip => "gzip",
        Codec::Snappy => "snappy",
        Codec::Lz4 => "lz4",
        Codec::Zstd => "zstd",
    };
    settings
        .set("bootstrap.servers", connection.brokers)
        .set("security.protocol", protocol)
        .set("compression.codec", codec)
        .set("client.id", "databus")
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("reconnect.backoff.max.ms", "2000")
        .set("topic.metadata.refresh.interval.ms", "10000");
    if let Some(sasl) = connection.sasl {
        let mechanism = match sasl.mechanism {
            Mechanism::Plain => "PLAIN",
            Mechanism::ScramSha256 => "SCRAM-SHA-256",
            Mechanism::ScramSha512 => "SCRAM-SHA-512",
        };
        settings
            .set("sasl.mechanism", mechanism)
            .set("sasl.username", sasl.username)
            .set("sasl.password", sasl.password);
    }
    if let Some(tls) = connection.tls {
        match tls.ca {
            Some(ca) => settings.set("ssl.ca.pem", ca),
            // OpenSSL is linked in, and does not know where this system keeps its authorities.
            None => settings.set("ssl.ca.location", "probe"),
        };
        if let Some((certificate, key)) = tls.certificate.zip(tls.key) {
            settings
                .set("ssl.certificate.pem", certificate)
                .set("ssl.key.pem", key);
        }
        if let Some(password) = tls.key_password {
            settings.set("ssl.key.password", password);
        }
    }
    Ok(settings)
}

/// Whether a document may set the property to this. A value with a variable is checked when used.
pub fn check_property(name: &str, value: &str) -> std::result::Result<(), String> {
    if !PROPERTIES.contains(&name) {
        let advice = match (name.split('.').next(), likely_spelling(name, PROPERTIES)) {
            (Some("compression"), _) => "use the field `compression`".to_owned(),
            (_, Some(likely)) => format!("did you mean `{likely}`?"),
            (Some("sasl" | "security" | "ssl"), _) => "use the fields `tls` and `sasl`".to_owned(),
            _ => format!("choose from {}", PROPERTIES.join(", ")),
        };
        return Err(format!("the property {name:?} is not allowed: {advice}"));
    }
    if value.contains("${") {
        return Ok(());
    }
    let tried = ClientConfig::new().set(name, value).create_native_config();
    tried
        .map(drop)
        .map_err(|error| Error::from(error).to_string())
}

impl Settings {
    /// Has the client log all that it does in one area.
    pub fn debug(&mut self, context: &str) -> &mut Self {
        self.config.set_log_level(RDKafkaLogLevel::Debug);
        self.set("debug", context)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        if !self.chosen.contains_key(name) {
            self.config.set(name, value);
        }
        self
    }
}

impl Deref for Settings {
    type Target = ClientConfig;

    fn deref(&self) -> &ClientConfig {
        &self.config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_knows_every_allowed_property() {
        for name in PROPERTIES {
            let complaint = check_property(name, "1").err().unwrap_or_default();
            assert!(!complaint.contains("No such"), "{complaint}");
        }
    }

    #[test]
    fn properties_that_run_code_or_lose_events_are_refused() {
        for name in [
            "plugin.library.paths",
            "ssl.engine.location",
            "ssl.providers",
            "sasl.kerberos.kinit.cmd",
            "enable.idempotence",
            "acks",
            "message.timeout.ms",
            "isolation.level",
        ] {
            let mut connection = Connection::open("localhost:1");
            connection.properties.insert(name.into(), "1".into());
            let refusal = client(&connection).err().unwrap().to_string();
            assert!(refusal.contains("not allowed"), "{refusal}");
        }
    }

    #[test]
    fn a_chosen_property_wins_over_a_later_default() {
        let mut connection = Connection::open("localhost:1");
        connection.properties = [("linger.ms".into(), "50".into())].into();
        let mut settings = client(&connection).unwrap();
        assert_eq!(settings.set("linger.ms", "5").get("linger.ms"), Some("50"));
    }
}
