//! Routers' live rates. They are kept apart from the reports, which are read far more often.

use databus_model::RouterActivity;

use crate::{
    Result, Store,
    reports::REPORT_PATIENCE,
    session::{from_documents, to_json},
};

impl Store {
    /// Does nothing until the router has reported.
    pub async fn report_activity(&self, router: &str, activity: &RouterActivity) -> Result<()> {
        let sql = "UPDATE routers SET activity = $2 WHERE name = $1";
        let arguments = [router.into(), to_json(activity).into()];
        self.database.writer().await?.execute(sql, &arguments).await
    }

    /// That of each router that is running.
    pub async fn fresh_activity(&self) -> Result<Vec<RouterActivity>> {
        let sql = "SELECT activity FROM routers WHERE at > {now} - $1";
        let patience = [(REPORT_PATIENCE.as_millis() as i64).into()];
        from_documents(self.database.reader().await?.rows(sql, &patience).await?)
    }
}
