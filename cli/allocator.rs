//! The allocator, for the Kafka client too: its records are made on one thread and freed on another.
//! jemalloc does that quickly, and holds little beyond what is in use.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Freed memory goes back to the system within half a second. In the default ten, what building an
/// index had used would add to the peak of the traffic after it.
#[allow(unsafe_code)]
// SAFETY: jemalloc declares this symbol, as a pointer to a C string, for programs to define.
#[unsafe(export_name = "malloc_conf")]
static OPTIONS: &u8 = &c"dirty_decay_ms:500".to_bytes_with_nul()[0];
