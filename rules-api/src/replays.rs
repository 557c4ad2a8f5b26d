//! Starts, follows and cancels replays and redrives. Routers carry them out.

mod bound;
pub mod ranges;
mod replace;

use std::num::NonZeroU32;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use databus_model::{Key, LaneState, Name, Reads, Role, RouterReport, Source};
use databus_store::{NewReplay, ReplayProgress, ReplayState, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Problem, Shared, blocking,
    dead_letters::Exposure,
    request::{Id, Named},
    resources::source_of,
    status::Coverage,
};
pub use bound::Bound;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    pub from: Bound,
    /// The first place that is left out. Defaults to now.
    pub to: Option<Bound>,
    /// Only the partitions with this number.
    pub partition: Option<i32>,
    /// Events read a second.
    pub rate: Option<NonZeroU32>,
    /// Write only the rule's files again, and then remove those that held these events.
    #[serde(default)]
    pub replace: bool,
    /// Whose files to replace, if the rule writes files to several destinations.
    pub destination: Option<Name>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RedriveRequest {
    /// Events read a second.
    rate: Option<NonZeroU32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReplayStart {
    /// `None` if there is nothing to send.
    pub replay: Option<ReplayStatus>,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReplayStatus {
    #[serde(flatten)]
    pub progress: ReplayProgress,
    /// Why a running one is not moving.
    pub held: Option<String>,
}

pub async fn start(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Json(request): Json<ReplayRequest>,
) -> Result<Json<ReplayStart>, Problem> {
    let is_backwards = match (request.from, request.to) {
        (Bound::Offset(from), Some(Bound::Offset(to))) => to < from,
        (Bound::Time(from), Some(Bound::Time(to))) => to < from,
        _ => false,
    };
    if is_backwards {
        return Err(Problem::invalid("the replay's end lies before its start"));
    }
    let source = granted_source(&service.store, &rule).await?;
    let (name, rate) = (source.name.clone(), request.rate);
    let (replace, destination) = (request.replace, request.destination.clone());
    if destination.is_some() && !replace {
        return Err(Problem::invalid("`destination` is only for `replace`"));
    }
    let read = source.clone();
    let (mut ranges, mut warning) = blocking(move || ranges::of_source(&read, &request)).await?;
    let mut replaces = None;
    if replace {
        let old = replace::plan(&service.store, &rule, destination.as_ref(), source, &ranges);
        let old = replaces.insert(old.await?);
        ranges.clone_from(&old.ranges);
        let left_out = "the latest events are in no file yet, so the rule itself will write them";
        warning = warning.or(old.is_cut.then(|| left_out.to_owned()));
    }
    let new = NewReplay {
        rule,
        source: name,
        reads: Reads::Source,
        ranges,
        rate: rate.map(NonZeroU32::get),
        author: caller.name.clone(),
        replaces,
    };
    match (begin(&service.store, &caller, new).await?, warning) {
        (None, Some(warning)) => Err(Problem::invalid(format!(
            "nothing is left to replay. {warning}"
        ))),
        (replay, warning) => Ok(Json(ReplayStart { replay, warning })),
    }
}

pub async fn redrive(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Query(request): Query<RedriveRequest>,
) -> Result<Json<ReplayStart>, Problem> {
    let source = granted_source(&service.store, &rule).await?;
    if Exposure::of(&service.store, &caller, &rule, &source)
        .await?
        .is_mixed
    {
        caller.require_operator("redrive from a dead-letter topic that other sources share")?;
    }
    let new = NewReplay {
        rule,
        source: source.name.clone(),
        reads: Reads::DeadLetters,
        ranges: blocking(move || ranges::of_dead_letters(&source)).await?,
        rate: request.rate.map(NonZeroU32::get),
        author: caller.name.clone(),
        replaces: None,
    };
    let replay = begin(&service.store, &caller, new).await?;
    Ok(Json(ReplayStart {
        replay,
        warning: None,
    }))
}

pub async fn get(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Path(Id { id }): Path<Id<i64>>,
) -> Result<Json<ReplayStatus>, Problem> {
    status(&service.store, &caller, &rule, id).await.map(Json)
}

pub async fn cancel(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
    Path(Id { id }): Path<Id<i64>>,
) -> Result<Json<ReplayStatus>, Problem> {
    service.store.cancel_replay(&rule, id, &caller.name).await?;
    status(&service.store, &caller, &rule, id).await.map(Json)
}

pub async fn list(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(rule): Named,
) -> Result<Json<Vec<ReplayStatus>>, Problem> {
    service.store.get(&rule).await?;
    statuses(&service.store, &caller, Some(&rule))
        .await
        .map(Json)
}

pub async fn running(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<ReplayStatus>>, Problem> {
    statuses(&service.store, &caller, None).await.map(Json)
}

/// A rule's latest, or without one all that are running and that the caller may see.
pub async fn statuses(
    store: &Store,
    caller: &Caller,
    rule: Option<&Key>,
) -> Result<Vec<ReplayStatus>, Problem> {
    let reports = store.fresh_reports().await?;
    let replays = store.replays(rule).await?.into_iter();
    let replays = replays.filter(|replay| caller.may(Role::Viewer, &replay.team));
    Ok(replays
        .map(|replay| ReplayStatus::new(replay, &reports, caller))
        .collect())
}

/// Fails if the rule's grant has been withdrawn.
async fn granted_source(store: &Store, rule: &Key) -> Result<Source, Problem> {
    let source = source_of(store, rule).await?;
    match &rule.team {
        Some(team) if source.grant(team).is_none() => Err(Problem::forbidden(format!(
            "source {} is no longer granted to team {team}: the operator must add it to its `teams`",
            source.name
        ))),
        _ => Ok(source),
    }
}

async fn begin(
    store: &Store,
    caller: &Caller,
    new: NewReplay,
) -> Result<Option<ReplayStatus>, Problem> {
    let rule = new.rule.clone();
    match store.start_replay(new).await? {
        Some(id) => status(store, caller, &rule, id).await.map(Some),
        None => Ok(None),
    }
}

async fn status(
    store: &Store,
    caller: &Caller,
    rule: &Key,
    id: i64,
) -> Result<ReplayStatus, Problem> {
    let progress = store.replay(rule, id).await?;
    Ok(ReplayStatus::new(
        progress,
        &store.fresh_reports().await?,
        caller,
    ))
}

impl ReplayStatus {
    fn new(progress: ReplayProgress, reports: &[RouterReport], caller: &Caller) -> Self {
        let coverage = Coverage::of(&progress.source, reports);
        let mut lanes = coverage.lanes();
        let mut own = progress.lanes.iter().filter_map(|lane| lanes.remove(lane));
        let held = own.find_map(|lane| match lane.state {
            LaneState::Paused => Some("the rule is paused".to_owned()),
            LaneState::Held | LaneState::Broken => lane.reason,
            _ => None,
        });
        let held = held.or_else(|| coverage.outage());
        let held = held.filter(|_| progress.state == ReplayState::Running);
        let held = held.map(|reason| caller.reason(reason));
        Self { progress, held }
    }
}
