//! The dead letters of all the caller's rules on one source, in one reading of their topic.

use std::collections::{HashMap, hash_map::Entry};

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use databus_kafka::dead_letter::Letter;
use databus_model::{Kind, Resource, Stored};
use databus_store::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{DeadLetter, DeadLetters, Exposure, PREVIEW, search};
use crate::{
    Caller, Problem, Shared, page::Limit, request::Named, resources, trial::admission::admitted,
};

#[derive(Deserialize, JsonSchema)]
pub struct Shares {
    #[serde(default)]
    limit: Limit,
    /// The most letters of one rule, so that a noisy one leaves room for the others.
    per_rule: Option<Limit>,
}

pub async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(Shares { limit, per_rule }): Query<Shares>,
) -> Result<Json<DeadLetters>, Problem> {
    let store = &service.store;
    let source = resources::source_of(store, &key).await?;
    let seen = caller.view(Resource::Source(source.clone()));
    seen.ok_or_else(|| Error::NotFound(key.described()))?;

    let rules = resources::visible(store, &caller, Kind::Rule, None, "", usize::MAX).await?;
    let reads_it = |stored: &&Stored| stored.rule().is_some_and(|rule| rule.source == source.name);
    let (mut teams, mut exposures) = (HashMap::new(), HashMap::new());
    for rule in rules.iter().filter(reads_it) {
        let rule = rule.resource.key();
        if let Entry::Vacant(vacant) = exposures.entry(rule.team.clone()) {
            vacant.insert(Exposure::of(store, &caller, &rule, &source).await?);
        }
        teams.insert(rule.to_string(), rule.team);
    }
    let pick = move |letter: &Letter| {
        let team = teams.get(letter.envelope.rule.as_ref()?)?;
        Some(exposures[team].show(DeadLetter::new(letter, PREVIEW)))
    };
    let (limit, per_rule) = (limit.0, per_rule.map_or(limit.0, |most| most.0));
    let team = caller.teams.keys().next().filter(|_| !caller.operator);
    let work = move || search::newest(&source, limit, per_rule, pick);
    admitted(team.cloned(), work).await.map(Json)
}
