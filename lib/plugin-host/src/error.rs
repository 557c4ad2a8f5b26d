//! Why a plugin was refused or failed, in words for its owner.

use std::time::Duration;

use wasmtime::Trap;

use crate::limits::{Limits, MIB, WASM_STACK};

/// The longest reason or log line, in bytes.
const MAX_TEXT: usize = 4096;

/// Why code or a configuration cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The code must change.
    #[error("{0}")]
    Code(String),
    /// The step's configuration must change.
    #[error("the plugin refuses its config: {0}")]
    Config(String),
    #[error("while it started, {0}")]
    Start(Fault),
    /// The fault is this machine's, so trying again may help.
    #[error("{0}")]
    Unavailable(String),
}

/// Why a call ended without a verdict.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the plugin ran past its time limit of {0:?}")]
    Time(Duration),
    #[error("the plugin went over its memory limit of {} MiB", .0 / MIB)]
    Memory(usize),
    #[error("the plugin overflowed its stack of {} MiB: it recurses too deeply", WASM_STACK / MIB)]
    Stack,
    #[error(
        "the plugin went over its output limit of {} MiB and {events} events for one event",
        .bytes / MIB
    )]
    Output { bytes: usize, events: usize },
    /// A panic or an exception, in the plugin's own words.
    #[error("the plugin failed: {0}")]
    Failed(String),
    #[error("the plugin crashed: {0}")]
    Trap(String),
    #[error(
        "this router has room for no more than {0} plugin instances: \
         raise vm.max_map_count, or run fewer workers on more routers"
    )]
    Capacity(usize),
}

impl Fault {
    pub(crate) fn output(limits: &Limits) -> Self {
        Self::Output {
            bytes: limits.output_bytes,
            events: limits.output_events,
        }
    }

    pub(crate) fn from_wasmtime(error: &wasmtime::Error, limits: &Limits) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        let cause = error.root_cause().to_string();
        match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => Self::Stack,
            Some(Trap::MemoryOutOfBounds) => Self::Trap(
                "it reached outside its memory, which is often a stack overflow".to_owned(),
            ),
            Some(Trap::UnreachableCodeReached) => Self::Trap(
                "it aborted (in Python, often by using the system's clock, files or randomness)"
                    .to_owned(),
            ),
            Some(Trap::HostcallFuelExhausted) => Self::output(limits),
            _ => Self::Trap(clip(cause.trim_start_matches("wasm trap: "))),
        }
    }
}

/// Bounds text that a plugin wrote, and keeps it from steering the terminal that shows it.
pub(crate) fn clip(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT)];
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let mut clipped = kept.replace(steers, "\u{fffd}");
    if kept.len() < text.len() {
        clipped.push('…');
    }
    clipped
}
