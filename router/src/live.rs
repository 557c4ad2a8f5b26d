//! The live reader: one for each source. It fetches batches and hands them to the workers.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use databus_kafka::{Batch, Error, Fetched, Fetcher};
use databus_model::PartitionId;
use foldhash::HashMap;

use crate::{
    pace::{self, Pace},
    partition::Partition,
    source::{Beyond, Concern, Source},
    workers::{Permits, Work},
};

const FETCH_WAIT: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_millis(250);
/// A wait for schemas is reported once it has lasted this long.
const SLOW_REGISTRY: Duration = Duration::from_secs(2);
/// Events waiting, past which catch-up readers give way.
const LAGGING: i64 = 50_000;

pub struct LiveReader {
    source: Arc<Source>,
    fetcher: Fetcher,
    work: Sender<Work>,
    permits: Permits,
    partitions: HashMap<PartitionId, Reading>,
    pace: Pace,
    next_sweep: Instant,
}

struct Reading {
    partition: Arc<Partition>,
    batches: u64,
    /// False until it is started, and again after a failure.
    fetching: bool,
    failure: Option<Error>,
}

impl LiveReader {
    pub fn new(source: Arc<Source>, fetcher: Fetcher, work: Sender<Work>, workers: usize) -> Self {
        // Enough that no worker waits, while one batch is shipped and those after it are ready.
        let permits = Permits::new(2 * workers);
        Self {
            source,
            fetcher,
            work,
            permits,
            partitions: HashMap::default(),
            pace: Pace::default(),
            next_sweep: Instant::now(),
        }
    }

    /// Reads each partition that it is sent until that is closed. Ends when the sender is dropped.
    pub fn run(mut self, claimed: &Receiver<Arc<Partition>>) {
        loop {
            match claimed.try_recv() {
                Ok(partition) => {
                    let reading = Reading {
                        partition,
                        batches: 0,
                        fetching: false,
                        failure: None,
                    };
                    self.partitions
                        .insert(reading.partition.id().clone(), reading);
                    self.next_sweep = Instant::now();
                    continue;
                }
                Err(TryRecvError::Disconnected) => return,
                Err(TryRecvError::Empty) => {}
            }
            self.sweep_if_due();
            for fetched in self.fetcher.fetch(FETCH_WAIT) {
                match fetched {
                    Fetched::Batch(batch) => {
                        self.hand_over(&batch.partition.clone(), batch.offsets.end, Some(batch))
                    }
                    Fetched::Failed {
                        partition,
                        offset,
                        error,
                    } => self.recover(&partition, offset, error),
                }
            }
        }
    }

    fn hand_over(&mut self, id: &PartitionId, to: i64, batch: Option<Batch>) {
        if let Some(batch) = &batch {
            self.await_schemas(batch);
            self.keep_pace(id);
        }
        let Some(reading) = self.partitions.get_mut(id) else {
            return;
        };
        reading.failure = None;
        let permit = self.permits.take();
        let first_timestamp = batch
            .as_ref()
            .and_then(|batch| Some(batch.events().next()?.timestamp));
        let Some(pass) = reading.partition.begin_live(to, first_timestamp) else {
            return;
        };
        let work = Work {
            plan: self.source.plan.load_full(),
            source: self.source.clone(),
            partition: reading.partition.clone(),
            number: reading.batches,
            pass,
            batch,
            _permit: permit,
        };
        reading.batches += 1;
        self.work.send(work).expect("workers outlive readers");
    }

    /// Holds the source until the registry has answered for the batch, or its partition is gone.
    fn await_schemas(&mut self, batch: &Batch) {
        let routes = self.source.plan.load().routes.clone();
        let Some(decoder) = routes.decoder() else {
            return;
        };
        let began = Instant::now();
        while self.partitions.contains_key(&batch.partition) {
            let Err(why) = decoder.prepare(batch.events(), SWEEP) else {
                break;
            };
            if began.elapsed() > SLOW_REGISTRY {
                self.source.note(Concern::Schemas, Err::<(), _>(why));
            }
            self.sweep();
            std::thread::sleep(FETCH_WAIT);
        }
        self.source.note(Concern::Schemas, Ok::<_, String>(()));
    }

    fn keep_pace(&mut self, id: &PartitionId) {
        while self.pace.is_ahead(&self.source) && self.partitions.contains_key(id) {
            std::thread::sleep(pace::STEP);
            self.sweep_if_due();
        }
    }

    /// The next sweep starts the partition again.
    fn recover(&mut self, id: &PartitionId, offset: i64, error: Error) {
        let Some(reading) = self.partitions.get_mut(id) else {
            return;
        };
        reading.fetching = false;
        let beyond = if error.is_out_of_range() {
            self.source.locate(&reading.partition, offset)
        } else {
            Err(error)
        };
        match beyond {
            Ok(Beyond::Start(start)) => {
                self.source.report_gap(id, offset, start, Vec::new());
                self.hand_over(id, start, None);
            }
            Ok(Beyond::End(end)) => {
                tracing::error!(partition = %id, offset, end, "the log was cut back; reading goes on from its end");
                reading.partition.progress.lock().truncated_to = Some(end);
                reading.partition.close();
            }
            Err(error) => reading.failure = Some(error),
        }
    }

    fn sweep_if_due(&mut self) {
        if Instant::now() >= self.next_sweep {
            self.sweep();
            self.next_sweep = Instant::now() + SWEEP;
        }
    }

    /// Stops closed partitions, starts the others, and notes how long each one is.
    fn sweep(&mut self) {
        for (id, _) in self
            .partitions
            .extract_if(|_, reading| reading.partition.is_closed())
        {
            self.fetcher.stop(&id);
        }
        let mut lag = 0;
        for (id, reading) in &mut self.partitions {
            let offset = reading.partition.progress.lock().ledger.begun();
            if !reading.fetching {
                match self.fetcher.start(id, offset) {
                    Ok(()) => reading.fetching = true,
                    Err(error) => reading.failure = Some(error),
                }
            }
            if let Some(end) = self.fetcher.end(id) {
                reading.partition.end.store(end, Relaxed);
                lag += end - offset;
            }
        }
        self.source.live_is_lagging.store(lag > LAGGING, Relaxed);
        self.pace.review(&self.source);
        let failure = self
            .partitions
            .values()
            .find_map(|reading| reading.failure.as_ref());
        self.source
            .note(Concern::Reading, failure.map_or(Ok(()), Err));
    }
}
