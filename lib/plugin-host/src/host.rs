//! The engine, and the way from a plugin's bytes to its loaded code.

use std::{
    collections::{HashMap, VecDeque},
    io,
    path::PathBuf,
    process::Command,
    sync::{Arc, Weak},
};

use databus_model::{Digest, Name};
use parking_lot::Mutex;
use wasmtime::{
    Config, Engine,
    component::{Component, Linker},
};

use crate::{
    BUILTINS, Code, Limits, Refusal, admission, builtins,
    cache::Cache,
    capacity::Capacity,
    code::Linked,
    compiler::Compiler,
    limits::WASM_STACK,
    sandbox::{self, Sandbox},
    ticker::Ticker,
};

/// Uploads stay loaded while they are used, and so do this many of the latest.
const RECENT_UPLOADS: usize = 8;

#[derive(Debug, Default)]
pub struct Options {
    /// Where compiled code is kept across restarts.
    pub cache_dir: Option<PathBuf>,
    /// A program and its arguments that call [`run_compiler`](crate::run_compiler). Without it,
    /// plugins are compiled in this process, with no limit on time or memory.
    pub compiler: Option<Command>,
    pub limits: Limits,
}

#[derive(Clone)]
pub struct Host(Arc<Loader>);

struct Loader {
    runtime: Arc<Runtime>,
    cache: Option<Cache>,
    upload_compiler: Option<Compiler>,
    /// Has its own queue, so that a built-in never waits for uploads.
    builtin_compiler: Option<Compiler>,
    builtins: Vec<Mutex<Option<Code>>>,
    /// Each is locked while its code compiles, so that two callers share one compilation.
    uploads: Mutex<HashMap<Digest, Arc<Mutex<Weak<Linked>>>>>,
    recent: Mutex<VecDeque<Code>>,
}

/// What all code and instances of one host share.
pub(crate) struct Runtime {
    pub engine: Engine,
    pub linker: Linker<Sandbox>,
    pub ticker: Ticker,
    pub capacity: Arc<Capacity>,
    pub limits: Limits,
}

impl Host {
    pub fn new(options: Options) -> io::Result<Self> {
        let engine = new_engine()?;
        let cache = options.cache_dir.and_then(|directory| {
            let warn = |error: &io::Error| {
                let directory = directory.display();
                tracing::warn!("compiled plugins are not cached in {directory}: {error}");
            };
            Cache::open(&directory, &engine).inspect_err(warn).ok()
        });
        let runtime = Runtime {
            linker: sandbox::linker(&engine).map_err(io::Error::other)?,
            ticker: Ticker::start(&engine)?,
            capacity: Capacity::of_this_machine(),
            limits: options.limits,
            engine,
        };
        Ok(Self(Arc::new(Loader {
            runtime: Arc::new(runtime),
            cache,
            upload_compiler: options.compiler.as_ref().map(Compiler::new),
            builtin_compiler: options.compiler.as_ref().map(Compiler::new),
            builtins: BUILTINS.iter().map(|_| Mutex::default()).collect(),
            uploads: Mutex::default(),
            recent: Mutex::default(),
        })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.runtime.limits
    }

    /// Blocks, for seconds if this machine has never compiled that built-in.
    pub fn builtin(&self, name: &Name) -> Result<Code, Refusal> {
        let Some(place) = BUILTINS.iter().position(|builtin| **builtin == **name) else {
            let known = BUILTINS.join(", ");
            let problem = format!("there is no builtin/{name}: the built-ins are {known}");
            return Err(Refusal::Code(problem));
        };
        let mut loaded = self.0.builtins[place].lock();
        if let Some(code) = &*loaded {
            return Ok(code.clone());
        }
        let wasm = builtins::WASM[place];
        let compiler = self.0.builtin_compiler.as_ref();
        let code = self.0.load(Digest::of(wasm), wasm, compiler, None)?;
        Ok(loaded.insert(code).clone())
    }

    /// Checks and compiles a component or a core module. Blocks, for minutes at worst.
    pub fn admit(&self, wasm: &[u8]) -> Result<Code, Refusal> {
        self.admit_in_turn(None, wasm)
    }

    /// The same, in that team's share of the compilers.
    pub fn admit_for(&self, team: &Name, wasm: &[u8]) -> Result<Code, Refusal> {
        self.admit_in_turn(Some(team), wasm)
    }

    fn admit_in_turn(&self, team: Option<&Name>, wasm: &[u8]) -> Result<Code, Refusal> {
        admission::check_upload(wasm, self.limits())?;
        let digest = Digest::of(wasm);
        let slot = {
            let mut uploads = self.0.uploads.lock();
            uploads.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.lock().strong_count() > 0);
            uploads.entry(digest.clone()).or_default().clone()
        };
        let mut loaded = slot.lock();
        if let Some(linked) = loaded.upgrade() {
            return Ok(Code(linked));
        }
        let code = self
            .0
            .load(digest, wasm, self.0.upload_compiler.as_ref(), team)?;
        *loaded = Arc::downgrade(&code.0);
        let mut recent = self.0.recent.lock();
        recent.push_front(code.clone());
        recent.truncate(RECENT_UPLOADS);
        Ok(code)
    }
}

impl Loader {
    fn load(
        &self,
        digest: Digest,
        wasm: &[u8],
        child: Option<&Compiler>,
        team: Option<&Name>,
    ) -> Result<Code, Refusal> {
        let cached = self.cache.as_ref().and_then(|cache| cache.load(&digest));
        if let Some(Ok(component)) = cached.map(|compiled| self.deserialize(&compiled)) {
            return Code::link(&self.runtime, digest, &component);
        }
        let compiled = match child {
            Some(child) => child.precompile(team, wasm, &self.runtime.limits)?,
            None => admission::precompile(&self.runtime.engine, wasm).map_err(Refusal::Code)?,
        };
        let code = Code::link(&self.runtime, digest, &self.deserialize(&compiled)?)?;
        if let Some(cache) = &self.cache
            && let Err(error) = cache.save(code.digest(), &compiled)
        {
            tracing::warn!("cannot cache a compiled plugin: {error}");
        }
        Ok(code)
    }

    #[allow(unsafe_code)]
    fn deserialize(&self, compiled: &[u8]) -> Result<Component, Refusal> {
        // SAFETY: the bytes are our own compiler's output, fresh or from the private cache.
        unsafe { Component::deserialize(&self.runtime.engine, compiled) }.map_err(|error| {
            Refusal::Unavailable(format!("cannot load the compiled plugin: {error:#}"))
        })
    }
}

pub(crate) fn new_engine() -> io::Result<Engine> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK)
        // Plugins are stripped, so a backtrace would name nothing and only slow a crash down.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    Engine::new(&config).map_err(io::Error::other)
}
