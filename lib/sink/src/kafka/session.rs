//! Exactly-once writing: a transactional producer, and a thread, for each source partition.
//!
//! Lanes resend as they always do. A session leaves out what its progress record says is
//! committed, and commits that record together with the rest.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use databus_kafka::{Code, Error, Report, Result};
use databus_lanes::Checkpoint;
use databus_pipeline::write_id_header;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::{
    Shared, spawn,
    state::Reserved,
    transaction::{Blamed, Job, Kept, Transactor},
};
use crate::{Origin, Shipment};

/// Each commit costs the brokers several writes, so a session commits no more often than this.
const COMMIT_INTERVAL: Duration = Duration::from_millis(100);
const IDLE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(500);
const LARGEST_BATCH: usize = 1 << 20;
/// How long a silent topic may hold up a transaction. A throttled one needs ever longer.
const FIRST_PATIENCE: Duration = Duration::from_secs(4);
const LONGEST_PATIENCE: Duration = Duration::from_secs(30);
/// How long a job waits for its lane's earlier dead letters, and how often it looks.
const LETTER_PATIENCE: Duration = Duration::from_secs(2);
const LETTER_POLL: Duration = Duration::from_millis(5);

/// Locked after the sink's state, if both are.
#[derive(Default)]
pub struct Sessions(Mutex<Inboxes>);

#[derive(Default)]
struct Inboxes {
    by_id: HashMap<String, Sender<Mail>>,
    unstarted: Vec<(String, Receiver<Mail>)>,
}

enum Mail {
    Job(Job),
    Checkpointed(Checkpoint),
}

struct Session<'a> {
    shared: &'a Shared,
    id: String,
    transactor: Option<Transactor>,
    patience: Duration,
    /// In order, each with the time when it came.
    jobs: Vec<(Job, Instant)>,
}

fn transactional_id(prefix: &str, origin: &Origin) -> String {
    let partition = &origin.partition;
    format!(
        "{prefix}-{}-{}-{}",
        origin.source_id, partition.topic_id, partition.number
    )
}

impl Shared {
    pub fn enqueue(&self, prefix: &str, shipment: &Shipment, reserved: &[Reserved]) {
        let keep = |run: &Reserved, index: usize| {
            let delivery = &shipment.deliveries[index];
            let (offset, mut id) = (shipment.offsets[delivery.event], Vec::new());
            write_id_header(delivery.id, &shipment.events[delivery.event], &mut id);
            Kept {
                offset,
                tag: run.tag(offset),
                topic: delivery.topic.to_owned(),
                batch_bytes: run.batch_bytes,
                key: delivery.key.map(<[u8]>::to_vec),
                value: delivery.value.map(<[u8]>::to_vec),
                headers: delivery.headers.packed().to_vec(),
                id,
                timestamp: delivery.timestamp,
            }
        };
        let runs = reserved.iter();
        let records: Vec<_> = runs
            .flat_map(|run| run.deliveries.clone().map(move |index| keep(run, index)))
            .collect();
        if records.is_empty() {
            return;
        }
        let job = Job {
            epoch: shipment.origin.epoch,
            lane: shipment.lane,
            records,
        };
        if self
            .sessions
            .post(transactional_id(prefix, shipment.origin), job)
        {
            self.wanted.notify_one();
        }
    }
}

impl Sessions {
    /// Returns whether the session has yet to be started.
    fn post(&self, id: String, job: Job) -> bool {
        let Inboxes { by_id, unstarted } = &mut *self.0.lock();
        let inbox = by_id.entry(id).or_insert_with_key(|id| {
            let (inbox, mail) = mpsc::channel();
            unstarted.push((id.clone(), mail));
            inbox
        });
        inbox
            .send(Mail::Job(job))
            .expect("a session ends only after its inbox is removed");
        !unstarted.is_empty()
    }

    pub fn checkpointed(&self, prefix: &str, origin: &Origin, checkpoint: &Checkpoint) {
        if let Some(inbox) = self.0.lock().by_id.get(&transactional_id(prefix, origin)) {
            let _ = inbox.send(Mail::Checkpointed(checkpoint.clone()));
        }
    }

    pub fn start_new(&self, shared: &Arc<Shared>) {
        for (id, mail) in self.0.lock().unstarted.drain(..) {
            spawn("sink-session", shared, move |shared| {
                Session {
                    shared,
                    id,
                    transactor: None,
                    patience: FIRST_PATIENCE,
                    jobs: Vec::new(),
                }
                .run(&mail)
            });
        }
    }
}

impl Session<'_> {
    fn run(mut self, mail: &Receiver<Mail>) {
        let mut worked_at = Instant::now();
        loop {
            let wait = if self.jobs.is_empty() {
                POLL
            } else {
                LETTER_POLL
            };
            self.sort(mail.recv_timeout(wait).into_iter().chain(mail.try_iter()));
            if self.jobs.is_empty()
                && (worked_at.elapsed() > IDLE || self.shared.state.lock().closed_at.is_some())
            {
                let mut inboxes = self.shared.sessions.0.lock();
                self.sort(mail.try_iter());
                if self.jobs.is_empty() {
                    inboxes.by_id.remove(&self.id);
                    return;
                }
            }
            let jobs = self.take_ready();
            if !jobs.is_empty() {
                worked_at = Instant::now();
                let probing = jobs.iter().any(is_probe);
                self.deliver(jobs);
                if !probing {
                    thread::sleep(COMMIT_INTERVAL.saturating_sub(worked_at.elapsed()));
                }
            }
        }
    }

    fn sort(&mut self, mail: impl Iterator<Item = Mail>) {
        for item in mail {
            match (item, &mut self.transactor) {
                (Mail::Job(job), _) => self.jobs.push((job, Instant::now())),
                (Mail::Checkpointed(stored), Some(open)) => open.progress.forget_passed(&stored),
                (Mail::Checkpointed(_), None) => {}
            }
        }
    }

    /// Leaves the jobs that would move progress past a dead letter which is not written yet.
    fn take_ready(&mut self) -> Vec<Job> {
        let (mut ready, mut overdue, mut waiting) = (Vec::new(), Vec::new(), HashSet::default());
        for (job, came_at) in std::mem::take(&mut self.jobs) {
            let last = job.records.last().expect("a job has records");
            if self
                .shared
                .state
                .lock()
                .awaits_letter(last.tag, last.offset)
            {
                waiting.insert(job.lane);
            }
            if !waiting.contains(&job.lane) {
                ready.push(job);
            } else if came_at.elapsed() > LETTER_PATIENCE {
                overdue.push(job);
            } else {
                self.jobs.push((job, came_at));
            }
        }
        self.answer(&overdue, |_| Err(aborted()));
        ready
    }

    /// Commits the jobs. When some records fail, it tries again without their lanes.
    fn deliver(&mut self, mut jobs: Vec<Job>) {
        let aborted = aborted();
        while !jobs.is_empty() {
            let blamed = match self.transact(&mut jobs) {
                Ok(blamed) if blamed.is_empty() => return self.answer(&jobs, |_| Ok(())),
                Ok(blamed) => blamed,
                // The outcome is unknown until a new producer has read the progress record.
                Err(error) => return self.answer(&jobs, |_| Err(error.clone())),
            };
            let is_blamed = |job: &mut Job| {
                job.records
                    .iter()
                    .any(|kept| blamed.contains_key(&kept.tag))
            };
            let failed: Vec<_> = jobs.extract_if(.., is_blamed).collect();
            let timed_out = |error: &Error| error.code == Code::MessageTimedOut;
            if !failed.iter().all(is_probe) && blamed.values().any(timed_out) {
                self.patience = LONGEST_PATIENCE.min(self.patience * 2);
            }
            self.answer(&failed, |kept| {
                Err(blamed.get(&kept.tag).unwrap_or(&aborted).clone())
            });
        }
    }

    fn transact(&mut self, jobs: &mut Vec<Job>) -> Result<Blamed> {
        self.drop_void(jobs);
        if jobs.is_empty() {
            return Ok(Blamed::default());
        }
        let records = jobs.iter().flat_map(|job| &job.records);
        let limit = records.filter_map(|kept| kept.batch_bytes).min();
        let limit = limit.unwrap_or(LARGEST_BATCH);
        let mut transactor = match self.transactor.take() {
            Some(transactor) if transactor.batch_bytes <= limit => transactor,
            _ => Transactor::connect(&self.shared.options.connection, &self.id, limit)?,
        };
        // While it connected, a sink that replaced this one may have committed them.
        self.drop_void(jobs);
        let blamed = match jobs.is_empty() {
            true => Blamed::default(),
            false => transactor.transact(jobs, self.patience)?,
        };
        self.transactor = blamed.is_empty().then_some(transactor);
        Ok(blamed)
    }

    fn drop_void(&self, jobs: &mut Vec<Job>) {
        let is_void = |job: &mut Job| self.shared.state.lock().is_void(job.records[0].tag);
        let void: Vec<_> = jobs.extract_if(.., is_void).collect();
        self.answer(&void, |_| Err(aborted()));
    }

    fn answer(&self, jobs: &[Job], outcome: impl Fn(&Kept) -> Result<()>) {
        if jobs.is_empty() {
            return;
        }
        let report = |kept: &Kept| {
            let bytes = [&kept.key, &kept.value]
                .into_iter()
                .flatten()
                .map(Vec::len)
                .sum();
            Report {
                tag: kept.tag,
                bytes,
                outcome: outcome(kept),
            }
        };
        self.shared
            .settle(jobs.iter().flat_map(|job| &job.records).map(report));
    }
}

fn is_probe(job: &Job) -> bool {
    job.records[0].batch_bytes.is_none()
}

fn aborted() -> Error {
    Error::new(Code::PurgeQueue, "its transaction was aborted")
}
