//! Looks at an upload before it is compiled, and turns a core module into a component.

use std::borrow::Cow;

use wasmparser::{ComponentTypeRef, Parser, Payload};
use wasmtime::Engine;
use wit_component::ComponentEncoder;

use crate::{Limits, Refusal, abi::HOST_INTERFACE, error::clip, limits::MIB};

pub const REBUILD: &str = "build it against the plugin.wit that `databus plugin new` writes";

/// The checks that are cheap and safe enough for the server's own process.
pub fn check_upload(wasm: &[u8], limits: &Limits) -> Result<(), Refusal> {
    const BUILD: &str = "use the .wasm file that `databus plugin build` makes";
    let problem = if wasm.len() > limits.code_bytes {
        let (size, limit) = (wasm.len().div_ceil(MIB), limits.code_bytes / MIB);
        format!(
            "the plugin is {size} MiB, and the limit is {limit} MiB: strip its debug information"
        )
    } else if wasm.starts_with(b"\0asm") {
        return Ok(());
    } else if wasm.is_empty() {
        format!("the plugin is empty: {BUILD}")
    } else if Engine::detect_precompiled(wasm).is_some() {
        format!("the plugin is precompiled machine code, which cannot be sandboxed: {BUILD}")
    } else {
        let start = wasm[..wasm.len().min(16)].escape_ascii();
        format!("the plugin is not binary WebAssembly (it starts \"{start}\"): {BUILD}")
    };
    Err(Refusal::Code(problem))
}

/// Compiles `wasm`, or says what to change. This can take any amount of time and memory.
pub fn precompile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    let invalid = |cause: String| {
        let cause = clip(&cause);
        format!("the plugin is not valid WebAssembly ({cause}): is the file complete?")
    };
    let imports = imports(wasm).map_err(|error| invalid(error.to_string()))?;
    if let Some(foreign) = imports.into_iter().find(|name| *name != HOST_INTERFACE) {
        return Err(refuse_import(foreign));
    }
    let component = if Parser::is_component(wasm) {
        Cow::Borrowed(wasm)
    } else {
        let mut encoder = ComponentEncoder::default();
        let encoded = encoder.module(wasm).and_then(|it| it.encode());
        Cow::Owned(encoded.map_err(|error| {
            let cause = clip(&format!("{error:#}"));
            format!("the module does not fit the plugin interface ({cause}): {REBUILD}")
        })?)
    };
    let compiled = engine.precompile_component(&component);
    compiled.map_err(|error| invalid(format!("{error:#}")))
}

/// What the outermost module or component imports, types aside.
fn imports(wasm: &[u8]) -> wasmparser::Result<Vec<&str>> {
    let mut names = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ImportSection(section) if depth == 1 => {
                for import in section.into_imports() {
                    names.push(import?.module);
                }
            }
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    let import = import?;
                    if !matches!(import.ty, ComponentTypeRef::Type(_)) {
                        names.push(import.name.name);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

fn refuse_import(name: &str) -> String {
    let advice = if name.starts_with("wasi") {
        "plugins get no WASI. Build Rust for wasm32-unknown-unknown, Python with --stub-wasi \
         and JavaScript with --disable all, as `databus plugin build` does"
    } else if name.contains("wbindgen") {
        "plugins get no JavaScript host. Turn off the `js` or `wasm-bindgen` feature of the \
         dependency that asks for one"
    } else {
        &format!("only {HOST_INTERFACE} is provided, so {REBUILD}")
    };
    format!("the plugin imports `{}`: {advice}", clip(name))
}
