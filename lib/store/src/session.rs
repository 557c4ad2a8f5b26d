//! One borrowed connection. Each statement has a time limit, and takes our common SQL.

use std::{borrow::Cow, sync::Arc};

use futures::TryStreamExt;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AssertSqlSafe, Executor, FromRow,
    any::{AnyArguments, AnyRow},
    pool::PoolConnection,
    query::Query,
};

use crate::{
    Result,
    database::{Database, STATEMENT_TIMEOUT},
};

/// Rows in one statement: enough to hide the round trip, few enough to end well within the limit.
const BATCH: usize = 2000;

/// If it is dropped in mid-statement or mid-transaction its connection is closed, which rolls back.
pub struct Session {
    pub database: Arc<Database>,
    connection: PoolConnection<Any>,
    in_statement: bool,
    in_transaction: bool,
}

#[derive(Clone)]
pub enum Argument<'a> {
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
}

/// What a query's row can be read as: a tuple of its columns.
pub trait Row: for<'r> FromRow<'r, AnyRow> + Send {}

impl<T: for<'r> FromRow<'r, AnyRow> + Send> Row for T {}

impl Session {
    pub fn new(database: Arc<Database>, connection: PoolConnection<Any>) -> Self {
        Self {
            database,
            connection,
            in_statement: false,
            in_transaction: false,
        }
    }

    pub async fn begin(mut self, statement: &'static str) -> Result<Self> {
        self.in_transaction = true;
        self.script(statement).await?;
        Ok(self)
    }

    pub async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub async fn end(mut self, statement: &'static str) -> Result<()> {
        self.script(statement).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs statements that take no arguments.
    pub async fn script(&mut self, sql: &'static str) -> Result<()> {
        let sql = AssertSqlSafe(self.database.dialect.translate(sql));
        let running = self.connection.execute(sql);
        limited(&self.database, &mut self.in_statement, running).await?;
        Ok(())
    }

    pub async fn rows<R: Row>(
        &mut self,
        sql: &'static str,
        arguments: &[Argument<'_>],
    ) -> Result<Vec<R>> {
        let query = self.query(sql, arguments);
        let running = self.connection.fetch_all(query);
        let rows = limited(&self.database, &mut self.in_statement, running).await?;
        let rows: sqlx::Result<_> = rows.iter().map(R::from_row).collect();
        rows.map_err(|error| self.database.failed(error))
    }

    /// For more rows than should be in memory at once. Our time limit is for each.
    pub async fn each_row<R: Row>(
        &mut self,
        sql: &'static str,
        arguments: &[Argument<'_>],
        mut take: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let query = self.query(sql, arguments);
        let (database, in_statement) = (&self.database, &mut self.in_statement);
        let mut rows = self.connection.fetch(query);
        while let Some(row) = limited(database, in_statement, rows.try_next()).await? {
            *in_statement = true;
            take(R::from_row(&row).map_err(|error| database.failed(error))?)?;
        }
        Ok(())
    }

    fn query(
        &self,
        sql: &'static str,
        arguments: &[Argument],
    ) -> Query<'static, Any, AnyArguments> {
        let query = sqlx::query(AssertSqlSafe(self.database.dialect.translate(sql)));
        arguments
            .iter()
            .fold(query, |query, argument| match argument {
                Argument::Integer(number) => query.bind(*number),
                Argument::Text(text) => query.bind(text.to_string()),
                Argument::Bytes(bytes) => query.bind(bytes.to_vec()),
            })
    }

    /// For a query that always gives one row.
    pub async fn row<R: Row>(
        &mut self,
        sql: &'static str,
        arguments: &[Argument<'_>],
    ) -> Result<R> {
        let row = self.rows(sql, arguments).await?.pop();
        row.ok_or_else(|| self.database.failed(sqlx::Error::RowNotFound))
    }

    pub async fn execute(&mut self, sql: &'static str, arguments: &[Argument<'_>]) -> Result<()> {
        self.rows::<()>(sql, arguments).await.map(drop)
    }

    /// Runs `sql` with `items` as its `{rows}`, a batch at a time. `others` start at `$2`.
    pub async fn rows_for<R: Row>(
        &mut self,
        sql: &'static str,
        items: &[impl Serialize + Sync],
        others: &[Argument<'_>],
    ) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        for batch in items.chunks(BATCH) {
            let mut arguments = vec![to_json(batch).into()];
            arguments.extend_from_slice(others);
            rows.append(&mut self.rows(sql, &arguments).await?);
        }
        Ok(rows)
    }

    pub async fn execute_for(
        &mut self,
        sql: &'static str,
        items: &[impl Serialize + Sync],
        others: &[Argument<'_>],
    ) -> Result<()> {
        self.rows_for::<()>(sql, items, others).await.map(drop)
    }
}

async fn limited<T>(
    database: &Database,
    in_statement: &mut bool,
    statement: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    *in_statement = true;
    let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, statement).await;
    let outcome = outcome.map_err(|_| database.silent(STATEMENT_TIMEOUT))?;
    *in_statement = outcome.is_err();
    outcome.map_err(|error| database.failed(error))
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.in_statement || self.in_transaction {
            self.connection.close_on_drop();
        }
    }
}

pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the model's maps have text or integer keys")
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)?)
}

/// Reads rows whose one column is JSON.
pub fn from_documents<T: DeserializeOwned>(rows: Vec<(String,)>) -> Result<Vec<T>> {
    rows.iter().map(|(document,)| from_json(document)).collect()
}

/// Reads a text column as one of the model's checked types.
pub fn from_text<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_value(text.into())?)
}

pub fn from_millis(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

impl From<i64> for Argument<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<usize> for Argument<'_> {
    fn from(count: usize) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Argument<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}
