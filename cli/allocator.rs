//! The allocator, for the Kafka client too: its records are made on one thread and freed on another.
//! jemalloc does that quickly, and holds little beyond what is in use.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;
