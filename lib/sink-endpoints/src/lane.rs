//! One lane: its gate, its targets as they were last looked up, and a queue for each of them and
//! each source partition.

mod lookup;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use databus_model::{LaneId, PartitionId};
use databus_pipeline::Lane as Own;
use databus_sink::{Closed, Gathered, Origin, Sent, Shipment, Standing, backoff};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, mpsc::UnboundedSender, watch};

pub use self::lookup::Opened;
use crate::{client::Fault, courier::Courier, packing::pack, parcel::Parcel, sink::Shared};

/// What a lane may hold when others have filled the sink.
const LEAST_BYTES: usize = 128 << 10;
/// How long after a batch was due it counts as a backlog.
const GRACE: Duration = Duration::from_secs(2);
/// After this many rows running that may not be to blame, the lane is held.
pub const MAX_DOUBTS: u32 = 20;
/// It doubles to over a quarter of an hour.
const FIRST_WAIT_TO_REPEAT: Duration = Duration::from_secs(4);
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

pub struct Lane {
    pub id: LaneId,
    pub shared: Arc<Shared>,
    /// Rows that came before this time are due.
    pub hurry: watch::Sender<Instant>,
    turns: Semaphore,
    bytes: AtomicUsize,
    rows: AtomicUsize,
    state: Mutex<State>,
    /// The lookup may be due sooner.
    wake: Notify,
}

struct State {
    own: Arc<Own>,
    /// One for each of its targets. `None` while they are looked up, and while it backs off.
    targets: Option<Arc<[Arc<Opened>]>>,
    trouble: Option<Trouble>,
    /// In a row.
    failures: u32,
    /// By [`Opened::name`]: what one table takes says nothing of another.
    doubts: HashMap<Arc<str>, u32>,
    next_lookup: Instant,
    /// Rises with whatever outdates a lookup that is under way.
    generation: u64,
    asked_at: Instant,
    inboxes: HashMap<QueueKey, Inbox>,
}

struct Trouble {
    reason: String,
    /// Whose write failed. Only its success shows that the trouble is over.
    queue: Option<QueueKey>,
}

impl Trouble {
    /// Under any claim on its partition.
    fn is_of(&self, (partition, _, target): &QueueKey) -> bool {
        (self.queue.as_ref()).is_some_and(|it| it.0 == *partition && it.2 == *target)
    }
}

/// A partition, the epoch of the claim on it, and an [`Opened::name`].
pub type QueueKey = (PartitionId, i64, Arc<str>);

struct Inbox {
    origin: Origin,
    parcels: UnboundedSender<Parcel>,
    /// When the oldest row came, and the rule's version then.
    oldest: (Instant, u64),
}

/// A parcel's part of what its lane and its sink hold.
pub struct Held {
    lane: Arc<Lane>,
    pub bytes: usize,
    rows: usize,
}

impl Lane {
    pub fn start(shared: &Arc<Shared>, id: LaneId, own: &Own) -> Arc<Self> {
        let now = Instant::now();
        let lane = Arc::new(Self {
            id,
            shared: shared.clone(),
            hurry: watch::Sender::new(now),
            turns: Semaphore::new(shared.limits.lane_requests()),
            bytes: AtomicUsize::new(0),
            rows: AtomicUsize::new(0),
            state: Mutex::new(State {
                own: Arc::new(own.clone()),
                targets: None,
                trouble: None,
                failures: 0,
                doubts: HashMap::default(),
                next_lookup: now,
                generation: 0,
                asked_at: now,
                inboxes: HashMap::default(),
            }),
            wake: Notify::new(),
        });
        shared
            .runtime
            .spawn(databus_sink::vital(lookup::run(lane.clone())));
        lane
    }

    /// Takes up the rule's newest version. New targets get a fresh start.
    pub fn follow(&self, own: &Own) {
        let mut state = self.state.lock();
        state.asked_at = Instant::now();
        if own.version > state.own.version {
            if own.rows != state.own.rows {
                (state.trouble, state.failures) = (None, 0);
                state.doubts.clear();
                self.look_up_in(&mut state, Duration::ZERO);
            }
            state.own = Arc::new(own.clone());
        }
    }

    pub fn send(self: &Arc<Self>, shipment: &Shipment, own: &Own) -> Result<Sent, Closed> {
        let targets = {
            let state = self.state.lock();
            if own.version != state.own.version && own.rows != state.own.rows {
                return Err(self.closed("its rule has just changed", false));
            }
            self.open_targets(&state)?
        };
        let (parcels, sent) = pack(self, shipment, &targets);
        let (origin, mut state) = (shipment.origin, self.state.lock());
        for parcel in parcels {
            let name = parcel.opened.name.clone();
            let key = (origin.partition.clone(), origin.epoch, name);
            let inbox = state.inboxes.entry(key).or_insert_with_key(|key| Inbox {
                origin: origin.clone(),
                parcels: Courier::start(self, key, shipment),
                oldest: (parcel.since, own.version),
            });
            // A courier is gone only with its runtime. The parcel then fails its ack.
            _ = inbox.parcels.send(parcel);
        }
        if self.is_full(2) {
            self.hurry.send_replace(Instant::now());
        }
        Ok(sent)
    }

    pub fn gate(&self) -> Result<(), Closed> {
        self.open_targets(&self.state.lock()).map(drop)
    }

    pub fn trouble(&self) -> Option<String> {
        let mut state = self.state.lock();
        state.asked_at = Instant::now();
        Some(state.trouble.as_ref()?.reason.clone())
    }

    pub fn standing(&self) -> Standing {
        let (state, due) = (self.state.lock(), self.shared.limits.age + GRACE);
        let targets = state.targets.iter().flat_map(|targets| targets.iter());
        Standing {
            guarantee: targets.map(|opened| opened.writer.guarantee()).max(),
            is_late: state.inboxes.values().any(|it| it.oldest.0.elapsed() > due),
        }
    }

    pub fn flush(&self, is_due: &dyn Fn(&Gathered) -> bool) {
        let gathered = |inbox: &Inbox| (inbox.origin.clone(), inbox.oldest.1);
        let waiting = Vec::from_iter(self.state.lock().inboxes.values().map(gathered));
        let is_due = |(origin, version): &(Origin, u64)| {
            is_due(&Gathered {
                origin,
                lane: self.id,
                version: *version,
            })
        };
        if waiting.iter().any(is_due) {
            self.hurry.send_replace(Instant::now());
        }
    }

    /// How long a write may take. One that is only slow gets through in the end.
    pub fn patience(&self) -> Duration {
        FIRST_PATIENCE * (1 + self.state.lock().failures.min(9))
    }

    /// A lane in trouble makes one request at a time, and none while it backs off.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let all = self.shared.limits.lane_requests() as u32;
        let wanted = if self.state.lock().trouble.is_some() {
            all
        } else {
            1
        };
        let turn = self.turns.acquire_many(wanted).await.ok();
        let state = self.state.lock();
        turn.filter(|_| state.targets.is_some() || state.trouble.is_none())
    }

    /// Returns how many refusals running may not have been the rows' fault, with this one.
    pub fn count_doubt(&self, target: &Arc<str>) -> u32 {
        let mut state = self.state.lock();
        let doubts = state.doubts.entry(target.clone()).or_default();
        *doubts += 1;
        *doubts
    }

    pub fn succeed(&self, queue: &QueueKey) {
        self.state.lock().doubts.remove(&queue.2);
        self.end_trouble(queue);
    }

    /// The queue's rows are written, if only by an earlier try.
    pub fn end_trouble(&self, queue: &QueueKey) {
        let mut state = self.state.lock();
        if state.targets.is_some() && state.trouble.as_ref().is_some_and(|it| it.is_of(queue)) {
            (state.trouble, state.failures) = (None, 0);
        }
    }

    /// Closes the gate until the back-off is over, and the targets have been looked up again.
    pub fn fail(&self, opened: &Opened, queue: &QueueKey, fault: &Fault) {
        let mut state = self.state.lock();
        if opened.own.rows == state.own.rows {
            self.back_off(&mut state, Some(queue), fault);
        }
    }

    /// A table was altered, and may still fit.
    pub fn look_up_again(&self) {
        let mut state = self.state.lock();
        if state.targets.is_some() {
            self.look_up_in(&mut state, Duration::ZERO);
        }
    }

    /// `oldest` runs under the lock that senders take. If it finds no row, the queue has ended.
    pub fn keep_queue(&self, key: &QueueKey, oldest: impl FnOnce() -> Option<Instant>) -> bool {
        let state = &mut *self.state.lock();
        match (oldest(), state.inboxes.get_mut(key)) {
            (Some(since), Some(inbox)) => {
                if since > inbox.oldest.0 {
                    inbox.oldest = (since, state.own.version);
                }
                true
            }
            _ => {
                state.inboxes.remove(key);
                false
            }
        }
    }

    pub fn hold(self: &Arc<Self>, bytes: usize, rows: usize) -> Held {
        self.shared.bytes.fetch_add(bytes, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        self.rows.fetch_add(rows, Relaxed);
        let lane = self.clone();
        Held { lane, bytes, rows }
    }

    fn open_targets(&self, state: &State) -> Result<Arc<[Arc<Opened>]>, Closed> {
        match (&state.targets, &state.trouble) {
            (None, Some(trouble)) => Err(self.closed(&trouble.reason, false)),
            (None, None) => Err(self.closed("its targets are being looked up", true)),
            (Some(_), _) if self.is_full(1) => {
                self.hurry.send_replace(Instant::now());
                Err(self.closed("the destination has yet to take earlier batches", true))
            }
            (Some(targets), _) => Ok(targets.clone()),
        }
    }

    /// Whether `times` what it holds would be all that it may.
    fn is_full(&self, times: usize) -> bool {
        let (limits, bytes) = (self.shared.limits, self.bytes.load(Relaxed) * times);
        let most = match self.shared.bytes.load(Relaxed) >= limits.sink_bytes() {
            true => LEAST_BYTES,
            false => limits.lane_bytes(),
        };
        bytes >= most || self.rows.load(Relaxed) * times >= limits.lane_rows()
    }

    fn back_off(&self, state: &mut State, queue: Option<&QueueKey>, fault: &Fault) {
        let mut wait = match fault {
            Fault::Later(_, asked) => backoff(state.failures).max(*asked),
            Fault::Partial(_) => FIRST_WAIT_TO_REPEAT * (1 << state.failures.min(8)),
            _ => backoff(state.failures),
        };
        // The writes of several partitions that fail together are one failure.
        match state.targets.is_none() && queue.is_some() {
            true => wait = wait.max(state.next_lookup.saturating_duration_since(Instant::now())),
            false => state.failures += 1,
        }
        state.trouble = Some(Trouble {
            reason: fault.to_string(),
            queue: queue.cloned(),
        });
        self.look_up_in(state, wait);
    }

    fn look_up_in(&self, state: &mut State, wait: Duration) {
        state.targets = None;
        state.generation += 1;
        state.next_lookup = Instant::now() + wait;
        self.wake.notify_one();
    }

    /// What closes here is a lane, not a topic.
    fn closed(&self, reason: &str, busy: bool) -> Closed {
        Closed {
            topic: self.id.to_string().into(),
            fixed: true,
            reason: reason.to_owned(),
            busy,
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.lane.shared.bytes.fetch_sub(self.bytes, Relaxed);
        self.lane.bytes.fetch_sub(self.bytes, Relaxed);
        self.lane.rows.fetch_sub(self.rows, Relaxed);
    }
}
