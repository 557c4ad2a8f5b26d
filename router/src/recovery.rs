//! Replaces a worker that has panicked, and paces the rebuilding of a source's Kafka clients.

use std::{
    env, fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{LazyLock, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use databus_metrics::REBUILDS;
use databus_pipeline::{Output, Worker};
use databus_sink::backoff;

use crate::source::Source;

/// Clients that lasted this long did not fail for the reason that those before them did.
const STABLE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// Runs the pipeline on a batch. That changes nothing outside the worker, so after a panic the
/// worker is replaced, and the caller has the batch read again.
pub fn run_pipeline(
    source: &Source,
    worker: &mut Worker,
    run: impl FnOnce(&mut Worker) -> Output,
) -> Option<Output> {
    let began = Instant::now();
    let output = catch_unwind(AssertUnwindSafe(|| {
        assert!(!is_told_to_fail("worker"), "a test asked for this");
        run(worker)
    }));
    source.meters.pipeline_time.record(began.elapsed());
    if output.is_err() {
        let source = &source.definition.name;
        tracing::error!(%source, "a worker failed, and its batch will be read again");
        REBUILDS.of(["worker"]).increment(1);
        *worker = Worker::new();
    }
    output.ok()
}

/// Calls `consume` again each time that it returns, with back-off, until the source stops.
pub fn keep_consuming(source: &Source, mut consume: impl FnMut()) {
    let is_wanted = || !source.stopping.load(Relaxed);
    let mut failures = 0;
    while is_wanted() {
        let began = Instant::now();
        consume();
        if began.elapsed() > STABLE {
            failures = 0;
        }
        let retry_at = Instant::now() + backoff(failures);
        failures += 1;
        while is_wanted() && Instant::now() < retry_at {
            thread::sleep(POLL);
        }
        REBUILDS.of(["consumer"]).increment(is_wanted().into());
    }
}

/// For tests, since no input is known to cause these failures: whether a file of that name was in
/// the folder `DATABUS_FAULTS`. It is removed. A release build never looks.
pub fn is_told_to_fail(part: &str) -> bool {
    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| env::var_os("DATABUS_FAULTS").map(PathBuf::from));
    cfg!(debug_assertions)
        && (FOLDER.as_ref()).is_some_and(|folder| fs::remove_file(folder.join(part)).is_ok())
}
