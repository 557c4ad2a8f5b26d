//! How each rule, source and router is doing, from the routers' reports. What is wrong comes first.

mod coverage;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use axum::{Extension, Json, extract::Path};
use databus_model::{
    Gap, Guarantee, Key, Kind, Lag, LaneId, LaneReport, LaneState, Name, PluginRef, Revision,
    RouterReport, Rule, Stored, Totals,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Caller, Problem, ReplayStatus, Shared, replays, request::Scope, resources};
pub use coverage::Coverage;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub revision: Revision,
    pub routers: Vec<RouterStatus>,
    pub sources: Vec<SourceStatus>,
    /// One for each rule and destination.
    pub lanes: Vec<LaneStatus>,
    /// Those that are running.
    pub replays: Vec<ReplayStatus>,
    /// Newest first.
    pub gaps: Vec<GapStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RouterStatus {
    pub name: String,
    pub revision: Revision,
    pub partitions: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    pub name: Name,
    pub problem: Option<String>,
    pub partitions: Option<usize>,
    pub owned: usize,
    pub lag: Option<Lag>,
    /// Since the running routers started. Only for the operator, as they count every team.
    pub totals: Option<Totals>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LaneStatus {
    /// `team/name`.
    pub rule: String,
    pub destination: Name,
    pub source: Name,
    pub state: State,
    pub reason: Option<String>,
    /// Unknown while no router reads the source.
    pub lag: Option<Lag>,
    /// For a database, a search cluster or a webhook, once a router has looked at it.
    pub guarantee: Option<Guarantee>,
    /// Each step's plugin, with the version that the rule pins.
    pub plugins: Vec<PluginRef>,
}

/// Ordered from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Live,
    Loading,
    CatchingUp,
    Paused,
    Held,
}

/// Offsets that Kafka deleted before they were routed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GapStatus {
    pub source: Name,
    pub topic: String,
    pub partition: i32,
    pub from: i64,
    pub to: i64,
    /// The rules that missed them. `None` if every live one did.
    pub rules: Option<BTreeSet<String>>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: jiff::Timestamp,
}

pub async fn get(
    service: Shared,
    Extension(caller): Extension<Caller>,
    Path(scope): Path<Scope>,
) -> Result<Json<Status>, Problem> {
    let store = &service.store;
    let all = |kind, team| resources::visible(store, &caller, kind, team, "", usize::MAX);
    let revision = store.revision().await?;
    let rules = match (&scope.team, &scope.name) {
        (Some(team), Some(name)) => vec![store.get(&Key::in_team(Kind::Rule, team, name)).await?],
        (team, _) => all(Kind::Rule, team.as_ref()).await?,
    };
    let mut sources: BTreeSet<Name> = rules
        .iter()
        .filter_map(Stored::rule)
        .map(|rule| rule.source.clone())
        .collect();
    if scope.team.is_none() {
        let granted = all(Kind::Source, None).await?;
        sources.extend(granted.iter().map(|source| source.resource.key().name));
    }
    let mut replays = replays::statuses(store, &caller, None).await?;
    replays.retain(|replay| scope.holds(&replay.progress.team, &replay.progress.rule));
    let gaps = store.gaps().await?;
    let reports = caller.reports(store).await?;

    let views: BTreeMap<_, _> = sources
        .iter()
        .map(|name| (name, SourceView::of(name, &reports, &caller)))
        .collect();
    let mut lanes = Vec::new();
    for (stored, rule) in rules
        .iter()
        .filter_map(|stored| Some((stored, stored.rule()?)))
    {
        lanes.extend(views[&rule.source].lanes_of(stored, rule));
    }
    lanes.sort_by_key(|lane| Reverse((lane.state, lane.lag.map(|lag| lag.events))));
    let mut source_statuses: Vec<_> = views.iter().map(|(name, view)| view.status(name)).collect();
    source_statuses.sort_by_key(|source| source.problem.is_none());
    let gaps = gaps.into_iter().filter(|gap| sources.contains(&gap.source));
    Ok(Json(Status {
        revision,
        routers: reports.iter().map(router_status).collect(),
        sources: source_statuses,
        lanes,
        replays,
        gaps: gap_statuses(gaps, &rules, scope.team.is_none() && caller.operator),
    }))
}

/// A source's [`Coverage`], worked out once for all its rules.
struct SourceView<'a> {
    caller: &'a Caller,
    coverage: Coverage<'a>,
    outage: Option<String>,
    lag: Option<Lag>,
    lanes: HashMap<LaneId, LaneReport>,
    guarantees: HashMap<LaneId, Guarantee>,
}

impl<'a> SourceView<'a> {
    fn of(source: &'a Name, reports: &'a [RouterReport], caller: &'a Caller) -> Self {
        let coverage = Coverage::of(source, reports);
        let mut lanes = coverage.lanes();
        let told = |reason| caller.reason(reason);
        for lane in lanes.values_mut() {
            lane.reason = lane.reason.take().map(told);
        }
        Self {
            caller,
            outage: coverage.outage().map(told),
            lag: coverage.lag(),
            lanes,
            guarantees: coverage.guarantees(),
            coverage,
        }
    }

    fn status(&self, name: &Name) -> SourceStatus {
        let undecodable = self.lanes.get(&LaneId::UNDECODABLE);
        let undecodable = undecodable.filter(|lane| lane.state == LaneState::Held);
        let undecodable = undecodable.and_then(|lane| lane.reason.as_ref());
        let undecodable = undecodable.map(|reason| format!("its dead letters are held: {reason}"));
        let trouble = self.coverage.trouble();
        SourceStatus {
            name: name.clone(),
            problem: trouble
                .map(|reason| self.caller.reason(reason))
                .or(undecodable),
            partitions: self.coverage.partitions,
            owned: self.coverage.owned,
            lag: self.lag,
            totals: self.caller.operator.then(|| self.coverage.totals()),
        }
    }

    fn lanes_of(&self, stored: &Stored, rule: &Rule) -> impl Iterator<Item = LaneStatus> {
        stored.bindings.lanes.iter().map(|(destination, lane)| {
            let report = self.lanes.get(lane);
            let (state, reason) = self.state(stored, report);
            LaneStatus {
                rule: format!("{}/{}", rule.team, rule.name),
                destination: destination.clone(),
                source: rule.source.clone(),
                state,
                reason,
                lag: report.map(|report| report.lag).or(self.lag),
                guarantee: self.guarantees.get(lane).copied(),
                plugins: stored.bindings.plugins(&stored.resource),
            }
        })
    }

    fn state(&self, rule: &Stored, report: Option<&LaneReport>) -> (State, Option<String>) {
        let reason = report.and_then(|report| report.reason.clone());
        let is_unloaded = self.coverage.revision() < Some(rule.revision);
        match report.map_or(LaneState::Live, |report| report.state) {
            _ if rule.bindings.paused => (State::Paused, None),
            LaneState::Held | LaneState::Broken => (State::Held, reason),
            _ if self.outage.is_some() => (State::Held, self.outage.clone()),
            _ if is_unloaded => (
                State::Loading,
                Some("a router has yet to load its last change".into()),
            ),
            LaneState::Loading => (State::Loading, reason),
            LaneState::CatchingUp | LaneState::Paused => (State::CatchingUp, reason),
            LaneState::Live => (State::Live, reason),
        }
    }
}

impl Scope {
    fn holds(&self, team: &Name, name: &Name) -> bool {
        self.team.as_ref().is_none_or(|own| own == team)
            && self.name.as_ref().is_none_or(|own| own == name)
    }
}

fn router_status(report: &RouterReport) -> RouterStatus {
    RouterStatus {
        name: report.router.clone(),
        revision: report.revision,
        partitions: report.sources.iter().map(|source| source.owned.len()).sum(),
    }
}

/// `keep_all` also keeps the gaps that none of `rules` had: those of replays and of deleted rules.
fn gap_statuses(
    gaps: impl Iterator<Item = Gap>,
    rules: &[Stored],
    keep_all: bool,
) -> Vec<GapStatus> {
    let mut owners = HashMap::new();
    for rule in rules {
        owners.extend(rule.bindings.lanes.values().map(|lane| (lane, rule)));
    }
    let statuses = gaps.filter_map(|gap| {
        let named = gap.lanes.iter().filter_map(|lane| owners.get(lane));
        let named: BTreeSet<_> = named.map(|rule| rule.resource.key().to_string()).collect();
        (keep_all || gap.lanes.is_empty() || !named.is_empty()).then(|| GapStatus {
            source: gap.source,
            topic: gap.partition.topic.to_string(),
            partition: gap.partition.number,
            from: gap.from,
            to: gap.to,
            rules: (!gap.lanes.is_empty()).then_some(named),
            at: gap.at,
        })
    });
    statuses.collect()
}
