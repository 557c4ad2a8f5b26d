//! `preview`: what a rule would make of the latest events.

use databus_api::trial::{Example, Preview};
use databus_model::Key;
use indicatif::HumanBytes;
use reqwest::Method;

use super::{
    Draft, resources,
    shown::{self, BRIEF, percent, rate},
};
use crate::client::{Api, Output, count, documents::place, names, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// TEAM/NAME [default: the only rule in the files]
    #[arg(value_parser = names::rule)]
    rule: Option<Key>,
    #[command(flatten)]
    draft: Draft,
    /// How many of the latest events to try
    #[arg(short = 'n', long, default_value_t = 1000)]
    events: usize,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let (rule, documents) = args.draft.read(api, args.rule).await?;
    let request = api.request(Method::POST, &format!("{}/preview", names::path(&rule)));
    let request = request.query(&[("events", args.events)]);
    let request = request.json(&resources(&documents));
    let preview: Preview = api.send_documents(request, place(&documents)).await?;
    output.print(&preview, || described(&preview))
}

fn described(preview: &Preview) -> String {
    let mut text = summary(preview);
    for warning in &preview.warnings {
        let message = one_line(&warning.message, 1000);
        text += &format!("warning: {}: {message}\n", warning.field);
    }
    for note in &preview.notes {
        text += &format!("note: {}\n", one_line(note, 1000));
    }
    text.extend(preview.examples.iter().map(example));
    if let Some(changes) = &preview.changes {
        text += &match [changes.gained, changes.lost, changes.altered] {
            [0, 0, 0] => "\nAgainst the live rule, nothing changes.\n".to_owned(),
            [gained, lost, altered] => format!(
                "\nAgainst the live rule: {} newly matched, {} no longer matched, {} with another result\n",
                count(gained),
                count(lost),
                count(altered)
            ),
        };
        text.extend(changes.examples.iter().map(example));
    }
    text
}

fn summary(preview: &Preview) -> String {
    let Preview { rule, source, .. } = preview;
    let [matched, sampled] = [preview.matched, preview.sampled].map(count);
    let share = percent(preview.share);
    let mut text =
        format!("{rule} matches {matched} of the latest {sampled} events of {source} ({share})\n");
    if preview.matched > 0 {
        let [delivered, dropped, rejected] =
            [preview.delivered, preview.dropped, preview.rejected].map(count);
        text += &format!("{delivered} delivered, {dropped} dropped, {rejected} rejected\n");
        if let Some(estimate) = &preview.per_second {
            let [matched, deliveries] = [estimate.matched, estimate.deliveries].map(rate);
            let bytes = HumanBytes(estimate.bytes as u64);
            text += &format!(
                "estimated each second: {matched} matched, {deliveries} deliveries, {bytes}\n"
            );
        }
    }
    if preview.undecodable > 0 {
        text += &format!("not JSON: {}\n", count(preview.undecodable));
    }
    text
}

fn example(example: &Example) -> String {
    let effects = match &example.live {
        Some(live) => {
            shown::effect(live, "  live:  ") + &shown::effect(&example.effect, "  draft: ")
        }
        None => shown::effect(&example.effect, "  "),
    };
    format!("\n{}\n{effects}", shown::message(&example.event, BRIEF))
}
