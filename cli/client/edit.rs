//! `apply`, `delete`, `rollback`, `pause` and `resume`: the commands that make a revision.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use databus_api::{Receipt, Upload, parse_duration};
use databus_model::{Key, Kind};
use databus_store::{Change, Outcome};
use reqwest::{Method, RequestBuilder};

use super::{
    Api, Document, Output, api::REPLY_TIMEOUT, documents::Files, names, output::count,
    read_documents,
};
use crate::exit::Invalid;

/// Past this many changes, only their numbers are printed.
const LISTED: usize = 100;

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    files: Files,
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
pub struct Rollback {
    #[command(flatten)]
    subject: names::Subject,
    /// Put it back as it was at this revision [default: before its last change]
    #[arg(long, value_name = "REVISION")]
    to: Option<i64>,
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
    /// Check everything and say what would change, but store nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Refuse if a later revision has touched any of these resources
    #[arg(long, value_name = "REVISION")]
    unchanged_since: Option<i64>,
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
    let mut documents = args.files.read()?;
    for document in &mut documents {
        upload_code(api, document).await?;
    }
    let request = args.editing.request(api, Method::POST, "apply");
    let receipt = args.files.send(api, request, &documents).await?;
    args.editing.report(receipt, output)
}

pub async fn delete(args: Delete, api: &Api, output: Output) -> anyhow::Result<()> {
    let keys: Vec<Key> = match (args.kind, args.names.as_slice()) {
        (Some(Kind::Plugin), [name]) if let Some((name, version)) = name.split_once('@') => {
            let path = names::path(&names::key(Kind::Plugin, name).map_err(Invalid)?);
            let request = args.editing.request(api, Method::DELETE, &path);
            let receipt = api.send(request.query(&[("version", version)])).await?;
            return args.editing.report(receipt, output);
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
    args.editing.report(api.send(request).await?, output)
}

pub async fn roll_back(args: Rollback, api: &Api, output: Output) -> anyhow::Result<()> {
    let path = names::path(&args.subject.key()?) + "/rollback";
    let request = args.editing.request(api, Method::POST, &path);
    let receipt = api.send(request.query(&[("to", args.to)])).await?;
    args.editing.report(receipt, output)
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
        let switches = [
            ("discard_backlog", self.discard_backlog),
            ("dry_run", self.dry_run),
        ];
        let since = [("unchanged_since", self.unchanged_since)];
        request.query(&switches).query(&since)
    }

    fn report(&self, receipt: Receipt, output: Output) -> anyhow::Result<()> {
        report(receipt, output, |receipt| describe(receipt, self.dry_run))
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
    document
        .digest_code(async |team, code| {
            let request = api.request(Method::POST, &format!("teams/{team}/code"));
            let Upload { digest } = api.send(request.body(code)).await?;
            Ok(digest)
        })
        .await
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

fn describe(receipt: &Receipt, is_dry_run: bool) -> String {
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
        peers <= LISTED
            || change.backlog.is_some()
            || is_dry_run && change.outcome == Outcome::Deleted
    };
    let lines: String = receipt.changes.iter().filter(is_listed).map(line).collect();
    let tally: Vec<_> = tally
        .iter()
        .map(|(outcome, n)| format!("{} {}", count(*n), verb(*outcome)))
        .collect();
    let heading = if is_dry_run {
        "dry run against revision"
    } else {
        "revision"
    };
    format!(
        "{lines}{heading} {}: {}",
        receipt.revision,
        tally.join(", ")
    )
}

fn line(change: &Change) -> String {
    let backlog = change.backlog.map(|events| {
        format!(
            "; it has a backlog of {} events, which the new version will route",
            count(events)
        )
    });
    let backlog = backlog.unwrap_or_default();
    format!("{} {}{backlog}\n", change.described(), verb(change.outcome))
}

fn verb(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Created => "created",
        Outcome::Changed => "changed",
        Outcome::Unchanged => "unchanged",
        Outcome::Deleted => "deleted",
    }
}
