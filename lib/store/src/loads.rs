//! The progress of loads into tables that cannot keep it themselves, with the token of each.

use crate::{Result, Store};

impl Store {
    /// The stream's version and document, if it has any.
    pub async fn load_progress(&self, stream: &str) -> Result<Option<(i64, String)>> {
        let sql = "SELECT version, document FROM loads WHERE stream = $1";
        let mut session = self.database.reader().await?;
        Ok(session.rows(sql, &[stream.into()]).await?.pop())
    }

    /// Stores the version after `version`, which is 0 for a new stream. Returns `false` if another
    /// writer has come between.
    pub async fn advance_load(
        &self,
        source_id: i64,
        stream: &str,
        version: i64,
        document: &str,
    ) -> Result<bool> {
        let sql = "INSERT INTO loads VALUES ($1, $2, $3 + 1, $4)
                   ON CONFLICT (stream) DO UPDATE
                   SET version = excluded.version, document = excluded.document
                   WHERE loads.version = $3 RETURNING version";
        let arguments = [
            stream.into(),
            source_id.into(),
            version.into(),
            document.into(),
        ];
        let mut session = self.database.writer().await?;
        let stored: Vec<(i64,)> = session.rows(sql, &arguments).await?;
        Ok(!stored.is_empty())
    }
}
