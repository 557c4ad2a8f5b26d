//! The schemas of one registry. Each is fetched once, on a thread that no reader has to wait for.

mod client;

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use databus_model::SchemaRegistry;
use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex};

use self::client::{Client, Failure};
use crate::{avro::Schema, framing::SchemaId};

const RETRY: Duration = Duration::from_secs(1);
/// A replica of the registry may not know a new id yet, so it is asked again after this long.
const SECOND_OPINION: Duration = Duration::from_secs(1);
/// How long the registry is believed that it lacks a schema.
const ABSENT_FOR: Duration = Duration::from_secs(10);
/// A new id is likely to be this near to the highest that is known.
const NEXT_IDS: u32 = 100;

pub struct Registry(Arc<Shared>);

pub struct Registered {
    /// A later schema has a higher one. It may be unknown where events name a GUID.
    pub number: Option<u32>,
    /// For messages.
    pub id: String,
    pub schema: Schema,
}

struct Shared {
    settings: SchemaRegistry,
    state: Mutex<State>,
    answered: Condvar,
}

#[derive(Default)]
struct State {
    /// Or why it cannot be used. An id never changes its meaning, so nothing leaves.
    known: HashMap<SchemaId, Result<Arc<Registered>, String>>,
    /// Each with when the registry said so.
    absent: HashMap<SchemaId, Instant>,
    /// When it last waited for a second opinion, and the likely ids that have had one.
    doubted_at: Option<Instant>,
    doubted: HashSet<u32>,
    /// Until it fails, since the next may have another password.
    client: Option<Client>,
    is_fetching: bool,
    /// Until the registry answers again.
    outage: Option<(Instant, String)>,
}

impl Registry {
    pub fn new(settings: SchemaRegistry) -> Self {
        Self(Arc::new(Shared {
            settings,
            state: Mutex::default(),
            answered: Condvar::new(),
        }))
    }

    /// Succeeds once the registry has answered for each id, if only that it has no such schema.
    pub fn learn(&self, mut ids: Vec<SchemaId>, patience: Duration) -> Result<(), String> {
        let (deadline, mut state) = (Instant::now() + patience, self.0.state.lock());
        loop {
            let is_absent =
                |id| (state.absent.get(&id)).is_some_and(|at| at.elapsed() < ABSENT_FOR);
            ids.retain(|&id| !state.known.contains_key(&id) && !is_absent(id));
            if ids.is_empty() {
                return Ok(());
            }
            let outage = state.outage.clone();
            if !state.is_fetching {
                if let Some((_, why)) = outage.clone().filter(|(at, _)| at.elapsed() < RETRY) {
                    return Err(why);
                }
                let (shared, wanted) = (self.0.clone(), ids.clone());
                let thread = thread::Builder::new().name("registry".to_owned());
                (thread.spawn(move || shared.fetch(wanted))).map_err(|error| error.to_string())?;
                state.is_fetching = true;
            }
            if self.0.answered.wait_until(&mut state, deadline).timed_out() {
                let waiting = || "waiting for the schema registry".to_owned();
                return Err(outage.map_or_else(waiting, |(_, why)| why));
            }
        }
    }

    pub fn get(&self, id: SchemaId) -> Result<Arc<Registered>, String> {
        let known = self.0.state.lock().known.get(&id).cloned();
        known.unwrap_or_else(|| Err(format!("the schema registry has no schema {id}")))
    }
}

impl Shared {
    fn fetch(&self, ids: Vec<SchemaId>) {
        let kept = self.state.lock().client.take();
        let client = kept.map_or_else(|| Client::new(&self.settings), Ok);
        let absent = client.and_then(|client| {
            let mut absent = self.ask(&client, ids)?;
            if self.state.lock().doubts(&absent) {
                thread::sleep(SECOND_OPINION);
                absent = self.ask(&client, absent)?;
            }
            self.state.lock().client = Some(client);
            Ok(absent)
        });
        let (now, mut state) = (Instant::now(), self.state.lock());
        state.absent.retain(|_, at| at.elapsed() < ABSENT_FOR);
        (state.absent).extend(absent.iter().flatten().map(|&id| (id, now)));
        state.outage = (absent.err()).map(|why| (now, format!("the schema registry fails: {why}")));
        state.is_fetching = false;
        self.answered.notify_all();
    }

    /// Returns those that the registry lacks.
    fn ask(&self, client: &Client, ids: Vec<SchemaId>) -> Result<Vec<SchemaId>, String> {
        let mut absent = Vec::new();
        for id in ids {
            let learnt = match client.schema(id) {
                Ok(schema) => Ok(Arc::new(schema)),
                Err(Failure::Unusable(why)) => Err(format!("schema {id} cannot be used: {why}")),
                Err(Failure::Outage(why)) => return Err(why),
                Err(Failure::Absent) => {
                    absent.push(id);
                    continue;
                }
            };
            self.state.lock().known.insert(id, learnt);
            self.answered.notify_all();
        }
        Ok(absent)
    }
}

impl State {
    /// Whether to ask again. Values that are not Avro name ever new ids, and the source waits.
    fn doubts(&mut self, absent: &[SchemaId]) -> bool {
        let number = |id: &SchemaId| match *id {
            SchemaId::Number(number) => Some(number),
            SchemaId::Guid(_) => None,
        };
        let highest = self.known.keys().filter_map(number).max().unwrap_or(0);
        let (likely, before) = (
            highest..=highest.saturating_add(NEXT_IDS),
            self.doubted.len(),
        );
        let numbers = absent.iter().filter_map(number);
        self.doubted
            .extend(numbers.filter(|id| likely.contains(id)));
        let is_due = self.doubted_at.is_none_or(|at| at.elapsed() > ABSENT_FOR);
        let doubts = self.doubted.len() > before || (is_due && !absent.is_empty());
        if doubts {
            self.doubted_at = Some(Instant::now());
        }
        doubts
    }
}
