//! What PostgreSQL's catalog says about a table. Its name is quoted, and passed as a value.

use databus_model::Target;
use sqlx::{query_as, query_scalar};

use super::pool::Pool;
use crate::{
    client::Fault,
    table::{Filling, Holds, TableColumn},
};

/// A domain counts as the type that it is over.
const COLUMNS: &str = "
    SELECT attname::text, format_type(atttypid, atttypmod),
        base.typname::text, base.typcategory::text, GREATEST(atttypmod, own.typtypmod),
        NOT (attnotnull OR own.typnotnull),
        atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL,
        attgenerated <> '', has_column_privilege(attrelid, attnum, 'INSERT')
    FROM pg_attribute
    JOIN pg_type own ON own.oid = atttypid
    JOIN pg_type base ON base.oid = COALESCE(NULLIF(own.typbasetype, 0), own.oid)
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
const UNIQUE_KEY: &str = "
    SELECT EXISTS (
        SELECT FROM pg_index, LATERAL (
            SELECT array_agg(attname::text) AS names FROM pg_attribute
            WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])) own
        WHERE indrelid = to_regclass($1) AND indisunique AND indimmediate AND indisvalid
            AND indpred IS NULL AND indexprs IS NULL AND names @> $2 AND names <@ $2)";
/// Whether it is a view that takes no rows, and what else stops the login. `$2` are the columns
/// that a rule fills, and `$3` the key of its upsert.
const OBSTACLE: &str = "
    SELECT relkind = 'm' OR relkind = 'v' AND NOT relhastriggers, CASE
        WHEN cardinality($3) = 0 THEN CASE WHEN row_security_active(oid)
            THEN 'has row-level security, under which COPY does not work' END
        WHEN NOT has_database_privilege(current_database(), 'TEMPORARY')
            THEN 'takes upserts through a temporary table: grant TEMPORARY to the login'
        WHEN EXISTS (SELECT FROM unnest($2) name WHERE NOT has_column_privilege(oid, name, 'SELECT')
                OR name <> ALL ($3) AND NOT has_column_privilege(oid, name, 'UPDATE'))
            THEN 'denies the login an upsert: grant SELECT and UPDATE'
        END
    FROM pg_class WHERE oid = to_regclass($1)";
/// What a type's modifier counts from.
const MODIFIER_BASE: i32 = 4;

type Row = (String, String, String, String, i32, bool, bool, bool, bool);

#[derive(Default)]
pub struct Described {
    /// None if there is no such table.
    pub columns: Vec<TableColumn>,
    /// The columns that the login may not fill.
    pub forbidden: Vec<String>,
}

pub async fn describe(pool: &Pool, table: &str) -> Result<Described, Fault> {
    let mut connection = pool.take().await?;
    let rows = query_as(COLUMNS)
        .bind(table)
        .fetch_all(&mut connection)
        .await;
    let rows: Vec<Row> = pool.give_back(connection, rows)?;
    let mut described = Described::default();
    for (name, declared, base, category, modifier, nullable, default, computed, allowed) in rows {
        described.forbidden.extend((!allowed).then(|| name.clone()));
        described.columns.push(TableColumn {
            name,
            declared,
            holds: holds(&base, &category, modifier),
            nullable,
            filling: match (computed, nullable || default) {
                (true, _) => Filling::Computed,
                (_, true) => Filling::Optional,
                (_, false) => Filling::Needed,
            },
        });
    }
    Ok(described)
}

pub async fn has_unique_key(pool: &Pool, table: &str, keys: &[String]) -> Result<bool, Fault> {
    let mut connection = pool.take().await?;
    let found = query_scalar(UNIQUE_KEY).bind(table).bind(keys);
    let found = found.fetch_one(&mut connection).await;
    pool.give_back(connection, found)
}

/// Refuses a table that the login cannot write to, where the columns' own privileges do not tell.
pub async fn check_access(
    pool: &Pool,
    target: &Target,
    table: &str,
    filled: &[String],
    keys: &[String],
) -> Result<(), Fault> {
    let mut connection = pool.take().await?;
    let found = query_as(OBSTACLE).bind(table).bind(filled).bind(keys);
    let found = found.fetch_optional(&mut connection).await;
    let name = target.place();
    match pool.give_back::<Option<(bool, Option<String>)>>(connection, found)? {
        Some((true, _)) => Err(Fault::Misfit(format!(
            "{name} is a view, which COPY cannot fill: name the table beneath it"
        ))),
        Some((_, Some(obstacle))) => Err(Fault::Trouble(format!("table {name} {obstacle}"))),
        _ => Ok(()),
    }
}

fn holds(name: &str, category: &str, modifier: i32) -> Holds {
    match (name, category) {
        ("bool", _) => Holds::Bool,
        ("int2", _) => Holds::signed(16),
        ("int4", _) => Holds::signed(32),
        ("int8", _) => Holds::signed(64),
        ("float4", _) => Holds::Float,
        ("float8", _) => Holds::Double,
        ("numeric", _) => match u32::try_from(modifier - MODIFIER_BASE) {
            Ok(digits) => Holds::decimal(digits >> 16, digits & 0xffff),
            Err(_) => Holds::Number,
        },
        ("timestamp" | "timestamptz", _) if (0..6).contains(&modifier) => {
            Holds::CoarseTime(10_i64.pow(6 - modifier as u32))
        }
        ("timestamp" | "timestamptz", _) => Holds::ANY_TIME,
        ("date", _) => Holds::ANY_DATE,
        ("json" | "jsonb", _) => Holds::Json,
        ("bytea", _) => Holds::Binary,
        // This one cuts long values short in silence.
        ("name", _) => Holds::Other,
        (_, "S") => Holds::Text,
        // Enums, network addresses, intervals, ranges, and those of extensions, with `uuid`.
        ("time" | "timetz", _) | (_, "E" | "I" | "T" | "R" | "U") => Holds::Word,
        _ => Holds::Other,
    }
}
