//! `top`: live rates, redrawn on a terminal and printed once elsewhere.

use std::time::Duration;

use console::Term;
use databus_api::Top;
use databus_model::Name;

use super::shown::rate;
use crate::client::{Api, Output, count, output::Format, table};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Only this team's rules
    team: Option<Name>,
    /// How many rules, the busiest first
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
    /// Print once, as it does when the output is not a terminal
    #[arg(long)]
    once: bool,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let scope = (args.team).map_or(String::new(), |team| format!("teams/{team}/"));
    let path = format!("{scope}top?limit={}", args.limit);
    let screen = Term::stdout();
    let redraws = !args.once && output.format == Format::Text && screen.is_term();
    loop {
        let top: Top = api.get(&path).await?;
        if redraws {
            screen.clear_screen()?;
        }
        output.print(&top, || described(&top))?;
        if !redraws {
            return Ok(());
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn described(top: &Top) -> String {
    if top.routers == 0 {
        return "no router is running".to_owned();
    }
    let mut text = "Events a second\n\n".to_owned();
    if !top.sources.is_empty() {
        let rows = top.sources.iter().map(|it| {
            let [read, unmatched, undecodable] = [it.read, it.unmatched, it.undecodable].map(rate);
            [it.name.to_string(), read, unmatched, undecodable]
        });
        text += &(table(["SOURCE", "READ", "UNMATCHED", "UNDECODABLE"], rows) + "\n");
    }
    let rows = top.rules.iter().map(|it| {
        [
            it.rule.clone(),
            rate(it.rates.matched),
            rate(it.rates.delivered),
            rate(it.rates.dropped),
            rate(it.rates.rejected),
            it.unmatched.map_or("-".to_owned(), rate),
        ]
    });
    let header = [
        "RULE",
        "MATCHED",
        "DELIVERED",
        "DROPPED",
        "REJECTED",
        "UNMATCHED",
    ];
    text += &table(header, rows);
    if top.omitted > 0 {
        text += &format!("and {} more: raise --limit", count(top.omitted));
    }
    text
}
