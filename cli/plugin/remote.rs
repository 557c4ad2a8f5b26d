//! `databus plugin push`, `list` and `logs`, which work through the API.

use std::path::PathBuf;

use databus_api::{PluginView, Receipt, path_of};
use databus_model::{Kind, Name, PluginLog, PluginRef};
use databus_store::Outcome;
use reqwest::Method;

use super::project::read_code;
use crate::client::{
    Api, Output,
    output::{count, one_line, time},
    table,
};

/// As much of a digest as tells versions apart at a glance.
const SHORT_DIGEST: usize = 12;

#[derive(clap::Args)]
pub struct Push {
    #[arg(value_name = "TEAM/NAME", value_parser = in_team::<Name>)]
    plugin: (Name, Name),
    /// A .wasm file, or a plugin's folder
    #[arg(default_value = ".")]
    path: PathBuf,
}

#[derive(clap::Args)]
pub struct List {
    /// Only this team's plugins
    #[arg(long)]
    team: Option<Name>,
}

#[derive(clap::Args)]
pub struct Logs {
    /// TEAM/NAME, TEAM/NAME@3 or TEAM/builtin/NAME
    #[arg(value_parser = in_team::<PluginRef>)]
    plugin: (Name, PluginRef),
    /// Only what it logged for this rule
    #[arg(long)]
    rule: Option<Name>,
}

fn in_team<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(Name, T), String> {
    let parts = text.split_once('/').filter(|(team, _)| *team != "builtin");
    let (team, plugin) = parts.ok_or(format!("name the plugin with its team: TEAM/{text}"))?;
    let team = team.parse::<Name>().map_err(|error| error.to_string())?;
    Ok((team, plugin.parse().map_err(|e: T::Err| e.to_string())?))
}

pub async fn push(args: Push, api: &Api, output: Output) -> anyhow::Result<()> {
    let (team, name) = args.plugin;
    let request = api.request(Method::PUT, &format!("teams/{team}/plugins/{name}"));
    let receipt: Receipt = api.send(request.body(read_code(&args.path)?)).await?;
    output.print(&receipt, || {
        let described = receipt.changes.iter().filter_map(|change| {
            let pinned = format!("{name}@{}", change.version?);
            let outcome = match change.outcome {
                Outcome::Unchanged => "is unchanged",
                _ => "is uploaded",
            };
            Some(format!(
                "{team}/{pinned} {outcome}. To use it, apply a rule with the step `plugin: {pinned}`"
            ))
        });
        described.collect()
    })
}

pub async fn list(args: List, api: &Api, output: Output) -> anyhow::Result<()> {
    let path = path_of(Kind::Plugin, args.team.as_deref());
    let plugins: Vec<PluginView> = api.get(&path).await?;
    output.print(&plugins, || {
        let rows = plugins.iter().flat_map(|plugin| {
            plugin.versions.iter().map(|version| {
                [
                    format!("{}/{}@{}", plugin.team, plugin.name, version.version),
                    count(version.rules),
                    indicatif::HumanBytes(version.bytes.unsigned_abs()).to_string(),
                    format!("{:.SHORT_DIGEST$}", version.digest),
                    time(version.at),
                    version.author.clone(),
                ]
            })
        });
        table(
            ["PLUGIN", "RULES", "SIZE", "DIGEST", "UPLOADED", "BY"],
            rows,
        )
    })
}

pub async fn logs(args: Logs, api: &Api, output: Output) -> anyhow::Result<()> {
    let (team, plugin) = args.plugin;
    let segment = plugin.to_string().replace('/', "%2F");
    let path = format!("teams/{team}/plugins/{segment}/logs");
    let mut logs: Vec<PluginLog> = api.get(&path).await?;
    logs.retain(|log| args.rule.as_ref().is_none_or(|rule| log.rule == *rule));
    output.print(&logs, || {
        let rows = logs.iter().map(|log| {
            [
                time(log.at),
                log.level.clone(),
                log.plugin.clone(),
                log.rule.to_string(),
                one_line(&log.message, usize::MAX),
            ]
        });
        table(["TIME", "LEVEL", "PLUGIN", "RULE", "MESSAGE"], rows)
    })
}
