//! One lane's files, over all the source partitions that this router has. They commit together.
//!
//! Nothing is tried twice from memory. After a failure the lane drops its files and their acks,
//! is read again from Kafka, and skips what its marks say is committed.

mod commit;
mod convert;
mod file;
mod schemas;
mod set;
mod state;
mod task;

use std::{sync::Arc, time::Instant};

use databus_model::LaneId;
use databus_sink::{Gathered, Sent, Shipment};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::{
    convert::{Converted, Targets},
    state::State,
};
use crate::{budget::Share, sink::Shared};

pub(crate) struct Lane {
    id: LaneId,
    /// The rule's own lane, which differs in a replay.
    own: LaneId,
    source_id: i64,
    targets: Mutex<Option<Arc<Targets>>>,
    state: Mutex<State>,
    /// The task may have work.
    work: Notify,
}

/// Why a lane takes nothing now.
pub(crate) enum Refusal {
    Busy(&'static str),
    Trouble(String),
}

impl Lane {
    pub fn start(shared: &Arc<Shared>, shipment: &Shipment) -> Arc<Self> {
        let lane = Arc::new(Self {
            id: shipment.lane,
            own: shipment.own.map_or(shipment.lane, |own| own.id),
            source_id: shipment.origin.source_id,
            targets: Mutex::default(),
            state: Mutex::new(State::new()),
            work: Notify::new(),
        });
        shared
            .runtime
            .spawn(databus_sink::vital(task::run(shared.clone(), lane.clone())));
        lane
    }

    pub fn send(&self, shared: &Shared, shipment: &Shipment) -> Result<Sent, Refusal> {
        self.update(|state| state.admit(shipment.origin))?;
        let targets = self.targets(shipment)?;
        let converted = Converted::new(&targets, shipment).map_err(|newcomer| {
            self.update(|state| state.newcomer = Some(newcomer));
            Refusal::Busy(state::JUDGING)
        })?;
        self.update(|state| state.append(shared, shipment, &converted))?;
        Ok(converted.sent)
    }

    pub fn gate(&self) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        state.used_at = Instant::now();
        state.gate()
    }

    pub fn trouble(&self) -> Option<String> {
        self.state.lock().trouble.clone()
    }

    pub fn flush(&self, share: &Share, is_due: &dyn Fn(&Gathered) -> bool) {
        self.update(|state| {
            let (lane, version) = (self.id, state.open.version);
            let gathered = |origin| Gathered {
                origin,
                lane,
                version,
            };
            if state.open.is_void() {
                state.discard();
            } else if state.open.origins().map(gathered).any(|it| is_due(&it)) {
                state.seal(share);
            }
        });
    }

    pub fn open_bytes(&self) -> usize {
        self.state.lock().open.memory()
    }

    pub fn shrink(&self, share: &Share) {
        // Another worker may have made room meanwhile.
        self.update(|state| share.has_too_much_open().then(|| state.shrink(share)));
    }

    pub fn wake(&self) {
        self.work.notify_one();
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let due = state.open.due;
        let outcome = change(&mut state);
        if state.has_work() || state.open.due != due {
            self.wake();
        }
        outcome
    }

    fn targets(&self, shipment: &Shipment) -> Result<Arc<Targets>, Refusal> {
        let own = shipment.own.filter(|own| !own.files.is_empty());
        let own = own.ok_or_else(|| Refusal::Trouble("the rule names no path".into()))?;
        let mut known = self.targets.lock();
        match known.as_ref().filter(|known| known.version == own.version) {
            Some(targets) => Ok(targets.clone()),
            None => {
                let targets = Targets::new(own).map_err(|it| Refusal::Trouble(it.to_string()))?;
                Ok(known.insert(Arc::new(targets)).clone())
            }
        }
    }
}
