//! The peer: Extism's runtime, called through its C interface. It gets no time or memory limit,
//! and one instance for all calls.

#![allow(unsafe_code)]

use std::{
    ffi::{c_char, c_void},
    process::{Command, Stdio},
    ptr,
};

use libloading::Library;
use serde_json::json;

type Plugin = *mut c_void;
type New = unsafe extern "C" fn(*const u8, u64, *mut c_void, u64, bool, *mut c_void) -> Plugin;
type Call = unsafe extern "C" fn(Plugin, *const c_char, *const u8, u64) -> i32;
type OutputLength = unsafe extern "C" fn(Plugin) -> u64;

pub struct Filter {
    plugin: Plugin,
    call: Call,
    output_length: OutputLength,
}

impl Filter {
    pub fn allowing(values: &[&str]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/extism/prepare");
        let prepared = Command::new(script).stderr(Stdio::inherit()).output();
        let paths = String::from_utf8(prepared.unwrap().stdout).unwrap();
        let (library, wasm) = paths.trim().split_once('\n').expect("Extism installs");
        let manifest = json!({"wasm": [{"path": wasm}], "config": {"allow": values.join(",")}});
        let manifest = manifest.to_string();

        // SAFETY: the types are those of `extism.h`, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(library).unwrap()));
            let new: New = *library.get("extism_plugin_new").unwrap();
            let (none, length) = (ptr::null_mut(), manifest.len() as u64);
            let plugin = new(manifest.as_ptr(), length, none, 0, false, none);
            assert!(!plugin.is_null(), "Extism refuses the filter");
            Self {
                plugin,
                call: *library.get("extism_plugin_call").unwrap(),
                output_length: *library.get("extism_plugin_output_length").unwrap(),
            }
        }
    }

    pub fn keeps(&mut self, field: &[u8]) -> bool {
        let (name, length) = (c"filter".as_ptr(), field.len() as u64);
        // SAFETY: the plugin is live, and only reads the name and the field during the call.
        unsafe {
            assert_eq!((self.call)(self.plugin, name, field.as_ptr(), length), 0);
            (self.output_length)(self.plugin) > 0
        }
    }
}
