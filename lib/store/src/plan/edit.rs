//! What a caller asks the store to change, and on which terms.

use std::collections::{BTreeSet, HashMap, HashSet};

use databus_model::{Key, Kind, PluginRef, Resource, Revision};

use super::references;
use crate::{
    Error, Result,
    resources::{decode_key, encode_key, key_range, key_rows},
    session::Session,
};

/// Documents to apply and resources to delete, all or none. A key appears at most once.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub author: String,
    /// A team is not told whether a source or a destination that it is not granted exists.
    pub by_a_team: bool,
    pub put: Vec<Resource>,
    pub delete: Vec<Key>,
    /// Also deletes the other rules of each team that owns something among `put`. Its other
    /// plugins and values, which history cannot bring back, go only if `put` has one of that kind
    /// for the team, and does not use them.
    pub prune: bool,
    /// Allows removing a lane that is behind.
    pub discard_backlog: bool,
    /// Goes through every step of the commit, and then undoes it.
    pub dry_run: bool,
    pub precondition: Option<Precondition>,
    pub rollback: Option<Rollback>,
}

/// Must hold for each resource that an edit puts or deletes.
#[derive(Clone, Debug)]
pub enum Precondition {
    Exists,
    Absent,
    /// It exists, and one of these revisions last changed it.
    At(Vec<Revision>),
    /// No later revision has created, changed or deleted it.
    UnchangedSince(Revision),
}

/// The edit puts one resource back as it was.
#[derive(Clone, Debug)]
pub struct Rollback {
    pub to: Revision,
    /// What a rule's steps pinned then.
    pub plugins: Vec<PluginRef>,
}

impl Edit {
    /// All that it deletes, by name or by pruning.
    pub(super) async fn deletions(&self, session: &mut Session) -> Result<Vec<Key>> {
        let mut deleted = self.delete.clone();
        if !self.prune {
            return Ok(deleted);
        }
        let mut spared: HashSet<Key> = self.put.iter().map(Resource::key).collect();
        let owned = spared
            .iter()
            .filter_map(|key| Some((key.team.clone()?, key.kind)));
        let groups = owned.flat_map(|(team, kind)| [(team.clone(), Kind::Rule), (team, kind)]);
        let groups: BTreeSet<_> = groups.collect();
        spared.extend(self.put.iter().flat_map(references).map(|used| used.key));
        spared.extend(self.delete.iter().cloned());
        let sql = "SELECT key FROM resources
                   WHERE key > $1 AND key < $2 AND document IS NOT NULL ORDER BY key";
        for (team, kind) in groups {
            let range = key_range(kind, Some(&team)).map(Into::into);
            for (key,) in session.rows::<(String,)>(sql, &range).await? {
                deleted.extend(Some(decode_key(&key)?).filter(|key| !spared.contains(key)));
            }
        }
        Ok(deleted)
    }
}

impl Precondition {
    pub(super) async fn check(&self, session: &mut Session, keys: &[Key]) -> Result<()> {
        let sql = "SELECT key, revision, author, CAST(document IS NOT NULL AS INTEGER)
                   FROM resources JOIN revisions USING (revision)
                   WHERE key IN (SELECT value ->> 0 FROM {rows})";
        let rows: Vec<(String, i64, String, i64)> =
            session.rows_for(sql, &key_rows(keys), &[]).await?;
        let rows: HashMap<_, _> = rows.iter().map(|row| (&row.0, row)).collect();
        for key in keys {
            let row = rows.get(&encode_key(key));
            let last = Revision(row.map_or(0, |(_, revision, ..)| *revision));
            let exists = row.is_some_and(|(.., exists)| *exists == 1);
            if self.holds(last, exists) {
                continue;
            }
            let state = match row {
                Some((_, _, author, _)) => {
                    let verb = if exists { "stored" } else { "deleted" };
                    format!("was {verb} by {author} in revision {last}")
                }
                None => "does not exist".to_owned(),
            };
            return Err(Error::Outdated(format!(
                "{} {state}, which this change does not expect: read it again, and redo the change",
                key.described()
            )));
        }
        Ok(())
    }

    fn holds(&self, last_change: Revision, exists: bool) -> bool {
        match self {
            Self::Exists => exists,
            Self::Absent => !exists,
            Self::At(revisions) => exists && revisions.contains(&last_change),
            Self::UnchangedSince(revision) => last_change <= *revision,
        }
    }
}
