//! Tries each step's configuration on its plugin, once however many rules share it.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    time::{Duration, Instant},
};

use databus_model::{Digest, Key, Kind, Name, Pin, PluginRef, Resource, Step};
use databus_pipeline::check_step;
use databus_plugin_host::{Code, Refusal};
use databus_store::{Error, Plan};
use tokio::runtime::Handle;

use crate::{Problem, Service};

const PATIENCE: Duration = Duration::from_secs(600);

pub fn all(service: &Service, plan: &Plan) -> Result<(), Problem> {
    let began = Instant::now();
    let mut uploads = HashMap::new();
    let mut tried = HashSet::new();
    for (stored, rule) in plan
        .rules()
        .filter_map(|stored| Some((stored, stored.rule()?)))
    {
        let value = |name: &Name| plan.resource(&Key::in_team(Kind::Value, &rule.team, name));
        for (n, (step, pin)) in rule.steps.iter().zip(&stored.bindings.pins).enumerate() {
            let values: Vec<_> = step.value_names().iter().filter_map(value).collect();
            let is_new = plan.changes(stored) || values.iter().any(|value| plan.changes(value));
            let identity = (
                &rule.team,
                &step.plugin,
                pin.as_ref().map(|pin| pin.version),
                step.config.as_ref().map(ToString::to_string),
            );
            if !is_new || !tried.insert(identity) {
                continue;
            }
            if began.elapsed() > PATIENCE {
                return Err(Problem::invalid(format!(
                    "trying these rules' configurations takes over {PATIENCE:?}: apply fewer at once"
                )));
            }
            let values = values.iter().filter_map(|value| match &value.resource {
                Resource::Value(named) => Some(named),
                _ => None,
            });
            let values: Vec<_> = values.collect();
            let refused = |part: &str, refusal| {
                let field = format!("steps[{n}].{part}");
                problem(refusal, &stored.resource.key(), field)
            };
            let code = code(service, &rule.team, step, pin.as_ref(), &mut uploads);
            let code = code.map_err(|refusal| refused("plugin", refusal))?;
            check_step(&code, step, &values).map_err(|refusal| refused("config", refusal))?;
        }
    }
    Ok(())
}

fn code(
    service: &Service,
    team: &Name,
    step: &Step,
    pin: Option<&Pin>,
    uploads: &mut HashMap<Digest, Code>,
) -> Result<Code, Refusal> {
    let Some(Pin { digest, .. }) = pin else {
        let (PluginRef::Builtin(name) | PluginRef::Team { name, .. }) = &step.plugin;
        return service.host.builtin(name);
    };
    Ok(match uploads.entry(digest.clone()) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(unknown) => {
            let wasm = Handle::current().block_on(service.store.plugin_code(digest));
            let wasm = wasm.map_err(|error| Refusal::Unavailable(error.to_string()))?;
            unknown.insert(service.host.admit_for(team, &wasm)?).clone()
        }
    })
}

fn problem(refusal: Refusal, rule: &Key, field: String) -> Problem {
    match refusal {
        Refusal::Unavailable(_) => refusal.into(),
        _ => Error::invalid(rule, field, refusal.to_string()).into(),
    }
}
