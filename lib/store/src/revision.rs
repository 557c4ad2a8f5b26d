//! Makes revisions, one at a time, and tells routers of them.

use std::time::Duration;

use databus_model::Revision;
use sqlx::postgres::PgListener;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::{
    Result, Store,
    audit::{self, Note},
    session::Session,
};

/// A connection that has been quiet for this long may have died unnoticed.
const LISTEN_AFRESH: Duration = Duration::from_secs(300);

/// A transaction that holds the store's lock.
pub struct Draft {
    pub session: Session,
    /// The revision that it started from.
    pub base: Revision,
    pub ids: Ids,
    /// For the audit log.
    pub notes: Vec<Note>,
}

/// Hands out the ids of resources, lanes and replays.
#[derive(Clone, Copy)]
pub struct Ids {
    pub last: i64,
}

impl Ids {
    pub fn take(&mut self) -> i64 {
        self.last += 1;
        self.last
    }
}

impl Draft {
    pub fn revision(&self) -> Revision {
        Revision(self.base.0 + 1)
    }
}

impl Store {
    pub async fn revision(&self) -> Result<Revision> {
        let mut session = self.database.reader().await?;
        Ok(head(&mut session).await?.0)
    }

    /// Changes whenever there is a new revision. Ask [`Store::changes_since`] what it holds.
    pub fn watch(&self) -> watch::Receiver<Revision> {
        let (sender, receiver) = watch::channel(*self.latest.borrow());
        let store = self.clone();
        self.runtime.spawn(async move {
            let notified = Notify::new();
            tokio::select! {
                _ = sender.closed() => {}
                _ = store.forward(&sender) => {}
                _ = store.poll(&notified) => {}
                _ = store.listen(&notified), if store.database.listen_url.is_some() => {}
            }
        });
        receiver
    }

    async fn forward(&self, sender: &watch::Sender<Revision>) {
        let mut latest = self.latest.subscribe();
        latest.mark_changed();
        while latest.changed().await.is_ok() {
            advance(sender, *latest.borrow_and_update());
        }
    }

    async fn poll(&self, notified: &Notify) {
        loop {
            match self.revision().await {
                Ok(revision) => advance(&self.latest, revision),
                Err(error) => tracing::debug!(%error, "cannot look for a new revision"),
            }
            let _ = timeout(self.database.dialect.poll, notified.notified()).await;
        }
    }

    async fn listen(&self, notified: &Notify) {
        while let Some(url) = &self.database.listen_url {
            if let Ok(Err(error)) = timeout(LISTEN_AFRESH, relay(url, notified)).await {
                tracing::debug!(%error, "cannot listen for revisions");
                sleep(self.database.dialect.poll).await;
            }
        }
    }

    /// A transaction that sees one state throughout.
    pub(crate) async fn snapshot(&self) -> Result<Session> {
        let session = self.database.reader().await?;
        session.begin(self.database.dialect.begin_read).await
    }

    pub(crate) async fn transaction(&self) -> Result<Session> {
        let session = self.database.writer().await?;
        session.begin(self.database.dialect.begin_write).await
    }

    pub(crate) async fn draft(&self) -> Result<Draft> {
        let mut session = self.transaction().await?;
        let sql = "UPDATE store SET revision = revision RETURNING revision, last_id";
        let (base, last) = session.row(sql, &[]).await?;
        Ok(Draft {
            session,
            base: Revision(base),
            ids: Ids { last },
            notes: Vec::new(),
        })
    }

    pub(crate) async fn publish(&self, draft: Draft, author: &str) -> Result<Revision> {
        let (revision, mut session) = (draft.revision(), draft.session);
        let sql = "UPDATE store SET revision = $1, last_id = $2";
        session
            .execute(sql, &[revision.0.into(), draft.ids.last.into()])
            .await?;
        let sql = "INSERT INTO revisions VALUES ($1, $2, {now})";
        session
            .execute(sql, &[revision.0.into(), author.into()])
            .await?;
        audit::write(&mut session, author, Some(revision), &draft.notes).await?;
        session.end(self.database.dialect.commit_revision).await?;
        tracing::info!(%revision, author, changes = draft.notes.len(), "applied");
        advance(&self.latest, revision);
        Ok(revision)
    }
}

pub async fn head(session: &mut Session) -> Result<(Revision, Ids)> {
    let (revision, last) = session
        .row("SELECT revision, last_id FROM store", &[])
        .await?;
    Ok((Revision(revision), Ids { last }))
}

async fn relay(url: &str, notified: &Notify) -> sqlx::Result<()> {
    let mut listener = PgListener::connect(url).await?;
    listener.listen("databus").await?;
    loop {
        notified.notify_one();
        listener.try_recv().await?;
    }
}

fn advance(sender: &watch::Sender<Revision>, revision: Revision) {
    sender.send_if_modified(|known| {
        let is_newer = revision > *known;
        *known = revision.max(*known);
        is_newer
    });
}
