//! The latest events of a source, to write a rule from. Unlike a tap, it needs no new ones.

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Message, admission::admitted, lens::granted_source, sample::Sample, tap::AsTeam};
use crate::{Caller, Problem, Shared, page::Limit, request::Named};

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// How many of the latest events to show.
    #[serde(default)]
    events: Limit,
}

/// The newest come first.
pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(Options { events }): Query<Options>,
    Query(AsTeam { team }): Query<AsTeam>,
) -> Result<Json<Vec<Message>>, Problem> {
    let (source, team) = granted_source(&service.store, &caller, &key, team).await?;
    admitted(team.clone(), move || {
        let sample = Sample::take(&service, &source, team.as_ref(), Some(events))?;
        Ok(Json(sample.records.iter().map(Message::of).collect()))
    })
    .await
}
