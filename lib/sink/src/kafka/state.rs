//! What the Kafka sink knows of its topics, and the records that it has in flight.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use databus_kafka::{Error, Report};
use databus_lanes::Ack;
use databus_pipeline::{Delivery, clock};
use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::{
    outlet::Writer,
    refusals::{Attempt, Refusals},
    topic::{Blame, Namer, Phase, SINK_CROWD, TOPIC_CROWD, Topic},
};
use crate::{Closed, Sent, Shipment};

/// What the client allocates for a record, beside its bytes.
const RECORD_OVERHEAD: usize = 400;
/// Past this many, topics that work are forgotten too when idle.
const MAX_IDLE_TOPICS: usize = 100_000;
const IDLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct State {
    pub topics: Slab<Topic>,
    pub needs_keeper: bool,
    pub closed_at: Option<Instant>,
    by_name: HashMap<Arc<str>, usize>,
    flights: Slab<Flight>,
    bytes_in_flight: usize,
    refusals: Refusals,
}

/// Consecutive deliveries of one shipment to one topic.
struct Flight {
    topic: usize,
    ack: Ack,
    first: i64,
    unanswered: usize,
    bytes: usize,
    /// Its only delivery, when the topic is being probed.
    probe: Option<Box<Attempt>>,
}

/// The sender's side of a flight: each of these deliveries must get exactly one report.
pub struct Reserved {
    pub deliveries: Range<usize>,
    pub writer: Option<Arc<Writer>>,
    pub batch_bytes: Option<usize>,
    flight: usize,
    first: i64,
}

/// Among many rules, most shipments are one delivery.
pub type Reservations = SmallVec<Reserved, 1>;

impl Reserved {
    /// Packs the flight and the event's distance from its first. If that does not fit, a failure
    /// only rewinds further than it had to.
    pub fn tag(&self, offset: i64) -> usize {
        self.flight << 32 | u32::try_from(offset - self.first).unwrap_or(u32::MAX) as usize
    }
}

impl State {
    /// Makes room for as many whole events as the gates allow.
    pub fn reserve(&mut self, shipment: &Shipment) -> (Reservations, Sent) {
        let now = clock::now();
        let (mut reserved, mut sent) = (Reservations::new(), Sent::default());
        let mut topics = SmallVec::new();
        for event in shipment.deliveries.chunk_by(|a, b| a.event == b.event) {
            if let Err(closed) = self.admit(event, shipment, &mut topics, now) {
                // One look-up then serves the rest of the shipment.
                for delivery in shipment.deliveries[sent.handled..]
                    .iter()
                    .filter(|_| closed.busy)
                {
                    self.find(delivery.topic, || shipment.namer(delivery), now);
                }
                sent.closed = Some(closed);
                break;
            }
            for (delivery, &topic) in event.iter().zip(&topics) {
                let refusal = self.refusals.of(shipment.lane, delivery, now);
                match refusal.or_else(|| self.topics[topic].objection(delivery)) {
                    Some(reason) => sent.refused.push((sent.handled, reason)),
                    None => self.board(shipment, sent.handled, topic, &mut reserved, now),
                }
                sent.handled += 1;
            }
            if !sent.refused.is_empty() {
                break;
            }
        }
        (reserved, sent)
    }

    /// Makes room for all of a shipment to one topic, unless anything stands in the way.
    pub fn reserve_whole(&mut self, shipment: &Shipment) -> Option<Reservations> {
        let (now, deliveries) = (clock::now(), shipment.deliveries);
        let index = *self.by_name.get(deliveries.first()?.topic)?;
        let topic = &mut self.topics[index];
        let sizes = deliveries.iter().map(|it| it.size() + RECORD_OVERHEAD);
        let bytes: usize = sizes.sum();
        topic.gate(true, self.bytes_in_flight, now).ok()?;
        if shipment.ack.is_void()
            || topic.bytes_in_flight + bytes > topic.budget(self.bytes_in_flight + bytes)
            || deliveries.iter().any(|it| topic.objection(it).is_some())
        {
            return None;
        }
        let mut reserved = Reservations::new();
        self.depart(shipment, 0, shipment.offsets[0], index, &mut reserved);
        self.load(&mut reserved, deliveries.len(), bytes, now);
        Some(reserved)
    }

    /// Finds the topic of each of one event's deliveries, if all their gates are open.
    fn admit(
        &mut self,
        event: &[Delivery],
        shipment: &Shipment,
        topics: &mut SmallVec<usize, 2>,
        now: Instant,
    ) -> Result<(), Closed> {
        let last = topics.pop();
        topics.clear();
        for delivery in event {
            let same = last.filter(|&index| *self.topics[index].name == *delivery.topic);
            let index =
                same.unwrap_or_else(|| self.find(delivery.topic, || shipment.namer(delivery), now));
            let topic = &mut self.topics[index];
            let fixed = shipment.is_fixed(delivery);
            if !topic.is_fresh(now) && topic.objection(delivery).is_some() {
                topic.recheck();
            }
            // Read under the lock that a failure is recorded under, so nothing overtakes it.
            if shipment.ack.is_void() {
                let reason = format!("an earlier write to topic {} is being retried", topic.name);
                return Err(topic.closed(fixed, false, reason));
            }
            let gate = topic.gate(fixed, self.bytes_in_flight, now);
            gate.inspect_err(|_| self.needs_keeper |= topic.is_due(now))?;
            topics.push(index);
        }
        Ok(())
    }

    fn board(
        &mut self,
        shipment: &Shipment,
        index: usize,
        topic_index: usize,
        reserved: &mut Reservations,
        now: Instant,
    ) {
        let delivery = &shipment.deliveries[index];
        let continues = |run: &Reserved| {
            run.deliveries.end == index && self.flights[run.flight].topic == topic_index
        };
        if self.topics[topic_index].is_probing() || !reserved.last().is_some_and(continues) {
            let first = shipment.offsets[delivery.event];
            self.depart(shipment, index, first, topic_index, reserved);
        }
        self.load(reserved, 1, delivery.size() + RECORD_OVERHEAD, now);
    }

    /// Starts a flight for the deliveries from `index` on, none of them before the offset `first`.
    fn depart(
        &mut self,
        shipment: &Shipment,
        index: usize,
        first: i64,
        topic_index: usize,
        reserved: &mut Reservations,
    ) {
        let (delivery, topic) = (&shipment.deliveries[index], &self.topics[topic_index]);
        let flight = self.flights.insert(Flight {
            topic: topic_index,
            ack: shipment.ack.split(first),
            first,
            unanswered: 0,
            bytes: 0,
            probe: (topic.is_probing()).then(|| Attempt::new(shipment.lane, delivery).into()),
        });
        reserved.push(Reserved {
            deliveries: index..index,
            writer: topic.writer.clone(),
            batch_bytes: topic.shape().batch_bytes(),
            flight,
            first,
        });
    }

    /// Adds the next deliveries to the last flight.
    fn load(&mut self, reserved: &mut Reservations, count: usize, bytes: usize, now: Instant) {
        let run = reserved.last_mut().expect("a flight was started");
        let flight = &mut self.flights[run.flight];
        run.deliveries.end += count;
        flight.unanswered += count;
        flight.bytes += bytes;
        self.topics[flight.topic].reserve(bytes, now);
        self.bytes_in_flight += bytes;
    }

    pub fn settle(&mut self, reports: impl IntoIterator<Item = Report>) {
        let now = Instant::now();
        for report in reports {
            let (index, distance) = (report.tag >> 32, report.tag as u32);
            // Gone only when the sink has closed.
            let Some(flight) = self.flights.get_mut(index) else {
                continue;
            };
            let (topic, probe) = (&mut self.topics[flight.topic], flight.probe.is_some());
            match report.outcome {
                Ok(()) => topic.acknowledged(probe, now),
                Err(error) => {
                    flight.ack.fail(flight.first + i64::from(distance));
                    let blame = topic.record_failed(&error, report.bytes, probe, now);
                    if let Some(attempt) = flight.probe.as_ref().filter(|_| blame == Blame::Refused)
                    {
                        let reason = format!("topic {} refused the record: {error}", topic.name);
                        self.refusals.remember(**attempt, reason, now);
                    }
                }
            }
            flight.unanswered -= 1;
            if flight.unanswered == 0 {
                topic.bytes_in_flight -= flight.bytes;
                self.bytes_in_flight -= flight.bytes;
                self.needs_keeper |= topic.is_due(now);
                self.flights.remove(index).ack.done();
            }
        }
    }

    /// Whether the record's lane has had an earlier failure.
    pub fn is_void(&self, tag: usize) -> bool {
        self.flights
            .get(tag >> 32)
            .is_none_or(|flight| flight.ack.is_void())
    }

    /// Whether a dead letter of the record's lane, at or before `offset`, is not written yet.
    pub fn awaits_letter(&self, tag: usize, offset: i64) -> bool {
        let flight = self.flights.get(tag >> 32);
        flight.is_some_and(|flight| flight.ack.awaits_letter(offset))
    }

    pub fn gate(&mut self, name: &str, fixed: bool) -> Result<(), Closed> {
        let now = Instant::now();
        let index = self.find(name, || None, now);
        let topic = &mut self.topics[index];
        let gate = topic.gate(fixed, self.bytes_in_flight, now);
        self.needs_keeper |= topic.is_due(now);
        gate
    }

    pub fn is_crowded(&self) -> bool {
        let (now, mut topics) = (Instant::now(), self.topics.iter().map(|(_, topic)| topic));
        self.bytes_in_flight >= TOPIC_CROWD
            && topics.clone().all(|topic| topic.has_moving_queue(now))
            && (self.bytes_in_flight >= SINK_CROWD
                || topics.any(|topic| topic.bytes_in_flight >= TOPIC_CROWD))
    }

    pub fn prepare(&mut self, names: &[&str]) {
        let now = Instant::now();
        for name in names {
            let index = self.find(name, || None, now);
            self.topics[index].used_at = now;
            self.topics[index].namer = None;
        }
    }

    pub fn failing(&self) -> Vec<Closed> {
        let now = Instant::now();
        self.topics
            .iter()
            .filter_map(|(_, topic)| topic.fault(true, now))
            .collect()
    }

    pub fn forget_idle_topics(&mut self, now: Instant) {
        let crowded = self.topics.len() > MAX_IDLE_TOPICS;
        self.topics.retain(|_, topic| {
            let idle = topic.bytes_in_flight == 0 && now > topic.used_at + IDLE;
            let forget = idle && (crowded || !matches!(topic.phase, Phase::Open));
            if forget {
                self.by_name.remove(&topic.name);
            }
            !forget
        });
    }

    pub fn is_drained(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn close(&mut self) {
        self.closed_at = Some(Instant::now());
        self.needs_keeper = true;
    }

    /// Fails whatever is still in flight, and lets go of the producers.
    pub fn abandon(&mut self) {
        *self = Self {
            closed_at: self.closed_at,
            ..Self::default()
        };
    }

    fn find(&mut self, name: &str, namer: impl Fn() -> Namer, now: Instant) -> usize {
        if let Some(&index) = self.by_name.get(name) {
            return index;
        }
        let name = Arc::<str>::from(name);
        let index = self.topics.insert(Topic::new(name.clone(), namer(), now));
        self.by_name.insert(name, index);
        self.needs_keeper = true;
        index
    }
}

impl Shipment<'_> {
    fn is_fixed(&self, delivery: &Delivery) -> bool {
        let all_fixed = self.own.is_some_and(|lane| !lane.has_templates);
        all_fixed
            || self
                .fixed_topics
                .iter()
                .any(|name| **name == *delivery.topic)
    }

    fn namer(&self, delivery: &Delivery) -> Namer {
        let lane = self.own.filter(|_| !self.is_fixed(delivery));
        lane.map(|lane| lane.team.clone())
    }
}

/// The report for a record that never reached a producer's queue.
pub fn failure(tag: usize, error: Error) -> Report {
    Report {
        tag,
        bytes: usize::MAX,
        outcome: Err(error),
    }
}
