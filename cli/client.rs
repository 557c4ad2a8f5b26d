//! The commands that work through the API.

mod api;
mod documents;
mod output;

pub use api::{Api, Server};
pub use documents::{Document, read_documents};
pub use output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {}
}
