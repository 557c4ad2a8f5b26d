//! `get`: resources as a table, or as documents that `apply` takes back.

use databus_api::{PluginView, path_of};
use databus_model::{Grant, Kind, Name, Plugin, Resource, SourceGrant};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Api, Output, names,
    output::{Format, one_line},
    table,
};
use crate::exit::Invalid;

#[derive(clap::Args)]
pub struct Get {
    /// teams, sources, destinations, plugins, values or rules [default: all]
    #[arg(value_parser = names::kind)]
    kind: Option<Kind>,
    /// NAME, or TEAM/NAME for what belongs to a team
    name: Option<String>,
    /// Only this team's plugins, values and rules
    #[arg(long)]
    team: Option<Name>,
}

/// The API shows a plugin with its versions, which are no part of its document.
#[derive(Deserialize)]
#[serde(untagged)]
enum Shown {
    Document(Box<Resource>),
    Plugin(PluginView),
}

pub async fn get(args: Get, api: &Api, mut output: Output) -> anyhow::Result<()> {
    if let (Some(kind), Some(name)) = (args.kind, &args.name) {
        let name = match &args.team {
            Some(team) if kind.belongs_to_a_team() && !name.contains('/') => {
                format!("{team}/{name}")
            }
            _ => name.clone(),
        };
        let key = names::key(kind, &name).map_err(Invalid)?;
        let shown: Shown = api.get(&names::path(&key)).await?;
        if output.format == Format::Text {
            output.format = Format::Yaml;
        }
        return output.print(&shown.into_document(), String::new);
    }
    let mut resources = Vec::new();
    for kind in Kind::ALL {
        let is_wanted = args
            .kind
            .map_or(args.team.is_none() || kind.belongs_to_a_team(), |only| {
                only == kind
            });
        if is_wanted {
            let team = args.team.as_deref().filter(|_| kind.belongs_to_a_team());
            let shown: Vec<Shown> = api.get(&path_of(kind, team)).await?;
            resources.extend(shown.into_iter().map(Shown::into_document));
        }
    }
    output.print(&resources, || match args.kind {
        _ if resources.is_empty() => "none yet: add some with `databus apply -f FILE`".to_owned(),
        Some(_) => table(
            ["NAME", "SUMMARY"],
            resources
                .iter()
                .map(|each| [each.key().to_string(), summary(each)]),
        ),
        None => table(
            ["RESOURCE", "SUMMARY"],
            resources
                .iter()
                .map(|each| [each.key().described(), summary(each)]),
        ),
    })
}

impl Shown {
    fn into_document(self) -> Resource {
        match self {
            Self::Document(resource) => *resource,
            Self::Plugin(view) => Resource::Plugin(Plugin {
                team: view.team,
                name: view.name,
                file: None,
                digest: Some(view.digest),
            }),
        }
    }
}

fn summary(resource: &Resource) -> String {
    let summary = match resource {
        Resource::Team(_) => String::new(),
        Resource::Source(source) => {
            let (topics, teams) = (
                listed(&source.topics),
                listed(source.teams.iter().map(SourceGrant::team)),
            );
            format!("{topics} on {}, for {teams}", source.kafka.brokers)
        }
        Resource::Destination(destination) => {
            let teams = listed(destination.teams.iter().map(Grant::team));
            format!("{}, for {teams}", destination.kafka.brokers)
        }
        Resource::Plugin(plugin) => listed(&plugin.digest),
        Resource::Value(named) => named.value.to_string(),
        Resource::Rule(rule) => {
            let targets = rule
                .to
                .iter()
                .map(|to| format!("{}:{}", to.destination, to.topic));
            let when = match &rule.when {
                Some(Value::String(condition)) => format!(" when {condition}"),
                Some(condition) => format!(" when {condition}"),
                None => String::new(),
            };
            format!("{} -> {}{when}", rule.source, listed(targets))
        }
    };
    one_line(&summary, 120)
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}
