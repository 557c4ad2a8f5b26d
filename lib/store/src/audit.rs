//! Who did what, and when. Entries are written with what they record, and never removed.

use databus_model::{Key, Name, Revision};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Result, Store,
    session::{Session, from_millis, from_text},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
    pub author: String,
    /// `None` for tokens, which make no revision.
    pub revision: Option<Revision>,
    /// `None` for sources and destinations.
    pub team: Option<Name>,
    pub action: Action,
    /// Such as `rule growth/signups`.
    pub subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Changed,
    Deleted,
    RolledBack,
    Paused,
    Resumed,
    Started,
    Cancelled,
    Revoked,
}

/// An entry that is yet to be written: its team, action and subject.
#[derive(Serialize)]
pub struct Note(pub Option<Name>, pub Action, pub String);

impl Note {
    pub fn about(key: &Key, action: Action, subject: String) -> Self {
        Self(key.owner().cloned(), action, subject)
    }
}

impl Store {
    /// One team's entries, or all, whose ids are under `before`. Newest first.
    pub async fn audit(
        &self,
        team: Option<&Name>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        let mut arguments = vec![before.into(), limit.into()];
        arguments.extend(team.map(|team| (**team).into()));
        let sql = match team {
            Some(_) => "SELECT * FROM audit WHERE team = $3 AND id < $1 ORDER BY id DESC LIMIT $2",
            None => "SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
        };
        let rows = self.database.reader().await?.rows(sql, &arguments).await?;
        rows.into_iter().map(decode).collect()
    }
}

pub async fn write(
    session: &mut Session,
    author: &str,
    revision: Option<Revision>,
    notes: &[Note],
) -> Result<()> {
    let sql = "INSERT INTO audit (at, author, revision, team, action, subject)
               SELECT {now}, $2, NULLIF($3, 0), value ->> 0, value ->> 1, value ->> 2 FROM {rows}";
    let arguments = [author.into(), revision.unwrap_or_default().0.into()];
    session.execute_for(sql, notes, &arguments).await
}

type Row = (
    i64,
    i64,
    String,
    Option<i64>,
    Option<String>,
    String,
    String,
);

fn decode((id, at, author, revision, team, action, subject): Row) -> Result<AuditEntry> {
    Ok(AuditEntry {
        id,
        at: from_millis(at),
        author,
        revision: revision.map(Revision),
        team: team.as_deref().map(from_text).transpose()?,
        action: from_text(&action)?,
        subject,
    })
}
