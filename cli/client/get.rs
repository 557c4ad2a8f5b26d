//! `get`: resources as a table, or as documents that `apply` takes back.

use std::num::NonZeroUsize;

use databus_api::{PluginView, path_of};
use databus_model::{Destination, Key, Kind, Name, Plugin, REDACTED, Resource, SourceGrant, Team};
use indicatif::HumanBytes;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Api, Output, names,
    output::{Format, count, one_line},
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
    /// List at most this many [default: all]
    #[arg(short = 'n', long, requires = "kind", conflicts_with = "name")]
    limit: Option<NonZeroUsize>,
    /// List those that follow this one
    #[arg(long, value_name = "NAME", requires = "kind", conflicts_with = "name")]
    after: Option<String>,
}

impl Get {
    fn key(&self, kind: Kind, name: &str) -> Result<Key, Invalid> {
        let key = match &self.team {
            Some(team) if kind.belongs_to_a_team() && !name.contains('/') => {
                names::key(kind, &format!("{team}/{name}"))
            }
            _ => names::key(kind, name),
        };
        key.map_err(Invalid)
    }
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
        let key = args.key(kind, name)?;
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
            let after = args.after.as_ref().map(|name| args.key(kind, name));
            let (path, after) = (path_of(kind, team), after.transpose()?);
            let most = args.limit.map_or(usize::MAX, NonZeroUsize::get);
            let shown: Vec<Shown> = api.list_after(&path, after.as_ref(), most).await?;
            resources.extend(shown.into_iter().map(Shown::into_document));
        }
    }
    output.print(&resources, || match args.kind {
        _ if resources.is_empty() && args.after.is_some() => "no more".to_owned(),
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

pub fn summary(resource: &Resource) -> String {
    let summary = match resource {
        Resource::Team(Team { quotas, .. }) => format!(
            "up to {} rules, {} unindexed, plugins of {}, {:.0}% of the CPU, {}/s",
            count(quotas.rules),
            count(quotas.unindexed_conditions),
            HumanBytes(quotas.plugin_bytes as u64),
            quotas.plugin_cpu * 100.0,
            HumanBytes(quotas.delivered_bytes_per_second.get()),
        ),
        Resource::Source(source) => {
            let teams = listed(source.teams.iter().map(reader));
            let brokers = Some(&source.kafka.brokers).filter(|brokers| *brokers != REDACTED);
            let place = brokers.map(|brokers| format!(" on {brokers}"));
            format!(
                "{}{}, for {teams}",
                listed(&source.topics),
                place.unwrap_or_default()
            )
        }
        Resource::Destination(destination) => {
            let (noun, address) = match (&destination.kafka, &destination.files) {
                (Some(kafka), _) => ("topics", &*kafka.brokers),
                _ if let Some((protocol, it)) = destination.endpoints().next() => {
                    (protocol.field(), &*it.url)
                }
                (_, files) => ("files", files.as_ref().map_or(REDACTED, |it| &it.url)),
            };
            match address {
                REDACTED => format!("{noun} for {}", writers(destination)),
                _ => format!("{address}, for {}", writers(destination)),
            }
        }
        Resource::Plugin(plugin) => listed(&plugin.digest),
        Resource::Value(named) => named.value.to_string(),
        Resource::Rule(rule) => {
            let targets = rule
                .to
                .iter()
                .map(|to| format!("{}:{}", to.destination, to.place()));
            let when = when(rule.when.as_ref());
            format!("{} -> {}{when}", rule.source, listed(targets))
        }
    };
    one_line(&summary, 120)
}

fn reader(grant: &SourceGrant) -> String {
    let steps = grant.steps().iter();
    let steps: String = steps
        .map(|step| format!(" through {}", step.plugin))
        .collect();
    format!("{}{}{steps}", grant.team(), when(grant.when()))
}

fn writers(destination: &Destination) -> String {
    listed(destination.teams.iter().map(|grant| {
        let team = grant.team();
        format!("{team} ({})", listed(destination.allowed(team)))
    }))
}

fn when(condition: Option<&Value>) -> String {
    match condition {
        Some(Value::String(condition)) => format!(" when {condition}"),
        Some(condition) => format!(" when {condition}"),
        None => String::new(),
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}
