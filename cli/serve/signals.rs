//! SIGTERM and SIGINT: the first asks for a drain, the second ends the process.

use std::{io, process};

use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// Catches the signals from now on, and completes at the first.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (ask, asked) = oneshot::channel::<()>();
    tokio::spawn(async move {
        let mut ask = Some(ask);
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if ask.take().is_none() {
                tracing::warn!("stopping without draining: some events will be delivered again");
                process::exit(1);
            }
        }
    });
    Ok(async { _ = asked.await })
}
