//! Sends what a pass produced, lane by lane. A lane that cannot send falls behind; the rest go on.

mod convoy;

use std::{
    collections::hash_map::Entry,
    sync::Arc,
    time::{Duration, Instant},
};

use databus_lanes::{Ack, Letter, Pass};
use databus_model::{Event, LaneId, Name, Replay};
use databus_pipeline::{DeadLetter, Delivery, DeliveryId, Lane, Output, PREFETCHED, Parcel, Slip};
use databus_sink::{Closed, Sent, Shipment};
use foldhash::HashMap;

use crate::{
    activity::Shipped,
    holds::Cause,
    meters::Stopwatch,
    outlet::Outlet,
    partition::Partition,
    patience::Patience,
    plan::Plan,
    quota::{Ration, Usage},
    source::Source,
};

const UNSETTLED_RETRY: Duration = Duration::from_millis(100);

pub struct Shipping<'a> {
    pub source: &'a Source,
    pub partition: &'a Partition,
    pub plan: &'a Plan,
    pub pass: &'a Pass,
    /// Its lanes deliver in place of the rule's own.
    pub replay: Option<&'a Replay>,
    pub events: &'a [Event<'a>],
    /// Where each event was read.
    pub offsets: &'a [i64],
    pub patience: Patience,
    pub ration: Ration<'a>,
}

/// One lane's part of a pass, once the ledger has admitted it.
pub struct Admitted<'a> {
    pub id: LaneId,
    /// `None` for the source's own dead letters.
    pub lane: Option<&'a Lane>,
    pub ack: Ack,
}

/// The first event that a lane did not get through, and why.
type Stop = (usize, Cause);

/// What the parcels of one pass share.
#[derive(Default)]
struct Tally<'a> {
    /// By the [`Stopwatch`].
    began: u64,
    sent: usize,
    shipped: Vec<(LaneId, Shipped)>,
    bytes: HashMap<&'a Name, Purse>,
    /// Every lane of a rule carries the rule's dead letters, and one copy is enough.
    letters: HashMap<(usize, DeliveryId), Letter>,
}

/// A team's bytes in one pass.
struct Purse {
    allowed: f64,
    spent: usize,
}

impl<'a> Shipping<'a> {
    pub fn ship(&self, output: &Output) {
        let began = Instant::now();
        let mut progress = self.partition.progress.lock();
        for (lane, _) in self.plan.routes.stopped() {
            if let Some(id) = stand_in(self.replay, lane) {
                progress.ledger.stop(self.pass, id, self.pass.offsets.start);
            }
        }
        progress.ledger.use_routing(self.pass, self.plan.routing);
        drop(progress);

        let (mut deliveries, mut tally) = (Vec::new(), Tally::default());
        tally.began = Stopwatch::now();
        tally.shipped.reserve(output.parcels().len());
        let lanes = self.plan.routes.lanes_of(output);
        let progress = self.partition.progress.lock();
        (self.partition.books).enter(self, &progress.ledger, output, &lanes);
        drop(progress);
        let sent = self.ship_convoys(output, &lanes, &mut tally);
        let parcels = output.parcels().iter().zip(lanes).zip(sent);
        let slips = output.by_topic(parcels.filter_map(|(it, is_sent)| (!is_sent).then_some(it)));
        let groups = slips.chunks(PREFETCHED);
        for &Slip { parcel, lane, .. } in groups.inspect(|it| self.prefetch(output, it)).flatten() {
            // An earlier part of the batch may have stopped the lane.
            if stand_in(self.replay, parcel.lane).is_none_or(|id| !self.pass.meets(id)) {
                continue;
            }
            deliveries.clear();
            deliveries.extend(output.deliveries(parcel, self.events));
            self.source.meters.dropped.add(parcel.drops.len());
            let before = (tally.sent, tally.letters.len());
            self.ship_parcel(parcel, lane, &deliveries, &mut tally);
            let (sent, buried) = (tally.sent - before.0, tally.letters.len() - before.1);
            tally.shipped.push((
                parcel.lane,
                Shipped::new(parcel, deliveries.len(), sent, buried),
            ));
        }
        self.source.meters.activity.add_parcels(tally.shipped);
        for (team, purse) in tally.bytes {
            self.ration.spend(team, Usage::Bytes, purse.spent as f64);
        }
        self.source.meters.sent.add(tally.sent);
        self.source.meters.dead_letters.add(tally.letters.len());
        self.source.meters.ship_time.record(began.elapsed());
    }

    fn prefetch(&self, output: &Output, slips: &[Slip]) {
        output.prefetch(slips, self.events);
        let lanes = slips
            .iter()
            .filter_map(|slip| stand_in(self.replay, slip.parcel.lane));
        self.partition.progress.lock().ledger.make_room(lanes);
    }

    fn ship_parcel(
        &self,
        parcel: &Parcel,
        lane: Option<&'a Lane>,
        deliveries: &[Delivery],
        tally: &mut Tally<'a>,
    ) {
        let firsts = [
            deliveries.first().map(|delivery| delivery.event),
            parcel.dead.first().map(|letter| letter.event),
            parcel.stop.as_ref().map(|stop| stop.event),
        ];
        let (Some(first), Some(id)) = (
            firsts.into_iter().flatten().min(),
            stand_in(self.replay, parcel.lane),
        ) else {
            return;
        };
        let Some(outlet) = self.source.outlet_of(self.plan, parcel.lane, lane) else {
            return self.stop(id, (first, unready("its destination does not exist")));
        };
        let ack = self.partition.progress.lock().ledger.admit(
            self.pass,
            id,
            self.offsets[first],
            outlet.route,
        );
        let Some(ack) = ack else {
            if matches!(self.patience, Patience::Until(_)) {
                self.source
                    .holds
                    .put(self.plan, id, unready("earlier writes are not settled yet"));
            }
            return;
        };
        let admitted = Admitted { id, lane, ack };
        self.time(outlet, &admitted, deliveries, tally.began);
        let halted = parcel
            .stop
            .clone()
            .map(|stop| (stop.event, Cause::Pipeline(stop.cause)));
        if let Some(stop) = self
            .walk(&admitted, outlet, deliveries, &parcel.dead, tally)
            .err()
            .or(halted)
        {
            self.stop(id, stop);
        }
        admitted.ack.done();
    }

    /// Now and then, measures how long a parcel takes.
    fn time(&self, outlet: &Outlet, admitted: &Admitted, deliveries: &[Delivery], now: u64) {
        if outlet.stopwatch.is_due(now)
            && let Some((lane, delivery)) = admitted.lane.zip(deliveries.first())
        {
            let timestamp = self.replay.is_none().then_some(delivery.timestamp);
            (outlet.stopwatch).time(&admitted.ack, &lane.destination, timestamp);
        }
    }

    /// Sends deliveries and dead letters in event order, so that a stop has one exact place.
    fn walk(
        &self,
        admitted: &Admitted<'a>,
        outlet: &Outlet,
        mut deliveries: &[Delivery],
        letters: &[DeadLetter],
        tally: &mut Tally<'a>,
    ) -> Result<(), Stop> {
        for letter in letters {
            let (earlier, rest) = deliveries
                .split_at(deliveries.partition_point(|delivery| delivery.event < letter.event));
            self.deliver(admitted, outlet, earlier, tally)?;
            self.bury(admitted, letter, tally)?;
            deliveries = rest;
        }
        self.deliver(admitted, outlet, deliveries, tally)
    }

    fn deliver(
        &self,
        admitted: &Admitted<'a>,
        outlet: &Outlet,
        mut deliveries: &[Delivery],
        tally: &mut Tally<'a>,
    ) -> Result<(), Stop> {
        let Some(lane) = admitted.lane else {
            return Ok(());
        };
        while let Some(first) = deliveries.first() {
            let purse = tally.purse(lane, self.ration);
            let affordable = purse.affordable(deliveries);
            if affordable.is_empty() {
                return Err((first.event, Cause::OverQuota(Usage::Bytes)));
            }
            let _undecided = admitted.ack.doubt(self.offsets[first.event]);
            let sent = self.send(admitted, outlet, affordable, &lane.fixed_topics);
            let sent = sent.map_err(|closed| (first.event, Cause::Destination(closed)))?;
            purse.spent += size(&deliveries[..sent.handled]);
            tally.sent += sent.handled - sent.refused.len();
            for (index, reason) in sent.refused {
                let Delivery { event, id, .. } = deliveries[index];
                (self.partition.books).refused(admitted.id, self.offsets[event], id);
                let letter = DeadLetter {
                    event,
                    id,
                    reason,
                    target: true,
                    of_grant: false,
                };
                // The sink has the event's other deliveries, and must not count it as done.
                self.bury(admitted, &letter, tally)
                    .inspect_err(|_| admitted.ack.fail(self.offsets[event]))?;
            }
            deliveries = &deliveries[sent.handled..];
        }
        Ok(())
    }

    fn bury(
        &self,
        admitted: &Admitted,
        letter: &DeadLetter,
        tally: &mut Tally<'a>,
    ) -> Result<(), Stop> {
        let (buried, offset) = (&self.partition.buried, self.offsets[letter.event]);
        let key = (admitted.id, offset, letter.id);
        let on_its_way = match tally.letters.entry((letter.event, letter.id)) {
            Entry::Occupied(written) => written.into_mut(),
            Entry::Vacant(_) if buried.has(key) => return Ok(()),
            Entry::Vacant(new) => {
                let (on_its_way, ack) = Letter::new(offset);
                buried.watch(key, &ack);
                let own = Admitted { ack, ..*admitted };
                let written = self.write_dead_letter(&own, letter);
                written.map_err(|closed| (letter.event, Cause::DeadLetters(closed)))?;
                own.ack.done();
                new.insert(on_its_way)
            }
        };
        on_its_way.stand_for(&admitted.ack);
        Ok(())
    }

    /// Has the sink handle at least one event, waiting for it while patience lasts.
    pub fn send(
        &self,
        admitted: &Admitted,
        outlet: &Outlet,
        deliveries: &[Delivery],
        fixed_topics: &[Arc<str>],
    ) -> Result<Sent, Closed> {
        let shipment = self.shipment(admitted, deliveries, fixed_topics);
        loop {
            match outlet.sink.send(&shipment) {
                Sent {
                    handled: 0,
                    closed: Some(closed),
                    ..
                } => self.patience.wait(outlet, closed)?,
                sent => return Ok(sent),
            }
        }
    }

    fn shipment<'s>(
        &'s self,
        admitted: &'s Admitted,
        deliveries: &'s [Delivery],
        fixed_topics: &'s [Arc<str>],
    ) -> Shipment<'s> {
        Shipment {
            origin: &self.partition.origin,
            upstream: &self.source.upstream,
            lane: admitted.id,
            own: admitted.lane,
            deliveries,
            events: self.events,
            offsets: self.offsets,
            fixed_topics,
            ack: &admitted.ack,
        }
    }

    fn stop(&self, lane: LaneId, (event, cause): Stop) {
        self.source.holds.put(self.plan, lane, cause);
        let (offset, mut progress) = (self.offsets[event], self.partition.progress.lock());
        progress.ledger.stop(self.pass, lane, offset);
        progress
            .landmarks
            .note(offset, Some(self.events[event].timestamp));
    }
}

impl<'a> Tally<'a> {
    fn purse(&mut self, lane: &'a Lane, ration: Ration) -> &mut Purse {
        self.bytes.entry(&lane.team).or_insert_with(|| Purse {
            allowed: ration.left(&lane.team, Usage::Bytes),
            spent: 0,
        })
    }
}

impl Purse {
    /// Whole events, up to the one that empties it.
    fn affordable<'d, 'e>(&self, deliveries: &'d [Delivery<'e>]) -> &'d [Delivery<'e>] {
        let (mut spent, mut count) = (self.spent, 0);
        for event in deliveries.chunk_by(|a, b| a.event == b.event) {
            if spent as f64 >= self.allowed {
                break;
            }
            spent += size(event);
            count += event.len();
        }
        &deliveries[..count]
    }
}

fn size(deliveries: &[Delivery]) -> usize {
    deliveries.iter().map(Delivery::size).sum()
}

/// The lane that delivers what the pipeline made for `lane`.
pub fn stand_in(replay: Option<&Replay>, lane: LaneId) -> Option<LaneId> {
    replay.map_or(Some(lane), |replay| replay.lanes.get(&lane).copied())
}

fn unready(reason: &str) -> Cause {
    Cause::Unready {
        reason: reason.to_owned(),
        retry_at: Instant::now() + UNSETTLED_RETRY,
    }
}
