//! Reads resources, as documents that hold no secrets and nothing of other teams'.

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use databus_model::{Key, Kind, Name, Resource, Revision, Stored};
use databus_store::{Error, Store};
use serde::Serialize;

use crate::{
    Caller, Problem, Shared,
    page::{After, Page, PageRequest},
    request::{Named, Scope},
};

/// A resource, with the revision that last changed it as its `ETag`.
pub struct Tagged<T>(pub Revision, pub T);

pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
) -> Result<Tagged<Resource>, Problem> {
    let stored = service.store.get(&key).await?;
    let seen = caller.view(stored.resource);
    let seen = seen.ok_or_else(|| Error::NotFound(key.described()))?;
    Ok(Tagged(stored.revision, seen))
}

pub async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Extension(kind): Extension<Kind>,
    Path(scope): Path<Scope>,
    Query(page): Query<PageRequest<After>>,
) -> Result<Page<Resource>, Problem> {
    let (team, after) = (scope.team.as_ref(), page.after.unwrap_or_default().0);
    let found = visible(
        &service.store,
        &caller,
        kind,
        team,
        &after,
        page.limit.to_read(),
    )
    .await?;
    let documents = found.into_iter().map(|stored| stored.resource);
    Ok(Page::of(documents.collect(), page.limit, Resource::key))
}

/// The first `limit` resources behind `after`, as the caller may see them: one team's, or all.
pub async fn visible(
    store: &Store,
    caller: &Caller,
    kind: Kind,
    team: Option<&Name>,
    after: &str,
    limit: usize,
) -> Result<Vec<Stored>, Error> {
    let mut found = Vec::new();
    if let Some(team) = team {
        require_team(store, team).await?;
    }
    if team.is_some() || caller.operator {
        found = store.page(kind, team, after, limit).await?;
    } else if kind.belongs_to_a_team() {
        let mut teams = Vec::from_iter(caller.teams.keys());
        teams.sort_by_key(|team| format!("{team}/"));
        for team in teams {
            found.extend(
                store
                    .page(kind, Some(team), after, limit - found.len())
                    .await?,
            );
        }
    } else {
        found = store.page(kind, None, after, usize::MAX).await?;
    }
    let seen = found.into_iter().filter_map(|stored| {
        let resource = caller.view(stored.resource)?;
        Some(Stored { resource, ..stored })
    });
    Ok(seen.take(limit).collect())
}

/// A misspelt team is an error, not an empty list.
pub async fn require_team(store: &Store, team: &Name) -> Result<(), Error> {
    store.get(&Key::global(Kind::Team, team)).await.map(drop)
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

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        let tag = [(header::ETAG, format!("\"{}\"", self.0))];
        (tag, Json(self.1)).into_response()
    }
}
