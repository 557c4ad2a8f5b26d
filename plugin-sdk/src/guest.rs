//! Joins a [`Plugin`] to the WIT world.

use std::{any::Any, cell::RefCell, marker::PhantomData, panic};

use bindings::databus::plugin::host;
pub(crate) use bindings::databus::plugin::host::{count, now};

use crate::{Change, Header, Level, Plugin, Verdict, event::Parts, plugin::Running};

pub mod bindings {
    wit_bindgen::generate!({
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

thread_local! {
    static RUNNING: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

pub struct Exported<P>(PhantomData<P>);

impl<P: Plugin> bindings::Guest for Exported<P> {
    fn init(config: String) -> Result<bindings::Needs, String> {
        panic::set_hook(Box::new(|panic| {
            host::fail(&panic.to_string().replacen(":\n", ": ", 1));
        }));
        let running = Running::<P>::start(&config)?;
        let needs = running.needs.clone();
        RUNNING.set(Some(Box::new(running)));
        Ok(bindings::Needs {
            fields: needs.fields,
            value: needs.value,
            key: needs.key,
            headers: needs.headers,
            topic: needs.topic,
        })
    }

    fn process(event: bindings::Event) -> bindings::Verdict {
        RUNNING.with_borrow_mut(|running| {
            let running = running.as_mut().and_then(|any| any.downcast_mut());
            let running: &mut Running<P> = running.expect("the host calls `init` first");
            running.process(event.into()).into()
        })
    }
}

pub(crate) fn log(level: Level, message: &str) {
    let level = match level {
        Level::Debug => host::Level::Debug,
        Level::Info => host::Level::Info,
        Level::Warn => host::Level::Warn,
        Level::Error => host::Level::Error,
    };
    host::log(level, message);
}

impl From<bindings::Event> for Parts {
    #[inline]
    fn from(event: bindings::Event) -> Self {
        let header = |bindings::Header { name, value }| Header { name, value };
        let (topic, headers) = event.metadata.map_or_else(Default::default, |metadata| {
            (
                metadata.topic,
                metadata.headers.into_iter().map(header).collect(),
            )
        });
        Self {
            fields: event.fields,
            value: event.value,
            key: event.key,
            headers,
            topic,
            partition: event.partition,
            offset: event.offset,
            timestamp: event.timestamp,
        }
    }
}

impl From<Verdict> for bindings::Verdict {
    #[inline]
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Keep => Self::Keep,
            Verdict::Drop => Self::Drop,
            Verdict::Reject(reason) => Self::Reject(reason),
            Verdict::Emit(outputs) => {
                let outputs = outputs.into_iter().map(|output| output.changes.into_iter());
                let outputs = outputs.map(|changes| changes.map(Into::into).collect());
                Self::Emit(outputs.collect())
            }
        }
    }
}

impl From<Change> for bindings::Change {
    fn from(change: Change) -> Self {
        match change {
            Change::Value(value) => Self::Value(value),
            Change::Key(key) => Self::Key(key),
            Change::AddHeader(Header { name, value }) => {
                Self::AddHeader(bindings::Header { name, value })
            }
            Change::RemoveHeader(name) => Self::RemoveHeader(name),
            Change::Variable { name, value } => Self::Variable(bindings::Variable { name, value }),
        }
    }
}
