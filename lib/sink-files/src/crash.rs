//! Lets tests kill the router at a step of a commit, since no proxy can stand before a disk.

/// Kills the process if `DATABUS_CRASH_AFTER` names this step. A release build does nothing.
pub(crate) fn after(step: &str) {
    use rustix::process::{Signal, getpid, kill_process};

    if cfg!(debug_assertions) && std::env::var("DATABUS_CRASH_AFTER").is_ok_and(|it| it == step) {
        _ = kill_process(getpid(), Signal::KILL);
    }
}
