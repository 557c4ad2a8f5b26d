//! Prints what `dev` has to show. On a terminal, the totals stay on the last line.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use console::{Term, style, truncate_str};
use databus_kafka::dead_letter;
use databus_model::Event;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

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
            0 => "No rule delivered any to a topic.".to_owned(),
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

    pub fn print(&self, text: &str) -> io::Result<()> {
        if self.totals.is_finished() {
            return Ok(());
        }
        self.totals.suspend(|| writeln!(io::stdout(), "{text}"))
    }
}

pub fn shortened<const N: usize>(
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

pub fn indent(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("  {line}"))).join("\n")
}
