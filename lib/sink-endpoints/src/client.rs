//! What each kind of endpoint has to do: look at a target, encode a row, and make one request.

use std::{fmt, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use databus_model::{Endpoint, Guarantee, Protocol, Target};
use databus_pipeline::DeliveryId;
use databus_sink::columns::{Record, Scratch};

use crate::{
    clickhouse::ClickHouse, postgres::Postgres, search::Search, starrocks::StarRocks,
    webhook::Webhook,
};

pub const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
pub const LOOKUP_PATIENCE: Duration = Duration::from_secs(10);

#[async_trait]
pub trait Client: Send + Sync {
    /// Tries the connection and the login, and says what answered.
    async fn check(&self) -> Result<String, Fault>;

    /// The target as it is now. It has passed its checks.
    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault>;
}

#[async_trait]
pub trait Writer: Send + Sync {
    fn guarantee(&self) -> Guarantee;

    fn keeping(&self) -> Keeping {
        Keeping::Nowhere
    }

    /// Differs once the table has been altered. `None` where there is no table.
    fn shape(&self) -> Option<&str> {
        None
    }

    /// Appends one row, or gives the reason for a dead letter. Runs on a worker.
    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String>;

    /// Whether every row might be refused for this reason, through no fault of its own.
    fn doubts(&self, _refusal: &str) -> bool {
        false
    }

    /// The stream's version and document, under [`Keeping::WithRows`].
    async fn progress(&self, _stream: &str) -> Result<Option<(i64, String)>, Fault> {
        Ok(None)
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, Fault>;
}

/// Where progress is kept, beyond the checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    Nowhere,
    /// In the destination, by the same transaction.
    WithRows,
    /// In the store, with the token of each request.
    InStore {
        /// The server looks at the token before the rows, so it refuses none under a used token.
        token_first: bool,
    },
}

pub struct Input<'a> {
    pub record: &'a Record<'a>,
    /// The table or the index.
    pub place: &'a str,
    pub scratch: &'a mut Scratch,
}

pub struct Request<'a> {
    /// The rows, as they were encoded, in pieces of whole rows.
    pub body: &'a [Bytes],
    /// One for each row.
    pub ids: &'a [DeliveryId],
    /// How long the caller will wait.
    pub patience: Duration,
    /// Under [`Keeping::InStore`].
    pub token: &'a str,
    /// Under [`Keeping::WithRows`].
    pub progress: Option<Advance<'a>>,
}

/// Replaces a stream's progress, provided that it is still at `version`, which is 0 for none.
pub struct Advance<'a> {
    pub stream: &'a str,
    pub version: i64,
    pub document: &'a str,
}

/// Every row is written, but for those that this lists. Only [`Keeping::Nowhere`] may list any.
#[derive(Default)]
pub struct Written {
    /// For good, each with the reason.
    pub refused: Vec<(usize, String)>,
    /// The first row that has to be sent again. Those after it go with it.
    pub stopped: Option<(usize, Fault)>,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// Nothing was written, and a row is to blame, or their number.
    Refused(String),
    /// The table is missing, or does not fit the rule.
    Misfit(String),
    /// Nothing was written, and no row is to blame.
    Declined(String),
    /// Anything else. The rows may have been written or not.
    Trouble(String),
    /// The same, from a server that asks to be left alone for this long.
    Later(String, Duration),
    /// The table may have taken the rows, and would take them again at each retry.
    Partial(String),
}

impl Request<'_> {
    /// For rows that were each encoded after a comma.
    pub fn json_array(&self) -> Bytes {
        let mut array = self.body.concat();
        array[0] = b'[';
        array.push(b']');
        array.into()
    }
}

/// Does nothing on the network.
pub fn connect(protocol: Protocol, endpoint: &Endpoint) -> Result<Box<dyn Client>, String> {
    let endpoint = &endpoint.expanded()?;
    Ok(match protocol {
        Protocol::Postgres => Box::new(Postgres::new(endpoint)?),
        Protocol::Clickhouse => Box::new(ClickHouse::new(endpoint)?),
        Protocol::Starrocks => Box::new(StarRocks::new(endpoint)?),
        Protocol::Elasticsearch => Box::new(Search::new("Elasticsearch", endpoint)?),
        Protocol::Opensearch => Box::new(Search::new("OpenSearch", endpoint)?),
        Protocol::Webhook => Box::new(Webhook::new(endpoint)?),
    })
}

pub async fn within<T>(
    patience: Duration,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let outcome = tokio::time::timeout(patience, call).await;
    let silent = || {
        Fault::Trouble(format!(
            "the destination gave no answer within {patience:?}"
        ))
    };
    outcome.unwrap_or_else(|_| Err(silent()))
}

/// Teams are shown this too, so it names the user only in the form that the API hides.
pub fn wrong_login(server: &str, user: &str) -> Fault {
    Fault::Trouble(format!(
        "{server} refuses the login: authentication failed for user {user:?}; check the username \
         and the password"
    ))
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(why)
        | Self::Misfit(why)
        | Self::Declined(why)
        | Self::Trouble(why)
        | Self::Partial(why)
        | Self::Later(why, _)) = self;
        f.write_str(why)
    }
}
