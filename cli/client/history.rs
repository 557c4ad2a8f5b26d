//! `history` and `audit`: who changed what, and when.

use databus_model::Name;
use databus_store::{Action, AuditEntry, Version};

use super::{Api, Output, get::summary, names, one_line, output::time, table};

#[derive(clap::Args)]
pub struct History {
    #[command(flatten)]
    subject: names::Subject,
    #[command(flatten)]
    newest: Newest,
}

#[derive(clap::Args)]
pub struct Audit {
    /// Only this team's entries
    team: Option<Name>,
    #[command(flatten)]
    newest: Newest,
}

#[derive(clap::Args)]
struct Newest {
    /// How many to list, newest first
    #[arg(short = 'n', long, default_value_t = 100)]
    limit: usize,
}

pub async fn history(args: History, api: &Api, output: Output) -> anyhow::Result<()> {
    let path = names::path(&args.subject.key()?) + "/history";
    let versions: Vec<Version> = api.list(&path, args.newest.limit).await?;
    let rows = versions.iter().map(|version| {
        let mut what = version
            .resource
            .as_ref()
            .map_or("(deleted)".to_owned(), summary);
        what.extend(
            version
                .plugins
                .iter()
                .map(|plugin| format!(" through {plugin}")),
        );
        what.extend(version.paused.then_some(" (paused)"));
        [
            version.revision.to_string(),
            time(version.at),
            one_line(&version.author, 100),
            what,
        ]
    });
    output.print(&versions, || {
        table(["REVISION", "AT", "BY", "SUMMARY"], rows)
    })
}

pub async fn audit(args: Audit, api: &Api, output: Output) -> anyhow::Result<()> {
    let path = args
        .team
        .map_or("audit".to_owned(), |team| format!("teams/{team}/audit"));
    let entries: Vec<AuditEntry> = api.list(&path, args.newest.limit).await?;
    let rows = entries.iter().map(|entry| {
        [
            time(entry.at),
            entry
                .revision
                .map_or("-".to_owned(), |revision| revision.to_string()),
            one_line(&entry.author, 100),
            format!("{} {}", verb(entry.action), entry.subject),
        ]
    });
    output.print(&entries, || table(["AT", "REVISION", "BY", "WHAT"], rows))
}

fn verb(action: Action) -> String {
    match action {
        Action::RolledBack => "rolled back".to_owned(),
        one_word => format!("{one_word:?}").to_lowercase(),
    }
}
