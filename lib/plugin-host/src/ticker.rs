//! Advances the engine's epoch, which makes running plugins stop to check their time.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);
/// A resting ticker still ticks, so that no race with a caller can leave a plugin unchecked.
const RESTING_TICK: Duration = Duration::from_secs(1);

const RESTING: u8 = 0;
const UNUSED_SINCE_TICK: u8 = 1;
const USED: u8 = 2;

/// Its thread ends with the engine.
pub struct Ticker {
    state: Arc<AtomicU8>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let state = Arc::new(AtomicU8::new(RESTING));
        let (engine, seen) = (engine.weak(), state.clone());
        let tick = move || {
            while engine.upgrade().map(|e| e.increment_epoch()).is_some() {
                if seen.swap(UNUSED_SINCE_TICK, Relaxed) == USED {
                    thread::sleep(TICK);
                } else if (seen.compare_exchange(UNUSED_SINCE_TICK, RESTING, Relaxed, Relaxed))
                    .is_ok()
                {
                    thread::park_timeout(RESTING_TICK);
                }
            }
        };
        let builder = thread::Builder::new().name("plugin-ticker".to_owned());
        let thread = builder.spawn(tick)?.thread().clone();
        Ok(Self { state, thread })
    }

    /// Says that a plugin is running. All but the first call of each tick only read.
    #[inline]
    pub fn keep_ticking(&self) {
        if self.state.load(Relaxed) != USED && self.state.swap(USED, Relaxed) == RESTING {
            self.thread.unpark();
        }
    }
}
