//! `explain`: each clause of a rule, decided on one event.

use std::path::Path;

use databus_api::trial::{Clause, Explanation, Meta, Question};
use databus_model::Key;
use reqwest::Method;

use super::{Draft, resources, shown};
use crate::{
    client::{
        Api, Output,
        documents::{place, read_text},
        names, one_line,
    },
    exit::Invalid,
};

#[derive(clap::Args)]
pub struct Args {
    /// TEAM/NAME
    #[arg(value_parser = names::rule)]
    rule: Key,
    /// JSON, a file that holds one event, - for standard input, or TOPIC[PARTITION]@OFFSET
    event: String,
    #[command(flatten)]
    draft: Draft,
    /// The event's key
    #[arg(long)]
    key: Option<String>,
    /// One of its headers. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = header)]
    header: Vec<(String, Option<String>)>,
    /// The topic that it seems to come from [default: the source's first]
    #[arg(long)]
    topic: Option<String>,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let (rule, documents) = args.draft.read(api, Some(args.rule)).await?;
    let mut question = Question {
        meta: Meta {
            key: args.key,
            headers: args.header.into_iter().collect(),
            topic: args.topic,
            ..Meta::default()
        },
        documents: resources(&documents),
        ..Question::default()
    };
    match args.event.parse() {
        Ok(origin) => question.at = Some(origin),
        Err(()) => question.raw = Some(read_event(args.event)?),
    }
    let request = api.request(Method::POST, &format!("{}/explain", names::path(&rule)));
    let request = request.json(&question);
    let explanation: Explanation = api.send_documents(request, place(&documents)).await?;
    output.print(&explanation, || {
        described(&explanation, question.at.is_some())
    })
}

fn read_event(given: String) -> Result<String, Invalid> {
    let is_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if is_json(&given) || given.trim_start().starts_with(['{', '[']) {
        return Ok(given);
    }
    let text = read_text(Path::new(&given)).map_err(|error| {
        Invalid(format!(
            "{given:?} is not JSON or TOPIC[PARTITION]@OFFSET, and cannot be read as a file: {error}"
        ))
    })?;
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    if text
        .split_once('\n')
        .is_some_and(|(first, _)| is_json(first))
    {
        let message = format!("{given} holds several events: give one, or use `databus route`");
        return Err(Invalid(message));
    }
    Ok(text.to_owned())
}

fn header(text: &str) -> Result<(String, Option<String>), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), Some(value.to_owned())))
}

fn described(explanation: &Explanation, was_fetched: bool) -> String {
    let Explanation { rule, effect, .. } = explanation;
    let mut text = match explanation.matched {
        true => format!("{rule} matches the event\n"),
        false => format!("{rule} does not match the event\n"),
    };
    if was_fetched {
        text += &format!("{}\n", shown::message(&explanation.event, 2000));
    }
    for (heading, clauses) in [
        ("the team's grant on the source", &explanation.grant),
        ("when", &explanation.when),
        ("meta", &explanation.meta),
    ] {
        if !clauses.is_empty() {
            text += &format!("\n{heading}:\n");
            text.extend(clauses.iter().map(line));
        }
    }
    if explanation.matched || !effect.reasons.is_empty() {
        text += &format!("\n{}", shown::effect(effect, ""));
    }
    for log in &explanation.logs {
        let message = one_line(&log.message, 1000);
        text += &format!("{} ({}): {message}\n", log.level, log.plugin);
    }
    text.extend(
        explanation
            .notes
            .iter()
            .map(|note| format!("note: {note}\n")),
    );
    text
}

fn line(clause: &Clause) -> String {
    let verdict = if clause.holds { "holds" } else { "FAILS" };
    let mut text = "  ".repeat(clause.depth) + &clause.clause;
    if !clause.seen.is_empty() {
        text += &format!("    ({})", clause.seen_in_words());
    }
    format!("  {verdict}  {}\n", one_line(&text, 2000))
}
