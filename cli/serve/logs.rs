//! A server's logs, on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Logs {
    /// What to log: a level, or a filter such as info,databus_router=debug
    #[arg(long, value_name = "FILTER", env = "DATABUS_LOG")]
    log: Option<String>,
    /// Log JSON lines
    #[arg(long)]
    log_json: bool,
}

impl Logs {
    /// `level` applies unless the user chose one.
    pub fn start(&self, level: &str) {
        let logs = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(self.log.as_deref().unwrap_or(level)))
            .with_writer(io::stderr)
            .log_internal_errors(false)
            .with_ansi(io::stderr().is_terminal());
        if self.log_json {
            logs.json().init();
        } else {
            logs.with_target(false).init();
        }
    }
}
