//! `databus plugin`, and the plugin host that every command shares.

use std::{env, path::PathBuf, process};

use anyhow::Context;
use databus_plugin_host::{Host, Options};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The child process that compiles an upload
    #[command(hide = true)]
    Compile,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Compile => Ok(databus_plugin_host::run_compiler()?),
    }
}

/// A host that compiles uploads in a child of this program, and caches them for this user.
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
