//! Uploads plugins' code, and serves their versions and logs.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use databus_model::{
    Digest, Key, Kind, Name, Plugin, PluginLog, PluginRef, Quota, Resource, Stored,
};
use databus_store::{Error, PluginVersion, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Receipt, Service, Shared, blocking, edits,
    page::{After, Page, PageRequest},
    request::{Named, Scope},
    resources::{self, Tagged},
    terms::Terms,
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginView {
    pub team: Name,
    pub name: Name,
    /// The one uploaded last, which a new rule gets unless it names another.
    pub version: u32,
    pub digest: Digest,
    /// Oldest first.
    pub versions: Vec<PluginVersion>,
}

/// Code that was admitted, for a Plugin document to name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub digest: Digest,
}

#[derive(Deserialize, JsonSchema)]
pub struct InTeam {
    team: Name,
}

#[derive(Deserialize, JsonSchema)]
pub struct LoggedBy {
    team: Name,
    /// In a path, `builtin/NAME` is written `builtin%2FNAME`.
    name: PluginRef,
}

#[derive(Deserialize, JsonSchema)]
pub struct OneVersion {
    /// Delete only this version.
    version: Option<u32>,
}

pub async fn upload(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(InTeam { team }): Path<InTeam>,
    code: Bytes,
) -> Result<Json<Upload>, Problem> {
    // The operator's apply may yet create the team, or raise its quota.
    if !caller.operator {
        check_size(&service.store, &team, &code).await?;
    }
    let digest = admit(&service, &team, code).await?;
    Ok(Json(Upload { digest }))
}

pub async fn push(
    State(service): Shared,
    Named(key): Named,
    Path(InTeam { team }): Path<InTeam>,
    mut terms: Terms,
    code: Bytes,
) -> Result<Receipt, Problem> {
    check_size(&service.store, &team, &code).await?;
    terms.edit.put = vec![Resource::Plugin(Plugin {
        digest: Some(admit(&service, &team, code).await?),
        team,
        name: key.name,
        file: None,
    })];
    edits::carry_out(&service, terms).await
}

pub async fn get(State(service): Shared, Named(key): Named) -> Result<Tagged<PluginView>, Problem> {
    let stored = service.store.get(&key).await?;
    let (revision, view) = (stored.revision, view(&service.store, stored).await?);
    let view = view.ok_or_else(|| Error::NotFound(key.described()))?;
    Ok(Tagged(revision, view))
}

pub async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(scope): Path<Scope>,
    Query(page): Query<PageRequest<After>>,
) -> Result<Page<PluginView>, Problem> {
    let (store, team) = (&service.store, scope.team.as_ref());
    let (after, limit) = (page.after.unwrap_or_default().0, page.limit);
    let found = resources::visible(store, &caller, Kind::Plugin, team, &after, limit.to_read());
    let found = Page::of(found.await?, limit, |stored| stored.resource.key());
    let (mut entries, next) = (Vec::new(), found.next);
    for stored in found.entries {
        entries.extend(view(store, stored).await?);
    }
    Ok(Page { entries, next })
}

pub async fn delete(
    State(service): Shared,
    Named(key): Named,
    Query(OneVersion { version }): Query<OneVersion>,
    terms: Terms,
) -> Result<Receipt, Problem> {
    let Some(version) = version else {
        return edits::delete(State(service), Named(key), terms).await;
    };
    let Terms { caller, wait, edit } = terms;
    if edit.dry_run || edit.precondition.is_some() {
        let detail = "one version cannot be deleted as a dry run, or with a precondition";
        return Err(Problem::invalid(detail));
    }
    let applied = service
        .store
        .delete_plugin_version(&key, version, &caller.name);
    Ok(edits::receipt(&service, &caller, applied.await?, wait).await)
}

/// Oldest first.
pub async fn logs(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(path): Path<LoggedBy>,
) -> Result<Json<Vec<PluginLog>>, Problem> {
    let (owner, wanted) = match &path.name {
        PluginRef::Builtin(_) => (Key::global(Kind::Team, &path.team), None),
        PluginRef::Team { name, version } => {
            (Key::in_team(Kind::Plugin, &path.team, name), *version)
        }
    };
    service.store.get(&owner).await?;
    let plugin = path.name.to_string();
    let mut logs = service.store.plugin_logs(&path.team, &plugin).await?;
    logs.retain(|log| wanted.is_none() || log.plugin == plugin);
    if !caller.operator {
        keep_granted(&service.store, &path.team, &mut logs).await?;
    }
    logs.reverse();
    Ok(Json(logs))
}

/// A line may quote an event, so a team sees it only while its rule may read the source.
async fn keep_granted(store: &Store, team: &Name, logs: &mut Vec<PluginLog>) -> Result<(), Error> {
    for rule in BTreeSet::from_iter(logs.iter().map(|log| log.rule.clone())) {
        match resources::source_of(store, &Key::in_team(Kind::Rule, team, &rule)).await {
            Ok(source) if source.grant(team).is_some() => {}
            Ok(_) | Err(Error::NotFound(_)) => logs.retain(|log| log.rule != rule),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Before compiling, which can take minutes. The store checks again when the plugin is applied.
async fn check_size(store: &Store, team: &Name, code: &[u8]) -> Result<(), Problem> {
    match store.get(&Key::global(Kind::Team, team)).await?.resource {
        Resource::Team(team) => team.check_quota(Quota::PluginBytes, code.len()),
        _ => Ok(()),
    }
    .map_err(Problem::invalid)
}

async fn admit(service: &Arc<Service>, team: &Name, code: Bytes) -> Result<Digest, Problem> {
    let (host, owner, admitted) = (service.host.clone(), team.clone(), code.clone());
    blocking(move || Ok(host.admit_for(&owner, &admitted)?)).await?;
    Ok(service.store.upload_code(team, &code).await?)
}

/// `None` if it was deleted meanwhile.
async fn view(store: &Store, stored: Stored) -> Result<Option<PluginView>, Error> {
    let versions = store.plugin_versions(&stored.resource.key()).await?;
    let Resource::Plugin(plugin) = stored.resource else {
        return Ok(None);
    };
    let current = versions
        .iter()
        .find(|each| Some(&each.digest) == plugin.digest.as_ref());
    let current = current.map(|current| (current.version, current.digest.clone()));
    Ok(current.map(|(version, digest)| PluginView {
        team: plugin.team,
        name: plugin.name,
        version,
        digest,
        versions,
    }))
}
