//! `dead-letters`: what could not be delivered, and why.

use databus_api::{DeadLetter, DeadLetters, Payload};
use databus_model::{Key, Kind};

use super::{
    Api, Output, names,
    output::{one_line, time},
    table,
};

/// Enough of an id to tell it from the others.
const SHORT_ID: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the newest, with their causes
    List {
        #[command(flatten)]
        owner: Owner,
        /// How many
        #[arg(short = 'n', long, default_value_t = 100)]
        limit: usize,
    },
    /// Show one, with its event
    Show {
        #[command(flatten)]
        owner: Owner,
        /// Its id, or the start of it
        #[arg(value_parser = hexadecimal)]
        id: String,
    },
}

#[derive(clap::Args)]
struct Owner {
    /// TEAM/NAME for a rule's; a source's name for the events that it could not decode
    #[arg(value_name = "RULE|SOURCE", value_parser = |text: &str| names::rule_or(Kind::Source, text))]
    key: Key,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let path = |owner: &Owner| format!("{}/dead-letters", names::path(&owner.key));
    match args.action {
        Action::List { owner, limit } => {
            let found: DeadLetters = api.get(&format!("{}?limit={limit}", path(&owner))).await?;
            output.print(&found, || listing(&found, limit))
        }
        Action::Show { owner, id } => {
            let letter: DeadLetter = api.get(&format!("{}/{id}", path(&owner))).await?;
            output.print(&letter, || details(&letter))
        }
    }
}

fn listing(found: &DeadLetters, limit: usize) -> String {
    let rows = found.letters.iter().map(|letter| {
        let id: String = letter.id.chars().take(SHORT_ID).collect();
        [
            one_line(&id, SHORT_ID),
            time(letter.at),
            origin(letter),
            one_line(&letter.cause, 300),
        ]
    });
    let table = match found.letters.len() {
        0 => "no dead letters\n".to_owned(),
        _ => table(["ID", "WRITTEN", "EVENT", "CAUSE"], rows),
    };
    match found.complete {
        true => table,
        false if found.letters.len() == limit => table + "There may be older ones: raise --limit.",
        false => table + "The topic is long, and only its newest part was searched.",
    }
}

fn details(letter: &DeadLetter) -> String {
    let mut fields = vec![
        ("id", letter.id.clone()),
        ("written", time(letter.at)),
        ("cause", letter.cause.clone()),
    ];
    fields.extend(letter.destination.clone().map(|name| ("destination", name)));
    fields.push(("event", origin(letter)));
    if letter.withheld {
        let why = "withheld: the team's grant does not show the source's events as they are";
        fields.push(("content", why.to_owned()));
    } else {
        fields.extend(content(letter));
    }
    let line =
        |(name, text): &(&str, String)| format!("{name:12} {}\n", one_line(text, usize::MAX));
    fields.iter().map(line).collect()
}

fn content(letter: &DeadLetter) -> Vec<(&'static str, String)> {
    let mut fields = vec![("key", shown(letter.key.as_ref()))];
    for (name, value) in &letter.headers {
        fields.push((
            "header",
            format!("{}: {}", shown(Some(name)), shown(value.as_ref())),
        ));
    }
    let value = if letter.truncated {
        "value (cut)"
    } else {
        "value"
    };
    fields.push((value, shown(letter.value.as_ref())));
    fields
}

fn origin(letter: &DeadLetter) -> String {
    one_line(
        &format!("{}[{}]@{}", letter.topic, letter.partition, letter.offset),
        300,
    )
}

fn shown(payload: Option<&Payload>) -> String {
    match payload {
        Some(Payload::Text(text)) => text.clone(),
        Some(Payload::Binary { base64 }) => format!("(base64) {base64}"),
        None => "(null)".to_owned(),
    }
}

fn hexadecimal(id: &str) -> Result<String, &'static str> {
    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id
        .then(|| id.to_lowercase())
        .ok_or("an id is hexadecimal, as `dead-letters list` prints it")
}
