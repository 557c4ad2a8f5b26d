//! Works out what an edit would do, reading only what it names and what that uses.

mod bind;
mod edit;
mod references;

use std::collections::{HashMap, HashSet};

use databus_model::{Bindings, Key, Kind, REDACTED, Resource, Revision, Stored};

use crate::{
    Error, Result, Store,
    plugins::{self, Catalogue},
    resources::{decode_key, key_rows, load},
    revision::{Ids, head},
    session::{Session, to_json},
};
pub use edit::{Edit, Precondition, Rollback};
pub use references::references;

/// An edit whose references hold. The caller checks the rest, which may take long and so must not
/// hold the store's lock, and then passes it to [`Store::commit`].
pub struct Plan {
    pub(crate) edit: Edit,
    /// The revision that it was made at.
    pub base: Revision,
    pub(crate) ids: Ids,
    pub(crate) deleted: Vec<Key>,
    /// Each resource that the edit puts or deletes, as it is now.
    pub(crate) before: HashMap<Key, Stored>,
    /// Each that it puts, as it will be. An unchanged one keeps its revision.
    pub(crate) after: HashMap<Key, Stored>,
    /// The rules outside the edit that use a value that it changes.
    pub(crate) dependants: HashMap<Key, Stored>,
    /// What all those use, outside the edit.
    pub(crate) used: HashMap<Key, Stored>,
    pub(crate) plugins: Catalogue,
    /// For the caller to fill in: the rules that it puts whose condition the index cannot use.
    pub unindexed: HashSet<Key>,
}

impl Store {
    pub async fn plan(&self, edit: Edit) -> Result<Plan> {
        plugins::require_code(&mut self.database.reader().await?, &edit.put).await?;
        self.sketch(edit).await
    }

    /// A plan to look at. Its plugins' code need not have been uploaded.
    pub async fn sketch(&self, edit: Edit) -> Result<Plan> {
        let mut session = self.snapshot().await?;
        let (base, ids) = head(&mut session).await?;
        let plan = Plan::read(&mut session, edit, base, ids).await?;
        session.commit().await?;
        plan.work_out()
    }
}

impl Plan {
    /// The rules to check: those of the edit in its order, then those whose values it changes.
    pub fn rules(&self) -> impl Iterator<Item = &Stored> {
        let rules = self.put().chain(self.dependants.values());
        rules.filter(|stored| matches!(stored.resource, Resource::Rule(_)))
    }

    /// A resource that the edit puts or that its rules use, as it will be.
    pub fn resource(&self, key: &Key) -> Option<&Stored> {
        self.after.get(key).or_else(|| self.used.get(key))
    }

    /// What the edit puts, in its order.
    pub fn put(&self) -> impl Iterator<Item = &Stored> {
        let put = self.edit.put.iter();
        put.map(|resource| &self.after[&resource.key()])
    }

    /// What the edit deletes, as it is now.
    pub fn deleted(&self) -> impl Iterator<Item = &Stored> {
        self.deleted.iter().map(|key| &self.before[key])
    }

    /// A resource that the edit puts or deletes, as it is now.
    pub fn before(&self, key: &Key) -> Option<&Stored> {
        self.before.get(key)
    }

    /// Whether the edit creates or changes this resource.
    pub fn changes(&self, stored: &Stored) -> bool {
        stored.revision > self.base
    }

    /// Reads all that [`Plan::work_out`] needs.
    pub(crate) async fn read(
        session: &mut Session,
        edit: Edit,
        base: Revision,
        ids: Ids,
    ) -> Result<Self> {
        let mut named: Vec<Key> = edit.put.iter().map(Resource::key).collect();
        let deleted = edit.deletions(session).await?;
        named.extend_from_slice(&deleted);
        let before = load(session, &named).await?;
        if let Some(missing) = edit.delete.iter().find(|key| !before.contains_key(key)) {
            return Err(Error::NotFound(missing.described()));
        }
        if let Some(precondition) = &edit.precondition {
            precondition.check(session, &named).await?;
        }
        let named: HashSet<Key> = named.into_iter().collect();
        let mut plan = Self {
            base,
            ids,
            deleted,
            before,
            after: HashMap::new(),
            dependants: HashMap::new(),
            used: HashMap::new(),
            plugins: Catalogue::default(),
            unindexed: HashSet::new(),
            edit,
        };

        plan.dependants = plan.load_dependants(session, &named).await?;
        let wanted = plan.wanted();
        let outside: Vec<Key> = wanted.difference(&named).cloned().collect();
        plan.used = load(session, &outside).await?;
        let plugins = wanted.union(&named).filter(|key| key.kind == Kind::Plugin);
        let plugins: Vec<Key> = plugins.cloned().collect();
        plan.plugins = Catalogue::load(session, &plugins).await?;
        Ok(plan)
    }

    pub(crate) fn work_out(mut self) -> Result<Self> {
        // A kind refers only to earlier ones, so each finds what it uses already in place.
        let mut put = self.edit.put.clone();
        put.sort_by_key(|resource| resource.key().kind);
        for resource in put {
            self.place(resource)?;
        }
        Ok(self)
    }

    async fn load_dependants(
        &self,
        session: &mut Session,
        named: &HashSet<Key>,
    ) -> Result<HashMap<Key, Stored>> {
        let changed_value = |resource: &Resource| {
            let key = resource.key();
            let old = self.before.get(&key).filter(|_| key.kind == Kind::Value)?;
            (to_json(&old.resource) != to_json(resource)).then_some(key)
        };
        let values: Vec<Key> = self.edit.put.iter().filter_map(changed_value).collect();
        let sql =
            "SELECT DISTINCT used_by FROM uses WHERE used IN (SELECT value ->> 0 FROM {rows})";
        let users: Vec<(String,)> = session.rows_for(sql, &key_rows(&values), &[]).await?;
        let users = users.iter().map(|(key,)| decode_key(key));
        let mut users = users.collect::<Result<Vec<_>>>()?;
        users.retain(|key| !named.contains(key));
        load(session, &users).await
    }

    fn wanted(&self) -> HashSet<Key> {
        let dependants = self.dependants.values().map(|stored| &stored.resource);
        let users = self.edit.put.iter().chain(dependants);
        users
            .flat_map(references)
            .map(|reference| reference.key)
            .collect()
    }

    fn place(&mut self, mut resource: Resource) -> Result<()> {
        let key = resource.key();
        self.check_references(&resource)?;
        let old = self.before.get(&key);
        resource
            .restore_secrets(old.map(|old| &old.resource))
            .map_err(|field| {
                let message = format!(
                    "{REDACTED} stands for a stored secret, and none fits here: write the real one"
                );
                Error::invalid(&key, field, message)
            })?;
        let bindings = match &mut resource {
            Resource::Rule(rule) => Bindings {
                pins: self.pins(rule, old)?,
                lanes: bind::lanes(rule, old, &mut self.ids),
                paused: old.is_some_and(|old| old.bindings.paused),
            },
            Resource::Plugin(plugin) => {
                plugin.file = None;
                self.plugins.add(&key, plugin);
                Bindings::default()
            }
            _ => Bindings::default(),
        };
        // Compared as text, since the order of a configuration's fields can matter.
        let is_same = |old: &&Stored| {
            old.bindings == bindings && to_json(&old.resource) == to_json(&resource)
        };
        let stored = Stored {
            id: old.map_or_else(|| self.ids.take(), |old| old.id),
            revision: old
                .filter(is_same)
                .map_or(Revision(self.base.0 + 1), |old| old.revision),
            resource,
            bindings,
        };
        self.after.insert(key, stored);
        Ok(())
    }
}
