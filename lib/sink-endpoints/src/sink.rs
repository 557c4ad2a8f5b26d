//! The sink. Workers encode rows in memory; tasks do all that may wait.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use databus_model::{Endpoint, LaneId, Name, Protocol, Target};
use databus_sink::{Closed, Gathered, Sent, Shipment, Sink, Standing};
use databus_store::Store;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};

use crate::{
    client::{Client, Fault, LOOKUP_PATIENCE, Writer, connect, within},
    lane::Lane,
    limits::Limits,
};

const POLL: Duration = Duration::from_millis(1);

pub struct EndpointSink(Arc<Shared>);

pub(crate) struct Shared {
    pub store: Store,
    pub runtime: Handle,
    pub limits: Limits,
    /// Locked before any lane's state.
    pub lanes: Mutex<HashMap<LaneId, Arc<Lane>>>,
    /// What all lanes hold.
    pub bytes: AtomicUsize,
    pub closed: AtomicBool,
    client: Result<Box<dyn Client>, String>,
    /// Until when the endpoint has asked to be left alone, and in what words.
    rest: Mutex<Option<(Instant, String)>>,
    turns: Arc<Semaphore>,
    team_turns: Mutex<HashMap<Name, Arc<Semaphore>>>,
}

impl EndpointSink {
    /// Returns at once. An endpoint that cannot be used shows as lanes in trouble.
    pub fn new(protocol: Protocol, endpoint: &Endpoint, store: Store, runtime: &Handle) -> Self {
        let limits = Limits::new(protocol, endpoint).expect("the destination was checked");
        Self(Arc::new(Shared {
            store,
            runtime: runtime.clone(),
            limits,
            lanes: Mutex::default(),
            bytes: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            client: connect(protocol, endpoint),
            rest: Mutex::default(),
            turns: Arc::new(Semaphore::new(limits.requests)),
            team_turns: Mutex::default(),
        }))
    }

    fn lane(&self, id: LaneId, own: &databus_pipeline::Lane) -> Arc<Lane> {
        let mut lanes = self.0.lanes.lock();
        let lane = lanes.entry(id);
        let lane = lane.or_insert_with(|| Lane::start(&self.0, id, own));
        lane.follow(own);
        lane.clone()
    }

    fn known(&self, id: LaneId) -> Option<Arc<Lane>> {
        self.0.lanes.lock().get(&id).cloned()
    }
}

impl Sink for EndpointSink {
    fn send(&self, shipment: &Shipment) -> Sent {
        let own = shipment.own.expect("only rules write to endpoints");
        let sent = self.lane(shipment.lane, own).send(shipment, own);
        sent.unwrap_or_else(|closed| Sent {
            closed: Some(closed),
            ..Sent::default()
        })
    }

    fn recheck(&self, before: &Closed, patience: Duration) -> Result<(), Closed> {
        let Some(lane) = self.known(LaneId(before.topic.parse().unwrap_or_default())) else {
            return Ok(());
        };
        let deadline = Instant::now() + patience;
        loop {
            match lane.gate() {
                Err(closed) if closed.busy && Instant::now() < deadline => thread::sleep(POLL),
                gate => return gate,
            }
        }
    }

    fn prepare(&self, _topics: &[&str]) {}

    fn failing(&self) -> Vec<Closed> {
        Vec::new()
    }

    fn trouble(&self, lane: LaneId) -> Option<String> {
        self.known(lane)?.trouble()
    }

    fn standing(&self, own: &databus_pipeline::Lane) -> Standing {
        self.lane(own.id, own).standing()
    }

    fn flush(&self, is_due: &dyn Fn(&Gathered) -> bool) {
        let lanes = Vec::from_iter(self.0.lanes.lock().values().cloned());
        lanes.iter().for_each(|lane| lane.flush(is_due));
    }
}

impl Drop for EndpointSink {
    fn drop(&mut self) {
        self.0.closed.store(true, Relaxed);
        self.flush(&|_| true);
    }
}

impl Shared {
    /// The right to make a request. A team whose tables are stuck leaves most of them to others.
    pub async fn turn(&self, team: &Name) -> [OwnedSemaphorePermit; 2] {
        let new = || Arc::new(Semaphore::new(self.limits.requests / 4));
        let own = (self.team_turns.lock().entry(team.clone()))
            .or_insert_with(new)
            .clone();
        let own = own.acquire_owned().await;
        let shared = self.turns.clone().acquire_owned().await;
        [own, shared].map(|permit| permit.expect("nothing closes these"))
    }

    /// What an endpoint asks of one lane holds for all.
    pub fn note(&self, fault: &Fault) {
        if let Fault::Later(reason, wait) = fault {
            let mut rest = self.rest.lock();
            *rest = rest
                .take()
                .max(Some((Instant::now() + *wait, reason.clone())));
        }
    }

    pub fn require_rested(&self) -> Result<(), Fault> {
        match &*self.rest.lock() {
            Some((until, reason))
                if let Some(wait) = until.checked_duration_since(Instant::now()) =>
            {
                Err(Fault::Later(reason.clone(), wait))
            }
            _ => Ok(()),
        }
    }

    pub async fn open(&self, target: &Target) -> Result<Box<dyn Writer>, Fault> {
        match &self.client {
            Ok(client) => within(LOOKUP_PATIENCE, client.open(target)).await,
            Err(reason) => Err(Fault::Trouble(reason.clone())),
        }
    }
}
