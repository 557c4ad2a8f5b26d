//! The commands with which a team tries and debugs its rules.

mod explain;
mod preview;
mod schema;
mod shown;
mod tap;
mod test;
mod top;

use std::path::PathBuf;

use databus_model::{Key, Kind, PluginRef, Resource, Rule};

use super::{Api, Call, Document, read_documents, upload_code};
use crate::exit::Invalid;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the fields of a source's latest events
    Schema(Call<schema::Args>),
    /// Try a rule on the latest events of its source, and deliver nothing
    Preview(Call<preview::Args>),
    /// Show which clause of a rule an event fails, and the value that it saw
    Explain(Call<explain::Args>),
    /// Run rules' unit tests
    Test(Call<test::Args>),
    /// Watch a live sample of a source, or of a rule's output
    Tap(Call<tap::Args>),
    /// Watch how many events each rule matches, delivers, drops and rejects
    Top(Call<top::Args>),
}

/// `-f`, for a command that tries one rule.
#[derive(clap::Args)]
struct Draft {
    /// Take the rule, its plugins and its values from this file or folder, not from the server
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Schema(call) => call.run(schema::run),
        Command::Preview(call) => call.run(preview::run),
        Command::Explain(call) => call.run(explain::run),
        Command::Test(call) => call.run(test::run),
        Command::Tap(call) => call.run(tap::run),
        Command::Top(call) => call.run(top::run),
    }
}

impl Draft {
    /// The rule, and its documents with their code uploaded. Without files there are none.
    async fn read(&self, api: &Api, named: Option<Key>) -> anyhow::Result<(Key, Vec<Document>)> {
        if self.file.is_empty() {
            let unnamed = || Invalid("name a rule as TEAM/NAME, or its file with -f".to_owned());
            return Ok((named.ok_or_else(unnamed)?, Vec::new()));
        }
        let mut documents = read_documents(&self.file)?;
        let rule = find_rule(&documents, named.as_ref())?.clone();
        let key = Key::in_team(Kind::Rule, &rule.team, &rule.name);
        documents.retain(|document| is_part_of(&rule, &document.resource.key()));
        for document in &mut documents {
            upload_code(api, document).await?;
        }
        Ok((key, documents))
    }
}

/// The one that is named, or the only one.
fn find_rule<'a>(documents: &'a [Document], named: Option<&Key>) -> Result<&'a Rule, Invalid> {
    let rules = documents.iter().filter_map(|each| match &each.resource {
        Resource::Rule(rule) => Some((each.resource.key(), rule)),
        _ => None,
    });
    let rules = rules.filter(|(key, _)| named.is_none_or(|named| named == key));
    match (&rules.collect::<Vec<_>>()[..], named) {
        ([(_, rule)], _) => Ok(rule),
        ([], Some(named)) => Err(Invalid(format!("the files hold no rule {named}"))),
        ([], None) => Err(Invalid("the files hold no rule".to_owned())),
        (all @ [(first, _), ..], _) => Err(Invalid(format!(
            "the files hold {} rules: name one, such as {first}",
            all.len()
        ))),
    }
}

fn is_part_of(rule: &Rule, Key { kind, team, name }: &Key) -> bool {
    let mut steps = rule.steps.iter();
    let is_used = match kind {
        Kind::Rule => *name == rule.name,
        Kind::Value => steps.any(|step| step.value_names().contains(name)),
        Kind::Plugin => steps
            .any(|step| matches!(&step.plugin, PluginRef::Team { name: own, .. } if own == name)),
        _ => false,
    };
    is_used && team.as_ref() == Some(&rule.team)
}

fn resources(documents: &[Document]) -> Vec<Resource> {
    documents.iter().map(|each| each.resource.clone()).collect()
}
