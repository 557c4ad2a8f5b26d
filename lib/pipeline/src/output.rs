//! What a batch of events came to: deliveries, dead letters and stops, by lane.

mod by_topic;

use std::{
    collections::hash_map::Entry,
    ops::Range,
    time::{Duration, Instant},
};

use databus_model::{Event, Headers, LaneId};
use foldhash::HashMap;
use jiff::Timestamp;

pub use self::by_topic::Slip;
use crate::{DeliveryId, target::RenderedFile};

/// Refers to the batch's events by index, and copies only what steps and templates made.
#[derive(Debug, Default)]
pub struct Output {
    /// How many of the events matched no rule.
    pub unmatched: usize,
    parcels: Vec<Parcel>,
    /// Places in `store.records`, by lane and then in event order.
    order: Vec<(LaneId, usize)>,
    store: Store,
}

/// All that one lane gets from a batch.
#[derive(Debug)]
pub struct Parcel {
    pub lane: LaneId,
    /// In event order.
    pub dead: Vec<DeadLetter>,
    /// The index of the event of each drop.
    pub drops: Vec<usize>,
    /// The place of the step that made the last drop.
    pub dropped_by: Option<usize>,
    /// How many events the rule's steps ran on.
    pub stepped: u32,
    /// The lane's share of the time that they took.
    pub step_time: Duration,
    pub stop: Option<Stop>,
    /// A range of `Output::order`.
    deliveries: Range<usize>,
}

/// One record for a destination.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The source event's index in the batch.
    pub event: usize,
    pub id: DeliveryId,
    /// Or a file's folder, a table or an index.
    pub topic: &'a str,
    pub file: Option<FilePlace<'a>>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// May still hold an older `databus-id`, which the sink leaves out.
    pub headers: Headers<'a>,
    pub timestamp: i64,
}

/// Which of a folder's files a delivery is for. For an endpoint, only the target counts.
#[derive(Clone, Copy, Debug)]
pub struct FilePlace<'a> {
    /// An index into its lane's `files` or `rows`.
    pub target: usize,
    /// With placeholders for what only the file's first event decides.
    pub name: &'a str,
    /// The event's time, unless that is missing or absurd.
    pub time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeadLetter {
    /// The source event's index in the batch.
    pub event: usize,
    pub id: DeliveryId,
    pub reason: String,
    /// Whether only this lane's target failed. Otherwise the rule or the source as a whole did,
    /// and every lane of the rule that wanted the event carries the same letter.
    pub target: bool,
    /// The steps of the team's grant refused the event, so the letter is the source's and must not
    /// reach the team. The lane only carries it.
    pub of_grant: bool,
}

/// Where a lane stopped in mid-batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    /// The first event not dealt with. The parcel holds nothing from there on.
    pub event: usize,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The rule's plugins used up their time for this batch.
    OverBudget,
    /// The plugins of all its team's rules did.
    TeamOverBudget,
    /// A plugin failed on many events running, and is left alone until `retry_at`.
    PluginFailing { reason: String, retry_at: Instant },
}

/// An output in the making. Each lane's part is in event order, and so is all until the last stop.
#[derive(Default)]
pub(crate) struct Draft {
    pub store: Store,
    letters: Vec<(LaneId, DeadLetter)>,
    /// Each with its event's index, and the place of its step.
    drops: Vec<(LaneId, usize, usize)>,
    /// How many events the steps of each lane's rule ran on, and for how long.
    pub stepped: Vec<(LaneId, u32, Duration)>,
    pub unmatched: usize,
    stops: HashMap<LaneId, Stop>,
}

#[derive(Debug, Default)]
pub(crate) struct Store {
    pub records: Vec<Record>,
    /// What templates rendered.
    pub text: String,
    /// What steps made.
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Record {
    pub lane: LaneId,
    pub event: usize,
    pub id: DeliveryId,
    pub topic: Range<usize>,
    pub file: Option<RenderedFile>,
    pub key: Part,
    pub value: Part,
    pub headers: Part,
}

/// Where a delivery's key, value or headers are.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    Unchanged,
    Null,
    Text(Range<usize>),
    Bytes(Range<usize>),
}

/// How far a draft had got.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    records: usize,
    letters: usize,
    drops: usize,
    size: usize,
}

impl Output {
    /// One for each lane with anything to say, in the order of their ids.
    pub fn parcels(&self) -> &[Parcel] {
        &self.parcels
    }

    /// In event order. `events` is the batch that the output came from.
    pub fn deliveries<'a>(
        &'a self,
        parcel: &'a Parcel,
        events: &'a [Event<'a>],
    ) -> impl ExactSizeIterator<Item = Delivery<'a>> {
        let order = self.order[parcel.deliveries.clone()].iter();
        order.map(|&(_, place)| self.store.delivery(place, events))
    }

    /// The deliveries of several parcels, each one's in event order.
    pub fn merged<'a>(
        &'a self,
        parcels: impl Iterator<Item = &'a Parcel>,
        events: &'a [Event<'a>],
    ) -> Vec<Delivery<'a>> {
        let order = parcels.flat_map(|parcel| &self.order[parcel.deliveries.clone()]);
        let mut places = Vec::from_iter(order.map(|&(_, place)| place));
        // As they were made, and as they lie in memory.
        places.sort_unstable();
        let delivery = |place| self.store.delivery(place, events);
        places.into_iter().map(delivery).collect()
    }

    /// In bytes, without what it shares with the events.
    pub fn size(&self) -> usize {
        self.store.size()
    }

    /// Adds the lane's parcel if it has none, out of order.
    fn parcel(&mut self, lane: LaneId, places: &mut HashMap<LaneId, usize>) -> &mut Parcel {
        let place = *places.entry(lane).or_insert_with(|| {
            self.parcels.push(Parcel::new(lane, 0..0));
            self.parcels.len() - 1
        });
        &mut self.parcels[place]
    }
}

impl Delivery<'_> {
    /// The bytes of its key, value and headers.
    pub fn size(&self) -> usize {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let header = |(name, value): (&[u8], _)| name.len() + length(value);
        length(self.key) + length(self.value) + self.headers.iter().map(header).sum::<usize>()
    }
}

impl Parcel {
    /// How many deliveries it has.
    pub fn count(&self) -> usize {
        self.deliveries.len()
    }

    fn new(lane: LaneId, deliveries: Range<usize>) -> Self {
        Self {
            lane,
            dead: Vec::new(),
            drops: Vec::new(),
            dropped_by: None,
            stepped: 0,
            step_time: Duration::ZERO,
            stop: None,
            deliveries,
        }
    }
}

impl Store {
    /// Copies `now`, unless it is the very bytes of the source event.
    pub fn keep(&mut self, now: Option<&[u8]>, source: Option<&[u8]>) -> Part {
        match (now, source) {
            (None, _) => Part::Null,
            (Some(now), Some(source)) if std::ptr::eq(now, source) => Part::Unchanged,
            (Some(now), _) => {
                self.bytes.extend_from_slice(now);
                Part::Bytes(self.bytes.len() - now.len()..self.bytes.len())
            }
        }
    }

    #[inline(always)]
    fn delivery<'a>(&'a self, place: usize, events: &'a [Event<'a>]) -> Delivery<'a> {
        let record = &self.records[place];
        let event = &events[record.event];
        let headers = self.read(&record.headers, Some(event.headers.packed()));
        Delivery {
            event: record.event,
            id: record.id,
            topic: &self.text[record.topic.clone()],
            file: record.file.as_ref().map(|file| FilePlace {
                target: file.target.into(),
                name: &self.text[record.topic.end..file.name_end],
                time: file.time,
            }),
            key: self.read(&record.key, event.key),
            value: self.read(&record.value, event.value),
            headers: Headers::from_packed(headers.unwrap_or_default()),
            timestamp: event.timestamp,
        }
    }

    #[inline]
    fn read<'a>(&'a self, part: &Part, source: Option<&'a [u8]>) -> Option<&'a [u8]> {
        match part {
            Part::Unchanged => source,
            Part::Null => None,
            Part::Text(range) => Some(&self.text.as_bytes()[range.clone()]),
            Part::Bytes(range) => Some(&self.bytes[range.clone()]),
        }
    }

    fn size(&self) -> usize {
        self.text.len() + self.bytes.len() + self.records.len() * size_of::<Record>()
    }
}

impl Draft {
    /// Leaves out a letter that the lane has got since `since`: each holds the whole source event,
    /// so one is enough however many of a plugin's outputs fail.
    pub fn bury(&mut self, lane: LaneId, letter: DeadLetter, since: Mark) {
        let mut recent = self.letters[since.letters..].iter();
        if !recent.any(|(other, earlier)| (*other, earlier.id) == (lane, letter.id)) {
            self.letters.push((lane, letter));
        }
    }

    pub fn count_drop(&mut self, lane: LaneId, event: usize, step: usize) {
        self.drops.push((lane, event, step));
    }

    /// Only a lane's first stop counts.
    pub fn stop(&mut self, lane: LaneId, event: usize, cause: &Cause) {
        let Entry::Vacant(first) = self.stops.entry(lane) else {
            return;
        };
        let cause = cause.clone();
        first.insert(Stop { event, cause });
        // A grant's steps can make several events of one, so the lane may have got some already.
        take_back(&mut self.store.records, event, lane, |it| {
            (it.event, it.lane)
        });
        take_back(&mut self.letters, event, lane, |it| (it.1.event, it.0));
    }

    pub fn has_stopped(&self, lane: LaneId) -> bool {
        self.stops.contains_key(&lane)
    }

    pub fn mark(&self) -> Mark {
        Mark {
            records: self.store.records.len(),
            letters: self.letters.len(),
            drops: self.drops.len(),
            size: self.store.size(),
        }
    }

    /// In bytes.
    pub fn growth_since(&self, mark: Mark) -> usize {
        self.store.size() - mark.size
    }

    pub fn undo(&mut self, mark: Mark) {
        self.store.records.truncate(mark.records);
        self.letters.truncate(mark.letters);
        self.drops.truncate(mark.drops);
    }

    pub fn finish(self) -> Output {
        let lanes = self.store.records.iter().map(|record| record.lane);
        let mut order: Vec<_> = lanes.zip(0..).collect();
        order.sort_unstable();
        let mut end = 0;
        let parcels = order.chunk_by(|a, b| a.0 == b.0).map(|run| {
            end += run.len();
            Parcel::new(run[0].0, end - run.len()..end)
        });
        let mut output = Output {
            unmatched: self.unmatched,
            parcels: parcels.collect(),
            order,
            store: self.store,
        };
        if self.letters.is_empty()
            && self.stepped.is_empty()
            && self.drops.is_empty()
            && self.stops.is_empty()
        {
            return output;
        }
        let mut places = output
            .parcels
            .iter()
            .map(|parcel| parcel.lane)
            .zip(0..)
            .collect();
        for (lane, letter) in self.letters {
            output.parcel(lane, &mut places).dead.push(letter);
        }
        for (lane, event, step) in self.drops {
            let parcel = output.parcel(lane, &mut places);
            parcel.drops.push(event);
            parcel.dropped_by = Some(step);
        }
        for (lane, events, time) in self.stepped {
            let parcel = output.parcel(lane, &mut places);
            (parcel.stepped, parcel.step_time) = (events, time);
        }
        for (lane, stop) in self.stops {
            output.parcel(lane, &mut places).stop = Some(stop);
        }
        output.parcels.sort_by_key(|parcel| parcel.lane);
        output
    }
}

/// Removes what `lane` has of `event` from a list in event order.
fn take_back<T>(list: &mut Vec<T>, event: usize, lane: LaneId, of: fn(&T) -> (usize, LaneId)) {
    let start = list.partition_point(|item| of(item).0 < event);
    (list.extract_if(start.., |item| of(item).1 == lane)).for_each(drop);
}
