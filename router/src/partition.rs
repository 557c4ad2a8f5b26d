//! A partition that this router owns.

use std::{
    sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use databus_lanes::{Checkpoint, Ledger, Pass};
use databus_model::{PartitionId, Reads};
use databus_sink::Origin;
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use crate::{
    books::Books,
    buried::Buried,
    catch_up::{Company, ReplayState, Served},
    lag::Landmarks,
    source::Source,
    workers::Sequencer,
};

/// How long the live reader waits for a lane that has all but caught up, and how often.
const MEETING: Duration = Duration::from_millis(20);
const MEETING_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_INTERVAL: Duration = Duration::from_millis(45);
const SERVED_MEMORY: Duration = Duration::from_secs(600);

pub struct Partition {
    pub origin: Origin,
    /// A partition of the dead-letter topic has no live reader, only redrives.
    pub reads: Reads,
    pub progress: Mutex<Progress>,
    pub sequencer: Sequencer,
    pub books: Books,
    pub buried: Buried,
    /// The high watermark, as the live reader last saw it.
    pub end: AtomicI64,
    /// Set under the lock of `progress`. No pass begins after it.
    closed: AtomicBool,
    caught_up: Condvar,
}

pub struct Progress {
    pub ledger: Ledger,
    /// The last one made, which may not be stored yet.
    pub checkpoint: Checkpoint,
    pub landmarks: Landmarks,
    pub retention: Option<Duration>,
    pub turns_open: usize,
    pub served: HashMap<Company, Served>,
    pub replays: HashMap<i64, ReplayState>,
    /// Where the log ends, if it was cut back below the live offset.
    pub truncated_to: Option<i64>,
    meeting_wanted: bool,
    met_at: Option<Instant>,
    settled_at: Instant,
}

impl Partition {
    pub fn new(source: &Source, origin: Origin, reads: Reads, checkpoint: Checkpoint) -> Self {
        let partition = Self {
            origin,
            reads,
            end: AtomicI64::new(checkpoint.live),
            progress: Mutex::new(Progress {
                ledger: Ledger::resume(&checkpoint),
                landmarks: Landmarks::new(&checkpoint),
                checkpoint,
                retention: None,
                turns_open: 0,
                served: HashMap::default(),
                replays: HashMap::default(),
                truncated_to: None,
                meeting_wanted: false,
                met_at: None,
                settled_at: Instant::now(),
            }),
            sequencer: Sequencer::default(),
            books: Books::default(),
            buried: Buried::default(),
            closed: AtomicBool::new(false),
            caught_up: Condvar::new(),
        };
        partition.checkpoint(source);
        partition
    }

    pub fn id(&self) -> &PartitionId {
        &self.origin.partition
    }

    /// Returns `None` once the partition is closed.
    pub fn begin_live(&self, to: i64, first_timestamp: Option<i64>) -> Option<Pass> {
        let mut progress = self.progress.lock();
        // On a busy partition the live reader could stay one batch ahead of a lane for ever.
        if progress.meeting_wanted
            && progress
                .met_at
                .is_none_or(|at| at.elapsed() > MEETING_INTERVAL)
        {
            progress.met_at = Some(Instant::now());
            self.caught_up.wait_while_for(
                &mut progress,
                |progress| progress.meeting_wanted,
                MEETING,
            );
        }
        if self.is_closed() {
            return None;
        }
        let pass = progress.ledger.begin_live(to);
        progress.landmarks.note(pass.offsets.start, first_timestamp);
        Some(pass)
    }

    /// Says whether a catch-up reader is about one batch short of the live reader.
    pub fn want_meeting(&self, progress: &mut Progress, wanted: bool) {
        if std::mem::replace(&mut progress.meeting_wanted, wanted) && !wanted {
            self.caught_up.notify_one();
        }
    }

    pub fn settle(&self, source: &Source) -> parking_lot::MutexGuard<'_, Progress> {
        let mut progress = self.progress.lock();
        let plan = source.plan.load();
        progress.settled_at = Instant::now();
        progress
            .ledger
            .settle(|lane| source.outlet(&plan, lane).map(|outlet| outlet.route));
        progress
    }

    /// The same, unless that has just been done. It visits every parcel in flight, and each
    /// catch-up reader asks for it.
    pub fn settle_if_due(&self, source: &Source) -> parking_lot::MutexGuard<'_, Progress> {
        let progress = self.progress.lock();
        if progress.settled_at.elapsed() < SETTLE_INTERVAL {
            return progress;
        }
        drop(progress);
        self.settle(source)
    }

    /// Brings the lanes in line with the latest plan, and returns what may be stored.
    pub fn checkpoint(&self, source: &Source) -> Checkpoint {
        let progress = &mut *self.settle(source);
        // Loaded under the lock: an older plan than some pass had would not know its new lanes.
        let plan = source.plan.load();
        progress.ledger.retain(|lane| plan.has(lane));
        progress
            .replays
            .retain(|id, _| plan.replays.iter().any(|replay| replay.id == *id));
        for replay in plan
            .replays
            .iter()
            .filter(|replay| replay.reads == self.reads)
        {
            for range in replay
                .ranges
                .iter()
                .filter(|range| range.partition == *self.id())
            {
                progress
                    .replays
                    .entry(replay.id)
                    .or_insert_with(|| ReplayState::new(replay, range));
                for &lane in replay.lanes.values() {
                    progress.ledger.replay(lane, range.start..range.end);
                }
            }
        }
        progress.checkpoint = progress.ledger.checkpoint();
        progress.landmarks.keep_for(&progress.checkpoint);
        progress
            .served
            .retain(|_, served| served.at.elapsed() < SERVED_MEMORY);
        progress.checkpoint.clone()
    }

    pub fn close(&self) {
        let _progress = self.progress.lock();
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub fn is_idle(&self, source: &Source) -> bool {
        let progress = self.settle(source);
        progress.ledger.is_idle() && progress.turns_open == 0
    }

    /// The checkpoint that the next owner starts from.
    pub fn last_checkpoint(&self, source: &Source) -> Checkpoint {
        // The first may hold the live offset back for parcels in flight. The second lists them.
        self.checkpoint(source);
        let mut checkpoint = self.checkpoint(source);
        if let Some(end) = self.progress.lock().truncated_to {
            checkpoint.live = checkpoint.live.min(end);
            checkpoint.apart.split_off(&end);
        }
        checkpoint
    }
}

impl Progress {
    /// How many events a turn may read now, or `None` for a replay that must wait for its rate.
    pub fn quota(&self, replay: Option<i64>) -> Option<usize> {
        replay.map_or(Some(usize::MAX), |id| self.replays.get(&id)?.quota())
    }
}
