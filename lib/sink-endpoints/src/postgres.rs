//! PostgreSQL: `COPY`, with the progress in the same transaction.

mod catalog;
mod pool;
mod rows;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use databus_model::{Endpoint, Guarantee, Target};
use databus_sink::columns::{Field, Type};
use sqlx::{AssertSqlSafe, Executor, PgConnection, query, query_as};

pub use self::pool::options;
use self::pool::{Pool, state_of};
use crate::{
    client::{Advance, Client, Fault, Input, Keeping, Request, Writer, Written},
    progress::OVERTAKEN,
    table::{Dialect, Mapping},
};

const CREATE_PROGRESS: &str = "CREATE TABLE IF NOT EXISTS databus_progress \
                               (stream text PRIMARY KEY, version bigint NOT NULL, progress text NOT NULL)";
const ADVANCE: &str = "INSERT INTO databus_progress AS old VALUES ($1, $2 + 1, $3)
                       ON CONFLICT (stream) DO UPDATE
                       SET version = excluded.version, progress = excluded.progress
                       WHERE old.version = $2";
const UNDEFINED_TABLE: &str = "42P01";
/// Another connection has just created the same table.
const CREATED_MEANWHILE: [&str; 3] = ["23505", "42P07", "42710"];
/// The server reads one piece while the next is sent.
const PIECE: usize = 64 << 10;

pub struct Postgres(Arc<Pool>);

struct Table {
    pool: Arc<Pool>,
    mapping: Mapping,
    shape: String,
    /// Run before the `COPY`, and after it.
    before: String,
    copy: String,
    after: String,
}

impl Postgres {
    pub fn new(endpoint: &Endpoint) -> Result<Self, String> {
        Ok(Self(Arc::new(Pool::new(options(endpoint)?))))
    }
}

#[async_trait]
impl Client for Postgres {
    async fn check(&self) -> Result<String, Fault> {
        let mut connection = self.0.take().await?;
        let sql = "SELECT current_setting('server_version'),
                       current_setting('transaction_read_only') = 'on',
                       CASE WHEN to_regclass('databus_progress') IS NULL
                       THEN COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false)
                       ELSE (SELECT bool_and(has_table_privilege(to_regclass('databus_progress'), it))
                             FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) it) END";
        let row = query_as(sql).fetch_one(&mut connection).await;
        let (version, is_read_only, may_keep): (String, bool, bool) =
            self.0.give_back(connection, row)?;
        match (is_read_only, may_keep) {
            (true, _) => Err(Fault::Trouble("PostgreSQL is read-only here".to_owned())),
            (_, false) => Err(no_progress_table()),
            _ => Ok(format!("PostgreSQL {version} takes the login")),
        }
    }

    async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        let keys = dialect("").names(&target.upsert);
        let key = (!keys.is_empty()).then(|| format!(",\n  PRIMARY KEY ({keys})"));
        let key = key.unwrap_or_default();
        let dialect = dialect(&key);
        let table = dialect.table(target);
        let described = catalog::describe(&self.0, &table).await?;
        let mut mapping = Mapping::new(target, &described.columns, &dialect)?;
        if let Some(name) = mapping.names().find(|it| described.forbidden.contains(it)) {
            return Err(Fault::Trouble(format!(
                "permission denied for column {name} of table {}: grant INSERT to the login",
                target.place()
            )));
        }
        let mut keys = Vec::new();
        for (written, column) in target.columns.iter().zip(&mut mapping.filled) {
            if target.upsert.contains(&written.name) {
                // Rows without a key would be taken for one another.
                column.nullable = false;
                keys.push(column.name.clone());
            }
        }
        if !keys.is_empty() && !catalog::has_unique_key(&self.0, &table, &keys).await? {
            let flaw = format!("has no unique key on exactly ({})", keys.join(", "));
            return Err(dialect.misfit(target, &flaw));
        }
        let filled = Vec::from_iter(mapping.names().cloned());
        catalog::check_access(&self.0, target, &table, &filled, &keys).await?;
        let [before, copy, after] = statements(&dialect, &table, &mapping, &keys);
        Ok(Box::new(Table {
            pool: self.0.clone(),
            shape: format!("{:?}", described.columns),
            mapping,
            before,
            copy,
            after,
        }))
    }
}

#[async_trait]
impl Writer for Table {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn keeping(&self) -> Keeping {
        Keeping::WithRows
    }

    fn shape(&self) -> Option<&str> {
        Some(&self.shape)
    }

    fn doubts(&self, refusal: &str) -> bool {
        [pool::RAISED, pool::BY_POLICY]
            .iter()
            .any(|start| refusal.starts_with(start))
            || refusal.contains("no partition of relation")
    }

    fn encode(&self, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
        rows::write_row(&self.mapping, input, out)
    }

    async fn progress(&self, stream: &str) -> Result<Option<(i64, String)>, Fault> {
        let mut connection = self.pool.take().await?;
        let sql = "SELECT version, progress FROM databus_progress WHERE stream = $1";
        let row = query_as(sql).bind(stream).fetch_optional(&mut connection);
        let row = match row.await {
            Err(error) if state_of(&error) == UNDEFINED_TABLE => {
                match connection.execute(CREATE_PROGRESS).await {
                    Err(error) if state_of(&error).starts_with(['3', '4']) && !is_race(&error) => {
                        return Err(no_progress_table());
                    }
                    Err(error) if !is_race(&error) => Err(error),
                    _ => Ok(None),
                }
            }
            row => row,
        };
        self.pool.give_back(connection, row)
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, Fault> {
        let advance = request.progress.as_ref().expect("it keeps progress");
        let overtaken = || Fault::Trouble(OVERTAKEN.to_owned());
        let mut connection = self.pool.take().await?;
        let begin = AssertSqlSafe(begin(request.patience) + &self.before);
        if let Err(error) = connection.execute(begin).await {
            return self.pool.give_back(connection, Err(error));
        }
        let committed = self.load(&mut connection, request.body, advance).await;
        let Some(reason) = committed.as_ref().err().and_then(pool::refusal) else {
            let committed = self.pool.give_back(connection, committed)?;
            return committed.then(Written::default).ok_or_else(overtaken);
        };
        let rolled_back = connection.execute("ROLLBACK").await;
        self.pool.give_back(connection, rolled_back)?;
        // A unique key also refuses the rows that another writer has just committed.
        let now = self.progress(advance.stream).await?;
        match now.map_or(0, |(version, _)| version) == advance.version {
            true => Err(Fault::Refused(reason)),
            false => Err(overtaken()),
        }
    }
}

impl Table {
    /// Returns `false` if the progress is no longer where it was. Its row is locked last, because
    /// no timeout ends a `COPY` whose router has frozen.
    async fn load(
        &self,
        connection: &mut PgConnection,
        body: &[Bytes],
        advance: &Advance<'_>,
    ) -> sqlx::Result<bool> {
        if !body.is_empty() {
            self.copy(connection, body).await?;
        }
        let advanced = query(ADVANCE).bind(advance.stream).bind(advance.version);
        let advanced = advanced.bind(advance.document).execute(&mut *connection);
        let is_current = advanced.await?.rows_affected() == 1;
        let end = if is_current { "COMMIT" } else { "ROLLBACK" };
        connection.execute(end).await.map(|_| is_current)
    }

    async fn copy(&self, connection: &mut PgConnection, body: &[Bytes]) -> sqlx::Result<()> {
        let mut copy = connection.copy_in_raw(&self.copy).await?;
        for rows in body {
            for piece in rows.chunks(PIECE) {
                copy.send(piece).await?;
            }
        }
        copy.finish().await?;
        if !self.after.is_empty() {
            connection
                .execute(AssertSqlSafe(self.after.clone()))
                .await?;
        }
        Ok(())
    }
}

/// A router that is gone must not keep its locks, nor may a commit be lost once it is answered.
fn begin(patience: Duration) -> String {
    let milliseconds = patience.as_millis();
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL statement_timeout = {milliseconds}; SET LOCAL lock_timeout = '5s';
         SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL tcp_keepalives_idle = 10;
         SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 3;
         SELECT set_config('transaction_timeout', '{milliseconds}', true)
         WHERE current_setting('transaction_timeout', true) IS NOT NULL;
         SELECT set_config('synchronous_commit', 'local', true)
         WHERE current_setting('synchronous_commit') = 'off';"
    )
}

/// An upsert copies into a temporary table, and takes the last row of each key from there.
fn statements(dialect: &Dialect, table: &str, mapping: &Mapping, keys: &[String]) -> [String; 3] {
    let columns = dialect.names(mapping.names());
    if keys.is_empty() {
        let copy = format!("COPY {table} ({columns}) FROM STDIN");
        return [String::new(), copy, String::new()];
    }
    let others = mapping.names().filter(|name| !keys.contains(name));
    let others = others.map(|name| format!("{0} = excluded.{0}", dialect.name(name)));
    let action = match Vec::from_iter(others).join(", ") {
        nothing if nothing.is_empty() => "NOTHING".to_owned(),
        assignments => format!("UPDATE SET {assignments}"),
    };
    let keys = dialect.names(keys);
    [
        format!(
            "CREATE TEMPORARY TABLE databus_batch ON COMMIT DROP
             AS SELECT {columns} FROM {table} WITH NO DATA;
             ALTER TABLE pg_temp.databus_batch ADD \"databus row\" bigserial"
        ),
        format!("COPY pg_temp.databus_batch ({columns}) FROM STDIN"),
        format!(
            "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
             SELECT DISTINCT ON ({keys}) {columns} FROM pg_temp.databus_batch
             ORDER BY {keys}, \"databus row\" DESC ON CONFLICT ({keys}) DO {action};"
        ),
    ]
}

fn dialect(key: &str) -> Dialect<'_> {
    Dialect {
        quote: '"',
        declare: &declare,
        ending: [key, ""],
    }
}

fn declare(field: &Field) -> String {
    let kind = match field.kind {
        Type::String => "text",
        Type::Bool => "boolean",
        Type::Int32 => "integer",
        Type::Int64 => "bigint",
        Type::Float => "real",
        Type::Double => "double precision",
        Type::Decimal { precision, scale } => &format!("numeric({precision}, {scale})"),
        Type::Timestamp => "timestamptz",
        Type::Date => "date",
        Type::Json => "jsonb",
        Type::Binary => "bytea",
    };
    format!("{kind}{}", if field.required { " NOT NULL" } else { "" })
}

fn is_race(error: &sqlx::Error) -> bool {
    CREATED_MEANWHILE.contains(&&*state_of(error))
}

fn no_progress_table() -> Fault {
    Fault::Trouble(format!(
        "the login may not keep progress in PostgreSQL. Grant it SELECT, INSERT and UPDATE on this \
         table: {CREATE_PROGRESS}"
    ))
}
