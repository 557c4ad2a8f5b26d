//! `replay` and `redrive`. The routers do the work, so it goes on when this command ends.

use std::{num::NonZeroU32, time::Duration};

use anyhow::Context;
use databus_api::{Bound, ReplayRequest, ReplayStart, ReplayStatus};
use databus_model::{Key, Name, Reads};
use databus_store::ReplayState;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use tokio::time::{Instant, sleep};

use super::{
    Api, Output, names,
    output::{count, one_line, time},
    table,
};

const POLL: Duration = Duration::from_millis(200);
/// The API may restart while a replay is followed.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);
const BAR: &str = "{wide_bar} {human_pos}/{human_len} offsets, {eta} left";

#[derive(clap::Args)]
pub struct Replay {
    #[command(subcommand)]
    action: Option<Action>,
    /// TEAM/NAME
    #[arg(value_parser = names::rule, required = true)]
    rule: Option<Key>,
    /// An offset, a time (2026-05-01T09:00, in UTC unless it says otherwise), an age (2h), or earliest
    #[arg(
        long,
        value_name = "PLACE",
        required = true,
        allow_hyphen_values = true
    )]
    from: Option<Bound>,
    /// The first place to leave out [default: now]
    #[arg(long, value_name = "PLACE", allow_hyphen_values = true)]
    to: Option<Bound>,
    /// Only this partition
    #[arg(long, value_name = "N")]
    partition: Option<i32>,
    /// Write only the rule's files again, and then remove the old ones
    #[arg(long)]
    replace: bool,
    /// Whose files to replace, if the rule writes files to several destinations
    #[arg(long, value_name = "NAME", requires = "replace")]
    destination: Option<Name>,
    #[command(flatten)]
    pace: Pace,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a rule's replays and redrives, or all that are running
    List {
        #[arg(value_parser = names::rule)]
        rule: Option<Key>,
    },
    /// Show the progress of a replay or a redrive until it ends
    Follow(Chosen),
    /// Stop a replay or a redrive
    Cancel(Chosen),
}

#[derive(clap::Args)]
struct Chosen {
    /// TEAM/NAME
    #[arg(value_parser = names::rule)]
    rule: Key,
    /// [default: the one that is running]
    id: Option<i64>,
}

#[derive(clap::Args)]
pub struct Redrive {
    /// TEAM/NAME
    #[arg(value_parser = names::rule)]
    rule: Key,
    #[command(flatten)]
    pace: Pace,
}

#[derive(clap::Args)]
struct Pace {
    /// Read at most this many events a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Return once it has started
    #[arg(long)]
    detach: bool,
}

pub async fn replay(args: Replay, api: &Api, output: Output) -> anyhow::Result<()> {
    let ended = match args.action {
        None => {
            let (rule, from) = args.rule.zip(args.from).expect("clap requires both");
            let body = ReplayRequest {
                from,
                to: args.to,
                partition: args.partition,
                rate: args.pace.rate,
                replace: args.replace,
                destination: args.destination,
            };
            let start = api
                .send(api.request(Method::POST, &replays_of(&rule)).json(&body))
                .await?;
            let nothing = "nothing to replay: the source has no events in that range";
            return started(api, output, &rule, start, args.pace, nothing).await;
        }
        Some(Action::List { rule }) => {
            let path = rule.as_ref().map_or("replays".to_owned(), replays_of);
            let replays: Vec<ReplayStatus> = api.get(&path).await?;
            return output.print(&replays, || listing(&replays));
        }
        Some(Action::Follow(chosen)) => return follow(api, output, &chosen.path(api).await?).await,
        Some(Action::Cancel(chosen)) => {
            api.send(api.request(Method::DELETE, &chosen.path(api).await?))
                .await?
        }
    };
    output.print(&ended, || summary(&ended))
}

pub async fn redrive(args: Redrive, api: &Api, output: Output) -> anyhow::Result<()> {
    let request = api.request(
        Method::POST,
        &format!("{}/redrive", names::path(&args.rule)),
    );
    let start = api.send(request.query(&[("rate", args.pace.rate)])).await?;
    let nothing = "nothing to redrive: no dead letter is newer than the last redrive";
    started(api, output, &args.rule, start, args.pace, nothing).await
}

async fn started(
    api: &Api,
    output: Output,
    rule: &Key,
    start: ReplayStart,
    pace: Pace,
    nothing: &str,
) -> anyhow::Result<()> {
    if let Some(warning) = start.warning {
        eprintln!("warning: {warning}");
    }
    let Some(replay) = start.replay else {
        return output.print(&(), || nothing.to_owned());
    };
    let id = replay.progress.id;
    if pace.detach {
        return output.print(&replay, || {
            format!(
                "{}\nTo follow it: databus replay follow {rule} {id}",
                summary(&replay)
            )
        });
    }
    eprintln!("It goes on if you interrupt this. To stop it: databus replay cancel {rule} {id}");
    follow(api, output, &format!("{}/{id}", replays_of(rule))).await
}

async fn follow(api: &Api, output: Output, path: &str) -> anyhow::Result<()> {
    let mut replay: ReplayStatus = api.get(path).await?;
    let bar = ProgressBar::new(replay.progress.total as u64)
        .with_style(ProgressStyle::with_template(BAR)?);
    let (mut answered, mut told) = (Instant::now(), None);
    while replay.progress.state == ReplayState::Running {
        bar.set_position(replay.progress.done as u64);
        if let Some(reason) = replay
            .held
            .take()
            .filter(|reason| told.as_ref() != Some(reason))
        {
            bar.suspend(|| eprintln!("held: {}", one_line(&reason, 500)));
            told = Some(reason);
        }
        sleep(POLL).await;
        match api.get(path).await {
            Ok(latest) => (replay, answered) = (latest, Instant::now()),
            Err(_) if answered.elapsed() < OUTAGE_PATIENCE => {}
            Err(error) => return Err(error).context("it goes on, but cannot be followed"),
        }
    }
    bar.finish_and_clear();
    output.print(&replay, || summary(&replay))?;
    anyhow::ensure!(
        replay.progress.state == ReplayState::Done,
        "it was cancelled before its end"
    );
    Ok(())
}

impl Chosen {
    async fn path(&self, api: &Api) -> anyhow::Result<String> {
        let (rule, all) = (&self.rule, replays_of(&self.rule));
        if let Some(id) = self.id {
            return Ok(format!("{all}/{id}"));
        }
        let mut replays: Vec<ReplayStatus> = api.get(&all).await?;
        replays.retain(|replay| replay.progress.state == ReplayState::Running);
        match replays.as_slice() {
            [] => anyhow::bail!("rule {rule} has no running replay"),
            [only] => Ok(format!("{all}/{}", only.progress.id)),
            several => anyhow::bail!(
                "rule {rule} has several: add one's id\n{}",
                listing(several)
            ),
        }
    }
}

pub fn listing(replays: &[ReplayStatus]) -> String {
    let rows = replays.iter().map(|ReplayStatus { progress, held }| {
        [
            progress.id.to_string(),
            noun(progress.reads).to_owned(),
            format!("{}/{}", progress.team, progress.rule),
            if held.is_some() {
                "held"
            } else {
                word(progress.state)
            }
            .to_owned(),
            format!("{}/{}", count(progress.done), count(progress.total)),
            time(progress.at),
            one_line(held.as_deref().unwrap_or_default(), 500),
        ]
    });
    table(
        ["ID", "KIND", "RULE", "STATE", "OFFSETS", "STARTED", "WHY"],
        rows,
    )
}

fn summary(ReplayStatus { progress, .. }: &ReplayStatus) -> String {
    let (noun, state) = (noun(progress.reads), word(progress.state));
    let (done, total) = (count(progress.done), count(progress.total));
    format!(
        "{noun} {} of rule {}/{} is {state}: {done} of {total} offsets",
        progress.id, progress.team, progress.rule
    )
}

fn replays_of(rule: &Key) -> String {
    format!("{}/replays", names::path(rule))
}

fn noun(reads: Reads) -> &'static str {
    match reads {
        Reads::Source => "replay",
        Reads::DeadLetters => "redrive",
    }
}

fn word(state: ReplayState) -> &'static str {
    match state {
        ReplayState::Running => "running",
        ReplayState::Done => "done",
        ReplayState::Cancelled => "cancelled",
    }
}
