//! Numbered events, and a steady stream of them.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::{Record, Sender, Topic, eventually, wait_until};

/// `{"n":7,"from":3,"odd":true}`, for the partition `from`. Each key is used in all of them.
pub fn numbered(n: u64, partitions: i32) -> Record {
    let partition = (n % partitions as u64) as i32;
    let value = format!(r#"{{"n":{n},"from":{partition},"odd":{}}}"#, n % 2 == 1);
    Record {
        partition,
        ..Record::new(value).keyed(format!("key-{}", n % 101))
    }
}

/// A numbered event that is `padding` bytes longer.
pub fn padded(n: u64, partitions: i32, padding: usize) -> Record {
    let mut record = numbered(n, partitions);
    let field = format!(r#""padding":"{}","#, "x".repeat(padding));
    let value = record.text().replacen('{', &format!("{{{field}"), 1);
    record.value = Some(value.into());
    record
}

impl Topic {
    pub fn send_numbered(&self, numbers: Range<u64>) {
        let partitions = self.partitions();
        self.send(numbers.map(|n| numbered(n, partitions)));
    }

    /// Leaves the numbered events with those offsets, and after them some without a number.
    pub fn compact_to_0_7_and_100(&self) {
        self.configure(&[
            ("cleanup.policy", "compact"),
            ("segment.ms", "1"),
            ("min.cleanable.dirty.ratio", "0"),
        ]);
        let key = |n| if n == 0 || n == 7 { n } else { 100 };
        self.send((0..=100).map(|n| numbered(n, 1).keyed(key(n).to_string())));
        // The cleaner leaves the newest segment alone, so another must follow.
        wait_until(|| {
            self.send([Record::new("{}").keyed("filler")]);
            self.contents()[2].offset == 100
        });
    }
}

/// Sends events in the background, numbered from zero.
pub struct Traffic {
    progress: Arc<Progress>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Progress {
    sent: AtomicU64,
    stopping: AtomicBool,
}

impl Traffic {
    pub fn numbered(topic: &Topic, per_second: u64) -> Self {
        let partitions = topic.partitions();
        Self::start(topic, per_second, move |n| numbered(n, partitions))
    }

    pub fn start(
        topic: &Topic,
        per_second: u64,
        event: impl Fn(u64) -> Record + Send + 'static,
    ) -> Self {
        let sender = Sender::new(topic, &[("compression.type", "lz4")]);
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let thread = thread::spawn(move || {
            let start = Instant::now();
            while !shared.stopping.load(Relaxed) {
                let sent = shared.sent.load(Relaxed);
                let due = (start.elapsed().as_secs_f64() * per_second as f64) as u64;
                sender.send((sent..due).map(&event));
                shared.sent.store(due, Relaxed);
                thread::sleep(Duration::from_millis(5));
            }
            sender.flush();
        });
        Self {
            progress,
            thread: Some(thread),
        }
    }

    pub fn sent(&self) -> u64 {
        self.progress.sent.load(Relaxed)
    }

    /// Returns once `count` more have been sent.
    pub fn let_pass(&self, count: u64) {
        let goal = self.sent() + count;
        eventually(|| self.sent(), |&sent| sent >= goal);
    }

    /// The numbers that were sent, once the broker has them all.
    pub fn stop(mut self) -> Range<u64> {
        self.progress.stopping.store(true, Relaxed);
        self.thread.take().unwrap().join().unwrap();
        0..self.sent()
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.progress.stopping.store(true, Relaxed);
    }
}
