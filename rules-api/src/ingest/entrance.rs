//! What a server keeps for each source that it takes events for: connections, and a bound on memory.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use databus_decode::Decoder;
use databus_kafka::Cluster;
use databus_model::{Name, Source};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    pump::{Outlet, Pump},
    unavailable,
};
use crate::{Problem, blocking};

/// For requests that Kafka has not answered for. Each source has its own, so that none blocks another.
const MEMORY: usize = 128 << 20;
/// How long what Kafka said of a topic is believed, and what it failed to say.
const FRESH: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(300);
/// Kafka's default, for a login that may not read a topic's settings.
const DEFAULT_EVENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Entrances(Recent<Name, Entrance>);

pub struct Entrance {
    pub source: Source,
    pub decoder: Option<Arc<Decoder>>,
    memory: Arc<Semaphore>,
    topics: Recent<String, tokio::sync::Mutex<Option<LookUp>>>,
    /// Topics with the same limit share one.
    pumps: Mutex<HashMap<usize, Weak<Pump>>>,
}

struct LookUp {
    at: Instant,
    outlet: Result<Arc<Outlet>, String>,
}

/// The part of its source's memory that one request holds.
pub struct Room {
    memory: Arc<Semaphore>,
    held: Option<OwnedSemaphorePermit>,
}

/// Forgets what has not been used for a while, when it gets something new.
struct Recent<K, V>(Mutex<HashMap<K, (Instant, Arc<V>)>>);

impl Entrances {
    pub fn to(&self, source: Source) -> Arc<Entrance> {
        let is_current = |known: &Entrance| known.source == source;
        self.0.get(&source.name, is_current, || Entrance {
            decoder: Decoder::of(&source),
            source: source.clone(),
            memory: Arc::new(Semaphore::new(MEMORY)),
            topics: Recent::default(),
            pumps: Mutex::default(),
        })
    }
}

impl Entrance {
    pub fn room(&self) -> Room {
        Room {
            memory: self.memory.clone(),
            held: None,
        }
    }

    /// Requests for one topic share one question to Kafka.
    pub async fn outlet(self: &Arc<Self>, topic: &String) -> Result<Arc<Outlet>, Problem> {
        let known = self.topics.get(topic, |_| true, Default::default);
        let mut known = known.lock().await;
        let is_fresh = |LookUp { at, outlet }: &LookUp| match outlet {
            Ok(outlet) => at.elapsed() < FRESH && !outlet.pump.has_failed(),
            Err(_) => at.elapsed() < RETRY,
        };
        if let Some(fresh) = known.as_ref().filter(|it| is_fresh(it)) {
            return fresh.outlet.clone().map_err(unavailable);
        }
        let (own, topic) = (self.clone(), topic.clone());
        let outlet = blocking(move || Ok(own.look_up(&topic).map_err(|it| it.to_string()))).await?;
        let at = Instant::now();
        (known.insert(LookUp { at, outlet }).outlet.clone()).map_err(unavailable)
    }

    fn look_up(&self, topic: &str) -> databus_kafka::Result<Arc<Outlet>> {
        let connection = self.source.connection();
        let cluster = Cluster::connect(&connection)?;
        cluster.topic(topic)?;
        let config = cluster.configs(&[topic.to_owned()])[0];
        let limit = config.max_message_bytes.unwrap_or(DEFAULT_EVENT_BYTES);
        let mut pumps = self.pumps.lock();
        let pump = match pumps.get(&limit).and_then(Weak::upgrade) {
            Some(pump) if !pump.has_failed() => pump,
            _ => Pump::start(&connection, limit)?,
        };
        pumps.insert(limit, Arc::downgrade(&pump));
        Outlet::new(pump, topic, limit, config.compacted).map(Arc::new)
    }
}

impl Room {
    /// For what is given back before the request ends.
    pub fn another(&self) -> Self {
        Self {
            memory: self.memory.clone(),
            held: None,
        }
    }

    pub fn take(&mut self, bytes: usize) -> Result<(), Problem> {
        let more = self.memory.clone().try_acquire_many_owned(bytes as u32);
        let full = "the source has more events waiting for Kafka than a server holds: try again";
        let more = more.map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, full))?;
        match &mut self.held {
            Some(held) => held.merge(more),
            None => self.held = Some(more),
        }
        Ok(())
    }
}

impl<K: Clone + Eq + std::hash::Hash, V> Recent<K, V> {
    fn get(&self, key: &K, is_current: impl Fn(&V) -> bool, make: impl FnOnce() -> V) -> Arc<V> {
        let (mut all, now) = (self.0.lock(), Instant::now());
        if let Some((used_at, known)) = all.get_mut(key).filter(|known| is_current(&known.1)) {
            *used_at = now;
            return known.clone();
        }
        all.retain(|_, (used_at, _)| now - *used_at < IDLE);
        let made = Arc::new(make());
        all.insert(key.clone(), (now, made.clone()));
        made
    }
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
