//! Compiles and runs WASM plugins, within limits.
//!
//! A [`Host`] admits bytes as [`Code`]. With a step's configuration that becomes [`Configured`],
//! from which an [`Instance`] is made for each thread that calls it at once.

mod abi;
mod admission;
mod builtins;
mod cache;
mod capacity;
mod code;
mod compiler;
mod error;
mod host;
mod instance;
mod journal;
mod limits;
mod sandbox;
mod ticker;
mod verdict;

pub use abi::{Level, Needs};
pub use builtins::BUILTINS;
pub use code::{Code, Configured};
pub use compiler::run_compiler;
pub use error::{Fault, Refusal};
pub use host::{Host, Options};
pub use instance::{Input, Instance, join_fields};
pub use journal::LogLine;
pub use limits::{Limits, THREAD_STACK};
pub use verdict::{Emitted, Verdict};
