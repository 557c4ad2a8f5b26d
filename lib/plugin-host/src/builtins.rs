//! The built-in plugins, prebuilt from `plugins/` by `plugins/build`.

macro_rules! builtins {
    ($($name:literal),*) => {
        /// The names that may follow `builtin/`.
        pub const BUILTINS: &[&str] = &[$($name),*];

        pub const WASM: &[&[u8]] = &[$(include_bytes!(concat!("../builtins/", $name, ".wasm"))),*];
    };
}

builtins!(
    "allowlist",
    "expiry",
    "jq",
    "json-schema",
    "mask",
    "reshape"
);
