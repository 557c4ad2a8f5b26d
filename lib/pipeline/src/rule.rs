//! Checks one rule, and turns it into the form that workers run.

use std::{borrow::Cow, fmt, sync::Arc};

use databus_model::{Destination, Format, LaneId, Name, OnReject, Rule, Source};
use databus_plugin_host::join_fields;
use databus_rules::{Condition, Json};
use smallvec::SmallVec;

use crate::{breaker::Breaker, id::Signature, plugin::Plugin, target::Target, values::conceal};

pub(crate) const MAX_STEPS: usize = 64;
const MAX_TARGETS: usize = 1000;

/// Why a rule cannot run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    /// Such as `when` or `to[1].topic`.
    pub field: String,
    /// May have further lines, with a caret under the mistake.
    pub message: String,
}

/// A rule that passed its checks, before it has lanes and plugins.
pub(crate) struct Checked {
    pub condition: Condition,
    pub targets: Vec<Target>,
    pub reads: Reads,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    pub value: bool,
    pub meta: bool,
}

/// What is done with the events that a rule matches.
pub(crate) struct Route {
    pub signature: Signature,
    pub reads_value: bool,
    pub chain: Option<Box<Chain>>,
    /// Never empty.
    pub targets: SmallVec<(LaneId, Target), 1>,
}

/// A route as the index holds it.
#[derive(Clone)]
pub(crate) struct Filed {
    pub route: Arc<Route>,
    /// It has no steps and its targets read no field, so it can do without the event's scan.
    pub is_plain: bool,
}

/// The steps of a rule that has any.
pub(crate) struct Chain {
    pub version: u64,
    pub team: Name,
    pub rule: Name,
    pub steps: Vec<Step>,
    pub breaker: Breaker,
}

pub(crate) struct Step {
    pub plugin: Arc<Plugin>,
    /// `builtin/NAME` or `NAME@VERSION`.
    pub label: String,
    pub on_reject: OnReject,
}

/// Checks all of a rule but its plugins. Grants are checked for the source and the destinations
/// that are given.
pub fn check_rule<'a>(
    rule: &Rule,
    source: Option<&Source>,
    destination: impl Fn(&Name) -> Option<&'a Destination>,
) -> Result<(), Problem> {
    Checked::new(rule, source, destination).map(drop)
}

impl Checked {
    pub fn new<'a>(
        rule: &Rule,
        source: Option<&Source>,
        destination: impl Fn(&Name) -> Option<&'a Destination>,
    ) -> Result<Self, Problem> {
        if source.is_some_and(|source| source.grant(&rule.team).is_none()) {
            let Rule { team, source, .. } = rule;
            let message = format!(
                "team {team} is not granted source {source}; ask the operator to add it to the source's teams"
            );
            return Err(Problem::new("source", message));
        }
        let when = rule.when.as_ref().map(Condition::parse).transpose();
        let when = when.map_err(|mistake| Problem::new("when", mistake))?;
        let meta = rule.meta.as_ref().map(Condition::parse_meta).transpose();
        let meta = meta.map_err(|mistake| Problem::new("meta", mistake))?;
        if rule.steps.len() > MAX_STEPS {
            return Err(Problem::new(
                "steps",
                format!("a rule has at most {MAX_STEPS} steps"),
            ));
        }
        if !(1..=MAX_TARGETS).contains(&rule.to.len()) {
            let message = format!(
                "a rule has from 1 to {MAX_TARGETS} targets, each a destination and a place on it"
            );
            return Err(Problem::new("to", message));
        }
        let targets = rule.to.iter().enumerate().map(|(place, target)| {
            let target = Target::new(rule, place, source, destination(&target.destination));
            target.map_err(|problem| {
                Problem::new(format!("to[{place}].{}", problem.field), problem.message)
            })
        });
        let targets: Vec<_> = targets.collect::<Result<_, _>>()?;
        let is_raw = source.is_some_and(|source| source.format == Format::Raw);
        if is_raw {
            crate::target::form::check_raw(rule, &targets)?;
        }
        let reads_value =
            when.is_some() || !rule.steps.is_empty() || targets.iter().any(Target::reads_fields);
        let reads = Reads {
            // The steps of a raw source's rule take any bytes.
            value: reads_value && !is_raw,
            meta: meta.is_some(),
        };
        Ok(Self {
            condition: Condition::all(meta.into_iter().chain(when)),
            targets,
            reads,
        })
    }
}

impl Filed {
    pub fn new(route: Route) -> Self {
        Self {
            is_plain: route.chain.is_none() && !route.targets.iter().any(|(_, it)| it.needs_scan()),
            route: Arc::new(route),
        }
    }
}

impl Step {
    /// The fields that its plugin declared.
    #[inline]
    pub fn fields<'a>(&self, value: Option<Json<'a>>) -> Cow<'a, str> {
        let paths = self.plugin.fields.iter();
        join_fields(paths.map(|path| Some(path.find(value?)?.raw())))
    }
}

impl Chain {
    /// What the step at `place` said, or what befell it, under its name.
    pub fn about_step(&self, place: usize, text: &dyn fmt::Display) -> String {
        let (label, text) = (&self.steps[place].label, text.to_string());
        format!("step {} ({label}): {}", place + 1, self.conceal(&text))
    }

    /// Takes the secrets of every step out of `text`, since a step may pass its own on to the next.
    pub fn conceal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        conceal(text, self.steps.iter().flat_map(|step| &step.plugin.values))
    }
}

impl Problem {
    pub(crate) fn new(field: impl Into<String>, message: impl fmt::Display) -> Self {
        Self {
            field: field.into(),
            message: message.to_string(),
        }
    }
}
