//! A rule as it would be stored, with the plugins, values and destinations that it would use.

use std::{collections::HashSet, sync::Arc, time::Duration};

use axum::http::StatusCode;
use databus_model::{
    Bindings, Digest, Key, Kind, Name, NamedValue, PluginRef, REDACTED, Resource, Role, Rule,
    Source, SourceGrant, Step, Stored,
};
use databus_pipeline::{PluginCode, Routes, Secrets, Stopped, compile_once};
use databus_store::{Edit, Error, Plan, Store};
use tokio::runtime::Handle;

use super::Trial;
use crate::{Caller, Problem, Service};

const LOAD_TIME: Duration = Duration::from_secs(120);

pub struct Draft {
    pub key: Key,
    pub rule: Rule,
    pub source: Source,
    /// The rule as it is stored now.
    pub live: Option<Stored>,
    /// With a whole grant on the source: a trial gets events that have already passed the grant.
    resources: Vec<Stored>,
    /// The stored secrets that its steps could write into an event.
    secrets: Vec<NamedValue>,
    /// A stored secret that its steps use in any way.
    used_secret: Option<Name>,
}

struct Uploads(Store, Handle);

impl Draft {
    /// `documents` stand in for the stored rule, and for its team's plugins and values.
    pub async fn load(
        store: &Store,
        key: Key,
        mut documents: Vec<Resource>,
    ) -> Result<Self, Problem> {
        if !check_keys(&key, &documents)?.contains(&key) {
            documents.push(store.get(&key).await?.resource);
        }
        let known = documents.iter().filter_map(as_value);
        let known = known.filter(|named| named.value != REDACTED);
        let known: HashSet<_> = known.map(|named| named.name.clone()).collect();
        let edit = Edit {
            put: documents,
            by_a_team: true,
            ..Edit::default()
        };
        let plan = store.plan(edit).await?;
        let missing = || Error::NotFound(key.described());
        let mut stored = plan.resource(&key).ok_or_else(missing)?.clone();
        stored.bindings.paused = false;
        let rule = stored.rule().ok_or_else(missing)?.clone();
        let source = plan.resource(&Key::global(Kind::Source, &rule.source));
        let Some(Resource::Source(source)) = source.map(|stored| stored.resource.clone()) else {
            return Err(missing().into());
        };

        let value = |name: &Name| plan.resource(&Key::in_team(Kind::Value, &rule.team, name));
        let values = rule.steps.iter().flat_map(Step::value_names);
        let values = each_once(values.filter_map(|name| value(&name)));
        let used_secret = (values.iter().filter_map(|value| as_value(&value.resource)))
            .find(|named| named.secret && !known.contains(&named.name))
            .map(|named| named.name.clone());
        let exposed = rule.steps.iter().flat_map(exposed_values);
        let exposed = exposed.filter(|name| !known.contains(name));
        let exposed = each_once(exposed.filter_map(|name| value(&name)));
        let secrets = exposed.iter().filter_map(|value| as_value(&value.resource));
        let secrets: Vec<_> = secrets.filter(|named| named.secret).cloned().collect();
        if let Some(secret) = secrets.first() {
            require_stored_steps(&plan, &stored, &values, secret)?;
        }
        let destinations = rule.to.iter().map(|target| &target.destination);
        let destinations = destinations.map(|name| Key::global(Kind::Destination, name));
        let destinations = each_once(destinations.filter_map(|key| plan.resource(&key)));
        let used = values.into_iter().chain(destinations).cloned();
        let granted = Resource::Source(Source {
            teams: vec![SourceGrant::Team(rule.team.clone())],
            ..source.clone()
        });
        let granted = Stored::offline(granted, Bindings::default());
        Ok(Self {
            live: plan.before(&key).cloned(),
            resources: used.chain([granted, stored]).collect(),
            key,
            rule,
            source,
            secrets,
            used_secret,
        })
    }

    /// Whoever chooses the rule or the event can test guesses at a secret, however it is concealed.
    pub fn allow_experiments(&self, caller: &Caller) -> Result<(), Problem> {
        match &self.used_secret {
            Some(name) if !caller.may(Role::Editor, &self.rule.team) => {
                Err(Problem::invalid(format!(
                    "the rule uses the secret value {name}, so this takes an editor, \
                     or a Value document of that name with a stand-in"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Blocks until its plugins are loaded.
    pub fn compile(&self, service: &Service) -> Result<Trial, Problem> {
        let before = self.live.as_ref().and_then(Stored::rule);
        (service.check_sinks)(&Resource::Rule(self.rule.clone()), before)
            .map_err(|problem| Error::invalid(&self.key, problem.field, problem.message))?;
        let routes = compile(
            service,
            self.resources.clone(),
            &self.rule.source,
            |problem| {
                let (field, message) = problem.split_once(": ").unwrap_or(("", problem));
                Error::invalid(&self.key, field, message).into()
            },
        )?;
        Ok(Trial {
            secrets: Secrets::new(&self.secrets),
            ..Trial::new(routes, &self.key, service.open_format)
        })
    }
}

/// `broken` words the problem of a rule that does not load.
pub fn compile(
    service: &Service,
    resources: Vec<Stored>,
    source: &Name,
    broken: impl Fn(&str) -> Problem,
) -> Result<Arc<Routes>, Problem> {
    let uploads = Arc::new(Uploads(service.store.clone(), Handle::current()));
    let routes = compile_once(service.host.clone(), uploads, resources, source, LOAD_TIME);
    match routes.stopped().next() {
        None => Ok(routes.clone()),
        Some((_, Stopped::Broken(problem))) => Err(broken(problem)),
        Some(_) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("plugins are still loading after {LOAD_TIME:?}"),
        )),
    }
}

fn check_keys(rule: &Key, documents: &[Resource]) -> Result<HashSet<Key>, Problem> {
    let mut keys = HashSet::new();
    for key in documents.iter().map(Resource::key) {
        let is_used = key.team == rule.team && matches!(key.kind, Kind::Plugin | Kind::Value);
        if (key != *rule && !is_used) || !keys.insert(key.clone()) {
            return Err(Problem::invalid(format!(
                "{} does not belong here: send only {}, and its team's plugins and values, each once",
                key.described(),
                rule.described()
            )));
        }
    }
    Ok(keys)
}

/// The named values that the step could give away. A list to look up and a key to hash with cannot.
fn exposed_values(step: &Step) -> Vec<Name> {
    let sealed: &[&str] = match &step.plugin {
        PluginRef::Builtin(name) if **name == *"allowlist" => &["allow", "deny"],
        PluginRef::Builtin(name) if **name == *"mask" => &["hash_key"],
        _ => &[],
    };
    let mut rest = step.clone();
    if let Some(config) = rest.config.as_mut().and_then(|all| all.as_object_mut()) {
        config.retain(|field, _| !sealed.contains(&field.as_str()));
    }
    rest.value_names()
}

/// Steps that nobody has applied could spell a secret out in a way that no concealing finds.
fn require_stored_steps(
    plan: &Plan,
    draft: &Stored,
    values: &[&Stored],
    secret: &NamedValue,
) -> Result<(), Error> {
    let key = draft.resource.key();
    let steps = |rule: &Stored| Some((rule.rule()?.steps.clone(), rule.bindings.pins.clone()));
    if plan.before(&key).and_then(steps) == steps(draft)
        && !values.iter().any(|value| plan.changes(value))
    {
        return Ok(());
    }
    let message = format!(
        "steps that are not applied yet could show the secret value {}: \
         add a Value document of that name, with a stand-in",
        secret.name
    );
    Err(Error::invalid(&key, "steps", message))
}

fn as_value(resource: &Resource) -> Option<&NamedValue> {
    match resource {
        Resource::Value(named) => Some(named),
        _ => None,
    }
}

fn each_once<'a>(resources: impl Iterator<Item = &'a Stored>) -> Vec<&'a Stored> {
    let mut ids = HashSet::new();
    resources.filter(|stored| ids.insert(stored.id)).collect()
}

impl PluginCode for Uploads {
    fn fetch(&self, digest: &Digest) -> Result<Vec<u8>, String> {
        let code = self.1.block_on(self.0.plugin_code(digest));
        code.map_err(|error| error.to_string())
    }
}
