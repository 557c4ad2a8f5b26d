//! What routers report: their state, gaps, and plugins' logs. None of it grows without bound.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use databus_model::{Gap, Name, PluginLog, RouterReport};
use serde::de::DeserializeOwned;

use crate::{
    Result, Store,
    revision::Draft,
    session::{Session, from_documents, from_json, to_json},
};

/// A router that has not reported for this long, by the database's clock, counts as gone.
pub const REPORT_PATIENCE: Duration = Duration::from_secs(5);
const FORGET_ROUTER: Duration = Duration::from_secs(3600);
const JOURNAL_ENTRIES: i64 = 1000;
const GAPS: &str = "gaps";

impl Store {
    pub async fn report(&self, report: &RouterReport) -> Result<()> {
        let sql = "INSERT INTO routers (name, at, report) VALUES ($1, {now}, $2)
                   ON CONFLICT (name) DO UPDATE SET at = excluded.at, report = excluded.report";
        let arguments = [report.router.as_str().into(), to_json(report).into()];
        self.database.writer().await?.execute(sql, &arguments).await
    }

    /// Removes the report of a router that has stopped.
    pub async fn retire(&self, router: &str) -> Result<()> {
        let sql = "DELETE FROM routers WHERE name = $1";
        self.database
            .writer()
            .await?
            .execute(sql, &[router.into()])
            .await
    }

    /// The report of each router that is running.
    pub async fn fresh_reports(&self) -> Result<Vec<RouterReport>> {
        fresh(&mut self.database.reader().await?).await
    }

    /// Each router opens the store once, so doing this then keeps the table small.
    pub(crate) async fn forget_silent_routers(&self) -> Result<()> {
        let sql = "DELETE FROM routers WHERE at < {now} - $1";
        let age = FORGET_ROUTER.as_millis() as i64;
        self.database
            .writer()
            .await?
            .execute(sql, &[age.into()])
            .await
    }

    pub async fn record_gap(&self, gap: &Gap) -> Result<()> {
        let mut draft = self.draft().await?;
        record_gaps(&mut draft, std::slice::from_ref(gap)).await?;
        draft.session.commit().await
    }

    /// The latest ones, newest first.
    pub async fn gaps(&self) -> Result<Vec<Gap>> {
        self.journal(GAPS).await
    }

    /// Those recorded after the one with this id, oldest first, each with its own.
    pub async fn gaps_after(&self, id: i64) -> Result<Vec<(i64, Gap)>> {
        let sql = "SELECT id, entry FROM journals WHERE journal = $1 AND id > $2 ORDER BY id";
        let mut session = self.database.reader().await?;
        let rows = session.rows(sql, &[GAPS.into(), id.into()]).await?;
        let gap = |(id, entry): (i64, String)| Ok((id, from_json(&entry)?));
        rows.into_iter().map(gap).collect()
    }

    pub async fn append_plugin_logs(&self, logs: &[PluginLog]) -> Result<()> {
        let entry = |log: &PluginLog| (log_journal(&log.team, &log.plugin), to_json(log));
        let mut session = self.transaction().await?;
        append(&mut session, logs.iter().map(entry).collect()).await?;
        session.commit().await
    }

    /// The latest lines of all versions of `plugin`, which is `NAME` or `builtin/NAME`. Newest first.
    pub async fn plugin_logs(&self, team: &Name, plugin: &str) -> Result<Vec<PluginLog>> {
        self.journal(&log_journal(team, plugin)).await
    }

    async fn journal<T: DeserializeOwned>(&self, journal: &str) -> Result<Vec<T>> {
        let sql = "SELECT entry FROM journals WHERE journal = $1 ORDER BY id DESC";
        from_documents(
            self.database
                .reader()
                .await?
                .rows(sql, &[journal.into()])
                .await?,
        )
    }
}

/// How many events wait in each source that is read at its destination's pace.
pub(crate) async fn paced_backlogs(session: &mut Session) -> Result<BTreeMap<Name, i64>> {
    let (reports, mut backlogs) = (fresh(session).await?, BTreeMap::new());
    let sources = reports.into_iter().flat_map(|report| report.sources);
    for source in sources.filter(|source| source.is_paced) {
        let events: i64 = source.owned.iter().map(|it| it.lag.events).sum();
        *backlogs.entry(source.name).or_default() += events;
    }
    backlogs.retain(|_, events| *events > 0);
    Ok(backlogs)
}

/// A draft holds the store's lock, so gaps appear in the order of their ids and none is passed over.
pub(crate) async fn record_gaps(draft: &mut Draft, gaps: &[Gap]) -> Result<()> {
    let entries = gaps.iter().map(|gap| (GAPS.to_owned(), to_json(gap)));
    append(&mut draft.session, entries.collect()).await
}

async fn append(session: &mut Session, entries: Vec<(String, String)>) -> Result<()> {
    let sql = "INSERT INTO journals (journal, entry) SELECT value ->> 0, value ->> 1 FROM {rows}";
    session.execute_for(sql, &entries, &[]).await?;
    let sql = "DELETE FROM journals WHERE journal = $1 AND id <= (
                       SELECT id FROM journals WHERE journal = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)";
    let journals: BTreeSet<_> = entries.into_iter().map(|(journal, _)| journal).collect();
    for journal in journals {
        session
            .execute(sql, &[journal.into(), JOURNAL_ENTRIES.into()])
            .await?;
    }
    Ok(())
}

pub async fn forget_journal(session: &mut Session, journal: &str) -> Result<()> {
    let sql = "DELETE FROM journals WHERE journal = $1";
    session.execute(sql, &[journal.into()]).await
}

/// For a team's own plugin this is the plugin's key.
fn log_journal(team: &Name, plugin: &str) -> String {
    let name = plugin
        .split_once('@')
        .map_or(plugin, |(name, _version)| name);
    format!("plugin/{team}/{name}")
}

pub async fn fresh(session: &mut Session) -> Result<Vec<RouterReport>> {
    let sql = "SELECT report FROM routers WHERE at > {now} - $1 ORDER BY name";
    let patience = REPORT_PATIENCE.as_millis() as i64;
    from_documents(session.rows(sql, &[patience.into()]).await?)
}
