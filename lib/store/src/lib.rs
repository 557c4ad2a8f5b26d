//! Resources, revisions, checkpoints and reports, in SQLite or PostgreSQL.

mod activity;
mod audit;
mod checkpoints;
mod commit;
mod database;
mod error;
mod files;
mod loads;
mod migrate;
mod notifier;
mod plan;
mod plugins;
mod replays;
mod reports;
mod resources;
mod revision;
mod session;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

use databus_model::Revision;
use tokio::sync::watch;

pub use audit::{Action, AuditEntry};
pub use checkpoints::{Claims, EARLIEST};
pub use commit::{Applied, Change, Outcome};
pub use error::{Error, Result};
pub use files::schemas::FileSchema;
pub use files::{Advance, DoomedFiles, FileCommit, Mark, Marker, Move, Replacement, Unpublished};
pub use plan::{Edit, Plan, Precondition, Rollback};
pub use plugins::PluginVersion;
pub use replays::{NewReplay, ReplayProgress, ReplayState};
pub use resources::Version;
pub use tokens::Token;

use database::Database;

/// Cheap to clone. Every call times out, and later calls work again after an outage.
#[derive(Clone)]
pub struct Store {
    id: Arc<str>,
    origin_secret: [u8; 16],
    database: Arc<Database>,
    /// The latest revision that this process has committed or seen.
    latest: watch::Sender<Revision>,
    runtime: tokio::runtime::Handle,
}

impl Store {
    /// Opens `sqlite://FILE` or `postgres://...`, and creates or updates the tables.
    pub async fn open(url: &str) -> Result<Self> {
        let database = Arc::new(Database::connect(url).await?);
        let (id, revision, origin_secret) = migrate::run(&database).await?;
        let store = Self {
            id: id.into(),
            origin_secret: origin_secret.to_be_bytes(),
            database,
            latest: watch::Sender::new(revision),
            runtime: tokio::runtime::Handle::current(),
        };
        store.forget_silent_routers().await?;
        Ok(store)
    }

    /// Random, and the same for as long as the database exists.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The same, but never shown: the key of the hashes that stand for senders' own ids.
    pub fn origin_secret(&self) -> &[u8; 16] {
        &self.origin_secret
    }

    /// Keeps `hash` as that of the operator's token, unless there is one. Returns the one kept.
    pub async fn operator_token_hash(&self, hash: &str) -> Result<String> {
        let sql = "UPDATE store SET operator_token_hash = COALESCE(operator_token_hash, $1)
                   RETURNING operator_token_hash";
        let mut session = self.database.writer().await?;
        let (kept,) = session.row(sql, &[hash.into()]).await?;
        Ok(kept)
    }
}
