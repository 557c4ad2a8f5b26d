//! The commands that describe Databus to other tools. They need no server.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use clap::CommandFactory;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a JSON Schema of documents, for editors
    JsonSchema,
    /// Print the API's OpenAPI document
    Openapi,
    /// Write the reference pages of commands, configuration and metrics into a folder
    Reference { folder: PathBuf },
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut crate::Command::command(), "databus", &mut text);
        }
        Command::JsonSchema => writeln!(text, "{:#}", databus_api::document_schema())?,
        Command::Openapi => writeln!(text, "{:#}", databus_api::openapi())?,
        Command::Reference { folder } => crate::reference::write(&folder)?,
    }
    Ok(io::stdout().write_all(&text)?)
}
