//! Takes events over HTTP, and answers once Kafka has them. It keeps nothing but connections.

mod batch;
mod body;
pub mod cors;
mod entrance;
mod linger;
mod pump;
mod split;
mod terms;

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use databus_metrics::EVENTS_INGESTED;
use databus_model::{Key, Kind, Name, Resource, SourceGrant};
use databus_store::{Error, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{batch::Batch, entrance::Entrance, terms::Terms};
pub use self::{
    body::{MAX_BODY, Posted},
    entrance::Entrances,
    linger::linger,
    split::MAX_EVENTS,
    terms::{IngestOptions, OnInvalid, check},
};
use crate::{Caller, Problem, Shared, blocking};

/// What a write-only token stands for.
#[derive(Clone, Debug)]
pub struct Writer {
    pub team: Name,
    /// The only one that it may send to.
    pub source: Option<Name>,
    /// Senders' ids for their events are their own. A token's successor of the same name is the
    /// same sender.
    pub sender: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct ToSource {
    source: Name,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Ingested {
    /// How many events Kafka has acknowledged.
    pub accepted: usize,
    /// How many were bad, if the request went on in spite of those.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub invalid: usize,
    /// The first hundred of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<BadEvent>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BadEvent {
    pub line: usize,
    pub reason: String,
    /// Whether it was written all the same.
    pub kept: bool,
}

pub async fn post(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Extension(entrances): Extension<Arc<Entrances>>,
    Path(ToSource { source }): Path<ToSource>,
    Query(options): Query<IngestOptions>,
    posted: Posted,
) -> Result<Json<Ingested>, Problem> {
    let received_at = jiff::Timestamp::now();
    let entrance = enter(&service.store, &entrances, &caller, &source).await?;
    let secret = service.store.origin_secret();
    let terms = Terms::new(&entrance, &caller, secret, options, &posted, received_at)?;
    let mut room = entrance.room();
    let body = posted.read(&mut room).await?;
    let outlet = entrance.outlet(&terms.topic).await?;
    let (ingested, receipt) = blocking(move || {
        let body = body.inflated(&mut room)?;
        let batch = Batch::new(&body, &terms, &outlet, &room)?;
        room.take(batch.overhead())?;
        let receipt = outlet.write(batch.records(), received_at, room);
        Ok((batch.summary, receipt))
    })
    .await?;
    receipt.acknowledged().await?;
    EVENTS_INGESTED
        .of([&source])
        .increment(ingested.accepted as u64);
    Ok(Json(ingested))
}

/// Answers alike for a source that does not exist and for one that the token may not send to.
async fn enter(
    store: &Store,
    entrances: &Entrances,
    caller: &Caller,
    name: &Name,
) -> Result<Arc<Entrance>, Problem> {
    let unknown = || Error::NotFound(format!("a source {name} that this token may send to"));
    let stored = match store.get(&Key::global(Kind::Source, name)).await {
        Err(Error::NotFound(_)) => Err(unknown()),
        found => found,
    }?;
    let Resource::Source(source) = stored.resource else {
        return Err(unknown().into());
    };
    let is_allowed = |Writer {
                          team, source: only, ..
                      }: &Writer| match only {
        Some(only) => only == name && source.grant(team).is_some(),
        // A team that sees a part of a source must not write to the rest by accident.
        None => source.grant(team).is_some_and(SourceGrant::is_whole),
    };
    if !caller.operator && !caller.writer.as_ref().is_some_and(is_allowed) {
        return Err(unknown().into());
    }
    if source.ingest.disabled {
        let detail = format!("source {name} takes no events over HTTP: `ingest.disabled` is set");
        return Err(Problem::forbidden(detail));
    }
    Ok(entrances.to(source))
}

fn too_large(detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

fn unavailable(detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
