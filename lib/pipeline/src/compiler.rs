//! Follows the changes to resources, and compiles again only the rules that they touch.

use std::sync::Arc;

use databus_decode::Decoder;
use databus_model::{
    Bindings, Changes, Destination, Key, Kind, Name, Packed, PluginRef, Resource, Rule, Source,
    SourceGrant, Stored,
};
use databus_plugin_host::Host;
use foldhash::{HashMap, HashSet};

use crate::{
    Course, Lane, PluginCode, Problem, Routes, Stopped,
    breaker::Breaker,
    id::Signature,
    interner::Interner,
    loader::{CodeName, Load, Loader},
    narrowing::Narrowing,
    routes::{Compiled, Editor, Receipt},
    rule::{Chain, Checked, Reads, Route, Step},
    values::Versioned,
};

/// A team, and a name within it.
type TeamName = (Name, Name);

pub struct Compiler {
    loader: Loader,
    sources: HashMap<Name, Source>,
    destinations: HashMap<Name, Destination>,
    values: HashMap<TeamName, Arc<Versioned>>,
    /// The grants that are not whole and have had a rule, by team and source.
    narrowings: HashMap<TeamName, Arc<Narrowing>>,
    /// By team, then by name.
    rules: HashMap<Name, HashMap<Name, Box<Entry>>>,
    /// The rules that wait for a plugin.
    loading: HashSet<TeamName>,
    /// By source.
    editors: HashMap<Name, Editor>,
    topics: Interner<str>,
    courses: Interner<Course>,
    empty: Arc<Routes>,
    last_version: u64,
}

/// Every source's routes at one revision.
#[derive(Clone)]
pub struct Snapshot {
    routes: HashMap<Name, Arc<Routes>>,
    empty: Arc<Routes>,
}

struct Entry {
    rule: Packed,
    source: Name,
    /// One for each step, and then those of its grant.
    loads: Box<[Arc<Load>]>,
    receipt: Receipt,
}

impl Snapshot {
    /// The same `Arc` as in the snapshot before, if none of the source's rules has changed.
    pub fn routes(&self, source: &Name) -> Arc<Routes> {
        self.routes.get(source).unwrap_or(&self.empty).clone()
    }

    pub fn all_routes(&self) -> impl Iterator<Item = &Routes> {
        self.routes.values().map(Arc::as_ref)
    }
}

impl Compiler {
    /// `wake` is called when a plugin has loaded or failed to, so that a new snapshot is due.
    pub fn new(
        host: Host,
        code: Arc<dyn PluginCode>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self {
            loader: Loader::new(host, code, Box::new(wake)),
            sources: HashMap::default(),
            destinations: HashMap::default(),
            values: HashMap::default(),
            narrowings: HashMap::default(),
            rules: HashMap::default(),
            loading: HashSet::default(),
            editors: HashMap::default(),
            topics: Interner::default(),
            courses: Interner::default(),
            empty: Editor::default().publish(),
            last_version: 0,
        }
    }

    /// Grants are enforced for the sources and destinations that it has been given.
    pub fn apply(&mut self, changes: &Changes) {
        let mut stale = HashSet::default();
        // Held until the end, so that a plugin which is still in use stays loaded.
        let mut replaced = Vec::new();
        for Key { kind, team, name } in &changes.deleted {
            match (kind, team) {
                (Kind::Source, _) => {
                    self.sources.remove(name);
                    (self.editors.entry(name.clone())).and_modify(|it| it.set_decoder(None));
                }
                (Kind::Destination, _) => drop(self.destinations.remove(name)),
                (Kind::Value, Some(team)) => self.set_value(team, name, None, &mut stale),
                (Kind::Rule, Some(team)) => replaced.extend(self.remove(team, name)),
                _ => {}
            }
        }
        for stored in &changes.put {
            match &stored.resource {
                Resource::Source(source) => self.set_source(source, &mut stale),
                Resource::Destination(destination) => self.set_destination(destination, &mut stale),
                Resource::Value(named) => {
                    let value = Some(Versioned::new(named, stored.revision));
                    self.set_value(&named.team, &named.name, value, &mut stale);
                }
                Resource::Team(_) | Resource::Plugin(_) | Resource::Rule(_) => {}
            }
        }
        self.narrowings.retain(|(team, source), narrowing| {
            let grant = self.sources.get(source).and_then(|it| it.grant(team));
            as_written(grant) == as_written(Some(&narrowing.written))
        });
        for (packed, stored) in Packed::unpack(&changes.rules) {
            let (rule, bindings) = as_rule(stored);
            stale.remove(&(rule.team.clone(), rule.name.clone()));
            replaced.extend(self.remove(&rule.team, &rule.name));
            self.add(packed.clone(), rule, bindings);
        }
        self.recompile(stale);
    }

    /// Loads again the grants whose secret files have changed. Returns whether there were any.
    pub fn reread_grants(&mut self) -> bool {
        let outdated = Vec::from_iter(self.narrowings.extract_if(|_, it| it.is_outdated()));
        for ((team, source), _) in &outdated {
            tracing::info!(%team, %source, "the secrets of a grant have changed");
            self.recompile(self.rules_of([team], source, |rule| rule.source == *source));
        }
        !outdated.is_empty()
    }

    /// Never waits for a plugin: its rules are [`Stopped::Loading`] meanwhile.
    pub fn snapshot(&mut self) -> Snapshot {
        let has_loaded = |(team, name): &TeamName| {
            let loads = &self.rules[team][name].loads;
            loads.iter().all(|load| load.outcome.get().is_some())
        };
        let loaded: Vec<_> = self.loading.extract_if(has_loaded).collect();
        self.recompile(loaded);
        self.editors.retain(|_, editor| !editor.is_empty());
        let routes = self.editors.iter_mut();
        Snapshot {
            routes: routes
                .map(|(source, editor)| (source.clone(), editor.publish()))
                .collect(),
            empty: self.empty.clone(),
        }
    }

    fn set_source(&mut self, new: &Source, stale: &mut HashSet<TeamName>) {
        let old = self.sources.insert(new.name.clone(), new.clone());
        let decodes_alike = old.as_ref().is_some_and(|old| old.decodes_as(new));
        if !decodes_alike {
            (self.editors.entry(new.name.clone()).or_default()).set_decoder(Decoder::of(new));
        }
        let touched = self.rules.keys().filter(|team| {
            let before = old.as_ref().map(|old| as_written(old.grant(team)));
            !decodes_alike || before != Some(as_written(new.grant(team)))
        });
        stale.extend(self.rules_of(touched, &new.name, |rule| rule.source == new.name));
    }

    fn set_destination(&mut self, new: &Destination, stale: &mut HashSet<TeamName>) {
        let old = self.destinations.insert(new.name.clone(), new.clone());
        let uses_it = |rule: &Rule| rule.to.iter().any(|target| target.destination == new.name);
        let touched = self.rules.keys().filter(|team| {
            let terms = |it: &Destination| {
                let is_postgres = it.postgres.is_some();
                (it.allowed(team), it.takes(), is_postgres, it.format)
            };
            old.as_ref().map(terms) != Some(terms(new))
        });
        stale.extend(self.rules_of(touched, &new.name, uses_it));
    }

    fn set_value(
        &mut self,
        team: &Name,
        name: &Name,
        value: Option<Arc<Versioned>>,
        stale: &mut HashSet<TeamName>,
    ) {
        let key = (team.clone(), name.clone());
        match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
        let uses_it = |rule: &Rule| {
            rule.steps
                .iter()
                .any(|step| step.value_names().contains(name))
        };
        stale.extend(self.rules_of([team], name, uses_it));
    }

    /// The teams' rules that `use_it`, which is the resource of this name.
    fn rules_of<'a>(
        &self,
        teams: impl IntoIterator<Item = &'a Name>,
        name: &Name,
        use_it: impl Fn(&Rule) -> bool,
    ) -> Vec<TeamName> {
        let teams = teams.into_iter().filter_map(|team| self.rules.get(team));
        let entries = teams.flat_map(HashMap::values);
        let mut packed = Vec::from_iter(entries.map(|entry| entry.rule.clone()));
        Packed::gather(&mut packed);
        let likely = Packed::unpack_naming(&packed, name);
        let rules = likely.map(|(_, it)| as_rule(it).0).filter(use_it);
        rules.map(|rule| (rule.team, rule.name)).collect()
    }

    fn recompile(&mut self, names: impl IntoIterator<Item = TeamName>) {
        let of = |(team, name): TeamName| Some(self.rules.get(&team)?.get(&name)?.rule.clone());
        let mut packed = Vec::from_iter(names.into_iter().filter_map(of));
        Packed::gather(&mut packed);
        for (packed, stored) in Packed::unpack(&packed) {
            let (rule, bindings) = as_rule(stored);
            let _loads = self.remove(&rule.team, &rule.name);
            self.add(packed.clone(), rule, bindings);
        }
    }

    /// Gives what keeps its plugins loaded.
    fn remove(&mut self, team: &Name, name: &Name) -> Option<Box<[Arc<Load>]>> {
        let entry = self.rules.get_mut(team)?.remove(name)?;
        self.loading.remove(&(team.clone(), name.clone()));
        if let Some(editor) = self.editors.get_mut(&entry.source) {
            editor.remove(entry.receipt);
        }
        Some(entry.loads)
    }

    fn add(&mut self, packed: Packed, mut rule: Rule, mut bindings: Bindings) {
        // One copy of each name stays in the processor's cache, where one for each rule would not.
        rule.team = shared(&self.rules, rule.team);
        let share = |(name, lane)| (shared(&self.destinations, name), lane);
        bindings.lanes = bindings.lanes.into_iter().map(share).collect();

        self.last_version += 1;
        let version = self.last_version;
        let narrowing = self.narrowing(&rule);
        let source = self.sources.get(&rule.source);
        let mut checked = Checked::new(&rule, source, |name| self.destinations.get(name));
        for target in checked.iter_mut().flat_map(|it| &mut it.targets) {
            target.share_topic(&mut self.topics);
        }
        let view = match (&narrowing, &mut checked) {
            (Some(narrowing), Ok(checked)) => narrowing.confine(checked),
            _ => Ok(None),
        };
        let mut lanes = lanes(&rule, &bindings, version, checked.as_ref().ok());
        for lane in lanes.iter_mut().filter(|lane| !lane.gathers()) {
            self.courses.share(&mut lane.course);
        }
        let reads = checked
            .as_ref()
            .map_or(Reads::default(), |checked| checked.reads);

        let mut loads = Vec::new();
        let compiled = checked.map_err(Stopped::from).and_then(|checked| {
            loads = self.load_steps(&rule, &bindings)?;
            let compiled = route(&rule, &bindings, version, checked, &loads)?;
            view.map(|view| Compiled { view, ..compiled })
        });
        loads.extend(narrowing.iter().flat_map(|it| &it.loads).cloned());
        let compiled = if bindings.paused {
            Err(Stopped::Paused)
        } else {
            compiled
        };
        if matches!(compiled, Err(Stopped::Loading)) {
            self.loading.insert((rule.team.clone(), rule.name.clone()));
        }
        let editor = self.editors.entry(rule.source.clone()).or_default();
        if let Some(decoder) = &editor.decoder {
            let files = lanes.iter().flat_map(|lane| &lane.files);
            files.for_each(|target| _ = target.decoder.set(decoder.clone()));
        }
        let entry = Entry {
            receipt: editor.add(version, lanes, reads, compiled),
            rule: packed,
            source: shared(&self.editors, rule.source),
            loads: loads.into(),
        };
        let of_team = self.rules.entry(rule.team).or_default();
        of_team.insert(rule.name, Box::new(entry));
    }

    fn narrowing(&mut self, Rule { team, source, .. }: &Rule) -> Option<Arc<Narrowing>> {
        let grant = self.sources.get(source)?.grant(team);
        let grant = grant.filter(|grant| !grant.is_whole())?;
        let known = self.narrowings.entry((team.clone(), source.clone()));
        let narrowing = known.or_insert_with(|| {
            self.last_version += 1;
            let version = self.last_version;
            Arc::new(Narrowing::new(source, grant, version, &mut self.loader))
        });
        Some(narrowing.clone())
    }

    fn load_steps(&mut self, rule: &Rule, bindings: &Bindings) -> Result<Vec<Arc<Load>>, Problem> {
        let loads = rule.steps.iter().enumerate().map(|(place, step)| {
            let code = match (&step.plugin, bindings.pins.get(place)) {
                (PluginRef::Builtin(name), _) => CodeName::Builtin(name.clone()),
                (_, Some(Some(pin))) => CodeName::Uploaded(pin.digest.clone()),
                (plugin, _) => {
                    let message = format!("team {} has no plugin {plugin}", rule.team);
                    return Err(Problem::new(format!("steps[{place}].plugin"), message));
                }
            };
            let values = step
                .value_names()
                .into_iter()
                .filter_map(|name| self.values.get(&(rule.team.clone(), name)).cloned());
            Ok(self
                .loader
                .load(&rule.team, code, step.config.as_ref(), values.collect()))
        });
        loads.collect()
    }
}

fn as_rule(stored: Stored) -> (Rule, Bindings) {
    match stored {
        Stored {
            resource: Resource::Rule(rule),
            bindings,
            ..
        } => (rule, bindings),
        _ => unreachable!("only rules are packed"),
    }
}

fn shared<V>(known: &HashMap<Name, V>, name: Name) -> Name {
    (known.get_key_value(&name)).map_or(name, |(same, _)| same.clone())
}

fn lanes(rule: &Rule, bindings: &Bindings, version: u64, checked: Option<&Checked>) -> Vec<Lane> {
    let targets = checked.map_or(&[][..], |checked| &checked.targets);
    let lanes = bindings.lanes.iter().map(|(destination, &id)| {
        let own = rule
            .to
            .iter()
            .zip(targets)
            .filter(|(to, _)| to.destination == *destination);
        let copies = own.clone().filter(|_| rule.steps.is_empty()).count();
        let topics = own.clone().filter_map(|(_, target)| target.fixed_topic());
        let files = own.clone().filter_map(|(_, target)| target.files());
        let course = Course {
            team: rule.team.clone(),
            destination: destination.clone(),
            copies: copies.max(1),
            fixed_topics: topics.collect(),
            has_templates: own
                .clone()
                .any(|(_, target)| target.fixed_topic().is_none()),
            files: files.cloned().collect(),
            rows: own.filter_map(|(_, it)| it.rows()).cloned().collect(),
        };
        Lane {
            id,
            rule: rule.name.clone(),
            version,
            course: Arc::new(course),
        }
    });
    lanes.collect()
}

fn route(
    rule: &Rule,
    bindings: &Bindings,
    version: u64,
    checked: Checked,
    loads: &[Arc<Load>],
) -> Result<Compiled, Stopped> {
    let mut steps = Vec::new();
    for (place, (step, load)) in rule.steps.iter().zip(loads).enumerate() {
        let label = match (&step.plugin, bindings.pins.get(place)) {
            (PluginRef::Team { name, .. }, Some(Some(pin))) => format!("{name}@{}", pin.version),
            (plugin, _) => plugin.to_string(),
        };
        let refused =
            |refusal| Problem::new(format!("steps[{place}]"), format!("{label}: {refusal}"));
        let outcome = load.outcome.get().ok_or(Stopped::Loading)?;
        steps.push(Step {
            plugin: outcome.clone().map_err(refused)?,
            on_reject: step.on_reject,
            label,
        });
    }
    let targets = rule.to.iter().zip(checked.targets).map(|(to, target)| {
        let no_lane = || Problem::new("to", format!("destination {} has no lane", to.destination));
        Ok((
            *bindings.lanes.get(&to.destination).ok_or_else(no_lane)?,
            target,
        ))
    });
    let chain = |steps| Chain {
        version,
        team: rule.team.clone(),
        rule: rule.name.clone(),
        steps,
        breaker: Breaker::default(),
    };
    let route = Route {
        signature: Signature::of(&format!("{}/{}", rule.team, rule.name)),
        reads_value: checked.reads.value,
        chain: (!steps.is_empty()).then(|| Box::new(chain(steps))),
        targets: targets.collect::<Result<_, Problem>>()?,
    };
    Ok(Compiled {
        condition: checked.condition,
        route,
        view: None,
    })
}

impl From<Problem> for Stopped {
    fn from(problem: Problem) -> Self {
        Self::Broken(problem.to_string())
    }
}

/// Equal values may differ in the order of their fields, which a step's configuration can depend on.
fn as_written(grant: Option<&SourceGrant>) -> Option<String> {
    serde_json::to_string(grant?).ok()
}
