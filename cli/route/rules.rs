//! Compiles documents as a router would, standing in for the store: it gives out lanes and pins.

use std::{collections::HashMap, fs, sync::Arc, time::Duration};

use anyhow::bail;
use databus_decode::check_format;
use databus_model::{
    Bindings, Digest, LaneId, Name, Pin, PluginRef, Resource, Rule, Source, SourceGrant, Stored,
};
use databus_pipeline::{PluginCode, Routes, Stopped, check_rule, compile_once};
use databus_plugin_host::{Code, Host, Refusal};

use crate::{client::Document, exit::Invalid};

pub struct Loaded {
    pub routes: Arc<Routes>,
    /// The topic that events seem to come from, unless the user names one.
    pub topic: String,
}

/// The code of the Plugin documents.
#[derive(Default)]
struct Plugins {
    /// By team and name. Holding the code keeps it compiled.
    named: HashMap<(Name, Name), Code>,
    files: HashMap<Digest, Vec<u8>>,
}

/// Waits for the rules' plugins. All the rules see the same events, whatever their sources.
pub fn load(documents: &[Document], only_source: Option<&Name>) -> anyhow::Result<Loaded> {
    let host = crate::plugin::host()?;
    let (mut sources, mut destinations) = (HashMap::new(), HashMap::new());
    let (mut rules, mut plugins, mut put) = (Vec::new(), Plugins::default(), Vec::new());
    for document in documents {
        match &document.resource {
            Resource::Source(source) => {
                check_format(source).map_err(|(field, why)| document.invalid(&field, &why))?;
                sources.insert(&source.name, source);
            }
            Resource::Destination(destination) => {
                destination
                    .kind()
                    .map_err(|why| document.invalid("name", why))?;
                destinations.insert(&destination.name, destination);
                put.push(Stored::offline(
                    document.resource.clone(),
                    Bindings::default(),
                ));
            }
            Resource::Value(_) => put.push(Stored::offline(
                document.resource.clone(),
                Bindings::default(),
            )),
            Resource::Plugin(plugin) => plugins.read(&host, document, plugin)?,
            Resource::Rule(rule) if only_source.is_none_or(|only| *only == rule.source) => {
                rules.push((document, rule));
            }
            Resource::Rule(_) | Resource::Team(_) => {}
        }
    }
    let Some(source) = rules.first().map(|(_, rule)| &rule.source) else {
        let of_source = only_source.map(|name| format!(" with source {name}"));
        bail!(Invalid(format!(
            "the documents hold no Rule{}",
            of_source.unwrap_or_default()
        )));
    };

    // The document of each lane, from the first on.
    let mut owners = Vec::new();
    for &(document, rule) in &rules {
        let destination = |name: &Name| destinations.get(name).copied();
        let checked = check_rule(rule, sources.get(&rule.source).copied(), destination);
        let checked = checked.and_then(|()| crate::sinks::check(&document.resource, None));
        checked.map_err(|problem| document.invalid(&problem.field, &problem.message))?;
        let mut bindings = Bindings {
            pins: plugins.pins(document, rule)?,
            ..Bindings::default()
        };
        for target in &rule.to {
            bindings
                .lanes
                .entry(target.destination.clone())
                .or_insert_with(|| {
                    owners.push(document);
                    LaneId(owners.len() as u64)
                });
        }
        let source = source.clone();
        put.push(Stored::offline(
            Resource::Rule(Rule {
                source,
                ..rule.clone()
            }),
            bindings,
        ));
    }

    put.extend(joint_source(source, &rules, &sources)?);

    let routes = compile_once(host, Arc::new(plugins), put, source, Duration::MAX);
    if let Some((LaneId(lane), Stopped::Broken(problem))) = routes.stopped().min_by_key(|it| it.0) {
        let (field, message) = problem.split_once(": ").unwrap_or(("", problem));
        bail!(owners[lane as usize - 1].invalid(field, message));
    }
    let topic = sources
        .get(source)
        .map_or(&**source, |it| it.likely_topic());
    Ok(Loaded {
        routes,
        topic: topic.to_owned(),
    })
}

/// The one source that all rules are moved to, with the grant that each team has on its own.
/// None is needed unless the documents describe a source.
fn joint_source(
    name: &Name,
    rules: &[(&Document, &Rule)],
    sources: &HashMap<&Name, &Source>,
) -> Result<Option<Stored>, Invalid> {
    let (mut grants, mut model) = (HashMap::new(), None::<&Source>);
    for (document, Rule { team, source, .. }) in rules {
        let source = sources.get(source);
        let grant = source
            .and_then(|it| it.grant(team))
            .filter(|it| !it.is_whole());
        if source.is_some_and(|&own| !model.get_or_insert(own).decodes_as(own)) {
            let message = "the rules' sources differ in their format: pass --source";
            return Err(document.invalid("source", message));
        }
        if grants
            .insert(team, grant)
            .is_some_and(|other| other != grant)
        {
            let message = format!("team {team} has another grant on each source: pass --source");
            return Err(document.invalid("source", &message));
        }
    }
    let grants = grants
        .into_iter()
        .map(|(team, grant)| grant.cloned().unwrap_or(SourceGrant::Team(team.clone())));
    let joint = model.map(|model| Source {
        name: name.clone(),
        teams: grants.collect(),
        ..model.clone()
    });
    Ok(joint.map(|it| Stored::offline(Resource::Source(it), Bindings::default())))
}

impl Plugins {
    fn read(
        &mut self,
        host: &Host,
        document: &Document,
        plugin: &databus_model::Plugin,
    ) -> anyhow::Result<()> {
        let Some(file) = &plugin.file else {
            bail!(document.invalid("", "name its `file`: uploaded code cannot be used offline"));
        };
        let wasm = fs::read(file);
        let wasm = wasm
            .map_err(|error| document.invalid("file", &format!("cannot read {file}: {error}")))?;
        let code = match host.admit(&wasm) {
            Ok(code) => code,
            Err(Refusal::Unavailable(reason)) => bail!("cannot compile {file}: {reason}"),
            Err(refusal) => bail!(document.invalid("file", &format!("{file}: {refusal}"))),
        };
        self.files.insert(code.digest().clone(), wasm);
        self.named
            .insert((plugin.team.clone(), plugin.name.clone()), code);
        Ok(())
    }

    /// A Plugin document stands for every version of its plugin.
    fn pins(&self, document: &Document, rule: &Rule) -> Result<Vec<Option<Pin>>, Invalid> {
        let pins = rule.steps.iter().enumerate().map(|(place, step)| {
            let PluginRef::Team { name, version } = &step.plugin else {
                return Ok(None);
            };
            let code = self
                .named
                .get(&(rule.team.clone(), name.clone()))
                .ok_or_else(|| {
                    let message = format!(
                        "no Plugin document defines {}/{name}: add one with its `file`",
                        rule.team
                    );
                    document.invalid(&format!("steps[{place}].plugin"), &message)
                })?;
            let (version, digest) = (version.unwrap_or(1), code.digest().clone());
            Ok(Some(Pin { version, digest }))
        });
        pins.collect()
    }
}

impl PluginCode for Plugins {
    fn fetch(&self, digest: &Digest) -> Result<Vec<u8>, String> {
        let file = self.files.get(digest).cloned();
        file.ok_or_else(|| format!("no file has the digest {digest}"))
    }
}
