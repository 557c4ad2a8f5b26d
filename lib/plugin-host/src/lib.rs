//! Compiles and runs the WASM plugins of Databus, within limits.
