//! The Avro schemas that each table of files holds, so that a new one can be compared with them.

use databus_model::Name;
use serde::{Deserialize, Serialize};

use crate::{
    Result, Store,
    session::{from_documents, to_json},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSchema {
    /// In its registry, where a later schema has a higher one.
    pub number: Option<u32>,
    /// For messages.
    pub id: String,
    pub text: String,
}

impl Store {
    /// Adds the schema unless the table has it, or `judge` refuses it. That is given the table's
    /// schemas in the order in which they came.
    pub async fn admit_file_schema(
        &self,
        destination: &Name,
        table: &str,
        schema: &FileSchema,
        judge: impl FnOnce(&[FileSchema]) -> std::result::Result<(), String>,
    ) -> Result<std::result::Result<(), String>> {
        // Under the store's lock, so that two routers do not admit two that disagree.
        let mut session = self.draft().await?.session;
        let mut arguments = vec![(**destination).into(), table.into()];
        let sql = "SELECT document FROM file_schemas WHERE destination = $1 AND path = $2
                   ORDER BY place";
        let known: Vec<FileSchema> = from_documents(session.rows(sql, &arguments).await?)?;
        let is_new = known.iter().all(|known| known.text != schema.text);
        let verdict = if is_new { judge(&known) } else { Ok(()) };
        if is_new && verdict.is_ok() {
            arguments.extend([known.len().into(), to_json(schema).into()]);
            let sql = "INSERT INTO file_schemas VALUES ($1, $2, $3, $4)";
            session.execute(sql, &arguments).await?;
        }
        session.commit().await?;
        Ok(verdict)
    }
}
