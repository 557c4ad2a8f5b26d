//! The sink. Workers convert and append in memory; each lane's task does all that may wait.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use databus_model::{FilesDestination, LaneId, Name};
use databus_sink::{Closed, Gathered, Sent, Shipment, Sink};
use databus_store::Store;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify};

use crate::{
    Budget,
    budget::Share,
    chores,
    lane::{Lane, Refusal},
    staging::Attempt,
    storage::Storage,
};

const POLL: Duration = Duration::from_millis(1);

pub struct FileSink(Arc<Shared>);

pub(crate) struct Shared {
    pub name: Name,
    pub store: Store,
    pub share: Share,
    pub runtime: Handle,
    pub lanes: Mutex<HashMap<LaneId, Arc<Lane>>>,
    /// Why the last look at the file system failed.
    pub trouble: Mutex<Option<String>>,
    /// Whatever these have staged and not committed is left over.
    pub abandoned: Mutex<Vec<Attempt>>,
    /// There may be new leftovers.
    pub sweep: Notify,
    storage: Result<Storage, String>,
    closed: AtomicBool,
}

impl FileSink {
    /// Returns at once. A file system that cannot be used shows as lanes in trouble.
    pub fn new(
        name: &Name,
        files: &FilesDestination,
        store: Store,
        budget: Arc<Budget>,
        runtime: &Handle,
    ) -> Self {
        let _context = runtime.enter();
        let shared = Arc::new(Shared {
            name: name.clone(),
            store,
            share: Share::of(budget),
            runtime: runtime.clone(),
            lanes: Mutex::default(),
            trouble: Mutex::default(),
            abandoned: Mutex::default(),
            sweep: Notify::new(),
            storage: Storage::connect(files).map_err(|error| error.to_string()),
            closed: AtomicBool::new(false),
        });
        runtime.spawn(databus_sink::vital(chores::run(shared.clone())));
        Self(shared)
    }
}

impl Sink for FileSink {
    fn send(&self, shipment: &Shipment) -> Sent {
        let mut lanes = self.0.lanes.lock();
        let lane = lanes.entry(shipment.lane);
        let lane = lane
            .or_insert_with(|| Lane::start(&self.0, shipment))
            .clone();
        drop(lanes);
        let sent = self
            .0
            .make_room()
            .and_then(|()| lane.send(&self.0, shipment));
        sent.unwrap_or_else(|refusal| Sent {
            closed: Some(closed(shipment.lane, refusal)),
            ..Sent::default()
        })
    }

    fn recheck(&self, before: &Closed, patience: Duration) -> Result<(), Closed> {
        let id = LaneId(before.topic.parse().unwrap_or_default());
        let deadline = Instant::now() + patience;
        loop {
            let gate = self.0.lane(id).map_or(Ok(()), |lane| lane.gate());
            match gate.and_then(|()| self.0.make_room()) {
                Err(Refusal::Busy(_)) if Instant::now() < deadline => thread::sleep(POLL),
                gate => return gate.map_err(|refusal| closed(id, refusal)),
            }
        }
    }

    fn prepare(&self, _topics: &[&str]) {}

    fn failing(&self) -> Vec<Closed> {
        Vec::new()
    }

    fn trouble(&self, lane: LaneId) -> Option<String> {
        let own = self.0.lane(lane).and_then(|lane| lane.trouble());
        own.or_else(|| self.0.trouble.lock().clone())
    }

    fn flush(&self, is_due: &dyn Fn(&Gathered) -> bool) {
        for lane in self.0.all_lanes() {
            lane.flush(&self.0.share, is_due);
        }
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        self.flush(&|_| true);
        self.0.closed.store(true, Relaxed);
        self.0.all_lanes().iter().for_each(|lane| lane.wake());
    }
}

impl Shared {
    pub fn storage(&self) -> Result<&Storage> {
        self.storage.as_ref().map_err(|reason| anyhow!("{reason}"))
    }

    /// Fit for `status`.
    pub fn explain(&self, error: &anyhow::Error) -> String {
        let text = format!("{error:#}");
        match &self.storage {
            Ok(storage) => storage.with_urls(&text),
            Err(_) => text,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    fn lane(&self, id: LaneId) -> Option<Arc<Lane>> {
        self.lanes.lock().get(&id).cloned()
    }

    fn all_lanes(&self) -> Vec<Arc<Lane>> {
        self.lanes.lock().values().cloned().collect()
    }

    /// The lane with the most in memory gives some up.
    fn make_room(&self) -> Result<(), Refusal> {
        if self.share.has_too_much_open() {
            let lanes = self.all_lanes().into_iter();
            if let Some(largest) = lanes.max_by_key(|lane| lane.open_bytes()) {
                largest.shrink(&self.share);
            }
        }
        match self.share.is_spent() {
            true => Err(Refusal::Busy("the memory for files is full")),
            false => Ok(()),
        }
    }
}

/// What closes here is a lane, not a topic.
fn closed(lane: LaneId, refusal: Refusal) -> Closed {
    let (reason, busy) = match refusal {
        Refusal::Busy(reason) => (reason.to_owned(), true),
        Refusal::Trouble(reason) => (reason, false),
    };
    Closed {
        topic: lane.to_string().into(),
        fixed: true,
        reason,
        busy,
    }
}
