//! Starting, waking and joining the router's threads.

use std::{
    sync::Arc,
    thread::{Builder, JoinHandle},
    time::Duration,
};

use databus_plugin_host::THREAD_STACK;
use databus_sink::Vital;
use parking_lot::{Condvar, Mutex};

/// Wakes one waiting thread. A ring while it is not waiting is kept for its next wait.
#[derive(Default)]
pub struct Bell {
    rung: Mutex<bool>,
    condvar: Condvar,
}

/// A panic that reaches the top of the thread ends the process.
pub fn spawn<T: Send + Sync + 'static>(
    name: &str,
    shared: &Arc<T>,
    run: impl FnOnce(&Arc<T>) + Send + 'static,
) -> JoinHandle<()> {
    let shared = shared.clone();
    let guarded = move || {
        let _vital = Vital;
        run(&shared);
    };
    builder(name)
        .spawn(guarded)
        .expect("the system can start a thread")
}

/// With room for plugins on the stack.
pub fn builder(name: &str) -> Builder {
    Builder::new()
        .name(name.to_owned())
        .stack_size(THREAD_STACK)
}

pub fn join(threads: impl IntoIterator<Item = JoinHandle<()>>) {
    for thread in threads {
        thread.join().expect("a panic would have ended the process");
    }
}

/// Has this thread, and those that it starts, yield to the live reader and the workers.
pub fn lower_priority() {
    // Elsewhere a priority belongs to the whole process.
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(5) {
        tracing::warn!(%error, "catch-up readers run at full priority");
    }
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.condvar.notify_one();
    }

    pub fn wait(&self, timeout: Duration) {
        let mut rung = self.rung.lock();
        self.condvar
            .wait_while_for(&mut rung, |rung| !*rung, timeout);
        *rung = false;
    }
}
