//! Which API server sends notifications, and what it must remember for the next one.

use std::time::Duration;

use crate::{Result, Store};

impl Store {
    /// Takes or renews the lease, unless another holds it. Returns the memory's version.
    pub async fn lease_notifier(&self, holder: &str, term: Duration) -> Result<Option<i64>> {
        let sql = "INSERT INTO notifier VALUES (1, $1, {now} + $2, 0, '')
                   ON CONFLICT (id) DO UPDATE SET holder = $1, held_until = excluded.held_until
                   WHERE notifier.holder = $1 OR notifier.held_until < {now}
                   RETURNING version";
        let arguments = [holder.into(), (term.as_millis() as i64).into()];
        let rows = self.database.writer().await?.rows(sql, &arguments).await;
        Ok(rows?.pop().map(|(version,)| version))
    }

    /// Empty until something is saved.
    pub async fn notifier_memory(&self) -> Result<String> {
        let sql = "SELECT memory FROM notifier";
        let (memory,) = self.database.reader().await?.row(sql, &[]).await?;
        Ok(memory)
    }

    /// Returns the new version, or `None` if the lease has passed to another.
    pub async fn save_notifier_memory(&self, holder: &str, memory: &str) -> Result<Option<i64>> {
        let sql = "UPDATE notifier SET memory = $2, version = version + 1 WHERE holder = $1
                   RETURNING version";
        let arguments = [holder.into(), memory.into()];
        let rows = self.database.writer().await?.rows(sql, &arguments).await;
        Ok(rows?.pop().map(|(version,)| version))
    }
}
