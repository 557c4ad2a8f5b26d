//! Prints a command's result for people, or as JSON for programs.

use std::io::{self, Write};

use serde::Serialize;
use tabled::{
    builder::Builder,
    settings::{Padding, Style},
};

/// `-o`. Flatten it into a command's arguments.
#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", global = true, default_value = "text")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

impl Output {
    /// `text` is called only when the result is for people.
    pub fn print(
        self,
        result: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        let printed = match self.format {
            Format::Text => text(),
            Format::Json => serde_json::to_string_pretty(result)?,
            // By way of JSON, which a result may hold as raw text.
            Format::Yaml => serde_saphyr::to_string(&serde_json::to_value(result)?)?,
        };
        Ok(writeln!(io::stdout(), "{}", printed.trim_end())?)
    }
}

/// Aligned columns under a header.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut builder = Builder::new();
    builder.push_record(header);
    rows.into_iter().for_each(|row| builder.push_record(row));
    let mut table = builder.build();
    table.with(Style::empty()).with(Padding::new(0, 2, 0, 0));
    let table = table.to_string();
    table
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

/// `1234567` as `1,234,567`.
pub fn count(number: impl TryInto<u64>) -> String {
    indicatif::HumanCount(number.try_into().unwrap_or(0)).to_string()
}

/// To the second, in UTC.
pub fn time(at: jiff::Timestamp) -> String {
    format!("{at:.0}")
}

/// Text from an event or a plugin, which must neither break a table nor steer the terminal.
pub fn one_line(text: &str, most: usize) -> String {
    let mut line: String = text.chars().take(most).collect();
    if line.len() < text.len() {
        line.push('…');
    }
    line.replace(char::is_control, " ")
}
