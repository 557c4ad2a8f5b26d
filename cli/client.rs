//! The commands that work through the API.

mod api;
mod dead_letters;
mod documents;
mod edit;
mod get;
mod names;
pub mod output;
mod replay;
mod status;

pub use api::{Api, Server};
pub use documents::{Document, read_documents};
pub use edit::upload_code;
pub use output::{Output, count, one_line, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store documents, all or none
    Apply(Call<edit::Apply>),
    /// Show resources
    Get(Call<get::Get>),
    /// Delete resources, all or none
    Delete(Call<edit::Delete>),
    /// Show how rules, sources and routers are doing
    Status(Call<status::Show>),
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
        Command::Get(call) => call.run(get::get),
        Command::Delete(call) => call.run(edit::delete),
        Command::Status(call) => call.run(status::show),
        Command::Pause(call) => call.run(edit::pause),
        Command::Resume(call) => call.run(edit::resume),
        Command::Replay(call) => call.run(replay::replay),
        Command::DeadLetters(call) => call.run(dead_letters::run),
        Command::Redrive(call) => call.run(replay::redrive),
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
