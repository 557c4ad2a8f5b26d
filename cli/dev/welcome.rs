//! The first screen: what runs, where, and what to try next.

use std::env;

use console::style;
use databus_model::Rule;
use serde_json::Value;

use super::{
    Args,
    documents::Documents,
    screen::{indent, shortened},
};
use crate::client::one_line;

pub struct Welcome<'a> {
    pub args: &'a Args,
    pub documents: &'a Documents,
    pub broker: &'a str,
    pub url: &'a str,
    /// As a shell should be given it.
    pub token: &'a str,
    /// One that ends with this run, so that the user's own is never printed.
    pub console_token: &'a str,
}

impl Welcome<'_> {
    pub fn text(&self) -> String {
        let Self { broker, url, .. } = self;
        let mut facts = format!("Events  {}\nBroker  {broker}\nAPI     {url}", self.events());
        facts += &format!("\nConsole {url}/#token={}", self.console_token);
        let mut kept = "Nothing is kept";
        if let Some(folder) = &self.documents.files {
            facts += &format!("\nFiles   {}", folder.display());
            kept = "Only files are kept";
        }
        format!(
            "{} {kept}, and Ctrl-C stops it.\n\n{}\n\n{}\n\n{}\n\n{}\n",
            style("Databus is running.").bold(),
            indent(&facts),
            indent(&rule_table(&self.documents.rules)),
            style("Try these in another terminal:").bold(),
            style(indent(&self.commands())).cyan(),
        )
    }

    /// Where the suggested rule delivers. It must exist already, or kcat gives up on it.
    pub fn suggested_topic(&self) -> String {
        format!("{}.mine", self.documents.rules[0].team)
    }

    fn events(&self) -> String {
        let topic = &self.documents.topic;
        let Some(brokers) = &self.args.brokers else {
            return match &self.args.input {
                Some(path) => format!("the lines of {}, through the topic {topic}", path.display()),
                None => format!("made-up game telemetry, through the topic {topic}"),
            };
        };
        let which = match self.args.from_beginning {
            true => "all",
            false => "new ones (--from-beginning reads all)",
        };
        format!("{which} in the topic {topic} on {brokers}, where nothing is written")
    }

    /// They add a rule beside the first one, and read what it delivers.
    fn commands(&self) -> String {
        let Self {
            args,
            broker,
            url,
            token,
            ..
        } = self;
        let program = env::args_os().next().unwrap_or_else(|| "databus".into());
        let (program, topic) = (program.display(), self.suggested_topic());
        let Rule {
            team, source, to, ..
        } = &self.documents.rules[0];
        let destination = to.first().map_or("", |target| &target.destination);
        let when = if args.uses_sample() {
            " when: {event: [login]},"
        } else {
            ""
        };
        let takes_files = to.first().is_some_and(|target| target.path.is_some());
        let (place, read) = match self.documents.files.as_ref().filter(|_| takes_files) {
            Some(folder) => (
                format!("path: {team}/mine"),
                format!("ls -R {}", folder.display()),
            ),
            None => (
                format!("topic: {topic}"),
                format!("kcat -C -b {broker} -t {topic}"),
            ),
        };
        let target = format!("{{destination: {destination}, {place}}}");
        let mut lines = vec![
            format!("export DATABUS_URL={url} DATABUS_TOKEN={token}"),
            format!("{program} status"),
            format!("echo '{{kind: Rule, team: {team}, name: mine, source: {source},{when}"),
            format!("  to: [{target}]}}' | {program} apply -f - --wait"),
        ];
        if args.input.is_some() {
            lines.push(format!("{program} replay {team}/mine --from earliest"));
        }
        lines.push(read);
        lines.join("\n")
    }
}

fn rule_table(rules: &[Rule]) -> String {
    let row = |rule: &Rule| {
        let when = match &rule.when {
            None => "always".to_owned(),
            Some(Value::String(filter)) => filter.clone(),
            Some(pattern) => pattern.to_string(),
        };
        let steps = rule.steps.iter().map(|step| format!("{} → ", step.plugin));
        let topics = Vec::from_iter(rule.to.iter().map(|target| target.place()));
        let then = String::from_iter(steps) + &topics.join(", ");
        [
            format!("{}/{}", rule.team, rule.name),
            one_line(&when, 50),
            one_line(&then, 60),
        ]
    };
    shortened(["RULE", "WHEN", "THEN"], rules.iter().map(row))
}
