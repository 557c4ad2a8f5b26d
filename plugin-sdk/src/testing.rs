//! Runs a plugin natively, for `cargo test`.

use crate::{
    Change, Header, Level, Plugin, Result, Verdict,
    event::Parts,
    json::{Json, Path},
    plugin::Running,
};

/// A configured plugin.
pub struct Harness<P> {
    running: Running<P>,
    fields: Vec<Path>,
}

impl<P: Plugin> Harness<P> {
    /// Starts the plugin with a step's `config`, as JSON. An error would refuse the rule.
    pub fn new(config: &str) -> Result<Self> {
        let running = Running::start(config)?;
        let fields = running
            .needs
            .fields
            .iter()
            .map(|field| Path::singular(field));
        let fields = fields.collect::<Result<_, _>>()?;
        Ok(Self { running, fields })
    }

    /// Takes a [`Record`], or just its value.
    pub fn process(&mut self, record: impl Into<Record>) -> Verdict {
        let Record(mut parts) = record.into();
        let mut json = (parts.value.as_ref()).and_then(|value| Json::parse(value).ok());
        let mut find = |path| Some(json.as_mut()?.get(path)?.to_string());
        let fields = self
            .fields
            .iter()
            .map(|path| find(path).unwrap_or_default());
        parts.fields = fields.collect::<Vec<_>>().join("\0");
        self.running.process(parts)
    }

    /// The new values that the plugin emits for a record.
    ///
    /// # Panics
    /// If its verdict is anything else.
    #[track_caller]
    pub fn values(&mut self, record: impl Into<Record>) -> Vec<String> {
        let outputs = match self.process(record) {
            Verdict::Emit(outputs) => outputs,
            verdict => panic!("the plugin emitted nothing: {verdict:?}"),
        };
        let changes = outputs.iter().flat_map(|output| &output.changes);
        let values = changes.filter_map(|change| match change {
            Change::Value(Some(value)) => Some(String::from_utf8_lossy(value).into_owned()),
            _ => None,
        });
        values.collect()
    }
}

/// A Kafka record. The default has a null value and no timestamp.
#[derive(Clone, Debug)]
pub struct Record(Parts);

impl Default for Record {
    fn default() -> Self {
        Self(Parts::default()).origin("events", 0, 0).timestamp(-1)
    }
}

impl Record {
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        let mut record = Self::default();
        record.0.value = Some(value.into());
        record
    }

    pub fn key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.0.key = Some(key.into());
        self
    }

    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        let (name, value) = (name.to_owned(), Some(value.into()));
        self.0.headers.push(Header { name, value });
        self
    }

    pub fn origin(mut self, topic: &str, partition: i32, offset: i64) -> Self {
        self.0.topic = topic.to_owned();
        self.0.partition = partition;
        self.0.offset = offset;
        self
    }

    pub fn timestamp(mut self, milliseconds: i64) -> Self {
        self.0.timestamp = milliseconds;
        self
    }
}

impl<T: Into<Vec<u8>>> From<T> for Record {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// What plugins have logged in this test.
pub fn logs() -> Vec<(Level, String)> {
    host::LOGS.with_borrow(Clone::clone)
}

/// What plugins have added to a counter in this test.
pub fn counter(name: &str) -> u64 {
    host::COUNTERS.with_borrow(|counters| counters.get(name).copied().unwrap_or(0))
}

/// Stops the clock of this test at `milliseconds` since 1970.
pub fn set_now(milliseconds: i64) {
    host::NOW.set(Some(milliseconds));
}

/// Stands in for the router. Each test has its own thread, and so its own host.
pub(crate) mod host {
    use std::{
        cell::{Cell, RefCell},
        collections::HashMap,
        time::UNIX_EPOCH,
    };

    use crate::Level;

    thread_local! {
        pub static LOGS: RefCell<Vec<(Level, String)>> = RefCell::default();
        pub static COUNTERS: RefCell<HashMap<String, u64>> = RefCell::default();
        pub static NOW: Cell<Option<i64>> = Cell::default();
    }

    pub fn log(level: Level, message: &str) {
        LOGS.with_borrow_mut(|logs| logs.push((level, message.to_owned())));
    }

    pub fn count(name: &str, amount: u64) {
        COUNTERS.with_borrow_mut(|all| *all.entry(name.to_owned()).or_default() += amount);
    }

    pub fn now() -> i64 {
        let clock = || UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        NOW.get().unwrap_or_else(clock)
    }
}
