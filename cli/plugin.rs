//! `databus plugin`, and the plugin host that every command shares.

mod project;
mod remote;
mod scaffold;
mod trial;

use std::{env, path::PathBuf, process};

use anyhow::Context;
use databus_plugin_host::{Host, Options, Refusal};

use crate::{client::Call, exit::Invalid};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a plugin from a working example
    New(scaffold::Args),
    /// Compile a plugin's folder to WASM, and check that a router would take it
    Build(project::Args),
    /// Run a plugin on JSON Lines, offline, and show its verdicts and its speed
    Test(trial::Args),
    /// Upload a new version of a plugin
    Push(Call<remote::Push>),
    /// Show plugins and their versions
    List(Call<remote::List>),
    /// Show what a plugin logged, and why it failed
    Logs(Call<remote::Logs>),
    /// The child process that compiles a plugin
    #[command(hide = true)]
    Compile,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New(args) => scaffold::run(args),
        Command::Build(args) => project::run(args),
        Command::Test(args) => trial::run(args),
        Command::Push(call) => call.run(remote::push),
        Command::List(call) => call.run(remote::list),
        Command::Logs(call) => call.run(remote::logs),
        Command::Compile => Ok(databus_plugin_host::run_compiler()?),
    }
}

/// A host that compiles plugins in a child of this program, and caches them for this user.
pub fn host() -> anyhow::Result<Host> {
    let program = env::current_exe().context("cannot find this program, to compile plugins")?;
    let mut compiler = process::Command::new(program);
    compiler.args(["plugin", "compile"]);
    let options = Options {
        cache_dir: cache_home().map(|home| home.join("databus/compiled")),
        compiler: Some(compiler),
        ..Options::default()
    };
    Host::new(options).context("cannot start the plugin host")
}

fn cache_home() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let chosen = chosen.filter(|path| path.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".cache")))
}

fn refused(refusal: Refusal) -> anyhow::Error {
    match refusal {
        Refusal::Unavailable(_) => refusal.into(),
        _ => Invalid(refusal.to_string()).into(),
    }
}
