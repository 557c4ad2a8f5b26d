//! The `databus` command.

mod allocator;
mod client;
mod describe;
mod dev;
mod exit;
mod plugin;
mod reference;
mod route;
mod serve;
mod sinks;

use std::process::ExitCode;

use clap::Parser;

/// Routes a Kafka firehose to the teams that ask for parts of it.
#[derive(Parser)]
#[command(name = "databus", version)]
enum Command {
    /// Try everything in one process: a broker, example rules and traffic
    Dev(dev::Args),
    #[command(flatten)]
    Serve(serve::Command),
    /// Route JSON Lines through rules, offline
    Route(route::Args),
    #[command(flatten)]
    Client(client::Command),
    /// Write, build, test and upload plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    #[command(flatten)]
    Describe(describe::Command),
}

fn main() -> ExitCode {
    exit::report(match Command::parse() {
        Command::Dev(args) => dev::run(args),
        Command::Serve(command) => serve::run(command),
        Command::Route(args) => route::run(args),
        Command::Client(command) => client::run(command),
        Command::Plugin(command) => plugin::run(command),
        Command::Describe(command) => describe::run(command),
    })
}
