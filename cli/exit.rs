//! Turns a command's outcome into a message and an exit code.

use std::{fmt, io, process::ExitCode};

/// The user's documents or arguments are wrong, so trying again will not help. Exits with 2.
#[derive(Debug)]
pub struct Invalid(pub String);

/// Nothing failed, but `diff` found differences. Exits with 1, and adds no message.
#[derive(Debug)]
pub struct Differs;

/// As an error's context: report it in the log, whose readers expect nothing else on that stream.
#[derive(Debug)]
pub struct Logged;

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // Whoever read our output, such as `head`, has seen enough.
    if error.downcast_ref::<io::Error>().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if error.is::<Differs>() {
        return ExitCode::FAILURE;
    }
    if error.is::<Logged>() {
        tracing::error!("{error:#}");
    } else {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(if error.is::<Invalid>() { 2 } else { 1 })
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

impl fmt::Display for Differs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there are differences")
    }
}

impl std::error::Error for Differs {}

impl fmt::Display for Logged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopping")
    }
}
