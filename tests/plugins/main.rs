//! The plugin host and its limits, the built-ins, and `databus plugin`.

mod admission;
mod builtins;
mod calls;
mod commands;
mod compiling;
mod misbehaviour;
mod scale;
mod values;

use std::{path::Path, process::Command, sync::LazyLock};

use databus_model::{Event, Headers, PartitionId};
use databus_plugin_host::{Code, Fault, Host, Input, Instance, Options, Verdict, join_fields};
use serde_json::Value;

const DATABUS: &str = env!("CARGO_BIN_EXE_databus");
const PROBE: &[u8] = include_bytes!("fixtures/probe.wasm");

static HOST: LazyLock<Host> = LazyLock::new(|| Host::new(options()).unwrap());
static PROBE_CODE: LazyLock<Code> = LazyLock::new(|| HOST.admit(PROBE).unwrap());
static PARTITION: LazyLock<PartitionId> = LazyLock::new(|| PartitionId {
    topic: "events".into(),
    number: 3,
    ..PartitionId::default()
});

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Outlives the run, so that later runs compile less.
fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

fn options() -> Options {
    let mut compiler = Command::new(DATABUS);
    compiler.args(["plugin", "compile"]);
    Options {
        cache_dir: Some(scratch().join("databus/compiled")),
        compiler: Some(compiler),
        ..Options::default()
    }
}

fn probe(config: Value) -> Instance {
    let configured = PROBE_CODE.configure(&config).unwrap();
    configured.instantiate().unwrap()
}

fn event(value: &str) -> Event<'_> {
    Event {
        partition: &PARTITION,
        offset: 7,
        timestamp: 1_800_000_000_000,
        key: None,
        value: Some(value.as_bytes()),
        headers: Headers::default(),
    }
}

fn call(instance: &mut Instance, event: &Event, fields: &[&str]) -> Result<Verdict, Fault> {
    let fields = &join_fields(fields.iter().copied().map(Some));
    instance.process(&Input { event, fields })
}

/// The new values in a verdict that must be to emit.
#[track_caller]
fn values(verdict: Result<Verdict, Fault>) -> Vec<String> {
    let Ok(Verdict::Emit(outputs)) = verdict else {
        panic!("nothing was emitted: {verdict:?}");
    };
    let values = outputs.into_iter().filter_map(|output| output.value?);
    values.map(|value| value.try_into().unwrap()).collect()
}
