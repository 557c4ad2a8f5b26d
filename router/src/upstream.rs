//! What a sink may ask of a source after it has taken a shipment.

use std::sync::Arc;

use databus_lanes::Letter;
use databus_model::LaneId;
use databus_pipeline::{DeadLetter, Delivery};
use databus_sink::{Closed, Origin, Rejection, Shipment, Upstream};

use crate::{activity::Shipped, buried::Key, dead_letters, partition::Partition, source::Source};

impl Upstream for Source {
    fn given(&self, origin: &Origin, lane: LaneId) -> Option<i64> {
        Some(self.claimed(origin)?.progress.lock().ledger.given(lane))
    }

    fn has_backlog(&self, origin: &Origin, lane: LaneId) -> bool {
        (self.claimed(origin)).is_some_and(|it| it.progress.lock().ledger.has_backlog(lane))
    }

    fn bury(&self, rejection: &Rejection) -> Result<(), Closed> {
        if self.is_buried(rejection) {
            return Ok(());
        }
        let (on_its_way, ack) = Letter::new(rejection.offset);
        let partition = self.claimed(rejection.origin);
        if let Some(Partition { buried, .. }) = partition.as_deref() {
            buried.watch(key(rejection), &ack);
        }
        let letter = DeadLetter {
            event: 0,
            id: rejection.id,
            reason: rejection.reason.to_owned(),
            target: true,
            of_grant: false,
        };
        let send = |delivery: Delivery| {
            let sent = self.dead_letters.sink.send(&Shipment {
                origin: rejection.origin,
                upstream: &self.upstream,
                lane: rejection.lane,
                own: Some(rejection.own),
                deliveries: &[delivery],
                events: &[rejection.event],
                offsets: &[rejection.offset],
                fixed_topics: &self.dead_letter_topic,
                ack: &ack,
            });
            match sent.closed {
                Some(closed) if sent.handled == 0 => Err(closed),
                _ => Ok(sent),
            }
        };
        dead_letters::write(self, Some(rejection.own), &letter, rejection.event, send)?;
        ack.done();
        on_its_way.stand_for(rejection.ack);
        if let Some(partition) = partition {
            (partition.books).refused(rejection.lane, rejection.offset, rejection.id);
        }
        self.meters.dead_letters.add(1);
        let rejected = vec![(rejection.own.id, Shipped::rejected_later())];
        self.meters.activity.add_parcels(rejected);
        Ok(())
    }

    fn is_buried(&self, rejection: &Rejection) -> bool {
        (self.claimed(rejection.origin)).is_some_and(|it| it.buried.has(key(rejection)))
    }
}

fn key(rejection: &Rejection) -> Key {
    (rejection.lane, rejection.offset, rejection.id)
}

impl Source {
    fn claimed(&self, origin: &Origin) -> Option<Arc<Partition>> {
        let partition = self.partitions.read().get(&origin.partition).cloned();
        partition.filter(|partition| partition.origin == *origin)
    }
}
