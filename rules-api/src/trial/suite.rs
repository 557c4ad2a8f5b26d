//! A rule's unit tests: events, each with what the rule must make of it.

mod expected;

use std::time::Instant;

use axum::{Extension, Json, extract::State};
use databus_model::{Resource, Rule, present};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::expected::Expected;
use super::{
    Effect, Fate, Meta, Outcome, RUN_TIME, Record, Trial, admission::admitted, draft::Draft,
    explain::conditions,
};
use crate::{Caller, Problem, Shared, request::Named};

/// In one request.
const MAX_TESTS: usize = 1000;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub tests: Vec<Case>,
    /// A draft of the rule, and of its team's plugins and values.
    #[serde(default)]
    pub documents: Vec<Resource>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: Option<String>,
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    pub event: Option<Value>,
    /// The event's exact text, in place of `event`.
    pub raw: Option<String>,
    #[serde(default)]
    pub meta: Meta,
    pub expect: Outcome,
    /// Every delivery, by destination and then in order.
    pub outputs: Option<Vec<Expected>>,
    /// A part of the dead letter's cause.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SuiteReport {
    pub rule: String,
    pub passed: usize,
    pub failed: usize,
    pub tests: Vec<CaseReport>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseReport {
    pub name: String,
    /// None if it passed.
    pub failures: Vec<String>,
    /// What the rule did, for the first few that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

pub async fn run(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    Named(key): Named,
    Json(Suite { tests, documents }): Json<Suite>,
) -> Result<Json<SuiteReport>, Problem> {
    if tests.len() > MAX_TESTS {
        let detail = format!("a request runs at most {MAX_TESTS} tests: run them offline");
        return Err(Problem::invalid(detail));
    }
    let draft = Draft::load(&service.store, key.clone(), documents).await?;
    draft.allow_experiments(&caller)?;
    admitted(key.team, move || {
        let (mut trial, topic) = (draft.compile(&service)?, draft.source.likely_topic());
        let deadline = Some(Instant::now() + RUN_TIME);
        run_tests(&mut trial, &draft.rule, topic, &tests, deadline).map(Json)
    })
    .await
}

/// Events seem to come from `topic`, unless their test names one. Blocks.
pub fn run_tests(
    trial: &mut Trial,
    rule: &Rule,
    topic: &str,
    tests: &[Case],
    deadline: Option<Instant>,
) -> Result<SuiteReport, Problem> {
    const EFFECTS_SHOWN: usize = 10;
    let mut report = SuiteReport {
        rule: format!("{}/{}", rule.team, rule.name),
        passed: 0,
        failed: 0,
        tests: Vec::new(),
    };
    if tests.is_empty() {
        return Err(Problem::invalid("`tests` is empty: add a test"));
    }
    for (number, case) in (1..).zip(tests) {
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            let detail = format!("the tests take over {RUN_TIME:?}: run them offline");
            return Err(Problem::invalid(detail));
        }
        let name = (case.name.clone()).unwrap_or_else(|| format!("test {number}"));
        let invalid = |why: &str| Problem::invalid(format!("{name}: {why}"));
        let record = (case.meta).record(case.event.as_ref(), case.raw.as_deref(), topic);
        let record = trial.given(record.map_err(invalid)?, case.raw.is_some())?;
        let fate = trial.run(&record)?;
        let mut failures = case
            .compare_outputs(trial, &fate)
            .map_err(|why| invalid(&why))?;
        if fate.outcome != case.expect {
            failures = vec![case.surprise(rule, &record, &fate)];
        } else {
            failures.extend(case.compare_reasons(&fate));
        }
        report.passed += usize::from(failures.is_empty());
        report.failed += usize::from(!failures.is_empty());
        let is_shown = !failures.is_empty() && report.failed <= EFFECTS_SHOWN;
        report.tests.push(CaseReport {
            name,
            failures,
            effect: is_shown.then(|| trial.effect(&fate)),
        });
    }
    Ok(report)
}

impl Case {
    /// Says what happened instead, and why.
    fn surprise(&self, rule: &Rule, record: &Record, fate: &Fate) -> String {
        let why = match (fate.outcome, fate.dropped_by) {
            (Outcome::Unmatched, _) => {
                let (when, meta) = conditions(rule, record);
                let failed = [when, meta].into_iter();
                let failed = failed.filter(|all| all.first().is_some_and(|whole| !whole.holds));
                let leaves = failed
                    .flatten()
                    .filter(|it| !it.holds && !it.seen.is_empty());
                let words =
                    leaves.map(|it| format!("{} fails, as {}", it.clause, it.seen_in_words()));
                words.take(3).collect()
            }
            (Outcome::Dropped, Some(step)) => vec![format!("by step {}", step + 1)],
            _ => fate.reasons.clone(),
        };
        let (expected, found) = (self.expect.word(), fate.outcome.word());
        let why = String::from_iter(why.iter().map(|why| format!("; {why}")));
        format!("expected {expected}, but it is {found}{why}")
    }

    /// A delivered event may be a dead letter too, which only passes if the test expects that.
    fn compare_reasons(&self, fate: &Fate) -> Option<String> {
        let reasons = &fate.reasons;
        match &self.reason {
            Some(part) if !reasons.iter().any(|reason| reason.contains(part)) => Some(format!(
                "expected a dead letter that says {part:?}, but there are {reasons:?}"
            )),
            None if fate.outcome == Outcome::Delivered && !reasons.is_empty() => {
                Some(format!("it is also a dead letter: {}", reasons[0]))
            }
            _ => None,
        }
    }

    /// Fails if the test itself is wrong.
    fn compare_outputs(&self, trial: &Trial, fate: &Fate) -> Result<Vec<String>, String> {
        let Some(outputs) = &self.outputs else {
            return Ok(Vec::new());
        };
        let (expected, found) = (outputs.len(), fate.deliveries);
        if expected != found {
            return Ok(vec![format!(
                "expected {expected} outputs, but there are {found}"
            )]);
        }
        if fate.outputs.len() < found {
            return Err("its outputs are too many or too large to compare".to_owned());
        }
        let mut failures = Vec::new();
        for (number, (expected, sent)) in (1..).zip(outputs.iter().zip(&fate.outputs)) {
            let differences = expected.differences(sent, &trial.secrets)?.into_iter();
            failures.extend(differences.map(|what| format!("output {number}: {what}")));
        }
        Ok(failures)
    }
}
