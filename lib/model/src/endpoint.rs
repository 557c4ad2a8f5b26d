//! A database, a search cluster or a webhook, and when a batch leaves for it.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, Period, resource::is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// `postgres://HOST/DATABASE`, or an `http://` or `https://` address. It may hold the login.
    pub url: String,
    /// Defaults to the one in the URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub username: Option<String>,
    /// Defaults to the one in the URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub password: Option<String>,
    /// Defaults to the URL's path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub database: Option<String>,
    /// Sent with every HTTP request, such as `Authorization`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// A webhook's signing key, `whsec_` and Base64. Several are separated by spaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<String>,
    /// Without it, a webhook gets one event in each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: Option<Batching>,
}

/// A batch leaves at the first of these limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Batching {
    /// Rows, documents or events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<usize>,
    /// Of the request's body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<ByteSize>,
    /// Since its first event was routed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub age: Option<Period>,
}

/// What an endpoint speaks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Postgres,
    Clickhouse,
    Starrocks,
    Elasticsearch,
    Opensearch,
    Webhook,
}

/// How often an endpoint gets each delivery. Ordered from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Guarantee {
    ExactlyOnce,
    /// A repeat overwrites the first.
    NoDuplicates,
    AtLeastOnce,
}

impl Endpoint {
    /// Whether its URL may hold a password or a token.
    pub(crate) fn has_secret_url(&self) -> bool {
        let login = self.url.rsplit_once('@').map_or("", |(login, _)| login);
        let login = login.split_once("://").map_or(login, |(_, login)| login);
        let password = login.split_once(':').map(|(_, password)| password);
        let query = self.url.split_once('?').map_or("", |(_, query)| query);
        let is_harmless = |option: &str| {
            let name = option.split('=').next().unwrap_or_default();
            ["", "database", "sslmode", "sslrootcert"].contains(&name)
        };
        password.is_some_and(|password| !crate::environment::is_variable(password))
            || !query.split('&').all(is_harmless)
    }
}

impl Protocol {
    /// Its field in a destination.
    pub fn field(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Clickhouse => "clickhouse",
            Self::Starrocks => "starrocks",
            Self::Elasticsearch => "elasticsearch",
            Self::Opensearch => "opensearch",
            Self::Webhook => "webhook",
        }
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ExactlyOnce => "exactly once",
            Self::NoDuplicates => "no duplicates",
            Self::AtLeastOnce => "at least once",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_secret_if_it_may_hold_a_password_or_a_token() {
        for (url, is_secret) in [
            ("postgres://ada@db:5432/x?sslmode=require", false),
            ("postgres://ada:${PASSWORD}@db/x", false),
            ("${URL}", false),
            ("postgres://ada:p@ss@db/x", true),
            ("postgres://db/x?sslmode=require&password=p", true),
            ("https://example.com/hook?token=t", true),
        ] {
            let endpoint = Endpoint {
                url: url.into(),
                ..Endpoint::default()
            };
            assert_eq!(endpoint.has_secret_url(), is_secret, "{url}");
        }
    }
}
