//! Mistakes in the conditions and steps with which the operator narrows a team's view of a source.

use std::collections::HashSet;

use databus_model::{PluginRef, Source, Step};
use databus_pipeline::check_step;
use databus_plugin_host::Host;
use databus_rules::Condition;

use super::{Finding, finding};

pub fn of_source(source: &Source) -> Result<(), Finding> {
    let mut teams = HashSet::new();
    for (n, grant) in source.teams.iter().enumerate() {
        if !teams.insert(grant.team()) {
            let message = format!("team {} has two grants: make them one", grant.team());
            return Err(finding(format!("teams[{n}]"), message));
        }
        if let Some(Err(mistake)) = grant.when().map(Condition::parse) {
            return Err(finding(format!("teams[{n}].when"), mistake));
        }
    }
    for (field, step) in steps(source) {
        if !matches!(step.plugin, PluginRef::Builtin(_)) {
            let message = "a grant can run only built-in plugins, since a team can replace its own";
            return Err(finding(field + ".plugin", message));
        }
        if !step.value_names().is_empty() {
            let message = "a grant cannot use a named value, since a team can replace its own: \
                           write it here, or as ${NAME} from the servers' environment";
            return Err(finding(field + ".config", message));
        }
    }
    Ok(())
}

/// Tries each step's configuration on its plugin.
pub fn configurations(host: &Host, source: &Source) -> Result<(), Finding> {
    for (field, step) in steps(source) {
        let (PluginRef::Builtin(name) | PluginRef::Team { name, .. }) = &step.plugin;
        let code = host.builtin(name);
        let code = code.map_err(|refusal| finding(format!("{field}.plugin"), refusal))?;
        let tried = step
            .expanded()
            .and_then(|step| check_step(&code, &step, &[]).map_err(|refusal| refusal.to_string()));
        tried.map_err(|message| finding(field + ".config", message))?;
    }
    Ok(())
}

/// Each with its field.
fn steps(source: &Source) -> impl Iterator<Item = (String, &Step)> {
    source.teams.iter().enumerate().flat_map(|(n, grant)| {
        let steps = grant.steps().iter().enumerate();
        steps.map(move |(place, step)| (format!("teams[{n}].steps[{place}]"), step))
    })
}
