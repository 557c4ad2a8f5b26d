//! The world as one instance sees it: its budgets of time and memory, and the host's functions.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{
    Engine, ResourceLimiter, Store, StoreContextMut, UpdateDeadline,
    component::{Linker, WasmStr},
};

use crate::{
    Fault, Level, Limits,
    abi::HOST_INTERFACE,
    error::clip,
    host::Runtime,
    journal::{CounterNames, Journal},
};

/// Python, the most demanding guest, links some twenty modules into one component.
const MAX_CORE_INSTANCES: usize = 256;

/// Lifting a list of changes takes this much besides their bytes, for each event emitted.
const OVERHEAD_PER_OUTPUT: usize = 256;

pub struct Sandbox {
    pub journal: Journal,
    runtime: Arc<Runtime>,
    memory_bytes: usize,
    time_limit: Duration,
    /// Read at the call's first tick, so that a quick call reads no clock.
    cpu_at_first_tick: Option<Duration>,
}

impl Sandbox {
    pub fn store(runtime: &Arc<Runtime>, counter_names: CounterNames) -> Store<Self> {
        let sandbox = Self {
            journal: Journal::new(counter_names),
            runtime: runtime.clone(),
            memory_bytes: 0,
            time_limit: Duration::ZERO,
            cpu_at_first_tick: None,
        };
        let limits = &runtime.limits;
        let mut store = Store::new(&runtime.engine, sandbox);
        store.limiter(|sandbox| sandbox);
        store.set_hostcall_fuel(limits.output_bytes + limits.output_events * OVERHEAD_PER_OUTPUT);
        store.epoch_deadline_callback(|mut store| store.data_mut().check_time());
        store
    }

    /// Gives what runs next in `store` this much CPU time.
    #[inline]
    pub fn allow(store: &mut Store<Self>, time: Duration) {
        store.set_epoch_deadline(1);
        let sandbox = store.data_mut();
        sandbox.time_limit = time;
        sandbox.cpu_at_first_tick = None;
        sandbox.runtime.ticker.keep_ticking();
    }

    pub fn limits(&self) -> &Limits {
        &self.runtime.limits
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    fn check_time(&mut self) -> wasmtime::Result<UpdateDeadline> {
        self.runtime.ticker.keep_ticking();
        let now = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime))?;
        if now - *self.cpu_at_first_tick.get_or_insert(now) > self.time_limit {
            return Err(Fault::Time(self.time_limit).into());
        }
        Ok(UpdateDeadline::Continue(1))
    }

    /// Traps rather than deny the growth, since a guest that is denied aborts without a reason.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let limit = self.limits().memory_bytes;
        if bytes > limit - self.memory_bytes {
            return Err(Fault::Memory(limit).into());
        }
        self.memory_bytes += bytes;
        Ok(true)
    }
}

impl ResourceLimiter for Sandbox {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= maximum.unwrap_or(usize::MAX) && self.grow(desired - current)?)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = (desired - current).saturating_mul(size_of::<usize>());
        Ok(desired <= maximum.unwrap_or(usize::MAX) && self.grow(bytes)?)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }
}

type Caller<'a> = StoreContextMut<'a, Sandbox>;

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Sandbox>> {
    let mut linker = Linker::new(engine);
    let mut host = linker.instance(HOST_INTERFACE)?;
    host.func_wrap("log", log)?;
    host.func_wrap("count", count)?;
    host.func_wrap("now", now)?;
    host.func_wrap("fail", fail)?;
    Ok(linker)
}

fn log(mut caller: Caller, (level, message): (Level, String)) -> wasmtime::Result<()> {
    caller.data_mut().journal.log(level, &message);
    Ok(())
}

fn count(mut caller: Caller, (name, amount): (String, u64)) -> wasmtime::Result<()> {
    caller.data_mut().journal.count(&name, amount);
    Ok(())
}

fn now(_: Caller, (): ()) -> wasmtime::Result<(i64,)> {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH)?;
    Ok((since_1970.as_millis().try_into()?,))
}

fn fail(caller: Caller, (reason,): (WasmStr,)) -> wasmtime::Result<()> {
    Err(Fault::Failed(clip(&reason.to_str(&caller)?)).into())
}
