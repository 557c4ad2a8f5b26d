//! A source grant's own `when` and `steps`, which stand between the source and a team's rules.
//!
//! A short `when` alone joins each rule's condition. Anything more makes a [`View`], which is
//! decided once for an event. The team's rules then have an index of their own, which only meets
//! what the view gives out.

use std::sync::{Arc, OnceLock};

use databus_model::{Name, PluginRef, SourceGrant};
use databus_rules::Condition;

use crate::{
    Problem, Stopped,
    breaker::Breaker,
    loader::{CodeName, Load, Loader},
    rule::{Chain, Checked, Step},
};

/// A heavier condition is not indexed again with each of the team's rules.
const JOINED_WEIGHT: usize = 32;

/// One team's grant on one source, shared by its rules.
pub(crate) struct Narrowing {
    pub written: SourceGrant,
    /// One for each step.
    pub loads: Vec<Arc<Load>>,
    /// With the secrets that they were loaded with, or why those could not be read.
    steps: Result<Vec<databus_model::Step>, String>,
    source: Name,
    version: u64,
    /// Or why the grant cannot be used, in words for the operator.
    when: Result<Condition, String>,
    /// Set once the steps have loaded. `None` if the grant cannot be used.
    view: OnceLock<Option<Arc<View>>>,
}

pub(crate) struct View {
    pub when: Condition,
    /// Its `rule` is the source's name.
    pub chain: Chain,
}

impl Narrowing {
    pub fn new(source: &Name, written: &SourceGrant, version: u64, loader: &mut Loader) -> Self {
        let steps = expanded_steps(written);
        let loads = steps.iter().flatten().map(|step| {
            let PluginRef::Builtin(name) = &step.plugin else {
                return Err(format!("{} is not a built-in plugin", step.plugin));
            };
            let code = CodeName::Builtin(name.clone());
            Ok(loader.load(written.team(), code, step.config.as_ref(), Vec::new()))
        });
        let loads: Result<Vec<_>, String> = loads.collect();
        let when = written.when().map(Condition::parse).transpose();
        let when = when.map(Condition::all).map_err(|why| why.to_string());
        Self {
            when: loads.as_ref().map_err(String::clone).and(when),
            loads: loads.unwrap_or_default(),
            written: written.clone(),
            steps,
            source: source.clone(),
            version,
            view: OnceLock::new(),
        }
    }

    /// Whether its secret files now say something else. One that cannot be read changes nothing.
    pub fn is_outdated(&self) -> bool {
        let now = expanded_steps(&self.written);
        now.is_ok() && now != self.steps
    }

    /// Keeps a rule within the grant. If a view is returned, the rule must go behind it.
    pub fn confine(&self, rule: &mut Checked) -> Result<Option<Arc<View>>, Stopped> {
        // An event that cannot be decoded cannot be shown to lie within the grant.
        rule.reads.value = true;
        if self.loads.iter().any(|load| load.outcome.get().is_none()) {
            return Err(Stopped::Loading);
        }
        // The cause may quote the steps' configuration, which the team must not see.
        let view = self.view.get_or_init(|| {
            let (team, source) = (self.written.team(), &self.source);
            let warn = |why: &String| tracing::warn!(%team, %source, "a grant is unusable: {why}");
            self.build().inspect_err(warn).ok().map(Arc::new)
        });
        let unusable = "the team's grant on it does not load; the operator's log has the cause";
        let view = view
            .as_ref()
            .ok_or_else(|| Problem::new("source", unusable))?;
        if view.chain.steps.is_empty() && view.when.weight() <= JOINED_WEIGHT {
            rule.condition = Condition::all([view.when.clone(), rule.condition.clone()]);
            return Ok(None);
        }
        Ok(Some(view.clone()))
    }

    fn build(&self) -> Result<View, String> {
        let when = self.when.clone()?;
        self.steps.as_ref().map_err(String::clone)?;
        let outcomes = self.loads.iter().filter_map(|load| load.outcome.get());
        let steps = self.written.steps().iter().zip(outcomes);
        let steps = steps.map(|(step, outcome)| {
            let refused = |refusal| format!("{}: {refusal}", step.plugin);
            Ok(Step {
                plugin: outcome.clone().map_err(refused)?,
                label: step.plugin.to_string(),
                on_reject: step.on_reject,
            })
        });
        let chain = Chain {
            version: self.version,
            team: self.written.team().clone(),
            rule: self.source.clone(),
            steps: steps.collect::<Result<_, String>>()?,
            breaker: Breaker::default(),
        };
        Ok(View { when, chain })
    }
}

fn expanded_steps(grant: &SourceGrant) -> Result<Vec<databus_model::Step>, String> {
    grant.steps().iter().map(|step| step.expanded()).collect()
}
