//! The services that `tests/services` runs, found through the variables that it prints.

use std::process::Command;

/// The URL of a new, empty PostgreSQL database.
pub fn postgres_url() -> String {
    let server = address("DATABUS_TEST_POSTGRES");
    let name = unique("test");
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", &format!("{server}/postgres"), "--command"]);
    succeed(psql.arg(format!("CREATE DATABASE \"{name}\"")));
    format!("{server}/{name}")
}

/// A name that no other test, in this run or an earlier one, has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:010x}", fastrand::u64(..1 << 40))
}

pub(crate) fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set: use tests/run, or eval \"$(tests/services start)\"")
    })
}

/// Runs a command that must succeed, and returns what it printed.
pub(crate) fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {errors}");
    output.stdout
}
