//! Compiles a few resources in one go, for whoever tries rules outside a router.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use databus_model::{Changes, Name, Stored};
use databus_plugin_host::Host;

use crate::{Compiler, PluginCode, Routes, Stopped};

/// The source's routes, once no plugin is loading any more or `patience` has run out.
pub fn compile_once(
    host: Host,
    code: Arc<dyn PluginCode>,
    resources: Vec<Stored>,
    source: &Name,
    patience: Duration,
) -> Arc<Routes> {
    let ((wake, woken), started) = (mpsc::sync_channel(1), Instant::now());
    let mut compiler = Compiler::new(host, code, move || _ = wake.try_send(()));
    compiler.apply(&Changes::putting(resources));
    loop {
        let routes = compiler.snapshot().routes(source);
        let is_loading = routes.stopped().any(|(_, why)| *why == Stopped::Loading);
        let left = patience.saturating_sub(started.elapsed());
        if !is_loading || woken.recv_timeout(left).is_err() {
            return routes;
        }
    }
}
