//! What a rule would make of the latest events, and how that differs from the stored rule.

mod steps;
mod warnings;

use std::time::Instant;

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use databus_model::parse_documents;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    steps::StepFigures,
    warnings::{Surveys, Warning},
};
use super::{
    Effect, Fate, Message, Outcome, RUN_TIME, Record, Trial, admission::admitted, draft::Draft,
    sample::Sample,
};
use crate::{
    Caller, Problem, Service, Shared, blocking,
    page::Limit,
    request::{Documents, Named, Text},
};

/// Of each outcome, and of each kind of change.
const EXAMPLES: usize = 3;

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// How many of the latest events to try.
    #[schemars(extend("default" = 1000))]
    events: Option<Limit>,
}

/// Its counts are of events within the team's grant.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub rule: String,
    pub source: String,
    pub sampled: usize,
    pub undecodable: usize,
    /// Each of these is delivered, dropped or rejected.
    pub matched: usize,
    pub delivered: usize,
    pub dropped: usize,
    pub rejected: usize,
    /// Of the sample that matched, from 0 to 1.
    pub share: f64,
    /// Unknown for events without timestamps.
    pub per_second: Option<Estimate>,
    /// One for each of the rule's steps.
    pub steps: Vec<StepFigures>,
    pub examples: Vec<Example>,
    /// Against the stored rule, if there is one to compare with.
    pub changes: Option<Changes>,
    pub warnings: Vec<Warning>,
    pub notes: Vec<String>,
}

/// From the sample's timestamps.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub matched: f64,
    pub deliveries: f64,
    pub bytes: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Events that only the draft matches.
    pub gained: usize,
    /// Events that only the stored rule matches.
    pub lost: usize,
    /// Events that both match, with another result.
    pub altered: usize,
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub event: Message,
    pub effect: Effect,
    /// What the stored rule does with it, in an example of a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<Effect>,
}

/// The body is the draft, with any plugins and values. With no documents the stored rule is tried.
pub async fn run(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Query(Options { events }): Query<Options>,
    Text(body): Documents,
) -> Result<Json<Preview>, Problem> {
    let documents = blocking(move || Ok(parse_documents(&body)?)).await?;
    let documents: Vec<_> = documents.into_iter().map(|each| each.resource).collect();
    let is_draft = !documents.is_empty();
    let draft = Draft::load(&service.store, key.clone(), documents).await?;
    if is_draft {
        draft.allow_experiments(&caller)?;
    }
    let live = match is_draft && draft.live.is_some() {
        true => Some(Draft::load(&service.store, key.clone(), Vec::new()).await),
        false => None,
    };
    let work = move || preview(&service, &draft, live, events);
    admitted(key.team, work).await.map(Json)
}

fn preview(
    service: &Service,
    draft: &Draft,
    live: Option<Result<Draft, Problem>>,
    size: Option<Limit>,
) -> Result<Preview, Problem> {
    let mut preview = Preview {
        rule: draft.key.to_string(),
        source: draft.source.name.to_string(),
        per_second: Some(Estimate::default()),
        ..Preview::default()
    };
    let mut trial = draft.compile(service)?;
    trial.worker.tally_steps();
    let mut live = match live.map(|live| comparable(service, live, draft)) {
        Some(Err(why)) => {
            let note = format!("not compared with the stored rule: {why}");
            preview.notes.push(note);
            None
        }
        live => live.and_then(Result::ok),
    };
    let sample = Sample::take(service, &draft.source, Some(&draft.rule.team), size)?;
    let (mut surveys, mut changes) = (Surveys::new(&draft.rule), Changes::default());
    let deadline = Instant::now() + RUN_TIME;
    for record in (sample.records.iter()).take_while(|_| Instant::now() < deadline) {
        let fate = trial.run(record)?;
        surveys.add(record, fate.outcome.is_match());
        preview.count(record, &trial, &fate);
        preview.estimate(&fate, sample.weight(record));
        if let Some(live) = &mut live {
            let before = live.run(record)?;
            changes.compare(record, (live, &before), (&trial, &fate));
        }
    }
    preview.steps = steps::figures(&draft.rule.steps, trial.worker.take_tallies());
    preview.changes = live.map(|_| changes);
    preview.warnings = surveys.warnings();
    preview.conclude(sample.records.len());
    Ok(preview)
}

fn comparable(
    service: &Service,
    live: Result<Draft, Problem>,
    draft: &Draft,
) -> Result<Trial, String> {
    let told = |problem: Problem| match problem.status {
        ..500 => problem.detail,
        _ => "it cannot be loaded now".to_owned(),
    };
    let live = live.map_err(told)?;
    if live.source.name != draft.source.name {
        return Err(format!("it reads source {}", live.source.name));
    }
    live.compile(service).map_err(told)
}

impl Preview {
    fn count(&mut self, record: &Record, trial: &Trial, fate: &Fate) {
        self.sampled += 1;
        self.matched += usize::from(fate.outcome.is_match());
        let count = match fate.outcome {
            Outcome::Delivered => &mut self.delivered,
            Outcome::Rejected => &mut self.rejected,
            Outcome::Dropped => &mut self.dropped,
            Outcome::Undecodable => &mut self.undecodable,
            Outcome::Unmatched => return,
        };
        *count += 1;
        if *count <= EXAMPLES && fate.outcome.is_match() {
            self.examples.push(Example::new(record, trial, fate));
        }
    }

    fn estimate(&mut self, fate: &Fate, weight: Option<f64>) {
        let both = self.per_second.take().zip(weight);
        self.per_second = both.map(|(sum, weight)| Estimate {
            matched: sum.matched + weight * f64::from(fate.outcome.is_match()),
            deliveries: sum.deliveries + weight * fate.deliveries as f64,
            bytes: sum.bytes + weight * fate.bytes as f64,
        });
    }

    /// `available` is how many events there were to try.
    fn conclude(&mut self, available: usize) {
        if self.sampled == 0 {
            self.per_second = None;
            let note = "the source has no recent event that the team may see";
            return self.notes.push(note.to_owned());
        }
        self.share = self.matched as f64 / self.sampled as f64;
        if self.sampled < available {
            let note = format!("the steps are slow, so the preview ended after {RUN_TIME:?}");
            self.notes.push(note);
        }
        if let Some(sum) = &mut self.per_second {
            for rate in [&mut sum.matched, &mut sum.deliveries, &mut sum.bytes] {
                *rate *= available as f64 / self.sampled as f64;
            }
        }
    }
}

impl Changes {
    fn compare(
        &mut self,
        record: &Record,
        (live, before): (&Trial, &Fate),
        (draft, after): (&Trial, &Fate),
    ) {
        let count = match (before.outcome.is_match(), after.outcome.is_match()) {
            (false, true) => &mut self.gained,
            (true, false) => &mut self.lost,
            (true, true) if !before.is_like(after) => &mut self.altered,
            _ => return,
        };
        *count += 1;
        if *count <= EXAMPLES {
            self.examples.push(Example {
                live: Some(live.effect(before)),
                ..Example::new(record, draft, after)
            });
        }
    }
}

impl Example {
    fn new(record: &Record, trial: &Trial, fate: &Fate) -> Self {
        Self {
            event: Message::of(record),
            effect: trial.effect(fate),
            live: None,
        }
    }
}
