//! A queue's task: waits until a batch is due, writes it, and sets aside the rows that are refused.
//!
//! It retries nothing. After a failure it drops what it has, and the lane sends that again.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use databus_sink::{Origin, Rejection, Shipment, Upstream};
use tokio::{
    sync::{
        OwnedSemaphorePermit,
        mpsc::{self, UnboundedReceiver, UnboundedSender},
        watch,
    },
    time::sleep,
};

use crate::{
    client::{Fault, Keeping},
    lane::{Lane, MAX_DOUBTS, Opened, QueueKey},
    parcel::Parcel,
    progress::{Position, Progress},
    queue::{Batch, Queue},
    suspects::Suspects,
};

/// How often a queue that waits looks whether its lane has failed elsewhere.
const POLL: Duration = Duration::from_millis(250);
const BACKLOG_POLL: Duration = Duration::from_millis(10);
const LETTER_POLL: Duration = Duration::from_millis(1);
const LETTER_PATIENCE: Duration = Duration::from_secs(10);
/// How many later rows are tried, in search of one that a doubted receiver takes.
const PROBES: usize = 1000;
const OUTGROWN: &str = "a batch that may have landed has to be sent again whole, and a change of \
                        the rule has made it too large: undo that until it is through";

pub struct Courier {
    lane: Arc<Lane>,
    key: QueueKey,
    origin: Origin,
    upstream: Weak<dyn Upstream>,
    inbox: UnboundedReceiver<Parcel>,
    hurry: watch::Receiver<Instant>,
    queue: Queue,
    /// The end of a batch in doubt, while the lane has yet to bring all of it.
    awaited: Option<Position>,
    /// The bytes that have come of it.
    gathered: usize,
    /// How many of the next rows were refused just before a later one was taken.
    blamed: usize,
    /// Its team's and its destination's, while it makes requests.
    turns: Option<[OwnedSemaphorePermit; 2]>,
}

/// Why the queue is dropped.
enum Halt {
    Fault(Fault),
    /// Nothing is wrong here, but the rows have to come again.
    Stale,
}

impl Courier {
    pub fn start(lane: &Arc<Lane>, key: &QueueKey, shipment: &Shipment) -> UnboundedSender<Parcel> {
        let (parcels, inbox) = mpsc::unbounded_channel();
        let courier = Self {
            lane: lane.clone(),
            key: key.clone(),
            origin: shipment.origin.clone(),
            upstream: shipment.upstream.clone(),
            inbox,
            hurry: lane.hurry.subscribe(),
            queue: Queue::default(),
            awaited: None,
            gathered: 0,
            blamed: 0,
            turns: None,
        };
        lane.shared
            .runtime
            .spawn(databus_sink::vital(courier.run()));
        parcels
    }

    async fn run(mut self) {
        while let Some(opened) = self.next_due().await {
            let lane = self.lane.clone();
            let outcome = match lane.turn().await {
                Some(_of_lane) => {
                    self.take_turns(&opened).await;
                    self.deliver(&opened).await
                }
                None => Err(Halt::Stale),
            };
            (self.gathered, self.turns) = (0, None);
            let Err(halt) = outcome else {
                continue;
            };
            self.blamed = 0;
            if let Halt::Fault(fault) = halt {
                lane.shared.note(&fault);
                lane.fail(&opened, &self.key, &fault);
            }
            self.queue.clear();
        }
    }

    async fn take_turns(&mut self, opened: &Opened) {
        if self.turns.is_none() {
            self.turns = Some(self.lane.shared.turn(&opened.own.team).await);
        }
    }

    /// What the next batch was encoded for, once it is due. `None` when the queue has ended.
    async fn next_due(&mut self) -> Option<Arc<Opened>> {
        let (lane, key) = (self.lane.clone(), self.key.clone());
        loop {
            // Read first: whatever the lane was given by then is in the inbox.
            let given = self.given();
            let oldest = || {
                self.collect();
                if given.is_none() {
                    self.queue.clear();
                }
                Some(self.queue.first()?.since)
            };
            if !lane.keep_queue(&key, oldest) {
                return None;
            }
            let (first, limits) = (self.queue.first()?, lane.shared.limits);
            let left = limits.age.saturating_sub(first.since.elapsed());
            let is_hurried = first.since <= *self.hurry.borrow_and_update();
            let wait = match self.awaited {
                Some(end) if self.has_all_before(end, given) => Duration::ZERO,
                Some(_) if self.gathered > limits.sink_bytes() => Duration::ZERO,
                Some(_) => POLL,
                None if is_hurried || self.queue.is_full(limits) => Duration::ZERO,
                None => left.min(POLL),
            };
            if wait.is_zero() {
                return Some(first.opened.clone());
            }
            if self.awaited.is_some() {
                self.gathered += self.queue.release_memory();
            }
            tokio::select! {
                Some(parcel) = self.inbox.recv() => self.queue.push(parcel),
                _ = self.hurry.changed() => {}
                () = sleep(wait) => {}
            }
        }
    }

    async fn deliver(&mut self, opened: &Opened) -> Result<(), Halt> {
        let shared = self.lane.shared.clone();
        shared.require_rested()?;
        self.check_table(opened).await?;
        let mut progress =
            Progress::read(&shared.store, &self.origin, self.lane.id, opened).await?;
        let given = self.given();
        self.collect();
        self.queue.advance(self.queue.count_before(progress.next()));
        self.awaited = (progress.in_doubt()).filter(|&end| !self.has_all_before(end, given));
        if self.awaited.is_some() && self.gathered > shared.limits.sink_bytes() {
            return Err(Fault::Trouble(OUTGROWN.to_owned()).into());
        }
        let is_same = |first: &Parcel| first.opened.fingerprint == opened.fingerprint;
        if self.queue.first().is_none() {
            self.lane.end_trouble(&self.key);
        }
        if self.awaited.is_some() || !self.queue.first().is_some_and(is_same) {
            return Ok(());
        }
        let count = match progress.in_doubt() {
            None => self.queue.fitting(shared.limits),
            Some(end) => match self.queue.count_before(end) {
                0 => return Ok(progress.skip_to(end).await?),
                count if self.queue.are_alike(count) => count,
                _ => return Err(Halt::Stale),
            },
        };
        self.write(opened, &mut progress, count).await
    }

    /// Writes the first `left` rows, in one request unless any is refused.
    async fn write(
        &mut self,
        opened: &Opened,
        progress: &mut Progress<'_>,
        mut left: usize,
    ) -> Result<(), Halt> {
        let (mut suspects, mut is_table_checked) = (Suspects::new(), false);
        while left > 0 {
            let count = suspects.next_try(left);
            self.await_letters(opened, count).await?;
            let batch = self.queue.batch(count);
            let done = match progress.write(&batch, self.lane.patience()).await {
                Ok(written) => {
                    let (done, fault) = written.stopped.unzip();
                    let done = done.unwrap_or(count);
                    for (row, reason) in written.refused.iter().filter(|(row, _)| *row < done) {
                        self.bury(*row, reason).await?;
                    }
                    if let Some(fault) = fault {
                        self.queue.advance(done);
                        return Err(fault.into());
                    }
                    self.lane.succeed(&self.key);
                    self.blamed = 0;
                    suspects.accepted(count);
                    count
                }
                Err(Fault::Refused(reason)) => {
                    // A table that has just been altered may refuse every row.
                    if !std::mem::replace(&mut is_table_checked, true) {
                        self.check_table(opened).await?;
                    }
                    let is_doubted = count == 1 && opened.writer.doubts(&reason);
                    if is_doubted && !self.may_bury(opened, progress).await? {
                        continue;
                    }
                    suspects.refused(count);
                    if count > 1 {
                        continue;
                    }
                    self.bury(0, &reason).await?;
                    self.pass_buried(opened, progress, &reason).await?;
                    1
                }
                Err(fault) => return Err(fault.into()),
            };
            self.queue.advance(done);
            left -= done;
        }
        Ok(())
    }

    /// Whether to blame the first row for a refusal in doubt. If not, it is worth another try.
    async fn may_bury(
        &mut self,
        opened: &Opened,
        progress: &mut Progress<'_>,
    ) -> Result<bool, Halt> {
        if self.blamed > 0 {
            self.blamed -= 1;
            return Ok(true);
        }
        // Where progress is kept, no row may go ahead of another. Each dead letter then waits for a
        // back-off: there is no flood of them, and a long run of bad rows still ends.
        let (doubts, can_probe) = (
            self.lane.count_doubt(&opened.name),
            opened.writer.keeping() == Keeping::Nowhere,
        );
        if doubts <= MAX_DOUBTS || (!can_probe && doubts.is_multiple_of(2)) {
            return Ok(true);
        }
        if can_probe && let Some(refused) = self.probe(opened, progress).await? {
            self.lane.succeed(&self.key);
            self.blamed = refused;
            return Ok(false);
        }
        Err(Halt::Fault(Fault::Trouble(format!(
            "{MAX_DOUBTS} events running were refused, so the destination's secret, partitions, \
             triggers or policies may be at fault; `dead-letters` has the cause"
        ))))
    }

    /// Tries the later rows in order, and says how many come before the first that is taken. That
    /// one is sent again in its turn.
    async fn probe(
        &mut self,
        opened: &Opened,
        progress: &mut Progress<'_>,
    ) -> Result<Option<usize>, Halt> {
        for index in 1..=PROBES {
            let Some(batch) = self.later_row(index).await else {
                break;
            };
            self.take_turns(opened).await;
            match progress.write(&batch, self.lane.patience()).await {
                Ok(_) => return Ok(Some(index)),
                Err(Fault::Refused(_)) => {}
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(None)
    }

    /// Waits for it while the lane reads its backlog, where matches may lie far apart.
    async fn later_row(&mut self, index: usize) -> Option<Batch> {
        let mut moved = (None, Instant::now());
        loop {
            // Read first: whatever the lane was given by then is in the inbox.
            let given = self.given();
            if given != moved.0 {
                moved = (given, Instant::now());
            }
            let expects_more = self.expects_backlog() && moved.1.elapsed() < self.lane.patience();
            self.receive();
            let batch = self.queue.single(index);
            if batch.is_some() || !expects_more {
                return batch;
            }
            self.turns = None;
            sleep(BACKLOG_POLL).await;
        }
    }

    /// Some servers would drop or bend values in silence, if their table had changed.
    async fn check_table(&self, opened: &Opened) -> Result<(), Halt> {
        let Some(shape) = opened.writer.shape() else {
            return Ok(());
        };
        if self.lane.shared.open(opened.target()).await?.shape() == Some(shape) {
            return Ok(());
        }
        self.lane.look_up_again();
        Err(Halt::Stale)
    }

    /// Progress must not pass a dead letter that is not written yet, and nothing may overtake a row
    /// that has failed.
    async fn await_letters(&self, opened: &Opened, count: usize) -> Result<(), Halt> {
        let (parcel, row) = self.queue.row(count - 1);
        let (ack, offset) = (parcel.ack(), parcel.rows[row].position.offset);
        let started = Instant::now();
        while opened.writer.keeping() != Keeping::Nowhere && ack.awaits_letter(offset) {
            if started.elapsed() > LETTER_PATIENCE {
                return Err(unburied("its topic does not answer"));
            }
            sleep(LETTER_POLL).await;
        }
        match ack.is_void() {
            true => Err(Halt::Stale),
            false => Ok(()),
        }
    }

    /// Stores that the first row has had its dead letter. If the lane fails next, a retry would
    /// otherwise try the row again, and the table might take it too.
    async fn pass_buried(
        &self,
        opened: &Opened,
        progress: &mut Progress<'_>,
        reason: &str,
    ) -> Result<(), Halt> {
        let is_written = |it: Arc<dyn Upstream>| it.is_buried(&self.rejection(0, reason));
        match self.await_letters(opened, 1).await {
            Err(Halt::Stale) if self.upstream.upgrade().is_some_and(is_written) => {}
            awaited => awaited?,
        }
        Ok(progress.skip_to(self.queue.batch(1).end).await?)
    }

    fn rejection<'a>(&'a self, row: usize, reason: &'a str) -> Rejection<'a> {
        let (parcel, row) = self.queue.row(row);
        Rejection {
            origin: &self.origin,
            lane: self.lane.id,
            own: &parcel.opened.own,
            id: parcel.rows[row].id,
            event: parcel.original(row),
            offset: parcel.rows[row].position.offset,
            reason,
            ack: parcel.ack(),
        }
    }

    async fn bury(&self, row: usize, reason: &str) -> Result<(), Halt> {
        let rejection = self.rejection(row, reason);
        let started = Instant::now();
        loop {
            let buried = self.upstream.upgrade().ok_or(Halt::Stale)?.bury(&rejection);
            match buried {
                Err(closed) if closed.busy && started.elapsed() < LETTER_PATIENCE => {}
                buried => return buried.map_err(|closed| unburied(&closed.reason)),
            }
            sleep(LETTER_POLL).await;
        }
    }

    fn receive(&mut self) {
        while let Ok(parcel) = self.inbox.try_recv() {
            self.queue.push(parcel);
        }
    }

    fn collect(&mut self) {
        self.receive();
        self.queue.drop_void();
    }

    /// `None` once this router has let go of the partition.
    fn given(&self) -> Option<i64> {
        self.upstream.upgrade()?.given(&self.origin, self.lane.id)
    }

    /// A lane that is full, or has failed, brings no more.
    fn expects_backlog(&self) -> bool {
        let has_backlog =
            |upstream: Arc<dyn Upstream>| upstream.has_backlog(&self.origin, self.lane.id);
        let is_sound = self.queue.first().is_some_and(|it| !it.ack().is_void());
        is_sound && self.lane.gate().is_ok() && self.upstream.upgrade().is_some_and(has_backlog)
    }

    fn has_all_before(&self, end: Position, given: Option<i64>) -> bool {
        self.queue.reaches(end) || given.is_some_and(|given| Position::at(given) >= end)
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

fn unburied(why: &str) -> Halt {
    Fault::Trouble(format!("cannot write a dead letter: {why}")).into()
}
