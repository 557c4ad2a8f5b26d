//! Routers' live rates. They are kept apart from the reports, which are read far more often, and
//! compressed, since 100,000 rules make megabytes of them.

use std::io::{self, BufWriter};

use databus_model::RouterActivity;

use crate::{Result, Store, reports::REPORT_PATIENCE, session::Argument};

const QUICKEST: i32 = 1;

impl Store {
    /// Does nothing until the router has reported.
    pub async fn report_activity(&self, router: &str, activity: &RouterActivity) -> Result<()> {
        let sql = "UPDATE routers SET activity = $2 WHERE name = $1";
        let compressed = compress(activity).expect("a vector takes every write");
        let arguments = [router.into(), Argument::Bytes(&compressed)];
        self.database.writer().await?.execute(sql, &arguments).await
    }

    /// That of each router that is running.
    pub async fn fresh_activity(&self) -> Result<Vec<RouterActivity>> {
        let sql = "SELECT activity FROM routers WHERE at > {now} - $1";
        let patience = [(REPORT_PATIENCE.as_millis() as i64).into()];
        let rows = self.database.reader().await?.rows(sql, &patience).await?;
        let read = |(compressed,): (Option<Vec<u8>>,)| match compressed {
            Some(compressed) => Ok(decompress(&compressed)?),
            None => Ok(RouterActivity::new()),
        };
        rows.into_iter().map(read).collect()
    }
}

fn compress(activity: &RouterActivity) -> io::Result<Vec<u8>> {
    let mut writer = BufWriter::new(zstd::Encoder::new(Vec::new(), QUICKEST)?);
    serde_json::to_writer(&mut writer, activity)?;
    writer.into_inner()?.finish()
}

fn decompress(compressed: &[u8]) -> serde_json::Result<RouterActivity> {
    let text = zstd::decode_all(compressed).map_err(serde_json::Error::io)?;
    serde_json::from_slice(&text)
}
