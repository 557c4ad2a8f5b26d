//! One transaction: the records of some jobs that are not committed yet, and the progress after.

use std::{
    collections::hash_map::Entry,
    time::{Duration, Instant},
};

use databus_kafka::{Code, Error, Guarantee, Producer, Record, Report, Result, TopicWriter};
use databus_lanes::LaneId;
use databus_model::{Connection, Headers};
use foldhash::HashMap;

use super::{
    progress::{self, Progress},
    state::failure,
    topic::is_at_fault,
};

const POLL: Duration = Duration::from_millis(100);
/// A failed topic is probed again and again, so its probe gets only this part of the patience.
const PROBE_ONE_IN: u32 = 5;
const PROGRESS_TAG: usize = usize::MAX;

/// Whole events of one lane. They commit together or not at all.
pub struct Job {
    pub epoch: i64,
    pub lane: LaneId,
    pub records: Vec<Kept>,
}

/// A delivery, kept until its transaction ends.
pub struct Kept {
    pub offset: i64,
    pub tag: usize,
    pub topic: String,
    /// `None` for a probe.
    pub batch_bytes: Option<usize>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<u8>,
    pub id: Vec<u8>,
    pub timestamp: i64,
}

/// A producer that has fenced all earlier ones, and the progress that they left.
pub struct Transactor {
    pub batch_bytes: usize,
    pub progress: Progress,
    connection: Connection,
    id: String,
    producer: Producer,
    writers: HashMap<String, TopicWriter>,
}

/// The records to blame for an abort, by tag.
pub type Blamed = HashMap<usize, Error>;

/// The records written in a transaction so far.
#[derive(Default)]
struct Tally {
    unanswered: usize,
    /// The cluster has taken the progress record, so it is not down as a whole.
    cluster_answers: bool,
    failures: Vec<(usize, Error)>,
}

impl Transactor {
    pub fn connect(connection: &Connection, id: &str, batch_bytes: usize) -> Result<Self> {
        let producer = fence(connection, id, batch_bytes)?;
        Ok(Self {
            batch_bytes,
            progress: Progress::read(connection, id)?,
            connection: connection.clone(),
            id: id.to_owned(),
            producer,
            writers: HashMap::default(),
        })
    }

    /// Commits, unless there are records to blame: refused, or unanswered for `patience`. After
    /// anything but a commit take a new transactor, because a producer remembers a topic's errors.
    pub fn transact(&mut self, jobs: &[Job], patience: Duration) -> Result<Blamed> {
        let epoch = jobs.iter().map(|job| job.epoch).min().unwrap_or_default();
        if epoch < self.progress.epoch {
            let why = "another router has taken the source partition";
            return Err(Error::new(Code::Fenced, why));
        }
        let mut after = self.progress.clone();
        after.epoch = epoch;
        self.producer.begin_transaction()?;
        let written = self.write(jobs, &mut after, patience);
        if !written.as_ref().is_ok_and(Vec::is_empty) {
            self.abort();
        }
        let failures = written?;
        let Some((_, first)) = failures.first() else {
            self.producer.commit_transaction()?;
            self.progress = after;
            return Ok(Blamed::default());
        };
        let at_fault = |(tag, error): &&(_, _)| *tag != PROGRESS_TAG && is_at_fault(error);
        let blamed: Blamed = failures.iter().filter(at_fault).cloned().collect();
        if blamed.is_empty() {
            let why = format!("the transaction failed: {first}");
            return Err(Error::new(Code::Fail, why));
        }
        Ok(blamed)
    }

    /// Fences itself. After a plain abort, a write that was still on its way could land behind the
    /// marker, and open a transaction that nothing ever ends.
    fn abort(&self) {
        // One that has failed was most likely fenced by a new owner, who must be left alone.
        if !self.producer.has_failed() {
            _ = fence(&self.connection, &self.id, self.batch_bytes);
        }
    }

    /// Returns the records that failed.
    fn write(
        &mut self,
        jobs: &[Job],
        after: &mut Progress,
        patience: Duration,
    ) -> Result<Vec<(usize, Error)>> {
        let mut uncommitted = Vec::new();
        for job in jobs {
            let committed = after.next(job.lane);
            for kept in job.records.iter().filter(|kept| kept.offset >= committed) {
                after.advance(job.lane, kept.offset);
                uncommitted.push(kept);
            }
        }
        let value = after.encode();
        let id = self.id.clone();
        let record = Record {
            key: Some(id.as_bytes()),
            value: Some(&value),
            timestamp: 0,
            tag: PROGRESS_TAG,
        };
        let mut tally = Tally::default();
        let written = (self.writer(progress::TOPIC)?).write(record, std::iter::empty());
        tally.count(written.map_err(|error| failure(PROGRESS_TAG, error)));
        for kept in uncommitted {
            let record = Record {
                key: kept.key.as_deref(),
                value: kept.value.as_deref(),
                timestamp: kept.timestamp,
                tag: kept.tag,
            };
            let headers = Headers::from_packed(&kept.headers);
            let is_probe = kept.batch_bytes.is_none();
            if is_probe {
                tally.wait(&self.producer, patience);
            }
            if !tally.failures.is_empty() {
                break;
            }
            let writer = self.writer(&kept.topic)?;
            tally.count(super::write(writer, record, headers, &kept.id));
            if is_probe {
                tally.wait(&self.producer, patience / PROBE_ONE_IN);
            }
        }
        tally.wait(&self.producer, patience);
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

/// A new producer, which has ended the open transaction of any earlier one.
fn fence(connection: &Connection, id: &str, batch_bytes: usize) -> Result<Producer> {
    let producer = Producer::new(connection, Guarantee::Transactional { id }, batch_bytes)?;
    producer.init_transactions()?;
    Ok(producer)
}

impl Tally {
    fn count(&mut self, written: std::result::Result<(), Report>) {
        match written {
            Ok(()) => self.unanswered += 1,
            Err(report) => self.note(report),
        }
    }

    /// Ends even if the cluster is down, because a transaction's records time out with it.
    fn wait(&mut self, producer: &Producer, patience: Duration) {
        let (mut heard_at, mut stuck) = (Instant::now(), false);
        while self.unanswered > 0 {
            stuck |= self.cluster_answers && heard_at.elapsed() > patience;
            if stuck || !self.failures.is_empty() || producer.has_failed() {
                producer.purge();
            }
            let reports = producer.reports(POLL);
            if !reports.is_empty() {
                heard_at = Instant::now();
            }
            for mut report in reports {
                if stuck && report.outcome.is_err() {
                    let why = "writes are not acknowledged";
                    report.outcome = Err(Error::new(Code::MessageTimedOut, why));
                }
                self.unanswered -= 1;
                self.note(report);
            }
        }
    }

    fn note(&mut self, report: Report) {
        match report.outcome {
            Ok(()) => self.cluster_answers |= report.tag == PROGRESS_TAG,
            Err(error) => self.failures.push((report.tag, error)),
        }
    }
}
