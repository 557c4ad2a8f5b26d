//! Uploads plugins' code, and serves their versions and logs.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use databus_model::{Digest, Key, Kind, Name, Plugin, PluginLog, PluginRef, Resource, Stored};
use databus_store::{Error, PluginVersion, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Problem, Receipt, Service, Shared,
    access::Caller,
    blocking,
    edits::{self, Options},
    request::{Named, Scope},
    resources,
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

pub async fn upload(
    State(service): Shared,
    Path(path): Path<InTeam>,
    code: Bytes,
) -> Result<Json<Upload>, Problem> {
    let digest = admit(&service, &path.team, code).await?;
    Ok(Json(Upload { digest }))
}

pub async fn push(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Path(InTeam { team }): Path<InTeam>,
    Query(options): Query<Options>,
    code: Bytes,
) -> Result<Receipt, Problem> {
    // Before compiling, which can take minutes.
    service.store.get(&Key::global(Kind::Team, &team)).await?;
    let plugin = Plugin {
        digest: Some(admit(&service, &team, code).await?),
        team,
        name: key.name,
        file: None,
    };
    edits::edit(
        &service,
        caller,
        options,
        vec![Resource::Plugin(plugin)],
        Vec::new(),
    )
    .await
}

pub async fn get(State(service): Shared, Named(key): Named) -> Result<Json<PluginView>, Problem> {
    let view = view(&service.store, service.store.get(&key).await?).await?;
    Ok(Json(view.ok_or_else(|| Error::NotFound(key.described()))?))
}

pub async fn list(
    State(service): Shared,
    Path(scope): Path<Scope>,
) -> Result<Json<Vec<PluginView>>, Problem> {
    let mut views = Vec::new();
    for stored in resources::of_team(&service.store, Kind::Plugin, scope.team.as_ref()).await? {
        views.extend(view(&service.store, stored).await?);
    }
    Ok(Json(views))
}

pub async fn delete(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(options): Query<Options>,
) -> Result<Receipt, Problem> {
    let Some(version) = options.version else {
        return edits::edit(&service, caller, options, Vec::new(), vec![key]).await;
    };
    let applied = service
        .store
        .delete_plugin_version(&key, version, &caller.name)
        .await?;
    Ok(edits::receipt(&service, applied, options.wait).await)
}

/// Oldest first.
pub async fn logs(
    State(service): Shared,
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
    logs.reverse();
    Ok(Json(logs))
}

async fn admit(service: &Arc<Service>, team: &Name, code: Bytes) -> Result<Digest, Problem> {
    let (host, admitted) = (service.host.clone(), code.clone());
    blocking(move || Ok(host.admit(&admitted)?)).await?;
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
