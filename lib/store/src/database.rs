//! Connects to SQLite or PostgreSQL, and holds all that differs between the two.

use std::{
    fmt::Display, fs::OpenOptions, io, os::unix::fs::OpenOptionsExt, sync::Arc, time::Duration,
};

use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use tokio::time::{sleep, timeout};

use crate::{Error, Result, session::Session};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECTIONS: u32 = 8;

pub struct Dialect {
    /// Runs on each new connection.
    set_up: &'static str,
    pub begin_read: &'static str,
    /// The same for a statement whose rows are worked through as they come.
    pub begin_long_read: &'static str,
    pub begin_write: &'static str,
    /// Keeps out other servers until the transaction ends.
    pub begin_migration: &'static str,
    /// Commits, and wakes those who wait for a revision.
    pub commit_revision: &'static str,
    /// How often to look for a revision that nobody announced.
    pub poll: Duration,
    /// What the placeholders in our SQL stand for. `{rows}` is a table of the JSON array in `$1`,
    /// with the one column `value`: it lets one statement read or write many rows.
    words: [(&'static str, &'static str); 5],
}

const SQLITE: Dialect = Dialect {
    set_up: "PRAGMA busy_timeout = 25000; PRAGMA journal_mode = WAL; PRAGMA cache_size = -16000",
    begin_read: "BEGIN",
    begin_long_read: "BEGIN",
    begin_write: "BEGIN IMMEDIATE",
    begin_migration: "BEGIN IMMEDIATE",
    commit_revision: "COMMIT",
    poll: Duration::from_millis(100),
    words: [
        ("{rows}", "json_each($1)"),
        ("{now}", "CAST(unixepoch('subsec') * 1000 AS BIGINT)"),
        ("{bytes}", "BLOB"),
        ("{serial}", "INTEGER"),
        ("{bytewise}", "COLLATE BINARY"),
    ],
};

const POSTGRES: Dialect = Dialect {
    // A frozen server must not keep its locks. One apply can make a table a thousand times larger,
    // and a plan that was cached while it was small would scan all of it.
    set_up: "SET idle_in_transaction_session_timeout = '20s'; SET statement_timeout = '25s';
             SET client_min_messages = warning; SET jit = off;
             SET plan_cache_mode = force_custom_plan;
             SET enable_seqscan = off; SET enable_bitmapscan = off",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    begin_long_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                      SET LOCAL statement_timeout = '10min'",
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED",
    begin_migration: "BEGIN ISOLATION LEVEL READ COMMITTED;
                      SELECT 1 FROM pg_advisory_xact_lock(hashtext('databus'))",
    commit_revision: "NOTIFY databus; COMMIT",
    poll: Duration::from_secs(1),
    words: [
        ("{rows}", "jsonb_array_elements(CAST($1 AS jsonb))"),
        (
            "{now}",
            "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        ),
        ("{bytes}", "BYTEA"),
        ("{serial}", "BIGSERIAL"),
        ("{bytewise}", "COLLATE \"C\""),
    ],
};

pub struct Database {
    /// Its URL without a password.
    name: String,
    pub dialect: &'static Dialect,
    /// Where to `LISTEN`, if it can.
    pub listen_url: Option<String>,
    readers: AnyPool,
    writers: AnyPool,
}

impl Database {
    pub async fn connect(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let database = match url.split_once("://") {
            Some(("sqlite", file)) => Self::sqlite(file),
            Some(("postgres" | "postgresql", _)) => Self::postgres(url),
            _ => Err(failure(
                "URL",
                "write sqlite://FILE or postgres://USER@HOST/NAME",
            )),
        }?;
        // A pool would retry in silence, and then say only that it timed out.
        let probe = timeout(CONNECT_TIMEOUT, database.probe()).await;
        let probe = probe.map_err(|_| database.silent(CONNECT_TIMEOUT))?;
        probe.map_err(|error| database.failed(error))?;
        Ok(database)
    }

    fn sqlite(file: &str) -> Result<Self> {
        let name = format!("sqlite://{file}");
        let file = file.split_once('?').map_or(file, |(file, _options)| file);
        if matches!(file, "" | ":memory:") {
            return Err(failure(&name, "name a file, as in sqlite://databus.db"));
        }
        let unusable = |error| failure(&name, format!("cannot create the file: {error}"));
        let path = std::path::absolute(file).map_err(unusable)?;
        // Never opens an existing file: closing it again would drop this process's locks on it.
        let mut create = OpenOptions::new();
        match create.write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(unusable(error))?,
            _ => {}
        }
        let escaped = path.display().to_string().replace('%', "%25");
        let escaped = escaped.replace('#', "%23").replace('?', "%3F");
        let options = format!("sqlite://{escaped}").parse();
        let options = options.map_err(|error| failure(&name, error))?;
        Ok(Self {
            dialect: &SQLITE,
            listen_url: None,
            readers: pool(&options, &SQLITE, CONNECTIONS, STATEMENT_TIMEOUT),
            // SQLite has one writer. Ours queue here, which is quicker than its sleeping and retrying.
            writers: pool(&options, &SQLITE, 1, STATEMENT_TIMEOUT),
            name,
        })
    }

    fn postgres(url: &str) -> Result<Self> {
        let options: AnyConnectOptions = url.parse().map_err(|error| failure("URL", error))?;
        let mut name = options.database_url.clone();
        name.set_query(None);
        name.set_fragment(None);
        // Fails only for a URL that has no place for a password.
        let _ = name.set_password(None);
        Ok(Self {
            name: name.into(),
            dialect: &POSTGRES,
            listen_url: Some(url.to_owned()),
            readers: pool(&options, &POSTGRES, CONNECTIONS / 2, CONNECT_TIMEOUT),
            writers: pool(&options, &POSTGRES, CONNECTIONS, CONNECT_TIMEOUT),
        })
    }

    async fn probe(&self) -> sqlx::Result<()> {
        let mut connection = AnyConnection::connect_with(&self.writers.connect_options()).await?;
        // SQLite does not wait for a lock while two servers switch a new file to WAL.
        while let Err(error) = sqlx::raw_sql(self.dialect.set_up)
            .execute(&mut connection)
            .await
        {
            const SQLITE_BUSY: &str = "5";
            let code = error.as_database_error().and_then(|error| error.code());
            if code.as_deref() != Some(SQLITE_BUSY) {
                return Err(error);
            }
            sleep(Duration::from_millis(10)).await;
        }
        connection.close().await
    }

    pub async fn reader(self: &Arc<Self>) -> Result<Session> {
        self.session(&self.readers).await
    }

    pub async fn writer(self: &Arc<Self>) -> Result<Session> {
        self.session(&self.writers).await
    }

    async fn session(self: &Arc<Self>, pool: &AnyPool) -> Result<Session> {
        match pool.acquire().await {
            Ok(connection) => Ok(Session::new(self.clone(), connection)),
            Err(sqlx::Error::PoolTimedOut) => {
                Err(self.silent(pool.options().get_acquire_timeout()))
            }
            Err(error) => Err(self.failed(error)),
        }
    }

    pub fn failed(&self, cause: impl Display) -> Error {
        failure(&self.name, cause)
    }

    pub fn silent(&self, waited: Duration) -> Error {
        self.failed(format!(
            "no answer within {waited:?}: it is down, unreachable or overloaded"
        ))
    }
}

impl Dialect {
    pub fn translate(&self, sql: &str) -> String {
        let words = self.words.iter();
        words.fold(sql.to_owned(), |sql, (ours, theirs)| {
            sql.replace(ours, theirs)
        })
    }
}

fn pool(
    options: &AnyConnectOptions,
    dialect: &'static Dialect,
    size: u32,
    wait: Duration,
) -> AnyPool {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(wait)
        .acquire_slow_threshold(wait)
        .after_connect(move |connection, _| {
            Box::pin(async move {
                sqlx::Executor::execute(connection, dialect.set_up)
                    .await
                    .map(drop)
            })
        })
        .connect_lazy_with(options.clone().disable_statement_logging())
}

fn failure(database: &str, cause: impl Display) -> Error {
    Error::Database {
        database: database.to_owned(),
        cause: cause.to_string(),
    }
}
