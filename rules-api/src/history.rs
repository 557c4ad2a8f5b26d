//! The past: a resource's versions, going back to one, and the audit log.

use std::cmp::Reverse;

use axum::{
    Extension,
    extract::{Path, Query, State},
};
use databus_model::{Key, Resource, Revision};
use databus_store::{AuditEntry, Error, Precondition, Rollback, Store, Version};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Caller, Problem, Receipt, Shared, edits,
    page::{Page, PageRequest},
    request::{Named, Scope},
    resources::require_team,
    terms::Terms,
};

#[derive(Deserialize, JsonSchema)]
pub struct Goal {
    /// Put it back as it was at this revision. The default is before its last change.
    to: Option<Revision>,
}

pub async fn versions(
    State(service): Shared,
    Named(key): Named,
    Query(page): Query<PageRequest<Revision>>,
) -> Result<Page<Version>, Problem> {
    let before = page.after.unwrap_or(Revision::END);
    let versions = service
        .store
        .history(&key, before, page.limit.to_read())
        .await?;
    if versions.is_empty() && page.after.is_none() {
        return Err(Error::NotFound(key.described()).into());
    }
    Ok(Page::of(versions, page.limit, |version| version.revision))
}

pub async fn roll_back(
    State(service): Shared,
    Named(key): Named,
    Query(Goal { to }): Query<Goal>,
    mut terms: Terms,
) -> Result<Receipt, Problem> {
    let store = &service.store;
    let latest = version_before(store, &key, Revision::END).await?;
    let latest = latest.ok_or_else(|| Error::NotFound(key.described()))?;
    let goal = match to {
        Some(to) if to > store.revision().await? => {
            return Err(Problem::invalid(format!("there is no revision {to} yet")));
        }
        Some(to) => version_before(store, &key, Revision(to.0 + 1)).await?,
        None => previous(store, &key, &latest).await?,
    };
    let Some(Version {
        revision,
        resource: Some(resource),
        plugins,
        ..
    }) = goal
    else {
        let when = to.map_or("before its last change".to_owned(), |to| {
            format!("at revision {to}")
        });
        let detail = format!("{} did not exist {when}: see its history", key.described());
        return Err(Problem::invalid(detail));
    };
    if matches!(&resource, Resource::Value(named) if named.secret) {
        let detail = format!(
            "history keeps no secrets: apply the old {} again",
            key.described()
        );
        return Err(Problem::invalid(detail));
    }
    let warning = resource
        .clone()
        .restore_secrets(None)
        .err()
        .map(|field| format!("history keeps no secrets, so {field} stays as it is now"));
    terms.edit.put = vec![resource];
    terms.edit.rollback = Some(Rollback {
        to: revision,
        plugins,
    });
    let unchanged = Precondition::UnchangedSince(latest.revision);
    terms.edit.precondition.get_or_insert(unchanged);
    let mut receipt = edits::carry_out(&service, terms).await?;
    receipt.warnings.extend(warning);
    Ok(receipt)
}

pub async fn audit(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(scope): Path<Scope>,
    Query(page): Query<PageRequest<i64>>,
) -> Result<Page<AuditEntry>, Problem> {
    let logs = match &scope.team {
        Some(team) => require_team(&service.store, team)
            .await
            .map(|()| vec![Some(team)])?,
        None if caller.operator => vec![None],
        None => caller.teams.keys().map(Some).collect(),
    };
    let (before, mut entries) = (page.after.unwrap_or(i64::MAX), Vec::new());
    for team in logs {
        entries.extend(
            service
                .store
                .audit(team, before, page.limit.to_read())
                .await?,
        );
    }
    entries.sort_by_key(|entry| Reverse(entry.id));
    Ok(Page::of(entries, page.limit, |entry| entry.id))
}

/// The newest version that is not the same as `latest`, as those around a pause are.
async fn previous(store: &Store, key: &Key, latest: &Version) -> Result<Option<Version>, Error> {
    let mut revision = latest.revision;
    loop {
        match version_before(store, key, revision).await? {
            Some(older) if is_alike(&older, latest) => revision = older.revision,
            found => return Ok(found),
        }
    }
}

/// Versions that differ only in a secret look the same, and count as different.
fn is_alike(older: &Version, latest: &Version) -> bool {
    let is_rule = matches!(latest.resource, Some(Resource::Rule(_)));
    is_rule && older.resource == latest.resource && older.plugins == latest.plugins
}

async fn version_before(store: &Store, key: &Key, end: Revision) -> Result<Option<Version>, Error> {
    Ok(store.history(key, end, 1).await?.pop())
}
