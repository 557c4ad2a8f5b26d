//! Routing without Kafka: `databus route`, and the pipeline that it shares with the router.

mod compiling;
mod endpoints;
mod grants;
mod paths;
mod references;
mod rig;
mod route;
mod running;
mod source_formats;
mod unit_tests;

const PROBE: &[u8] = include_bytes!("../plugins/fixtures/probe.wasm");
