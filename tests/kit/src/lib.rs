//! What tests and benchmarks share: real services, the binary and the workload.

mod services;

pub use services::{postgres_url, unique};
