//! The plugin that the tests upload. `do` in its config picks what it does with an event:
//!
//! | Config | Effect |
//! | --- | --- |
//! | `{}` or `{do: keep}`, `{do: drop}` | that verdict |
//! | `{do: reject, reason: TEXT}` | rejects |
//! | `{do: tag, tag: JSON}` | adds the fields `"tag": JSON` and `"build": 1` to the value |
//! | `{do: filter, field: PATH, equals: JSON}` | keeps the event if the field equals that, else drops it |
//! | `{do: emit, copies: N}` | emits N events, with the field `"copy"` from 0 to N - 1 |
//! | `{do: variable, name: NAME, field: PATH}` | sets `{var.NAME}` to the field's contents |
//! | `{do: key, key: TEXT}`, `{do: header, name: NAME, value: TEXT}` | sets the key or a header |
//! | `{do: value, value: TEXT}` | replaces the value with that text, JSON or not; null makes a tombstone |
//! | `{do: describe}` | replaces the value with an object of every part of the event, and the time |
//! | `{do: log, message: TEXT}`, `{do: count, name: NAME}` | logs or adds one, and keeps |
//! | `{do: wait, ms: N}` | busy-waits on the clock, and keeps |
//! | `{do: loop}` | never returns |
//! | `{do: exhaust-memory}`, `{do: overflow-stack}` | goes past that limit |
//! | `{do: panic}` | panics with "the probe was told to panic" |
//! | `{do: trap}` | executes `unreachable` |
//! | `{do: flood-log}` | logs 10,000 lines of 1 KB, and keeps |
//! | `{do: flood-counters}` | adds one to each of 1,000 new counters, and keeps |
//! | `{do: emit-gigabyte}` | emits 1,024 events of 1 MiB, in the little memory that one takes |
//!
//! With `when: {field: PATH, equals: JSON}` beside `do`, it does that only to such events and
//! keeps the others: `{do: trap, when: {field: $.n, equals: 7}}`. With `in_init: true` it does it
//! in `init` instead, where that makes sense. Any other `do` is refused by `init`.
//!
//! `probe-upgraded.wasm` is the same but for `"build": 2`.

use std::hint::black_box;

use databus_plugin::{
    Change, Event, Level, Needs, Output, Plugin, Result, Verdict, count,
    json::{Json, unquote},
    log, now,
};
use serde::Deserialize;
use serde_json::{Value, json};

const BUILD: u32 = if cfg!(feature = "upgraded") { 2 } else { 1 };
const MIB: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Probe {
    r#do: Action,
    when: Option<Condition>,
    in_init: bool,
    reason: String,
    tag: Value,
    field: Option<String>,
    equals: Value,
    copies: u32,
    name: String,
    key: String,
    value: Option<String>,
    message: String,
    ms: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    field: String,
    equals: Value,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    #[default]
    Keep,
    Drop,
    Reject,
    Tag,
    Filter,
    Emit,
    Variable,
    Key,
    Header,
    Value,
    Describe,
    Log,
    Count,
    Wait,
    Loop,
    ExhaustMemory,
    OverflowStack,
    Panic,
    Trap,
    FloodLog,
    FloodCounters,
    EmitGigabyte,
}

impl Plugin for Probe {
    fn needs(&self) -> Needs {
        if self.in_init {
            self.act(0);
        }
        let needs = match self.r#do {
            Action::Tag | Action::Emit => Needs::new().value(),
            Action::Describe => Needs::new().value().key().headers().topic(),
            _ => Needs::new(),
        };
        let condition = self.when.as_ref().map(|when| &when.field);
        self.field.iter().chain(condition).fold(needs, Needs::field)
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        if let Some(when) = &self.when
            && event.field::<Value>(&when.field)? != when.equals
        {
            return Ok(Verdict::Keep);
        }
        let field = self.field.as_deref().unwrap_or_default();
        let output = Output::new();
        Ok(match self.r#do {
            Action::Drop => Verdict::Drop,
            Action::Reject => Verdict::reject(&self.reason),
            Action::Tag => {
                let fields = [("$.tag", &self.tag), ("$.build", &BUILD.into())];
                with_fields(event, &fields)?.into()
            }
            Action::Filter => Verdict::keep_if(event.field::<Value>(field)? == self.equals),
            Action::Emit => (0..self.copies)
                .map(|copy| with_fields(event, &[("$.copy", &copy.into())]))
                .collect::<Result<_>>()?,
            Action::Variable => {
                let text = event.field_text(field).ok_or("the field is missing")?;
                let contents = unquote(text).unwrap_or(text.into());
                output.variable(&self.name, contents).into()
            }
            Action::Key => output.key(&*self.key).into(),
            Action::Header => {
                let value = self.value.as_deref().unwrap_or_default();
                output.header(&self.name, value).into()
            }
            Action::Value => {
                let value = self.value.clone().map(String::into_bytes);
                output.with(Change::Value(value)).into()
            }
            Action::Describe => output.serialize(&describe(event))?.into(),
            Action::EmitGigabyte => gigabyte(),
            _ => {
                self.act(event.offset());
                Verdict::Keep
            }
        })
    }
}

impl Probe {
    /// The actions that need no event and give no verdict.
    fn act(&self, offset: i64) {
        match self.r#do {
            Action::Log => log(Level::Info, &self.message),
            Action::Count => count(&self.name, 1),
            Action::Wait => {
                let end = now() + self.ms;
                while now() < end {}
            }
            Action::Loop => while black_box(true) {},
            Action::ExhaustMemory => loop {
                black_box(Vec::<u8>::with_capacity(MIB)).leak();
            },
            Action::OverflowStack => recurse(),
            Action::Panic => panic!("the probe was told to panic"),
            Action::Trap => std::process::abort(),
            Action::FloodLog => {
                let line = "flood ".repeat(170);
                (0..10_000).for_each(|_| log(Level::Warn, &line));
            }
            Action::FloodCounters => (0..1000).for_each(|n| count(&format!("c{offset}_{n}"), 1)),
            _ => {}
        }
    }
}

fn with_fields(event: &Event, fields: &[(&str, &Value)]) -> Result<Output> {
    let mut json = event.json()?;
    for (path, value) in fields {
        json.set(&path.parse()?, Json::new(value)?)?;
    }
    Ok(Output::new().value(json))
}

fn describe(event: &Event) -> Value {
    let text = |bytes: Option<&[u8]>| json!(bytes.map(String::from_utf8_lossy));
    let headers = event.headers().iter();
    let headers = headers.map(|header| json!([header.name, text(header.value.as_deref())]));
    json!({
        "value": text(event.value()),
        "key": text(event.key()),
        "headers": headers.collect::<Value>(),
        "topic": event.topic(),
        "partition": event.partition(),
        "offset": event.offset(),
        "timestamp": event.timestamp(),
        "now": now(),
    })
}

fn recurse() {
    if black_box(true) {
        recurse();
    }
    black_box(());
}

/// Every value points at the same bytes, so only the host's output limit can stop it.
fn gigabyte() -> Verdict {
    let bytes = vec![b'0'; MIB].leak().as_mut_ptr();
    // SAFETY: the host reads the vectors and ends the instance, so none is written to or freed.
    let alias = || unsafe { Vec::from_raw_parts(bytes, MIB, MIB) };
    (0..1024).map(|_| Output::new().value(alias())).collect()
}

databus_plugin::export!(Probe);
