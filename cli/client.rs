//! The commands that work through the API.

mod api;
mod check;
mod dead_letters;
mod diff;
mod documents;
mod edit;
mod get;
mod history;
mod names;
pub mod output;
mod replay;
mod send;
mod status;
mod token;
mod trial;

pub use api::{Api, Server};
pub use documents::{Document, read_documents};
pub use edit::upload_code;
pub use output::{Output, count, one_line, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store documents, all or none
    Apply(Call<edit::Apply>),
    /// Show what apply would change. Exits with 0 for nothing, 1 for something, 2 for an error
    Diff(Call<documents::Files>),
    #[command(flatten)]
    Trial(trial::Command),
    /// Send the lines of files to a source, or follow logs
    Send(Call<send::Args>),
    /// Show resources
    Get(Call<get::Get>),
    /// Delete resources, all or none
    Delete(Call<edit::Delete>),
    /// List a resource's versions, with who made each and when
    History(Call<history::History>),
    /// Put a resource back as it was
    Rollback(Call<edit::Rollback>),
    /// Show how rules, sources and routers are doing
    Status(Call<status::Show>),
    /// Try a destination's connection and tables, and name what is wrong
    Check(Call<check::Check>),
    /// Stop a rule's deliveries. Its events wait in Kafka
    Pause(Call<edit::Switch>),
    /// Let a paused rule catch up
    Resume(Call<edit::Switch>),
    /// Send past events through a rule
    #[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
    Replay(Call<replay::Replay>),
    /// List and show the events that could not be delivered
    DeadLetters(Call<dead_letters::Args>),
    /// Send a rule's dead letters through it again, each once
    Redrive(Call<replay::Redrive>),
    /// List who did what
    Audit(Call<history::Audit>),
    /// Make, list and revoke a team's tokens
    Token(Call<token::Args>),
    /// Show who your token stands for, and what it may do
    Whoami(Call<token::Whoami>),
}

/// A command's own arguments, and those that all share.
#[derive(clap::Args)]
pub struct Call<A: clap::Args> {
    #[command(flatten)]
    args: A,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    server: Server,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Apply(call) => call.run(edit::apply),
        Command::Diff(call) => call.run(diff::diff),
        Command::Trial(command) => trial::run(command),
        Command::Send(call) => call.run(send::send),
        Command::Get(call) => call.run(get::get),
        Command::Delete(call) => call.run(edit::delete),
        Command::History(call) => call.run(history::history),
        Command::Rollback(call) => call.run(edit::roll_back),
        Command::Status(call) => call.run(status::show),
        Command::Check(call) => call.run(check::check),
        Command::Pause(call) => call.run(edit::pause),
        Command::Resume(call) => call.run(edit::resume),
        Command::Replay(call) => call.run(replay::replay),
        Command::DeadLetters(call) => call.run(dead_letters::run),
        Command::Redrive(call) => call.run(replay::redrive),
        Command::Audit(call) => call.run(history::audit),
        Command::Token(call) => call.run(token::run),
        Command::Whoami(call) => call.run(token::whoami),
    }
}

impl<A: clap::Args> Call<A> {
    pub fn run(
        self,
        command: impl AsyncFnOnce(A, &Api, Output) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let api = Api::new(&self.server)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(command(self.args, &api, self.output))
    }
}
