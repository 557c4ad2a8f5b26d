//! Catch-up readers: they read the source again for the lanes that are behind, and run replays.
//!
//! A reader works in rounds of about a second. A round is a few turns, each on its own partition,
//! read through one fetcher. While the live reader lags, it rests for as long as it has worked.

mod crew;
mod redrive;
mod replay;
mod schedule;
mod turn;

use std::{
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use databus_kafka::{Error, Fetched, Fetcher, Pace};
use databus_model::Reads;

use self::{crew::Crew, turn::Turn};
pub use self::{
    replay::ReplayState,
    schedule::{Company, Served},
};
use crate::{Shared, source::Source, threads::lower_priority};

const ROUND: Duration = Duration::from_secs(1);
/// A round's time starts with its first batch, if that comes within this.
const FIRST_BATCH_WAIT: Duration = Duration::from_secs(3);
const FETCH_WAIT: Duration = Duration::from_millis(50);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// With very many lanes held, looking for work takes no more than this share of a core.
const LOOK_ONE_IN: u32 = 50;
const FETCHER_IDLE: Duration = Duration::from_secs(30);

/// A reader's connections, made when first needed and closed when idle.
struct Fetchers {
    open: Vec<(Weak<Source>, Reads, Instant, Fetcher)>,
    pace: Pace,
}

/// Which lanes a reader is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// They would use any CPU that they get, so the reader runs at low priority.
    SlowPlugins,
    /// At low priority they would never catch up on a machine that is busy with other work.
    Others,
}

pub fn run(shared: &Arc<Shared>, duty: Duty) {
    let pace = match duty {
        Duty::SlowPlugins => {
            lower_priority();
            Pace::Crawling
        }
        Duty::Others => Pace::Roaming,
    };
    let (mut crew, mut fetchers) = (
        Crew::new(shared),
        Fetchers {
            open: Vec::new(),
            pace,
        },
    );
    while !shared.draining.load(Relaxed) {
        let start = Instant::now();
        let mut worked = false;
        for source in shared
            .loaded
            .load_full()
            .iter()
            .flat_map(|loaded| &loaded.sources)
        {
            let turns = schedule::choose(source, duty);
            if turns.is_empty() {
                fetchers.look_at_a_landmark(source);
            } else {
                worked = true;
                let began = Instant::now();
                round(source, turns, &mut fetchers, &mut crew);
                if source.live_is_lagging.load(Relaxed) {
                    thread::sleep(began.elapsed().min(ROUND));
                }
            }
        }
        crew.tidy();
        fetchers
            .open
            .retain(|(_, _, used_at, _)| used_at.elapsed() < FETCHER_IDLE);
        if !worked {
            thread::sleep((start.elapsed() * LOOK_ONE_IN).clamp(LOOK_INTERVAL, ROUND));
        }
    }
}

fn round(source: &Arc<Source>, mut turns: Vec<Turn>, fetchers: &mut Fetchers, crew: &mut Crew) {
    let fetcher = match fetchers.get(source, turns[0].partition.reads) {
        Ok(fetcher) => fetcher,
        Err(error) => return turns.iter().for_each(|turn| turn.postpone(&error)),
    };
    turns.retain(|turn| {
        let started = fetcher.start(turn.partition.id(), turn.start);
        started.inspect_err(|error| turn.postpone(error)).is_ok()
    });
    let (start, mut deadline) = (Instant::now(), None);
    while !turns.is_empty() && Instant::now() < deadline.unwrap_or(start + FIRST_BATCH_WAIT) {
        for fetched in fetcher.fetch(FETCH_WAIT) {
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + ROUND);
            let Some(index) = turns
                .iter()
                .position(|turn| turn.partition.id() == fetched.partition())
            else {
                continue;
            };
            let goes_on = match fetched {
                Fetched::Batch(batch) => {
                    Instant::now() < deadline && turns[index].read(&batch, crew, deadline)
                }
                Fetched::Failed { offset, error, .. } => {
                    turns[index].recover(offset, error);
                    false
                }
            };
            if !goes_on {
                fetcher.stop(turns.swap_remove(index).partition.id());
            }
        }
        turns.retain(|turn| !turn.partition.is_closed());
    }
    fetcher.stop_all();
    if deadline.is_none() {
        turns
            .iter()
            .for_each(|turn| turn.postpone(&"Kafka does not answer fetches"));
    }
}

impl Fetchers {
    fn get(&mut self, source: &Arc<Source>, reads: Reads) -> Result<&mut Fetcher, Error> {
        let source_key = Arc::downgrade(source);
        let known = self
            .open
            .iter()
            .position(|(other, kind, ..)| other.ptr_eq(&source_key) && *kind == reads);
        let fetcher = match known {
            Some(index) => self.open.swap_remove(index).3,
            None => Fetcher::new(&source.connection(reads), self.pace)?,
        };
        Ok(&mut self
            .open
            .push_mut((source_key, reads, Instant::now(), fetcher))
            .3)
    }

    /// Learns the age of one backlog that an earlier owner left, and that no turn has read yet.
    fn look_at_a_landmark(&mut self, source: &Arc<Source>) {
        let unknown = source.owned().into_iter().find_map(|partition| {
            let offset = partition.progress.lock().landmarks.unknown.pop()?;
            Some((partition, offset))
        });
        let Some((partition, offset)) = unknown else {
            return;
        };
        let timestamp = self.get(source, partition.reads).and_then(|fetcher| {
            fetcher.read(partition.id(), offset, FIRST_BATCH_WAIT, |_, batch| {
                Some(batch.events().next().map(|event| event.timestamp))
            })
        });
        partition
            .progress
            .lock()
            .landmarks
            .note(offset, timestamp.ok().flatten());
    }
}
