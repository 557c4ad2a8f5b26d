//! Live rates of sources and rules, added up over the routers.

use std::collections::{BTreeMap, HashMap};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use databus_model::{
    Activity, Key, Kind, Name, Resource, RouterActivity, RuleRates, SourceGrant, Stored,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caller, Problem, Shared, page::Limit, request::Scope, resources};

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    #[serde(default)]
    limit: Limit,
}

/// Each figure is a rate a second, over the last few seconds.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Top {
    /// How many routers are running.
    pub routers: usize,
    /// Only for the operator, as they count every team.
    pub sources: Vec<SourceRow>,
    /// The busiest first. Across all teams, the operator is not shown idle rules.
    pub rules: Vec<RuleRow>,
    /// How many more there are than `limit`.
    pub omitted: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceRow {
    pub name: Name,
    pub read: f32,
    /// Events that no rule matched.
    pub unmatched: f32,
    pub undecodable: f32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RuleRow {
    /// `team/name`.
    pub rule: String,
    pub source: Name,
    #[serde(flatten)]
    pub rates: RuleRates,
    /// The source's other events. Unknown for a paused rule, and hidden under a narrowed grant.
    pub unmatched: Option<f32>,
}

pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Path(Scope { team, name }): Path<Scope>,
    Query(Options { limit }): Query<Options>,
) -> Result<Json<Top>, Problem> {
    let store = &service.store;
    let all = |kind, team| resources::visible(store, &caller, kind, team, "", usize::MAX);
    let reported = store.fresh_activity().await?;
    let routers = reported.len();
    let activity = added_up(reported);
    let mut rules = match caller.operator && team.is_none() {
        true => busy_rules(&activity),
        false => {
            let rules = match (&team, &name) {
                (Some(team), Some(name)) => {
                    vec![store.get(&Key::in_team(Kind::Rule, team, name)).await?]
                }
                _ => all(Kind::Rule, team.as_ref()).await?,
            };
            own_rules(&rules, &all(Kind::Source, None).await?, &activity, &caller)
        }
    };
    rules.sort_by(|a, b| b.rates.matched.total_cmp(&a.rates.matched));
    let omitted = rules.len().saturating_sub(limit.0);
    rules.truncate(limit.0);
    let sources = activity.into_iter().filter(|_| caller.operator);
    let sources = sources.map(|(name, it)| SourceRow {
        name,
        read: it.read,
        unmatched: it.unmatched,
        undecodable: it.undecodable,
    });
    Ok(Json(Top {
        routers,
        sources: sources.collect(),
        rules,
        omitted,
    }))
}

pub fn added_up(routers: Vec<RouterActivity>) -> BTreeMap<Name, Activity> {
    let mut activity = BTreeMap::<Name, Activity>::new();
    for (source, part) in routers.into_iter().flatten() {
        activity.entry(source).or_default().add(part);
    }
    activity
}

fn busy_rules(activity: &BTreeMap<Name, Activity>) -> Vec<RuleRow> {
    let rows = activity.iter().flat_map(|(source, it)| {
        let rules = it.rules.keys();
        rules.map(move |rule| RuleRow::new(rule.clone(), source, Some(it)))
    });
    rows.collect()
}

fn own_rules(
    rules: &[Stored],
    sources: &[Stored],
    activity: &BTreeMap<Name, Activity>,
    caller: &Caller,
) -> Vec<RuleRow> {
    let sources = sources.iter().filter_map(|stored| match &stored.resource {
        Resource::Source(source) => Some((&source.name, source)),
        _ => None,
    });
    let sources: HashMap<_, _> = sources.collect();
    let rows = rules.iter().filter_map(|stored| {
        let (rule, name) = (stored.rule()?, stored.resource.key().to_string());
        let grant = sources
            .get(&rule.source)
            .and_then(|it| it.grant(&rule.team));
        let sees_all = caller.operator || grant.is_some_and(SourceGrant::is_whole);
        let mut row = RuleRow::new(name, &rule.source, activity.get(&rule.source));
        row.unmatched
            .take_if(|_| stored.bindings.paused || !sees_all);
        Some(row)
    });
    rows.collect()
}

impl RuleRow {
    fn new(rule: String, source: &Name, activity: Option<&Activity>) -> Self {
        let rates = activity.and_then(|it| it.rules.get(&rule));
        let (rates, read) = (
            rates.copied().unwrap_or_default(),
            activity.map_or(0.0, |it| it.read),
        );
        Self {
            rule,
            source: source.clone(),
            rates,
            unmatched: Some((read - rates.matched).max(0.0)),
        }
    }
}
