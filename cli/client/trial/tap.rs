//! `tap`: prints a live sample, a line for each event.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use databus_api::trial::Tap;
use databus_model::{Key, Kind, Name, parse_duration};
use reqwest::Method;
use tokio::time::{Instant, sleep_until};

use super::shown;
use crate::{
    client::{Api, Output, names, output::Format},
    exit::Invalid,
};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// A source's name for its events; TEAM/NAME for what a rule makes of them
    #[arg(value_name = "SOURCE|RULE", value_parser = |text: &str| names::rule_or(Kind::Source, text))]
    key: Key,
    /// Stop after this many
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// Stop after this long, such as 30s
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// See a source as this team does
    #[arg(long)]
    team: Option<Name>,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    if args.team.is_some() && args.key.kind == Kind::Rule {
        let message = "--team is for a source: a rule always sees through its own team's grant";
        return Err(Invalid(message.to_owned()).into());
    }
    let (path, started) = (format!("{}/tap", names::path(&args.key)), Instant::now());
    let (mut left, mut after) = (args.limit.unwrap_or(usize::MAX), None);
    let (mut has_skipped, mut is_first) = (false, true);
    while left > 0 && args.duration.is_none_or(|most| started.elapsed() < most) {
        let next_turn = Instant::now() + INTERVAL;
        let request = api.request(Method::GET, &path).query(&[("after", after)]);
        let tap: Tap = api.send(request.query(&[("team", &args.team)])).await?;
        if std::mem::take(&mut is_first) && tap.messages.is_empty() && io::stderr().is_terminal() {
            eprintln!("waiting for new events");
        }
        if tap.skipped && args.limit.is_none() && !std::mem::replace(&mut has_skipped, true) {
            eprintln!("events come faster than a tap shows them, so this is a sample");
        }
        for message in tap.messages.iter().take(left) {
            match output.format {
                Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string(message)?)?,
                Format::Yaml => output.print(&[message], String::new)?,
                Format::Text => output.print(message, || shown::message(message, usize::MAX))?,
            }
        }
        left = left.saturating_sub(tap.messages.len());
        after = Some(tap.next);
        if left > 0 {
            sleep_until(next_turn).await;
        }
    }
    Ok(())
}
