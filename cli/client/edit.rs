//! `apply`, `delete`, `pause` and `resume`: the commands that make a revision.

use std::{collections::BTreeMap, fs, path::PathBuf, time::Duration};

use databus_api::{Mistake, Receipt, Upload, parse_duration};
use databus_model::{Key, Kind, Resource};
use databus_store::{Change, Outcome};
use reqwest::{Method, RequestBuilder};

use super::{Api, Document, Output, api::REPLY_TIMEOUT, names, output::count, read_documents};
use crate::exit::Invalid;

/// Past this many changes, only their numbers are printed.
const LISTED: usize = 100;

#[derive(clap::Args)]
pub struct Apply {
    /// A YAML or JSON file, a folder of them, or - for standard input
    #[arg(short, long, value_name = "PATH", required = true, num_args = 1..)]
    file: Vec<PathBuf>,
    #[command(flatten)]
    editing: Editing,
}

#[derive(clap::Args)]
pub struct Delete {
    /// team, source, destination, plugin, value or rule
    #[arg(value_parser = names::kind, required_unless_present = "file", requires = "names")]
    kind: Option<Kind>,
    /// NAME, or TEAM/NAME for what belongs to a team. TEAM/NAME@3 is one version of a plugin
    names: Vec<String>,
    /// Delete what these documents define
    #[arg(short, long, value_name = "PATH", num_args = 1.., conflicts_with = "kind")]
    file: Vec<PathBuf>,
    #[command(flatten)]
    editing: Editing,
}

#[derive(clap::Args)]
pub struct Switch {
    /// TEAM/NAME
    #[arg(value_parser = names::rule)]
    rule: Key,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
struct Editing {
    /// Allow deleting a rule, or removing its destination, while it is behind
    #[arg(long)]
    discard_backlog: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
struct Waiting {
    /// Return only once the routers run the change
    #[arg(long)]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    timeout: Duration,
}

pub async fn apply(args: Apply, api: &Api, output: Output) -> anyhow::Result<()> {
    let mut documents = read_documents(&args.file)?;
    for document in &mut documents {
        upload_code(api, document).await?;
    }
    let resources: Vec<_> = documents
        .iter()
        .map(|document| &document.resource)
        .collect();
    let request = args
        .editing
        .request(api, Method::POST, "apply")
        .json(&resources);
    let place = |mistake: &Mistake| {
        let document = documents
            .iter()
            .find(|document| document.resource.key() == mistake.resource)?;
        Some(document.invalid(&mistake.field, &mistake.message))
    };
    report(api.send_documents(request, place).await?, output, describe)
}

pub async fn delete(args: Delete, api: &Api, output: Output) -> anyhow::Result<()> {
    let keys: Vec<Key> = match (args.kind, args.names.as_slice()) {
        (Some(Kind::Plugin), [name]) if let Some((name, version)) = name.split_once('@') => {
            let path = names::path(&names::key(Kind::Plugin, name).map_err(Invalid)?);
            let request = args.editing.request(api, Method::DELETE, &path);
            let receipt = api.send(request.query(&[("version", version)])).await?;
            return report(receipt, output, describe);
        }
        (Some(kind), names) => {
            let keys = names.iter().map(|name| names::key(kind, name));
            keys.collect::<Result<_, _>>().map_err(Invalid)?
        }
        (None, _) => read_documents(&args.file)?
            .iter()
            .map(|document| document.resource.key())
            .collect(),
    };
    let request = args
        .editing
        .request(api, Method::POST, "delete")
        .json(&keys);
    report(api.send(request).await?, output, describe)
}

pub async fn pause(args: Switch, api: &Api, output: Output) -> anyhow::Result<()> {
    let receipt = args.send(api, "pause").await?;
    report(receipt, output, |_| {
        format!(
            "rule {} is paused: its events wait for as long as Kafka retains them",
            args.rule
        )
    })
}

pub async fn resume(args: Switch, api: &Api, output: Output) -> anyhow::Result<()> {
    let receipt = args.send(api, "resume").await?;
    report(receipt, output, |_| {
        format!("rule {} is resumed", args.rule)
    })
}

impl Switch {
    async fn send(&self, api: &Api, action: &str) -> anyhow::Result<Receipt> {
        let path = format!("{}/{action}", names::path(&self.rule));
        api.send(self.waiting.request(api, Method::POST, &path))
            .await
    }
}

impl Editing {
    fn request(&self, api: &Api, method: Method, path: &str) -> RequestBuilder {
        let request = self.waiting.request(api, method, path);
        request.query(&[("discard_backlog", self.discard_backlog)])
    }
}

impl Waiting {
    fn request(&self, api: &Api, method: Method, path: &str) -> RequestBuilder {
        let request = api.request(method, path);
        if !self.wait {
            return request;
        }
        let request = request.timeout(REPLY_TIMEOUT.saturating_add(self.timeout));
        request.query(&[("wait", self.timeout.as_secs_f64())])
    }
}

/// Turns a plugin's `file` into a `digest`.
pub async fn upload_code(api: &Api, document: &mut Document) -> anyhow::Result<()> {
    let Resource::Plugin(plugin) = &mut document.resource else {
        return Ok(());
    };
    let Some(file) = plugin.file.take() else {
        return Ok(());
    };
    let request = api.request(Method::POST, &format!("teams/{}/code", plugin.team));
    let uploaded = match fs::read(&file) {
        Ok(code) => api.send(request.body(code)).await,
        Err(error) => Err(Invalid(format!("cannot be read: {error}")).into()),
    };
    match uploaded {
        Ok(Upload { digest }) => plugin.digest = Some(digest),
        Err(error) => {
            let Invalid(reason) = error.downcast()?;
            return Err(document
                .invalid("file", &format!("{file}: {reason}"))
                .into());
        }
    }
    Ok(())
}

fn report(
    receipt: Receipt,
    output: Output,
    text: impl Fn(&Receipt) -> String,
) -> anyhow::Result<()> {
    let printed = output.print(&receipt, || text(&receipt));
    for warning in &receipt.warnings {
        eprintln!("warning: {warning}");
    }
    match receipt.pending {
        Some(cause) => anyhow::bail!(
            "revision {} is stored, but not running: {cause}",
            receipt.revision
        ),
        None => printed,
    }
}

fn describe(receipt: &Receipt) -> String {
    let mut tally = BTreeMap::<_, usize>::new();
    for change in &receipt.changes {
        *tally.entry(change.outcome).or_default() += 1;
    }
    let changed = receipt.changes.len() - tally.get(&Outcome::Unchanged).unwrap_or(&0);
    let is_listed = |change: &&Change| {
        let peers = if change.outcome == Outcome::Unchanged {
            receipt.changes.len()
        } else {
            changed
        };
        peers <= LISTED || change.backlog.is_some()
    };
    let lines: String = receipt.changes.iter().filter(is_listed).map(line).collect();
    let tally: Vec<_> = tally
        .iter()
        .map(|(outcome, n)| format!("{} {}", count(*n), verb(*outcome)))
        .collect();
    format!("{lines}revision {}: {}", receipt.revision, tally.join(", "))
}

fn line(change: &Change) -> String {
    let version = change.version.map(|version| format!("@{version}"));
    let backlog = change.backlog.map(|events| {
        format!(
            "; it has a backlog of {} events, which the new version will route",
            count(events)
        )
    });
    let (version, backlog) = (version.unwrap_or_default(), backlog.unwrap_or_default());
    format!(
        "{}{version} {}{backlog}\n",
        change.key.described(),
        verb(change.outcome)
    )
}

fn verb(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Created => "created",
        Outcome::Changed => "changed",
        Outcome::Unchanged => "unchanged",
        Outcome::Deleted => "deleted",
    }
}
