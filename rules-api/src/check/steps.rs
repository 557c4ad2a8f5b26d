//! Tries each step's configuration on its plugin, once however many rules share it.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use databus_model::{Digest, Key, Kind, Name, NamedValue, Pin, PluginRef, Resource, Step};
use databus_pipeline::check_step;
use databus_plugin_host::{Code, Refusal};
use databus_store::{Error, Plan};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::{Problem, Service};

pub fn all(service: &Service, plan: &Plan) -> Result<(), Problem> {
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
                &step.config,
            );
            if !is_new || !tried.insert(identity) {
                continue;
            }
            let values = values.iter().filter_map(|value| match &value.resource {
                Resource::Value(named) => Some(named),
                _ => None,
            });
            let values: Vec<_> = values.collect();
            let refused = |part: &str, refusal| {
                let field = format!("steps[{n}].{part}");
                problem(refusal, &stored.resource.key(), field, &values)
            };
            let code = code(service, step, pin.as_ref(), &mut uploads);
            let code = code.map_err(|refusal| refused("plugin", refusal))?;
            let named = |name: &Name| Some(&values.iter().find(|named| named.name == *name)?.value);
            check_step(&code, step, named).map_err(|refusal| refused("config", refusal))?;
        }
    }
    Ok(())
}

fn code(
    service: &Service,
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
            unknown.insert(service.host.admit(&wasm)?).clone()
        }
    })
}

fn problem(refusal: Refusal, rule: &Key, field: String, values: &[&NamedValue]) -> Problem {
    if matches!(refusal, Refusal::Unavailable(_)) {
        return refusal.into();
    }
    // A plugin's refusal tends to quote what it refuses.
    let mut message = refusal.to_string();
    let mut secrets = values.iter().filter(|named| named.secret);
    if secrets.any(|named| is_quoted(&named.value, &message)) {
        message =
            "the plugin refuses its config, for a reason that would show a secret value".to_owned();
    }
    Error::invalid(rule, field, message).into()
}

fn is_quoted(secret: &Value, message: &str) -> bool {
    match secret {
        Value::Array(items) => items.iter().any(|item| is_quoted(item, message)),
        Value::Object(fields) => fields.values().any(|field| is_quoted(field, message)),
        Value::String(text) => message.contains(text) || message.contains(&format!("{text:?}")),
        other => message.contains(&other.to_string()),
    }
}
