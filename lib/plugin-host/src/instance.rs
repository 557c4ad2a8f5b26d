//! One running plugin, and the call that it gets for each event.

use std::{borrow::Cow, sync::Arc};

use databus_model::Event;
use wasmtime::{
    Store,
    component::{Func, TypedFunc},
};

use crate::{
    Code, Fault, LogLine, Needs, Refusal, Verdict, abi, capacity::Reservation, error::clip,
    journal::CounterNames, limits::MIB, sandbox::Sandbox,
};

/// Code could declare all the memory that it means to fill, so only this much of that is free.
const MAX_IMAGE_BYTES: usize = 32 * MIB;

pub struct Input<'a> {
    pub event: &'a Event<'a>,
    /// From [`join_fields`].
    pub fields: &'a str,
}

pub struct Instance {
    store: Store<Sandbox>,
    process: Func,
    pub(crate) needs: Arc<Needs>,
    /// The memory that it shares with every instance of its code, until it writes there.
    image_bytes: usize,
    _reservation: Reservation,
}

impl Instance {
    /// Instantiates `code` and calls its `init`.
    pub(crate) fn start(code: &Code, config: &str, names: CounterNames) -> Result<Self, Refusal> {
        let limits = &code.runtime().limits;
        let fault = |error| Refusal::Start(Fault::from_wasmtime(&error, limits));
        let reservation = code.reserve().map_err(Refusal::Start)?;
        let mut store = Sandbox::store(code.runtime(), names);
        Sandbox::allow(&mut store, limits.init_time);
        let instance = code.linked().instantiate(&mut store).map_err(fault)?;
        let image_bytes = store.data().memory_bytes().min(MAX_IMAGE_BYTES);
        let init = instance.get_typed_func::<(&str,), (Result<Needs, String>,)>(&mut store, "init");
        let process =
            instance.get_typed_func::<(abi::Event,), (abi::Verdict,)>(&mut store, "process");
        let process = *process.map_err(fault)?.func();
        let answer = init.and_then(|init| init.call(&mut store, (config,)));
        let (needs,) = answer.map_err(fault)?;
        Ok(Self {
            store,
            process,
            needs: Arc::new(needs.map_err(|reason| Refusal::Config(clip(&reason)))?),
            image_bytes,
            _reservation: reservation,
        })
    }

    /// After a fault the instance is good only for taking its logs and counts.
    pub fn process(&mut self, input: &Input) -> Result<Verdict, Fault> {
        let Input { event, fields } = *input;
        let needs = &*self.needs;
        let argument = abi::Event {
            fields,
            value: event.value.filter(|_| needs.value),
            key: event.key.filter(|_| needs.key),
            metadata: (needs.topic || needs.headers).then(|| metadata(event, needs)),
            partition: event.partition.number,
            offset: event.offset,
            timestamp: event.timestamp,
        };

        let mut time = self.store.data().limits().event_time;
        if let whole_mibs @ 1.. = event.value.map_or(0, <[u8]>::len) / MIB {
            time *= 1 + whole_mibs as u32;
        }
        Sandbox::allow(&mut self.store, time);
        // SAFETY: `start` checked the function against these very types. It cannot keep the
        // `TypedFunc`, whose type names the lifetime of one event.
        #[allow(unsafe_code)]
        let process = unsafe { TypedFunc::<_, (abi::Verdict,)>::new_unchecked(self.process) };
        let answer = process.call(&mut self.store, (argument,));

        let limits = self.store.data().limits();
        let (verdict,) = answer.map_err(|error| Fault::from_wasmtime(&error, limits))?;
        Verdict::new(verdict, event, limits)
    }

    /// The memory that it has taken for its configuration and its events. It never shrinks.
    #[inline]
    pub fn allocated_bytes(&self) -> usize {
        self.store.data().memory_bytes() - self.image_bytes
    }

    /// The lines logged since they were last taken.
    pub fn take_logs(&mut self) -> Vec<LogLine> {
        self.store.data_mut().journal.take_logs()
    }

    /// How much each counter grew since they were last taken.
    pub fn take_counts(&mut self) -> Vec<(Arc<str>, u64)> {
        self.store.data_mut().journal.take_counts()
    }
}

/// Takes the JSON text of each of [`Needs::fields`]. JSON cannot hold a NUL, so one separates them.
#[inline]
pub fn join_fields<'a>(fields: impl IntoIterator<Item = Option<&'a str>>) -> Cow<'a, str> {
    let mut texts = fields.into_iter().map(Option::unwrap_or_default);
    let mut joined = Cow::Borrowed(texts.next().unwrap_or_default());
    for text in texts {
        joined.to_mut().extend(["\0", text]);
    }
    joined
}

fn metadata<'a>(event: &Event<'a>, needs: &Needs) -> abi::Metadata<'a> {
    let headers = event.headers.iter().take_while(|_| needs.headers);
    let headers = headers.map(|(name, value)| abi::Header {
        name: String::from_utf8_lossy(name).into(),
        value,
    });
    abi::Metadata {
        topic: if needs.topic {
            &event.partition.topic
        } else {
            ""
        },
        headers: headers.collect(),
    }
}
