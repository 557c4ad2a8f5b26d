//! Reads resources, as documents that can be applied again and hold no secrets.

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use databus_model::{Key, Kind, Name, Resource, Stored};
use databus_store::{Error, Store, Version};

use crate::{
    Problem, Shared,
    request::{Named, Scope},
};

pub async fn get(State(service): Shared, Named(key): Named) -> Result<Json<Resource>, Problem> {
    Ok(Json(service.store.get(&key).await?.resource.redacted()))
}

pub async fn list(
    State(service): Shared,
    Extension(kind): Extension<Kind>,
    Path(scope): Path<Scope>,
) -> Result<Json<Vec<Resource>>, Problem> {
    let listed = of_team(&service.store, kind, scope.team.as_ref()).await?;
    Ok(Json(
        listed
            .into_iter()
            .map(|stored| stored.resource.redacted())
            .collect(),
    ))
}

pub async fn history(
    State(service): Shared,
    Named(key): Named,
) -> Result<Json<Vec<Version>>, Problem> {
    let versions = service.store.history(&key).await?;
    if versions.is_empty() {
        return Err(Error::NotFound(key.described()).into());
    }
    Ok(Json(versions))
}

/// A misspelt team is an error, not an empty list.
pub async fn of_team(store: &Store, kind: Kind, team: Option<&Name>) -> Result<Vec<Stored>, Error> {
    if let Some(team) = team {
        store.get(&Key::global(Kind::Team, team)).await?;
    }
    store.list(kind, team).await
}

/// The source that `key` names, or that the rule which it names reads.
pub async fn source_of(store: &Store, key: &Key) -> Result<databus_model::Source, Error> {
    let mut key = key.clone();
    loop {
        key = match store.get(&key).await?.resource {
            Resource::Source(source) => return Ok(source),
            Resource::Rule(rule) => Key::global(Kind::Source, &rule.source),
            _ => return Err(Error::NotFound(format!("the source of {key}"))),
        }
    }
}
