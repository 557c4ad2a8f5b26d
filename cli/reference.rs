//! The reference pages, made from the arguments, the documents' types and the catalog of metrics.

mod configuration;

use std::{fs, path::Path};

use anyhow::Context;
use clap::{Arg, Command, CommandFactory};
use databus_metrics::CATALOG;

const NOTICE: &str = "<!-- Made from the code by `cargo run -- reference docs/reference`. -->";

/// Options under these headings are the same for many commands, and are listed once.
const SHARED: [&str; 3] = ["Connection", "OIDC", "Secrets and TLS"];

pub fn write(folder: &Path) -> anyhow::Result<()> {
    let pages = [
        ("commands.md", commands()),
        ("configuration.md", configuration::page()),
        ("metrics.md", metrics()),
    ];
    let written = fs::create_dir_all(folder).and_then(|()| {
        let write = |(name, page)| fs::write(folder.join(name), format!("{NOTICE}\n\n{page}"));
        pages.into_iter().try_for_each(write)
    });
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

fn metrics() -> String {
    let mut page = "# Metrics\n\n[Monitoring](../monitoring.md) explains them.\n".to_owned();
    for (heading, group) in CATALOG {
        let rows = group.iter().map(|metric| {
            let (kind, labels) = (metric.kind.noun().to_owned(), metric.labels.join(", "));
            [code(metric.name), kind, labels, metric.help.to_owned()]
        });
        page += &format!("\n## {heading}\n");
        page += &table(["Metric", "Type", "Labels", "Meaning"], rows);
    }
    page
}

fn commands() -> String {
    let mut root = crate::Command::command().disable_help_subcommand(true);
    root.build();
    let mut page = "# Commands\n\n[The guide to commands](../cli.md) explains them.\n".to_owned();
    let mut all = Vec::new();
    gather(&root, &mut all);
    for &command in &all {
        let name = command.get_bin_name().unwrap_or_default();
        let about = command.get_long_about().or(command.get_about());
        let usage = command.clone().render_usage().to_string();
        page += &format!("\n## {name}\n\n{}\n", about.cloned().unwrap_or_default());
        page += &format!("\n```text\n{usage}\n```\n");
        page += &options(command, |heading| !SHARED.contains(&heading));
        let shared = SHARED.iter().filter(|&&heading| has(command, heading));
        let links = Vec::from_iter(shared.map(|heading| link(heading)));
        if !links.is_empty() {
            page += &format!("\nShared options: {}.\n", links.join(", "));
        }
        page.extend(command.get_after_help().map(|text| format!("\n{text}\n")));
    }
    for heading in SHARED {
        let first = all.iter().find(|command| has(command, heading));
        page += &format!("\n## {heading}\n");
        page.extend(first.map(|command| options(command, |own| own == heading)));
    }
    page
}

fn gather<'a>(parent: &'a Command, all: &mut Vec<&'a Command>) {
    for command in parent.get_subcommands().filter(|it| !it.is_hide_set()) {
        all.push(command);
        gather(command, all);
    }
}

fn has(command: &Command, heading: &str) -> bool {
    let mut headings = command.get_arguments().map(Arg::get_help_heading);
    headings.any(|own| own == Some(heading))
}

fn options(command: &Command, is_under: impl Fn(&str) -> bool) -> String {
    let shown = command.get_arguments().filter(|option| {
        let heading = option.get_help_heading().unwrap_or_default();
        !option.is_hide_set() && option.get_id() != "help" && is_under(heading)
    });
    table(
        ["Option", "Variable", "Default", "Meaning"],
        shown.map(option),
    )
}

fn option(option: &Arg) -> [String; 4] {
    let short = option.get_short().zip(option.get_long());
    let short = short.map(|(letter, _)| format!("-{letter}, "));
    let mut meaning = option.get_help().cloned().unwrap_or_default().to_string();
    let mut defaults = Vec::new();
    if option.get_action().takes_values() {
        let given = option.get_default_values().iter();
        defaults.extend(given.map(|value| code(value.display())));
        let values = option.get_possible_values();
        let values = Vec::from_iter(values.iter().map(|value| code(value.get_name())));
        if !values.is_empty() {
            meaning = format!("{meaning} ({})", values.join(", "));
        }
    }
    let variable = option.get_env().map(|name| code(name.display()));
    [
        code(format!("{}{option}", short.unwrap_or_default())),
        variable.unwrap_or_default(),
        defaults.join(", "),
        meaning,
    ]
}

/// Nothing if it has no rows.
fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let cells = cells.map(|cell| cell.trim().replace('|', "\\|").replace('\n', " "));
        format!("| {} |\n", cells.join(" | "))
    };
    let body = String::from_iter(rows.map(line));
    if body.is_empty() {
        return body;
    }
    let [head, rule] = [head, ["---"; N]].map(|cells| line(cells.map(String::from)));
    format!("\n{head}{rule}{body}")
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

/// To a heading of the same page.
fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"))
}
