//! What an instance has logged and counted since it was last asked, in bounded memory.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{Level, error::clip};

/// An instance may log this many lines in each window, and this many may wait to be taken.
const MAX_LINES: usize = 100;
const WINDOW: Duration = Duration::from_secs(10);

const MAX_COUNTERS: usize = 32;
const MAX_COUNTER_NAME: usize = 64;
/// Takes the counts whose names are illegal or too many.
const OTHER_COUNTER: &str = "other";

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    pub level: Level,
    pub message: String,
}

/// Shared by all instances of one configuration, so that restarts cannot add names for ever.
#[derive(Clone, Default)]
pub struct CounterNames(Arc<Mutex<Vec<Arc<str>>>>);

pub struct Journal {
    lines: Vec<LogLine>,
    window_start: Instant,
    logged_in_window: usize,
    counter_names: CounterNames,
    counts: Vec<(Arc<str>, u64)>,
}

impl Journal {
    pub fn new(counter_names: CounterNames) -> Self {
        Self {
            lines: Vec::new(),
            window_start: Instant::now(),
            logged_in_window: 0,
            counter_names,
            counts: Vec::new(),
        }
    }

    pub fn log(&mut self, level: Level, message: &str) {
        if self.window_start.elapsed() >= WINDOW && self.lines.len() < MAX_LINES {
            self.window_start = Instant::now();
            self.logged_in_window = self.lines.len();
        }
        let (level, message) = match self.logged_in_window {
            ..MAX_LINES => (level, clip(message)),
            MAX_LINES => (
                Level::Warn,
                format!("the plugin logs over {MAX_LINES} lines in {WINDOW:?}: the rest are lost"),
            ),
            _ => return,
        };
        self.logged_in_window += 1;
        self.lines.push(LogLine { level, message });
    }

    pub fn count(&mut self, name: &str, amount: u64) {
        let place = self.place_of(name).unwrap_or_else(|| {
            let name = self.counter_names.admit(name);
            self.place_of(&name).unwrap_or_else(|| {
                self.counts.push((name, 0));
                self.counts.len() - 1
            })
        });
        let (_, count) = &mut self.counts[place];
        *count = count.saturating_add(amount);
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.counts.iter().position(|(other, _)| **other == *name)
    }

    pub fn take_logs(&mut self) -> Vec<LogLine> {
        mem::take(&mut self.lines)
    }

    pub fn take_counts(&mut self) -> Vec<(Arc<str>, u64)> {
        mem::take(&mut self.counts)
    }
}

impl CounterNames {
    fn admit(&self, name: &str) -> Arc<str> {
        let mut names = self.0.lock();
        if let Some(known) = names.iter().find(|known| ***known == *name) {
            return known.clone();
        }
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let legal = (1..=MAX_COUNTER_NAME).contains(&name.len()) && name.bytes().all(legal);
        if !legal || names.len() == MAX_COUNTERS {
            return OTHER_COUNTER.into();
        }
        let name = Arc::<str>::from(name);
        names.push(name.clone());
        name
    }
}
