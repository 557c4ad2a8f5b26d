//! Spreads one batch for slow plugins over the cores that no other such batch is using.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use databus_pipeline::{Output, Worker};

use crate::{Shared, threads};

/// A part is made about this long: little is wasted after a stop, and its own costs vanish.
const PART_TIME: Duration = Duration::from_millis(20);
const WORTH_A_THREAD: Duration = Duration::from_millis(5);
/// Outputs wait for those before them, so no part is begun once they hold this much.
const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// A catch-up reader's worker, and the threads that it may add for a batch.
pub struct Crew<'a> {
    shared: &'a Shared,
    worker: Worker,
}

/// Consecutive events of a batch, by index, and what came of them.
pub type Part = (Range<usize>, Output);

/// Runs the pipeline on the events with these indexes.
pub trait Routing: Fn(&mut Worker, Range<usize>) -> Output + Sync {}

impl<R: Fn(&mut Worker, Range<usize>) -> Output + Sync> Routing for R {}

/// Hands out the parts of a batch in order.
struct Parts<R> {
    route: R,
    events: usize,
    deadline: Instant,
    next: AtomicUsize,
    output_bytes: AtomicUsize,
    stopped: AtomicBool,
}

impl<'a> Crew<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        let worker = Worker::new();
        Self { shared, worker }
    }

    /// Routes the whole batch on the reader's own thread.
    pub fn alone(&mut self, events: usize, route: impl Routing) -> Vec<Part> {
        vec![(0..events, route(&mut self.worker, 0..events))]
    }

    /// Returns parts that follow each other from the first event on. They end early if a lane
    /// stops or the deadline passes.
    pub fn together(&mut self, events: usize, deadline: Instant, route: impl Routing) -> Vec<Part> {
        let parts = Parts {
            route,
            events,
            deadline,
            next: AtomicUsize::new(0),
            output_bytes: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        };
        let (shared, began) = (self.shared, Instant::now());
        let (busy, cores) = (&shared.slow_threads, shared.options.workers);
        let take_a_core = || {
            let one_more = |busy| (busy < cores).then_some(busy + 1);
            busy.try_update(Relaxed, Relaxed, one_more).is_ok()
        };
        let assist = || {
            let mut worker = Worker::new();
            let done = Vec::from_iter(parts.take(&mut worker));
            busy.fetch_sub(1, Relaxed);
            shared.plugin_logs.add(worker.take_logs());
            done
        };

        busy.fetch_add(1, Relaxed);
        let mut done = thread::scope(|scope| {
            let (mut done, mut assistants) = (Vec::new(), Vec::new());
            for part in parts.take(&mut self.worker) {
                done.push(part);
                while began.elapsed() > WORTH_A_THREAD && parts.remain() && take_a_core() {
                    let started = threads::builder("slow-catch-up").spawn_scoped(scope, assist);
                    assistants.push(started.expect("the system can start a thread"));
                }
            }
            for assistant in assistants {
                done.extend(assistant.join().expect("routing does not panic"));
            }
            done
        });
        busy.fetch_sub(1, Relaxed);
        done.sort_by_key(|(events, _)| events.start);
        done
    }

    pub fn tidy(&mut self) {
        self.shared.plugin_logs.add(self.worker.take_logs());
        self.worker.evict_idle();
    }
}

impl<R: Routing> Parts<R> {
    /// Routes parts for as long as any remain.
    fn take(&self, worker: &mut Worker) -> impl Iterator<Item = Part> {
        let mut length = 1;
        std::iter::from_fn(move || {
            let start = (self.remain()).then(|| self.next.fetch_add(length, Relaxed))?;
            let events = (start < self.events).then(|| start..self.events.min(start + length))?;
            let began = Instant::now();
            let output = (self.route)(worker, events.clone());
            length = match began.elapsed() < PART_TIME {
                true => length * 2,
                false => length.div_ceil(2),
            };
            self.output_bytes.fetch_add(output.size(), Relaxed);
            if output.parcels().iter().any(|parcel| parcel.stop.is_some()) {
                self.stopped.store(true, Relaxed);
            }
            Some((events, output))
        })
    }

    fn remain(&self) -> bool {
        let next = self.next.load(Relaxed);
        next < self.events
            && (next == 0 || Instant::now() < self.deadline)
            && self.output_bytes.load(Relaxed) < MAX_OUTPUT_BYTES
            && !self.stopped.load(Relaxed)
    }
}
