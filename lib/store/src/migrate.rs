//! Brings the tables up to date. sqlx's migrator is not used because it takes no lock in SQLite.

use std::sync::Arc;

use databus_model::Revision;

use crate::{Result, database::Database};

/// Only ever add to this list.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];

/// Returns the store's id, revision and origin secret.
pub async fn run(database: &Arc<Database>) -> Result<(String, Revision, u128)> {
    let session = database.writer().await?;
    let mut session = session.begin(database.dialect.begin_migration).await?;
    let sql = "CREATE TABLE IF NOT EXISTS databus_migrations (version BIGINT PRIMARY KEY)";
    session.script(sql).await?;
    let sql = "SELECT COALESCE(MAX(version), 0) FROM databus_migrations";
    let (found,): (i64,) = session.row(sql, &[]).await?;
    let known = MIGRATIONS.len();
    if found > known as i64 {
        return Err(database.failed(format!(
            "its tables are of version {found}, and this Databus knows only {known}: upgrade Databus"
        )));
    }
    for (version, migration) in (1_i64..).zip(MIGRATIONS).skip(found as usize) {
        session.script(migration).await?;
        let sql = "INSERT INTO databus_migrations VALUES ($1)";
        session.execute(sql, &[version.into()]).await?;
    }
    if found == 0 {
        let id = getrandom::u64().map_err(|error| database.failed(error))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| database.failed(error))?;
        let secret = format!("{:032x}", u128::from_be_bytes(secret));
        let sql = "INSERT INTO store (id, revision, last_id, origin_secret) VALUES ($1, 0, 0, $2)";
        session
            .execute(sql, &[format!("{id:016x}").into(), secret.into()])
            .await?;
    }
    let sql = "SELECT id, revision, origin_secret FROM store";
    let (id, revision, secret): (String, i64, String) = session.row(sql, &[]).await?;
    let secret = u128::from_str_radix(&secret, 16).map_err(|error| database.failed(error))?;
    session.commit().await?;
    Ok((id, Revision(revision), secret))
}
