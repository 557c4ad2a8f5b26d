//! Exactly-once writing: a transactional producer, and a thread, for each source partition.
//!
//! Lanes resend as they always do. A session leaves out what its progress record says is
//! committed, and commits that record together with the rest.

use std::{
    collections::hash_map::Entry,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use databus_kafka::{Code, Error, Guarantee, Producer, Record, Report, Result, TopicWriter};
use databus_lanes::{Checkpoint, LaneId};
use databus_model::Headers;
use databus_pipeline::write_id_header;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{
    Shared,
    progress::{self, Progress},
    spawn,
    state::{Reserved, failure},
    topic::is_at_fault,
};
use crate::{Origin, Shipment};

/// Each commit costs the brokers several writes, so a session commits no more often than this.
const COMMIT_INTERVAL: Duration = Duration::from_millis(100);
const IDLE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(500);
const LARGEST_BATCH: usize = 1 << 20;
const PROGRESS_TAG: usize = usize::MAX;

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

/// Whole events of one lane. They commit together or not at all.
struct Job {
    epoch: i64,
    lane: LaneId,
    records: Vec<Kept>,
}

/// A delivery, kept until its transaction ends.
struct Kept {
    offset: i64,
    tag: usize,
    topic: String,
    batch_bytes: Option<usize>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<u8>,
    id: Vec<u8>,
    timestamp: i64,
}

struct Session<'a> {
    shared: &'a Shared,
    id: String,
    open: Option<Open>,
}

/// A producer that has fenced all earlier ones, and the progress that they left.
struct Open {
    producer: Producer,
    writers: HashMap<String, TopicWriter>,
    batch_bytes: usize,
    progress: Progress,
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
                    open: None,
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
            let mut jobs = self.sort(mail.recv_timeout(POLL).into_iter().chain(mail.try_iter()));
            if jobs.is_empty()
                && (worked_at.elapsed() > IDLE || self.shared.state.lock().closed_at.is_some())
            {
                let mut inboxes = self.shared.sessions.0.lock();
                jobs = self.sort(mail.try_iter());
                if jobs.is_empty() {
                    inboxes.by_id.remove(&self.id);
                    return;
                }
            }
            if !jobs.is_empty() {
                worked_at = Instant::now();
                let probing = jobs.iter().any(|job| job.records[0].batch_bytes.is_none());
                self.deliver(jobs);
                if !probing {
                    thread::sleep(COMMIT_INTERVAL.saturating_sub(worked_at.elapsed()));
                }
            }
        }
    }

    /// Takes in the checkpoints, and returns the jobs.
    fn sort(&mut self, mail: impl Iterator<Item = Mail>) -> Vec<Job> {
        let mut jobs = Vec::new();
        for item in mail {
            match (item, &mut self.open) {
                (Mail::Job(job), _) => jobs.push(job),
                (Mail::Checkpointed(stored), Some(open)) => open.progress.forget_passed(&stored),
                (Mail::Checkpointed(_), None) => {}
            }
        }
        jobs
    }

    /// Commits the jobs. When some records fail, it tries again without their lanes.
    fn deliver(&mut self, mut jobs: Vec<Job>) {
        let aborted = Error::new(Code::PurgeQueue, "its transaction was aborted");
        loop {
            let is_void = |job: &mut Job| self.shared.state.lock().is_void(job.records[0].tag);
            let void: Vec<_> = jobs.extract_if(.., is_void).collect();
            self.answer(&void, |_| Err(aborted.clone()));
            if jobs.is_empty() {
                return;
            }
            let blamed = match self.transact(&jobs) {
                Ok(blamed) if blamed.is_empty() => return self.answer(&jobs, |_| Ok(())),
                Ok(blamed) => blamed,
                Err(error) => {
                    // The outcome is unknown until a new producer has read the progress record.
                    self.open = None;
                    return self.answer(&jobs, |_| Err(error.clone()));
                }
            };
            let is_blamed = |job: &mut Job| {
                job.records
                    .iter()
                    .any(|kept| blamed.contains_key(&kept.tag))
            };
            let failed: Vec<_> = jobs.extract_if(.., is_blamed).collect();
            self.answer(&failed, |kept| {
                Err(blamed.get(&kept.tag).unwrap_or(&aborted).clone())
            });
        }
    }

    fn answer(&self, jobs: &[Job], outcome: impl Fn(&Kept) -> Result<()>) {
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

    /// One transaction. It commits unless there are records to blame, which it returns by tag.
    fn transact(&mut self, jobs: &[Job]) -> Result<HashMap<usize, Error>> {
        let limits = jobs
            .iter()
            .flat_map(|job| &job.records)
            .filter_map(|kept| kept.batch_bytes);
        let batch_bytes = limits.min().unwrap_or(LARGEST_BATCH);
        let mut open = match self
            .open
            .take()
            .filter(|open| open.batch_bytes <= batch_bytes)
        {
            Some(open) => open,
            None => self.connect(batch_bytes)?,
        };
        let epoch = jobs.iter().map(|job| job.epoch).min().unwrap_or_default();
        if epoch < open.progress.epoch {
            return Err(Error::new(
                Code::Fenced,
                "another router has taken the source partition",
            ));
        }
        let failures = open.attempt(&self.id, epoch, jobs)?;
        let Some(first) = failures.first() else {
            self.open = Some(open);
            return Ok(HashMap::default());
        };
        // A producer remembers a topic's errors, so the next attempt takes a new one.
        open.producer.abort_transaction().unwrap_or_default();
        let blamed = failures
            .iter()
            .filter(|(tag, error)| *tag != PROGRESS_TAG && is_at_fault(error));
        let blamed: HashMap<_, _> = blamed.cloned().collect();
        if blamed.is_empty() {
            return Err(Error::new(
                Code::Fail,
                format!("the transaction failed: {}", first.1),
            ));
        }
        Ok(blamed)
    }

    fn connect(&self, batch_bytes: usize) -> Result<Open> {
        let connection = &self.shared.options.connection;
        let producer = Producer::new(
            connection,
            Guarantee::Transactional { id: &self.id },
            batch_bytes,
        )?;
        producer.init_transactions()?;
        let progress = Progress::read(connection, &self.id)?;
        Ok(Open {
            producer,
            writers: HashMap::default(),
            batch_bytes,
            progress,
        })
    }
}

/// The records written in a transaction so far.
#[derive(Default)]
struct Tally {
    unanswered: usize,
    failures: Vec<(usize, Error)>,
}

impl Open {
    /// Commits, or returns the records that failed and leaves the transaction open.
    fn attempt(&mut self, id: &str, epoch: i64, jobs: &[Job]) -> Result<Vec<(usize, Error)>> {
        let mut after = self.progress.clone();
        after.epoch = epoch;
        let mut tally = Tally::default();
        self.producer.begin_transaction()?;
        for job in jobs {
            let committed = after.next(job.lane);
            for kept in job.records.iter().filter(|kept| kept.offset >= committed) {
                let (key, value) = (kept.key.as_deref(), kept.value.as_deref());
                let record = Record {
                    key,
                    value,
                    timestamp: kept.timestamp,
                    tag: kept.tag,
                };
                let headers = Headers::from_packed(&kept.headers);
                tally.count(super::write(
                    self.writer(&kept.topic)?,
                    record,
                    headers,
                    &kept.id,
                ));
                after.advance(job.lane, kept.offset);
                if kept.batch_bytes.is_none() {
                    tally.wait(&self.producer);
                }
            }
        }
        let value = after.encode();
        let record = Record {
            key: Some(id.as_bytes()),
            value: Some(&value),
            timestamp: 0,
            tag: PROGRESS_TAG,
        };
        let written = self
            .writer(progress::TOPIC)?
            .write(record, std::iter::empty());
        tally.count(written.map_err(|error| failure(PROGRESS_TAG, error)));
        tally.wait(&self.producer);
        if tally.failures.is_empty() {
            self.producer.commit_transaction()?;
            self.progress = after;
        }
        Ok(tally.failures)
    }

    fn writer(&mut self, topic: &str) -> Result<&TopicWriter> {
        Ok(match self.writers.entry(topic.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                // Or the first record would wait for the client's next look at unknown topics.
                let writer = self.producer.writer(topic)?;
                self.producer.refresh(topic)?;
                new.insert(writer)
            }
        })
    }
}

impl Tally {
    fn count(&mut self, written: std::result::Result<(), Report>) {
        match written {
            Ok(()) => self.unanswered += 1,
            Err(report) => self.note(report),
        }
    }

    /// Ends, because a transaction's records time out with it.
    fn wait(&mut self, producer: &Producer) {
        while self.unanswered > 0 {
            if !self.failures.is_empty() || producer.has_failed() {
                producer.purge();
            }
            for report in producer.reports(POLL) {
                self.unanswered -= 1;
                self.note(report);
            }
        }
    }

    fn note(&mut self, report: Report) {
        self.failures
            .extend(report.outcome.err().map(|error| (report.tag, error)));
    }
}
