//! Why a rule does what it does with one event: each clause, and the values that it saw.

use axum::{Extension, Json, extract::State};
use databus_model::{OffsetRange, PluginLog, Resource, SourceGrant, present};
use databus_pipeline::metadata;
use databus_rules::Scanner;
use databus_store::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Effect, Message, Meta, Origin, Record, admission::admitted, draft::Draft, lens::Lens,
    reader::Reader,
};
use crate::{Caller, Problem, Service, Shared, request::Named};

/// Give one of `event`, `raw` and `at`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// As the team sees it: the steps of its grant are not run on it.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub event: Option<Value>,
    /// The event's exact text.
    pub raw: Option<String>,
    pub meta: Meta,
    /// An event that the source still holds.
    pub at: Option<Origin>,
    /// A draft of the rule, and of its team's plugins and values.
    pub documents: Vec<Resource>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub rule: String,
    pub event: Message,
    pub matched: bool,
    /// The `when` of the team's grant, if it keeps this event from the rule.
    pub grant: Vec<Clause>,
    pub when: Vec<Clause>,
    pub meta: Vec<Clause>,
    pub effect: Effect,
    pub logs: Vec<PluginLog>,
    pub notes: Vec<String>,
}

/// A list starts with the whole condition. Each clause's parts follow it, one level deeper.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Clause {
    pub depth: usize,
    pub clause: String,
    pub holds: bool,
    /// Empty for a clause that has parts.
    pub seen: Vec<Seen>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Seen {
    pub path: String,
    /// Each as JSON text. None if the event lacks the field.
    pub values: Vec<String>,
}

pub async fn run(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Json(mut question): Json<Question>,
) -> Result<Json<Explanation>, Problem> {
    let documents = std::mem::take(&mut question.documents);
    let draft = Draft::load(&service.store, key.clone(), documents).await?;
    draft.allow_experiments(&caller)?;
    let work = move || explain(&service, &draft, &question);
    admitted(key.team, work).await.map(Json)
}

fn explain(service: &Service, draft: &Draft, question: &Question) -> Result<Explanation, Problem> {
    let mut trial = draft.compile(service)?;
    let mut notes = Vec::new();
    if (draft.live.as_ref()).is_some_and(|live| live.bindings.paused) {
        notes.push("the rule is paused, so it delivers nothing until it is resumed".to_owned());
    }
    let (event, raw) = (question.event.as_ref(), question.raw.as_deref());
    let (record, grant) = match &question.at {
        Some(_) if event.is_some() || raw.is_some() => {
            return Err(Problem::invalid("give only one of `event`, `raw` and `at`"));
        }
        Some(origin) => (fetch(service, draft, origin, &mut notes)?, Vec::new()),
        None => {
            let record = (question.meta).record(event, raw, draft.source.likely_topic());
            let record = trial.given(record.map_err(Problem::invalid)?, raw.is_some())?;
            let grant = outside_grant(draft.source.grant(&draft.rule.team), &record, &mut notes);
            (record, grant)
        }
    };
    let fate = match grant.is_empty() {
        true => trial.run(&record)?,
        false => Default::default(),
    };
    let (when, meta) = conditions(&draft.rule, &record);
    Ok(Explanation {
        rule: draft.key.to_string(),
        event: Message::of(&record),
        matched: fate.outcome.is_match(),
        grant,
        when,
        meta,
        effect: trial.effect(&fate),
        logs: fate.logs,
        notes,
    })
}

/// Answers alike for an event that is gone and for one outside the grant.
fn fetch(
    service: &Service,
    draft: &Draft,
    origin: &Origin,
    notes: &mut Vec<String>,
) -> Result<Record, Problem> {
    let mut lens = Lens::new(service, &draft.source, Some(&draft.rule.team))?;
    let mut reader = Reader::open(&draft.source)?;
    (reader.partitions).retain(|it| *it.topic == origin.topic && it.number == origin.partition);
    let ranges = reader.held()?.into_iter().map(|held| OffsetRange {
        start: held.start.max(origin.offset),
        end: held.end.min(origin.offset.saturating_add(1)),
        ..held
    });
    let seen = match reader.newest(&mut Vec::from_iter(ranges), 1)?.records.pop() {
        Some(record) => lens.see(record)?,
        None => Vec::new(),
    };
    if seen.len() > 1 {
        let count = seen.len();
        notes.push(format!(
            "the team sees {count} events there, and this is the first"
        ));
    }
    let (source, team) = (&draft.source.name, &draft.rule.team);
    let wanted = format!("an event at {origin} in source {source} that team {team} may see");
    Ok(seen.into_iter().next().ok_or(Error::NotFound(wanted))?)
}

/// Running a grant's steps on a given event would let a team hash its guesses at masked values.
fn outside_grant(
    grant: Option<&SourceGrant>,
    record: &Record,
    notes: &mut Vec<String>,
) -> Vec<Clause> {
    if grant.is_some_and(|grant| !grant.steps().is_empty()) {
        notes.push(
            "the event is taken as the steps of the team's grant leave it, as `tap` shows events"
                .to_owned(),
        );
        return Vec::new();
    }
    let mut clauses = clauses(grant.and_then(SourceGrant::when), record.value.as_deref());
    if clauses.first().is_some_and(|whole| whole.holds) {
        clauses.clear();
    }
    clauses
}

/// The clauses of its `when` and of its `meta`.
pub(super) fn conditions(
    rule: &databus_model::Rule,
    record: &Record,
) -> (Vec<Clause>, Vec<Clause>) {
    (
        clauses(rule.when.as_ref(), record.value.as_deref()),
        clauses(rule.meta.as_ref(), Some(&metadata(&record.event()))),
    )
}

/// None without a condition, or for text that is not JSON.
fn clauses(condition: Option<&Value>, text: Option<&[u8]>) -> Vec<Clause> {
    let mut scanner = Scanner::default();
    let json = text.and_then(|text| scanner.scan(text).ok());
    let checks = condition.zip(json);
    let checks = checks.and_then(|(written, json)| databus_rules::explain(written, json).ok());
    let seen = |databus_rules::Seen { path, values }| Seen { path, values };
    let clause = |check: databus_rules::Check| Clause {
        depth: check.depth,
        clause: check.clause,
        holds: check.holds,
        seen: check.seen.into_iter().map(seen).collect(),
    };
    checks.into_iter().flatten().map(clause).collect()
}

impl Clause {
    /// Such as `$.app is "shop"; $.n is missing`.
    pub fn seen_in_words(&self) -> String {
        let words = self
            .seen
            .iter()
            .map(|Seen { path, values }| match &values[..] {
                [] => format!("{path} is missing"),
                values => format!("{path} is {}", values.join(", ")),
            });
        Vec::from_iter(words).join("; ")
    }
}
