//! A lane's task: looks up its targets at the start, after each failure, and now and then.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use databus_model::Target;
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use super::{Lane, Own, State, Trouble};
use crate::client::{Fault, Writer};

/// So that `status` shows a dropped table, or a server that is down, before an event comes.
const INTERVAL: Duration = Duration::from_secs(15);
/// Among many lanes the interval grows, so that a server is not asked more often than this.
const SPACING: Duration = Duration::from_millis(100);
/// A lane that the router has not asked about for this long has been deleted.
const FORGOTTEN: Duration = Duration::from_secs(30);

/// One target, as it was at a lookup.
pub struct Opened {
    pub own: Arc<Own>,
    pub writer: Box<dyn Writer>,
    /// Tells it from the lane's other targets, and lasts through edits of anything but its place.
    /// No two have the same table.
    pub name: Arc<str>,
    /// Rows can share a request if this is the same.
    pub fingerprint: u64,
    place: usize,
}

impl Opened {
    pub fn target(&self) -> &Target {
        &self.own.rows[self.place].written
    }
}

pub async fn run(lane: Arc<Lane>) {
    while !retire(&lane) {
        let (own, due, generation) = {
            let state = lane.state.lock();
            (state.own.clone(), state.next_lookup, state.generation)
        };
        let wait = due.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            _ = timeout(wait.min(INTERVAL), lane.wake.notified()).await;
            continue;
        }
        let outcome = look_up(&lane, &own).await;
        let interval = INTERVAL.max(SPACING * lane.shared.lanes.lock().len() as u32);
        let mut state = lane.state.lock();
        match outcome {
            _ if state.generation != generation => {}
            Ok(targets) => accept(&mut state, targets, interval),
            Err(fault) => lane.back_off(&mut state, None, &fault),
        }
    }
}

async fn look_up(lane: &Lane, own: &Arc<Own>) -> Result<Vec<Arc<Opened>>, Fault> {
    let _turn = lane.shared.turn(&own.team).await;
    let mut targets = Vec::new();
    for place in 0..own.rows.len() {
        let target = &own.rows[place].written;
        let writer = lane.shared.open(target).await?;
        let earlier = own.rows[..place].iter();
        let namesakes = earlier.filter(|other| other.written.place() == target.place());
        let described = serde_json::json!([target, writer.shape()]);
        targets.push(Arc::new(Opened {
            name: format!("{}#{}", target.place(), namesakes.count()).into(),
            fingerprint: xxh3_64(described.to_string().as_bytes()),
            own: own.clone(),
            writer,
            place,
        }));
    }
    Ok(targets)
}

fn accept(state: &mut State, targets: Vec<Arc<Opened>>, interval: Duration) {
    // After a failed write, a lookup proves nothing, unless no rows have come since the last one.
    let is_unproven = |trouble: &Trouble| {
        let is_waiting = || state.inboxes.keys().any(|queue| trouble.is_of(queue));
        trouble.queue.is_some() && (state.targets.is_none() || is_waiting())
    };
    if !state.trouble.as_ref().is_some_and(is_unproven) {
        (state.trouble, state.failures) = (None, 0);
    }
    state.targets = Some(targets.into());
    state.next_lookup = Instant::now() + interval;
}

fn retire(lane: &Lane) -> bool {
    let mut lanes = lane.shared.lanes.lock();
    let state = lane.state.lock();
    let is_unwanted = lane.shared.closed.load(Relaxed) || state.asked_at.elapsed() > FORGOTTEN;
    let is_over = is_unwanted && state.inboxes.is_empty();
    if is_over {
        lanes.remove(&lane.id);
    }
    is_over
}
