//! All that `dev` prints. On a terminal, the totals stay on the last line.

use std::{
    collections::BTreeMap,
    env,
    io::{self, Write},
};

use console::{Term, style, truncate_str};
use databus_kafka::dead_letter;
use databus_model::{Event, Rule};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::Value;

use super::{Args, documents::Documents};
use crate::client::{count, one_line, table};

/// How many rules and topics are listed.
const LISTED: usize = 10;
/// Where a line is cut when the output is no terminal.
const DEFAULT_WIDTH: usize = 200;
const TOPIC_WIDTH: usize = 22;

#[derive(Clone)]
pub struct Screen {
    totals: ProgressBar,
}

impl Screen {
    pub fn new() -> anyhow::Result<Self> {
        let totals = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
        let style = ProgressStyle::with_template("{spinner:.green} {msg:.dim}")?;
        Ok(Self {
            totals: totals.with_style(style),
        })
    }

    pub fn welcome(
        &self,
        args: &Args,
        documents: &Documents,
        broker: &str,
        url: &str,
        token: &str,
    ) -> io::Result<()> {
        let Documents { topic, rules, .. } = documents;
        let events = match (&args.brokers, &args.input) {
            (Some(brokers), _) if args.from_beginning => {
                format!("all of {topic} on {brokers}, where nothing is written")
            }
            (Some(brokers), _) => format!(
                "new ones in {topic} on {brokers}, where nothing is written (--from-beginning reads all)"
            ),
            (_, Some(path)) => {
                format!("the lines of {}, through the topic {topic}", path.display())
            }
            _ => format!("made-up game telemetry, through the topic {topic}"),
        };
        let facts = format!("Events  {events}\nBroker  {broker}\nAPI     {url}");
        let commands = commands(args, &rules[0], broker, url, token);
        self.print(&format!(
            "{} Nothing is kept, and Ctrl-C stops it.\n\n{}\n\n{}\n\n{}\n\n{}\n",
            style("Databus is running.").bold(),
            indent(&facts),
            indent(&rule_table(rules)),
            style("Try these in another terminal:").bold(),
            style(indent(&commands)).cyan(),
        ))
    }

    /// A delivery or a dead letter.
    pub fn record(&self, record: Event) -> io::Result<()> {
        let width = Term::stdout()
            .size_checked()
            .map_or(DEFAULT_WIDTH, |(_, columns)| columns.into());
        let value = record.value.unwrap_or(b"(null)");
        let value = String::from_utf8_lossy(&value[..value.len().min(4 * width)]);
        let (label, text) = match dead_letter::unwrap(record) {
            None => (style(&*record.partition.topic).green(), value.into_owned()),
            Some(letter) => {
                let rule = letter
                    .envelope
                    .rule
                    .map_or(String::new(), |rule| rule + ": ");
                (
                    style("dead letter").yellow(),
                    format!("{rule}{}: {value}", letter.envelope.cause),
                )
            }
        };
        let line = format!(
            "{} {label:<TOPIC_WIDTH$} {}",
            style("→").dim(),
            one_line(&text, width)
        );
        self.print(&truncate_str(&line, width, "…"))
    }

    pub fn totals(&self, text: String) {
        self.totals.set_message(text);
        self.totals.tick();
    }

    pub fn input_ended(
        &self,
        events: u64,
        sizes: &BTreeMap<&str, i64>,
        goes_on: bool,
    ) -> io::Result<()> {
        let heading = style(format!("All {} events are routed.", count(events))).bold();
        let rest = if goes_on {
            " The broker keeps the last 5 MiB of each partition until Ctrl-C."
        } else {
            ""
        };
        let rows = sizes
            .iter()
            .map(|(topic, size)| [topic.to_string(), count(*size)]);
        let topics = match sizes.len() {
            0 => "No rule delivered any.".to_owned(),
            _ => shortened(["TOPIC", "RECORDS"], rows),
        };
        self.print(&format!("\n{heading}{rest}\n\n{}\n", indent(&topics)))
    }

    /// Leaves the totals as the last line, whether or not this is a terminal.
    pub fn close(&self) -> anyhow::Result<()> {
        let totals = self.totals.message();
        self.totals.finish_and_clear();
        if !totals.is_empty() {
            writeln!(io::stdout(), "{totals}")?;
        }
        Ok(())
    }

    fn print(&self, text: &str) -> io::Result<()> {
        if self.totals.is_finished() {
            return Ok(());
        }
        self.totals.suspend(|| writeln!(io::stdout(), "{text}"))
    }
}

/// Adds a rule beside `example`, and reads what that delivers.
fn commands(args: &Args, example: &Rule, broker: &str, url: &str, token: &str) -> String {
    let program = env::args_os().next().unwrap_or_else(|| "databus".into());
    let program = program.display();
    let Rule {
        team, source, to, ..
    } = example;
    let (name, when) = match (&args.input, &args.brokers) {
        (None, None) => ("logins", "when: {event: [login]}, "),
        _ => ("copy", ""),
    };
    let destination = to.first().map_or("", |target| &target.destination);
    let mut lines = vec![
        format!("export DATABUS_URL={url} DATABUS_TOKEN={token}"),
        format!("{program} status"),
        format!("echo '{{kind: Rule, team: {team}, name: {name}, source: {source}, {when}")
            .trim_end()
            .to_owned(),
        format!(
            "  to: [{{destination: {destination}, topic: {team}.{name}}}]}}' | {program} apply -f - --wait"
        ),
    ];
    if args.input.is_some() {
        lines.push(format!("{program} replay {team}/{name} --from earliest"));
    }
    lines.push(format!("kcat -C -b {broker} -t {team}.{name}"));
    lines.join("\n")
}

fn rule_table(rules: &[Rule]) -> String {
    let row = |rule: &Rule| {
        let when = match &rule.when {
            None => "always".to_owned(),
            Some(Value::String(filter)) => filter.clone(),
            Some(pattern) => pattern.to_string(),
        };
        let steps = rule.steps.iter().map(|step| format!("{} → ", step.plugin));
        let topics = Vec::from_iter(rule.to.iter().map(|target| target.topic.as_str()));
        let then = String::from_iter(steps) + &topics.join(", ");
        [
            format!("{}/{}", rule.team, rule.name),
            one_line(&when, 50),
            one_line(&then, 60),
        ]
    };
    shortened(["RULE", "WHEN", "THEN"], rules.iter().map(row))
}

fn shortened<const N: usize>(
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> String {
    match rows.len().saturating_sub(LISTED) {
        0 => table(header, rows),
        more => format!(
            "{}and {} more",
            table(header, rows.take(LISTED)),
            count(more)
        ),
    }
}

fn indent(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("  {line}"))).join("\n")
}
