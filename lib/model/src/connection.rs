//! How to reach a Kafka cluster.

use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::resource::is_default;

/// Defines a struct with the fields of a [`Connection`], and then its own. `serde(flatten)` would
/// lose a mistake's position, and read the password `1e5` as a number.
macro_rules! with_connection {
    ($(#[$about:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// `HOST:PORT`, separated by commas.
            pub brokers: String,
            /// `true` encrypts, and trusts the system's certificate authorities.
            #[serde(default, skip_serializing_if = "is_default")]
            #[serde(deserialize_with = "crate::connection::tls")]
            #[schemars(schema_with = "crate::connection::tls_schema")]
            pub tls: Option<Box<$crate::Tls>>,
            /// The login.
            #[serde(default, skip_serializing_if = "is_default")]
            pub sasl: Option<Box<$crate::Sasl>>,
            /// Of what is written; every codec is read. Defaults to `none`.
            #[serde(default, skip_serializing_if = "is_default")]
            pub compression: $crate::Codec,
            /// Further properties of the Kafka client, from an allow-list.
            #[serde(default, skip_serializing_if = "is_default")]
            pub properties: std::collections::BTreeMap<String, String>,
            $($own)*
        }

        impl $name {
            pub fn connection(&self) -> $crate::Connection {
                $crate::Connection {
                    brokers: self.brokers.clone(),
                    tls: self.tls.clone(),
                    sasl: self.sasl.clone(),
                    compression: self.compression,
                    properties: self.properties.clone(),
                }
            }

            /// Each with its field, for a connection that stands in the field `at`.
            pub(crate) fn secrets(&mut self, at: &str) -> Vec<(String, &mut String)> {
                $crate::connection::secrets(at, &mut self.tls, &mut self.sasl)
            }
        }
    };
}
pub(crate) use with_connection;

with_connection! {
    /// How to reach a Kafka cluster. Any text in it may hold `${NAME}` or `${file:PATH}`.
    pub struct Connection {}
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The authorities to trust in place of the system's: a PEM file's path, or its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca: Option<String>,
    /// The client's certificate and its chain, for mutual TLS: a PEM file's path, or its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub certificate: Option<String>,
    /// The certificate's private key: a PEM file's path, or its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// For a key that is encrypted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_password: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    #[serde(default)]
    pub mechanism: Mechanism,
    pub username: String,
    pub password: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Mechanism {
    #[default]
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Connection {
    /// Without TLS or a login.
    pub fn open(brokers: impl Into<String>) -> Self {
        Self {
            brokers: brokers.into(),
            ..Self::default()
        }
    }
}

pub(crate) fn secrets<'a>(
    at: &str,
    tls: &'a mut Option<Box<Tls>>,
    sasl: &'a mut Option<Box<Sasl>>,
) -> Vec<(String, &'a mut String)> {
    let password = sasl.as_mut().map(|sasl| &mut sasl.password);
    let mut fields = vec![("sasl.password", password)];
    if let Some(tls) = tls {
        fields.push(("tls.key", tls.key.as_mut()));
        fields.push(("tls.key_password", tls.key_password.as_mut()));
    }
    let given = |(field, secret): (_, Option<_>)| Some((format!("{at}.{field}"), secret?));
    fields.into_iter().filter_map(given).collect()
}

/// Refuses a bare `tls:`, which would otherwise turn it off.
pub(crate) fn tls<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Box<Tls>>, D::Error> {
    struct SwitchOrMap;

    impl<'de> Visitor<'de> for SwitchOrMap {
        type Value = Option<Box<Tls>>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("true, false, or a map of ca, certificate, key, key_password")
        }

        fn visit_bool<E>(self, on: bool) -> Result<Self::Value, E> {
            Ok(on.then(Box::default))
        }

        fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
            Box::deserialize(MapAccessDeserializer::new(map)).map(Some)
        }
    }

    field.deserialize_any(SwitchOrMap)
}

pub(crate) fn tls_schema(schemas: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "boolean"}, schemas.subschema_for::<Tls>()]})
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl fmt::Debug for Sasl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sasl")
            .field("username", &self.username)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Connection, REDACTED, Resource, parse_documents};

    fn destination(kafka: &str) -> Result<Resource, String> {
        let text = format!("kind: Destination\nname: d\nkafka:\n  brokers: b\n  {kafka}");
        let documents = parse_documents(&text).map_err(|error| error.to_string());
        Ok(documents?.remove(0).resource)
    }

    fn connection(kafka: &str) -> Connection {
        match destination(kafka).unwrap() {
            Resource::Destination(destination) => destination.kafka.unwrap().connection(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn tls_is_a_switch_or_a_map_and_never_off_by_a_slip() {
        assert_eq!(connection("tls: true").tls, Some(Box::default()));
        assert_eq!(connection("tls: {}").tls, Some(Box::default()));
        assert_eq!(connection("tls: false").tls, None);
        assert!(destination("tls:").unwrap_err().contains("true, false"));
        assert!(destination("tls: {cca: x}").unwrap_err().contains("`ca`"));
    }

    #[test]
    fn text_that_looks_like_a_number_stays_as_typed() {
        let tls = connection("tls: {key_password: 1e5}").tls.unwrap();
        assert_eq!(tls.key_password.unwrap(), "1e5");
        let properties = connection("properties: {linger.ms: 20}").properties;
        assert_eq!(properties["linger.ms"], "20");
    }

    #[test]
    fn keys_and_passwords_are_hidden_and_come_back() {
        let kafka = "tls: {key: sesame, key_password: sesame}\n  \
                     sasl: {username: u, password: sesame}";
        let whole = destination(kafka).unwrap();
        assert!(!format!("{whole:?}").contains("sesame"));

        let mut shown = whole.clone().redacted();
        let text = serde_json::to_string(&shown).unwrap();
        assert_eq!(text.matches(REDACTED).count(), 3, "{text}");
        assert_eq!(serde_json::from_str::<Resource>(&text).unwrap(), shown);

        shown.restore_secrets(Some(&whole)).unwrap();
        assert_eq!(shown, whole);
    }
}
