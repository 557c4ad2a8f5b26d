//! What tests and benchmarks share: real services, the binary and the workload.
