//! The benchmark's filter as an Extism plugin. It too is handed only the field's JSON text.

use extism_pdk::{FnResult, config, plugin_fn};

thread_local! {
    static ALLOWED: Vec<String> = {
        let list = config::get("allow").unwrap().unwrap();
        list.split(',').map(|value| format!("\"{value}\"")).collect()
    };
}

/// Answers one byte to keep the event, and nothing to drop it.
#[plugin_fn]
pub fn filter(field: Vec<u8>) -> FnResult<&'static [u8]> {
    let listed = ALLOWED.with(|allowed| allowed.iter().any(|value| value.as_bytes() == field));
    Ok(if listed { b"1" } else { b"" })
}
