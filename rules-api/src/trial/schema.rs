//! The fields of a source's latest events: as a list, as a JSON Schema, and as columns for files.

mod shape;

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use databus_model::{Column, Name};
use databus_sink::columns::propose;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::shape::{Field, Shapes};
use super::{admission::admitted, lens::granted_source, sample::Sample, tap::AsTeam};
use crate::{Caller, Problem, Shared, page::Limit, request::Named};

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// How many of the latest events to look at.
    #[schemars(extend("default" = 1000))]
    events: Option<Limit>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SourceSchema")]
pub struct Schema {
    pub source: Name,
    /// The events that are described.
    pub sampled: usize,
    /// Further events, which are not JSON or nest too deeply.
    pub unreadable: usize,
    pub fields: Vec<Field>,
    /// False if there are more fields than are listed.
    pub complete: bool,
    /// For `builtin/json-schema`. Every sampled event fits it.
    pub json_schema: Value,
    /// For a file target. Empty if no event is an object.
    pub columns: Vec<Column>,
}

pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(Options { events }): Query<Options>,
    Query(AsTeam { team }): Query<AsTeam>,
) -> Result<Json<Schema>, Problem> {
    let (source, team) = granted_source(&service.store, &caller, &key, team).await?;
    admitted(team.clone(), move || {
        let sample = Sample::take(&service, &source, team.as_ref(), events)?;
        let (mut shapes, mut readable) = (Shapes::default(), Vec::new());
        for text in sample.records.iter().flat_map(|it| it.value.as_deref()) {
            if let Ok(event) = serde_json::from_slice(text) {
                shapes.add(&event);
                readable.push(text);
            }
        }
        Ok(Json(Schema {
            source: source.name,
            sampled: readable.len(),
            unreadable: sample.records.len() - readable.len(),
            fields: shapes.fields(),
            complete: shapes.is_complete(),
            json_schema: shapes.json_schema(),
            columns: propose(readable).unwrap_or_default(),
        }))
    })
    .await
}
