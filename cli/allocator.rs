//! The allocator, for the Kafka client too: its records are made on one thread and freed on another.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const KEEP_FREE_MEMORY_MS: std::ffi::c_long = 10_000;

/// Fetches come in bursts. Memory that went back to the system between them would have to be
/// mapped and cleared again for each.
pub fn tune() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREE_MEMORY_MS);
}
