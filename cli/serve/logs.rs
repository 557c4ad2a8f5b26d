//! A server's logs, on standard error.

use std::{
    backtrace::Backtrace,
    collections::HashMap,
    io::{self, IsTerminal},
    panic,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use clap::builder::BoolishValueParser;
use tracing::{Event, Level, Metadata, Subscriber, callsite::Identifier};
use tracing_subscriber::{
    EnvFilter, Layer,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

const WINDOW: Duration = Duration::from_secs(10);
const LINES_IN_A_WINDOW: u64 = 50;

#[derive(clap::Args)]
pub struct Logs {
    /// What to log: a level, or a filter such as info,databus_router=debug
    #[arg(long, value_name = "FILTER", env = "DATABUS_LOG")]
    log: Option<String>,
    /// Log JSON lines
    #[arg(long, env = "DATABUS_LOG_JSON", value_parser = BoolishValueParser::new())]
    pub log_json: bool,
}

/// Counts the lines of each statement in the code, so that one flood hides no other message.
#[derive(Clone, Default)]
struct RateLimit(Arc<Mutex<Lines>>);

type Lines = HashMap<Identifier, (&'static Metadata<'static>, u64)>;

impl Logs {
    /// `level` applies unless the user chose one.
    pub fn start(&self, level: &str) {
        let logs = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(self.log.as_deref().unwrap_or(level)))
            .with_writer(io::stderr)
            .log_internal_errors(false)
            .with_ansi(io::stderr().is_terminal());
        let limit = RateLimit::default();
        if self.log_json {
            let logs = logs.json().flatten_event(true).finish();
            logs.with(limit.clone()).init();
        } else {
            logs.with_target(false).finish().with(limit.clone()).init();
        }
        thread::spawn(move || limit.renew());
        panic::set_hook(Box::new(log_panic));
    }
}

impl RateLimit {
    fn renew(&self) {
        loop {
            thread::sleep(WINDOW);
            let counts = std::mem::take(&mut *self.counts());
            for (statement, count) in counts.into_values() {
                let lines = count.saturating_sub(LINES_IN_A_WINDOW);
                databus_metrics::LOGS_SUPPRESSED.of([]).increment(lines);
                if lines > 0 {
                    tracing::warn!(lines, from = statement.name(), "suppressed similar lines");
                }
            }
        }
    }

    fn counts(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl<S: Subscriber> Layer<S> for RateLimit {
    /// Whoever asks for debugging wants all of it.
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let statement = event.metadata();
        if *statement.level() > Level::INFO {
            return true;
        }
        let mut counts = self.counts();
        let (_, count) = counts.entry(statement.callsite()).or_insert((statement, 0));
        *count += 1;
        *count <= LINES_IN_A_WINDOW
    }
}

/// A message that was put together at run time may quote an event, so only debugging shows it.
fn log_panic(panic: &panic::PanicHookInfo) {
    let place = panic.location().map(ToString::to_string);
    let why = panic.payload().downcast_ref::<&str>().copied();
    let thread = thread::current();
    tracing::error!(place, why, thread = thread.name(), "panicked");
    tracing::debug!("{panic}\n{}", Backtrace::capture());
}
