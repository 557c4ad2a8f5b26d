//! Carries out a plan under the store's lock, and says what it did.

pub mod quotas;
pub mod write;

use std::collections::{BTreeSet, HashMap, HashSet};

use databus_model::{Key, Kind, LaneId, Name, Revision, Stored};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Error, Plan, Result, Store,
    audit::Note,
    checkpoints, files, plugins, replays, reports,
    resources::{key_rows, load_one},
    revision::Draft,
    session::{Session, from_text},
};

/// What an edit did, and what to watch to see it take effect.
#[derive(Debug)]
pub struct Applied {
    /// The store's revision afterwards. It is no new one if nothing changed.
    pub revision: Revision,
    /// In the order of the edit.
    pub changes: Vec<Change>,
    /// The sources that the edit names, and those of the rules that it names or that use it.
    pub sources: BTreeSet<Name>,
    /// The lanes of the rules that it puts, or whose values it changes.
    pub lanes: HashMap<LaneId, Key>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    #[serde(flatten)]
    pub key: Key,
    pub outcome: Outcome,
    /// The version that a plugin's code has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// How many events a changed rule is behind. Its new version will route them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backlog: Option<i64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Created,
    Changed,
    Unchanged,
    Deleted,
}

impl Store {
    /// Fails with [`Error::Stale`] if something that the plan uses has changed since it was made.
    pub async fn commit(&self, mut plan: Plan) -> Result<Applied> {
        let mut draft = self.draft().await?;
        if draft.base != plan.base {
            let (checked, unindexed) = (plan.used, plan.unindexed);
            plan = Plan::read(&mut draft.session, plan.edit, draft.base, draft.ids)
                .await?
                .work_out()?;
            plan.unindexed = unindexed;
            let is_as_checked = |(key, used): (&Key, &Stored)| {
                checked
                    .get(key)
                    .is_some_and(|checked| checked.revision == used.revision)
            };
            if !plan.used.iter().all(is_as_checked) {
                return Err(Error::Stale);
            }
        }
        draft.ids = plan.ids;
        let changed: Vec<&Stored> = plan.put().filter(|stored| plan.changes(stored)).collect();
        let deleted: Vec<&Stored> = plan.deleted().collect();

        let backlogs = retire_lanes(&mut draft.session, &plan).await?;
        write::put(&mut draft, &changed).await?;
        write::delete(&mut draft, &deleted).await?;
        plugins::add_versions(&mut draft, &plan).await?;
        quotas::enforce(&mut draft.session, &plan).await?;
        let sources = touched_sources(&mut draft.session, &plan).await?;

        let changes = changes(&plan, &backlogs);
        draft.notes = changes
            .iter()
            .filter_map(|change| change.note(&plan))
            .collect();
        let is_change = !draft.notes.is_empty() && !plan.edit.dry_run;
        Ok(Applied {
            revision: self.conclude(draft, is_change, &plan.edit.author).await?,
            changes,
            sources,
            lanes: plan.rules().flat_map(lanes_of).collect(),
        })
    }

    /// A paused rule stays paused through edits.
    pub async fn set_paused(&self, rule: &Key, paused: bool, author: &str) -> Result<Applied> {
        let mut draft = self.draft().await?;
        let mut stored = load_one(&mut draft.session, rule).await?;
        let is_change = stored.bindings.paused != paused;
        if is_change {
            stored.bindings.paused = paused;
            write::put(&mut draft, &[&stored]).await?;
            let action = if paused {
                Action::Paused
            } else {
                Action::Resumed
            };
            draft
                .notes
                .push(Note::about(rule, action, rule.described()));
        }
        let outcome = if is_change {
            Outcome::Changed
        } else {
            Outcome::Unchanged
        };
        Ok(Applied {
            revision: self.conclude(draft, is_change, author).await?,
            changes: vec![Change::new(rule.clone(), outcome)],
            sources: stored
                .rule()
                .map(|rule| rule.source.clone())
                .into_iter()
                .collect(),
            lanes: lanes_of(&stored).collect(),
        })
    }

    pub(crate) async fn conclude(
        &self,
        draft: Draft,
        is_change: bool,
        author: &str,
    ) -> Result<Revision> {
        if is_change {
            return self.publish(draft, author).await;
        }
        draft.session.end("ROLLBACK").await?;
        Ok(draft.base)
    }
}

impl Applied {
    pub fn deletes_source(&self, source: &Name) -> bool {
        let key = Key::global(Kind::Source, source);
        let mut changes = self.changes.iter();
        changes.any(|change| change.outcome == Outcome::Deleted && change.key == key)
    }
}

impl Change {
    pub(crate) fn new(key: Key, outcome: Outcome) -> Self {
        Self {
            key,
            outcome,
            version: None,
            backlog: None,
        }
    }

    /// With its kind, and a plugin with its version.
    pub fn described(&self) -> String {
        let version = self.version.map(|version| format!("@{version}"));
        self.key.described() + &version.unwrap_or_default()
    }

    fn note(&self, plan: &Plan) -> Option<Note> {
        let subject = self.described();
        let (action, subject) = match (self.outcome, &plan.edit.rollback) {
            (Outcome::Unchanged, _) => return None,
            (_, Some(rollback)) => (
                Action::RolledBack,
                format!("{subject} to revision {}", rollback.to),
            ),
            (Outcome::Created, _) => (Action::Created, subject),
            (Outcome::Changed, _) => (Action::Changed, subject),
            (Outcome::Deleted, _) => (Action::Deleted, subject),
        };
        Some(Note::about(&self.key, action, subject))
    }
}

/// Refuses to drop a backlog unasked, and cancels the replays of the lanes that go.
/// Returns the backlog of each lane that is behind, on the sources of the rules that change.
async fn retire_lanes(session: &mut Session, plan: &Plan) -> Result<HashMap<LaneId, i64>> {
    let mut sources = HashSet::new();
    let (mut removed, mut moved) = (HashMap::new(), Vec::new());
    for (key, old) in &plan.before {
        let new = plan.after.get(key);
        let Some(rule) = old
            .rule()
            .filter(|_| new.is_none_or(|new| plan.changes(new)))
        else {
            continue;
        };
        sources.insert(Key::global(Kind::Source, &rule.source));
        for (destination, lane) in &old.bindings.lanes {
            removed.insert(*lane, (key, destination));
        }
        for (destination, lane) in new.iter().flat_map(|new| &new.bindings.lanes) {
            let before = removed.remove(lane);
            moved.extend(before.filter(|(_, old)| *old != destination).map(|_| *lane));
        }
    }
    let mut backlogs = checkpoints::backlogs(session, &key_rows(&sources)).await?;
    if !removed.is_empty() {
        let paced = reports::paced_backlogs(session).await?;
        for (&lane, &(key, _)) in &removed {
            let rule = plan.before[key].rule();
            if let Some(events) = rule.and_then(|rule| paced.get(&rule.source)) {
                *backlogs.entry(lane).or_default() += events;
            }
        }
    }
    let behind = backlogs
        .iter()
        .filter_map(|(lane, events)| Some((removed.get(lane)?, events)));
    if let Some(((rule, destination), events)) = behind.min()
        && !plan.edit.discard_backlog
    {
        return Err(Error::Conflict(format!(
            "rule {rule} is {events} events behind on destination {destination}, and this would \
             drop them: let it catch up, pause it if they wait in open files, or pass --discard-backlog"
        )));
    }
    if !removed.is_empty() {
        replays::cancel_for(session, &removed.into_keys().collect()).await?;
    }
    if !moved.is_empty() {
        files::replace::cancel_for(session, &moved).await?;
    }
    let edited = plan.before.values().collect();
    files::without_open_files(session, edited, backlogs).await
}

async fn touched_sources(session: &mut Session, plan: &Plan) -> Result<BTreeSet<Name>> {
    let mut sources = BTreeSet::new();
    let mut shared = HashSet::new();
    for (key, stored) in plan.before.iter().chain(&plan.after) {
        match key.kind {
            Kind::Team => {}
            Kind::Source => _ = sources.insert(key.name.clone()),
            Kind::Rule => sources.extend(stored.rule().map(|rule| rule.source.clone())),
            Kind::Destination | Kind::Plugin | Kind::Value => _ = shared.insert(key),
        }
    }
    let sql = "SELECT DISTINCT source FROM uses WHERE used IN (SELECT value ->> 0 FROM {rows})";
    for (source,) in session
        .rows_for::<(String,)>(sql, &key_rows(shared), &[])
        .await?
    {
        sources.insert(from_text(&source)?);
    }
    Ok(sources)
}

fn changes(plan: &Plan, backlogs: &HashMap<LaneId, i64>) -> Vec<Change> {
    let put = plan.put().map(|stored| {
        let key = stored.resource.key();
        let outcome = match (plan.changes(stored), plan.before.contains_key(&key)) {
            (false, _) => Outcome::Unchanged,
            (true, false) => Outcome::Created,
            (true, true) => Outcome::Changed,
        };
        let behind = stored
            .bindings
            .lanes
            .values()
            .filter_map(|lane| backlogs.get(lane));
        Change {
            version: plan.current_pin(&key).map(|pin| pin.version),
            backlog: behind
                .max()
                .copied()
                .filter(|_| outcome == Outcome::Changed),
            key,
            outcome,
        }
    });
    let deleted = plan.deleted.iter();
    put.chain(deleted.map(|key| Change::new(key.clone(), Outcome::Deleted)))
        .collect()
}

fn lanes_of(stored: &Stored) -> impl Iterator<Item = (LaneId, Key)> {
    let lanes = stored.bindings.lanes.values();
    lanes.map(|lane| (*lane, stored.resource.key()))
}
