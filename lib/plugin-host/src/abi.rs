//! The types of `plugin.wit`. They are written out, not generated, so that a call borrows the
//! event instead of copying it twice; wasmtime checks them against each plugin's own.

use std::fmt;

use wasmtime::component::{ComponentType, Lift, Lower};

pub const HOST_INTERFACE: &str = "databus:plugin/host@0.1.0";

/// The parts of each event that a plugin reads.
#[derive(Clone, Debug, Default, PartialEq, ComponentType, Lift)]
#[component(record)]
pub struct Needs {
    /// Meant to be singular JSONPaths: whoever compiles them checks that.
    pub fields: Vec<String>,
    pub value: bool,
    pub key: bool,
    pub headers: bool,
    pub topic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
pub enum Level {
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Event<'a> {
    pub fields: &'a str,
    pub value: Option<&'a [u8]>,
    pub key: Option<&'a [u8]>,
    pub metadata: Option<Metadata<'a>>,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Metadata<'a> {
    pub topic: &'a str,
    pub headers: Vec<Header<Box<str>, &'a [u8]>>,
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct Header<Name, Value> {
    pub name: Name,
    pub value: Option<Value>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub enum Change {
    #[component(name = "value")]
    Value(Option<Vec<u8>>),
    #[component(name = "key")]
    Key(Option<Vec<u8>>),
    #[component(name = "add-header")]
    AddHeader(Header<String, Vec<u8>>),
    #[component(name = "remove-header")]
    RemoveHeader(String),
    #[component(name = "variable")]
    Variable(Variable),
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub enum Verdict {
    #[component(name = "keep")]
    Keep,
    #[component(name = "drop")]
    Drop,
    #[component(name = "reject")]
    Reject(String),
    #[component(name = "emit")]
    Emit(Vec<Vec<Change>>),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warn => "warn",
            Self::Error => "error",
        })
    }
}
