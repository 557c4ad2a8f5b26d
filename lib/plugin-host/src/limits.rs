//! What a plugin may use.

use std::time::Duration;

pub const MIB: usize = 1 << 20;

/// Native stack for a plugin's own frames.
pub const WASM_STACK: usize = MIB;

/// The stack that a thread needs to call plugins. A thread with less aborts the process when a
/// plugin recurses. Threads of Rust and of tokio have this much by default.
pub const THREAD_STACK: usize = WASM_STACK + MIB;

/// Times are CPU time, so a busy machine is never blamed on a plugin.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one event, and as much again for each MiB of it.
    pub event_time: Duration,
    /// For starting an instance, `init` included.
    pub init_time: Duration,
    /// An instance's memories and tables together.
    pub memory_bytes: usize,
    /// All the events emitted for one, counting the parts that they leave unchanged.
    pub output_bytes: usize,
    pub output_events: usize,
    pub fields: usize,
    pub code_bytes: usize,
    pub compile_time: Duration,
    pub compile_memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            event_time: Duration::from_millis(250),
            init_time: Duration::from_secs(5),
            memory_bytes: 256 * MIB,
            output_bytes: 32 * MIB,
            output_events: 100_000,
            fields: 256,
            code_bytes: databus_model::MAX_PLUGIN_BYTES,
            compile_time: Duration::from_secs(300),
            compile_memory_bytes: 4096 * MIB,
        }
    }
}
