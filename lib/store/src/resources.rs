//! Reads resources: the present ones, what changed, and their history.

use std::collections::HashMap;

use databus_model::{
    Bindings, Changes, Key, Kind, Name, Packer, PluginRef, Resource, Revision, Stored,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Store, replays,
    revision::head,
    session::{Session, from_json, from_millis, from_text},
};

/// One entry of a resource's history.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub revision: Revision,
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
    /// Without its secrets. `None` where it was deleted.
    pub resource: Option<Resource>,
    /// For a rule, each step's plugin with the version that it pinned.
    pub plugins: Vec<PluginRef>,
    pub paused: bool,
}

/// `id, revision, document, bindings`.
type StoredRow = (i64, i64, String, String);

impl Store {
    /// One consistent read. From revision zero it is everything.
    pub async fn changes_since(&self, since: Revision) -> Result<Changes> {
        let session = self.database.reader().await?;
        let mut session = (session.begin(self.database.dialect.begin_long_read)).await?;
        let (revision, _) = head(&mut session).await?;
        let sql = "SELECT id, revision, document, bindings FROM resources
                   WHERE revision > $1 AND document IS NOT NULL";
        let mut packer = Packer::default();
        let take = |row| decode(row).map(|stored| packer.push(stored));
        session.each_row(sql, &[since.0.into()], take).await?;
        let sql = "SELECT key FROM resources WHERE revision > $1 AND document IS NULL AND $1 > 0";
        let deleted: Vec<(String,)> = session.rows(sql, &[since.0.into()]).await?;
        let replays = replays::running(&mut session).await?;
        session.commit().await?;
        Ok(Changes {
            revision,
            deleted: deleted
                .iter()
                .map(|(key,)| decode_key(key))
                .collect::<Result<_>>()?,
            replays: replays.into_iter().map(|record| record.replay).collect(),
            ..packer.finish()
        })
    }

    /// With its secrets, as are all [`Stored`] resources.
    pub async fn get(&self, key: &Key) -> Result<Stored> {
        load_one(&mut self.database.reader().await?, key).await
    }

    /// The resources of one kind, of one team or of all.
    pub async fn list(&self, kind: Kind, team: Option<&Name>) -> Result<Vec<Stored>> {
        self.page(kind, team, "", usize::MAX).await
    }

    /// The first of those that follow `after`, in the order of their `NAME` or `TEAM/NAME`.
    pub async fn page(
        &self,
        kind: Kind,
        team: Option<&Name>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Stored>> {
        let sql = "SELECT id, revision, document, bindings FROM resources
                   WHERE key > $1 AND key < $2 AND document IS NOT NULL ORDER BY key LIMIT $3";
        let [start, end] = key_range(kind, team);
        let start = start.max(format!("{}/{after}", kind.noun()));
        let arguments = [start.into(), end.into(), limit.into()];
        let rows = self.database.reader().await?.rows(sql, &arguments).await?;
        rows.into_iter().map(decode).collect()
    }

    /// The versions before a revision, newest first.
    pub async fn history(&self, key: &Key, before: Revision, limit: usize) -> Result<Vec<Version>> {
        let sql = "SELECT revision, author, at, document, bindings
                   FROM history JOIN revisions USING (revision)
                   WHERE key = $1 AND revision < $2 ORDER BY revision DESC LIMIT $3";
        let arguments = [encode_key(key).into(), before.0.into(), limit.into()];
        let rows = self.database.reader().await?.rows(sql, &arguments).await?;
        rows.into_iter().map(decode_version).collect()
    }
}

/// The encoded keys of a kind, or of one team's, lie strictly between these.
pub fn key_range(kind: Kind, team: Option<&Name>) -> [String; 2] {
    let team = team.map(|team| format!("/{team}")).unwrap_or_default();
    // `0` is the byte after `/`.
    ['/', '0'].map(|end| format!("{}{team}{end}", kind.noun()))
}

/// Those of `keys` that exist.
pub async fn load(session: &mut Session, keys: &[Key]) -> Result<HashMap<Key, Stored>> {
    let sql = "SELECT id, revision, document, bindings FROM resources
               WHERE key IN (SELECT value ->> 0 FROM {rows}) AND document IS NOT NULL";
    let rows = session.rows_for(sql, &key_rows(keys), &[]).await?;
    let keyed = |stored: Stored| (stored.resource.key(), stored);
    rows.into_iter().map(|row| decode(row).map(keyed)).collect()
}

pub async fn load_one(session: &mut Session, key: &Key) -> Result<Stored> {
    let mut found = load(session, std::slice::from_ref(key)).await?;
    found
        .remove(key)
        .ok_or_else(|| Error::NotFound(key.described()))
}

pub fn key_rows<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<[String; 1]> {
    keys.into_iter().map(|key| [encode_key(key)]).collect()
}

pub fn encode_key(key: &Key) -> String {
    format!("{}/{key}", key.kind.noun())
}

pub fn decode_key(text: &str) -> Result<Key> {
    let (noun, rest) = text.split_once('/').unwrap_or_default();
    let kind = Kind::ALL.into_iter().find(|kind| kind.noun() == noun);
    let kind = kind.ok_or_else(|| Error::Unreadable(serde::de::Error::custom(text)))?;
    Ok(match rest.split_once('/') {
        Some((team, name)) => Key::in_team(kind, &from_text(team)?, &from_text(name)?),
        None => Key::global(kind, &from_text(rest)?),
    })
}

fn decode((id, revision, document, bindings): StoredRow) -> Result<Stored> {
    Ok(Stored {
        id,
        revision: Revision(revision),
        resource: from_json(&document)?,
        bindings: from_json(&bindings)?,
    })
}

fn decode_version(row: (i64, String, i64, Option<String>, String)) -> Result<Version> {
    let (revision, author, at, document, bindings) = row;
    let resource: Option<Resource> = document.as_deref().map(from_json).transpose()?;
    let bindings: Bindings = from_json(&bindings)?;
    let plugins = resource.as_ref().map(|resource| bindings.plugins(resource));
    Ok(Version {
        revision: Revision(revision),
        author,
        at: from_millis(at),
        resource,
        plugins: plugins.unwrap_or_default(),
        paused: bindings.paused,
    })
}
