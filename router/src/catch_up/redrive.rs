//! Turns a batch of the dead-letter topic back into the events that one rule failed on.

use std::time::Duration;

use databus_kafka::{
    Batch, Cluster, Error, Fetcher, Pace,
    dead_letter::{self, Envelope, Letter},
};
use databus_model::{Event, LaneId, Replay};

use crate::{partition::Partition, plan::Plan, source::Source};

const FETCH_PATIENCE: Duration = Duration::from_secs(5);

pub struct Opened<'a> {
    letter: Letter<'a>,
    /// Starts with the event, when the letter is too short to hold it.
    original: Option<Batch>,
    /// The lane whose target failed. If the rule no longer has it, the letter goes nowhere.
    pub only: Option<LaneId>,
}

pub fn open<'a>(
    source: &Source,
    partition: &Partition,
    plan: &Plan,
    replay: &Replay,
    records: &[Event<'a>],
) -> Result<Vec<Opened<'a>>, Error> {
    let rule = Some(format!("{}/{}", replay.team, replay.rule));
    let letters = records
        .iter()
        .filter_map(|&record| dead_letter::unwrap(record));
    let mut opened = Vec::new();
    for letter in letters.filter(|letter| letter.envelope.rule == rule) {
        let Envelope {
            partition: origin,
            offset,
            destination,
            truncated,
            ..
        } = &letter.envelope;
        let is_first = partition
            .progress
            .lock()
            .replays
            .get_mut(&replay.id)
            .is_some_and(|state| {
                state.is_first_letter(
                    (origin.clone(), *offset, destination.clone()),
                    letter.record.offset,
                )
            });
        if !is_first {
            continue;
        }
        let original = if *truncated {
            fetch_original(source, &letter.envelope)?
        } else {
            None
        };
        if *truncated && original.is_none() {
            source.report_gap(
                origin,
                *offset,
                offset + 1,
                replay.lanes.keys().copied().collect(),
            );
            continue;
        }
        let mut lanes = replay
            .lanes
            .keys()
            .filter_map(|&lane| plan.routes.lane(lane));
        let only = lanes.find(|lane| Some(&*lane.destination) == destination.as_deref());
        opened.push(Opened {
            only: only.map(|lane| lane.id).or(letter.envelope.lane),
            letter,
            original,
        });
    }
    Ok(opened)
}

/// Returns `None` if the source no longer holds the event.
fn fetch_original(source: &Source, envelope: &Envelope) -> Result<Option<Batch>, Error> {
    let (connection, partition) = (source.definition.connection(), &envelope.partition);
    let fetch = || {
        if Cluster::connect(&connection)?.topic(&partition.topic)?.id != partition.topic_id {
            return Ok(None);
        }
        let mut fetcher = Fetcher::new(&connection, Pace::Roaming)?;
        let batch = fetcher.read(partition, envelope.offset, FETCH_PATIENCE, |_, batch| {
            Some(batch)
        })?;
        let holds_it = batch
            .events()
            .next()
            .is_some_and(|event| event.offset == envelope.offset);
        Ok(holds_it.then_some(batch))
    };
    fetch().or_else(|error: Error| {
        if error.is_out_of_range() || error.is_missing_topic() {
            Ok(None)
        } else {
            Err(error)
        }
    })
}

impl Opened<'_> {
    pub fn event(&self) -> Event<'_> {
        let original = self
            .original
            .as_ref()
            .and_then(|batch| batch.events().next());
        original.unwrap_or_else(|| self.letter.event())
    }

    /// In the dead-letter topic.
    pub fn offset(&self) -> i64 {
        self.letter.record.offset
    }
}
