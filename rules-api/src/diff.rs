//! What applying documents would change, without secrets and without changing anything.

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use databus_model::{Key, PluginRef, Resource, Revision, Role, Stored};
use databus_store::{Edit, Plan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Shared, blocking, check,
    edits::read_documents,
    request::{Documents, Text},
    terms::Pruning,
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// What the documents were compared with. Pass it as `unchanged_since` when applying them.
    pub revision: Revision,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    #[serde(flatten)]
    pub key: Key,
    /// `None` if it would be created.
    pub before: Option<Resource>,
    /// `None` if it would be pruned.
    pub after: Option<Resource>,
    /// Changes that the documents do not show.
    pub notes: Vec<String>,
}

pub async fn compare(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Query(Pruning { prune }): Query<Pruning>,
    Text(body): Documents,
) -> Result<Json<Comparison>, Problem> {
    let put = read_documents(body).await?;
    for resource in &put {
        caller.require_for(Role::Viewer, &resource.key())?;
    }
    let edit = Edit {
        put,
        prune,
        by_a_team: !caller.operator,
        ..Edit::default()
    };
    let plan = service.store.sketch(edit).await?;
    let check_sinks = service.check_sinks;
    blocking(move || {
        check::documents(check_sinks, &plan)?;
        Ok(Json(comparison(&plan, &caller)))
    })
    .await
}

fn comparison(plan: &Plan, caller: &Caller) -> Comparison {
    let changed = plan.put().filter(|stored| plan.changes(stored));
    let changed = changed.filter_map(|after| change(plan, after, caller));
    let pruned = plan.deleted().map(|before| Difference {
        key: before.resource.key(),
        before: Some(shown(before)),
        after: None,
        notes: Vec::new(),
    });
    Comparison {
        revision: plan.base,
        differences: changed.chain(pruned).collect(),
    }
}

fn change(plan: &Plan, after: &Stored, caller: &Caller) -> Option<Difference> {
    let key = after.resource.key();
    let before = plan.before(&key);
    let mut difference = Difference {
        before: before.map(shown),
        after: Some(shown(after)),
        notes: before.map_or(Vec::new(), |before| moved_pins(before, after)),
        key,
    };
    let looks_the_same = difference.before == difference.after;
    if looks_the_same && shown(after) != after.resource {
        // An answer would let a viewer try guesses at it.
        caller.require_for(Role::Editor, &difference.key).ok()?;
        difference.notes.push("a secret changes".to_owned());
    }
    Some(difference)
}

fn moved_pins(before: &Stored, after: &Stored) -> Vec<String> {
    let [old, new] = [before, after].map(|rule| rule.bindings.plugins(&rule.resource));
    let moved = |(n, (old, new)): (usize, (&PluginRef, &PluginRef))| {
        (old != new).then(|| format!("steps[{n}] moves from {old} to {new}"))
    };
    old.iter().zip(&new).enumerate().filter_map(moved).collect()
}

fn shown(stored: &Stored) -> Resource {
    stored.resource.clone().redacted()
}
