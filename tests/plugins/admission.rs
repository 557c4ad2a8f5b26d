//! What an upload must be, and how it is compiled and cached.

use std::{assert_matches, fs, path::Path, process::Command, thread, time::Duration};

use databus_plugin_host::{Host, Limits, Options, Refusal};
use serde_json::Value;

use crate::{HOST, PROBE, options};

const EMPTY_MODULE: &[u8] = b"\0asm\x01\0\0\0";
const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

#[track_caller]
fn assert_refused(host: &Host, wasm: &[u8], advice: &str) {
    match host.admit(wasm) {
        Err(Refusal::Code(message)) => assert!(message.contains(advice), "{message}"),
        other => panic!("{other:?}"),
    }
}

/// A section or a name: anything of under 128 bytes that starts with its length.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn module_importing(module: &str) -> Vec<u8> {
    let one_function_type = b"\x01\x04\x01\x60\0\0";
    let import = [&b"\x01"[..], &sized(module.as_bytes()), b"\x01f\0\0"].concat();
    [EMPTY_MODULE, one_function_type, b"\x02", &sized(&import)].concat()
}

fn component_importing(interface: &str) -> Vec<u8> {
    let one_instance_type = b"\x07\x03\x01\x42\0";
    let import = [&b"\x01\0"[..], &sized(interface.as_bytes()), b"\x05\0"].concat();
    [EMPTY_COMPONENT, one_instance_type, b"\x0a", &sized(&import)].concat()
}

fn cached_in(directory: &Path, compiler: Option<Command>) -> Host {
    let cache_dir = Some(directory.to_owned());
    let options = Options {
        cache_dir,
        compiler,
        ..Options::default()
    };
    Host::new(options).unwrap()
}

#[test]
fn what_is_not_a_plugin_is_refused_with_what_to_change() {
    for (wasm, advice) in [
        (&b""[..], "empty"),
        (
            b"(module)",
            "not binary WebAssembly (it starts \"(module)\")",
        ),
        (&PROBE[..PROBE.len() / 2], "is the file complete?"),
        (EMPTY_MODULE, "exports no function `init`"),
        (EMPTY_COMPONENT, "exports no function `init`"),
        (
            &module_importing("wasi_snapshot_preview1"),
            "wasm32-unknown-unknown",
        ),
        (&component_importing("wasi:io/poll@0.2.0"), "--stub-wasi"),
        (&module_importing("__wbindgen_placeholder__"), "`js`"),
        (
            &component_importing("databus:plugin/host@9.0.0"),
            "host@0.1.0",
        ),
        (
            &[EMPTY_MODULE, &vec![0; 64 << 20]].concat(),
            "the limit is 64 MiB",
        ),
    ] {
        assert_refused(&HOST, wasm, advice);
    }
}

#[test]
fn a_plugin_built_against_another_interface_is_refused() {
    let mut other = PROBE.to_vec();
    let places = (0..PROBE.len()).filter(|&at| PROBE[at..].starts_with(b"\x09timestamp"));
    places.for_each(|at| other[at + 1] = b'x');
    assert_refused(&HOST, &other, "`process` has the wrong type");
}

#[test]
fn compiled_code_is_cached_across_restarts_and_never_accepted_as_an_upload() {
    let directory = tempfile::tempdir().unwrap();
    let broken_compiler = || cached_in(directory.path(), Some(Command::new("false")));
    let refusal = broken_compiler().admit(PROBE).unwrap_err();
    assert_matches!(refusal, Refusal::Unavailable(_));

    thread::scope(|scope| {
        for _ in 0..2 {
            let host = cached_in(directory.path(), options().compiler);
            scope.spawn(move || host.admit(PROBE).unwrap());
        }
    });
    let code = broken_compiler().admit(PROBE).unwrap();
    assert!(code.configure(&Value::Null).is_ok());

    let entries: Vec<_> = fs::read_dir(&directory).unwrap().flatten().collect();
    assert_eq!(entries.len(), 1);
    assert_refused(&HOST, &fs::read(entries[0].path()).unwrap(), "precompiled");
}

/// A few functions, each of which takes the compiler seconds and hundreds of megabytes.
pub fn costly_module() -> Vec<u8> {
    let long = |bytes: &[u8]| {
        let length = (0..5).map(|n| (bytes.len() >> (7 * n)) as u8 & 0x7f | u8::from(n < 4) << 7);
        length.chain(bytes.iter().copied()).collect::<Vec<u8>>()
    };
    let conditional_loops = b"\x03\x40\x20\0\x0d\0\x0b".repeat(500_000);
    let body = long(&[b"\0", &conditional_loops[..], b"\x0b"].concat());
    let types = b"\x01\x05\x01\x60\x01\x7f\0";
    let functions = b"\x03\x05\x04\0\0\0\0";
    let code = long(&[&b"\x04"[..], &body.repeat(4)].concat());
    [EMPTY_MODULE, types, functions, b"\x0a", &code].concat()
}

#[test]
fn a_compilation_that_takes_too_much_is_ended() {
    let (mut brief, mut small) = (Limits::default(), Limits::default());
    brief.compile_time = Duration::from_secs(1);
    small.compile_memory_bytes = 200 << 20;
    for (limits, advice) in [(brief, "more than 1s"), (small, "more than 200 MiB")] {
        let host = Host::new(Options {
            limits,
            ..options()
        })
        .unwrap();
        assert_refused(&host, &costly_module(), advice);
    }
}
