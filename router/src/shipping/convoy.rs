//! Sends the small parcels of a live pass that go to one topic as one shipment.
//!
//! Among many rules most parcels hold one event, and accounting for each would cost more than
//! sending it. A convoy goes whole or not at all. At any obstacle its parcels go alone, so waits,
//! refusals and stops are dealt with only there.

use std::sync::Arc;

use databus_model::LaneId;
use databus_pipeline::{Lane, Output, Parcel};
use foldhash::HashMap;

use super::{Admitted, Shipping, Tally, size};
use crate::activity::Shipped;

/// A larger parcel is worth its own accounting.
const SMALL: usize = 8;
/// Bounds the memory that one shipment takes, and the share of a topic's budget.
const MOST_LANES: usize = 512;

/// A lane, and the place of its parcel in the output.
type Member = (LaneId, usize);

impl<'a> Shipping<'a> {
    /// Returns whether each parcel was sent. `lanes` are those of the parcels.
    pub(super) fn ship_convoys(
        &self,
        output: &Output,
        lanes: &[Option<&'a Lane>],
        tally: &mut Tally<'a>,
    ) -> Vec<bool> {
        let mut sent = vec![false; lanes.len()];
        if !self.pass.is_live() {
            return sent;
        }
        let mut by_course = HashMap::<_, (&Lane, Vec<Member>)>::default();
        for (place, (parcel, lane)) in output.parcels().iter().zip(lanes).enumerate() {
            if let Some(lane) = lane.filter(|lane| lane.has_one_topic() && is_plain(parcel)) {
                let same = by_course.entry(Arc::as_ptr(&lane.course));
                let (_, members) = same.or_insert((lane, Vec::new()));
                members.push((lane.id, place));
            }
        }
        for (leader, members) in by_course.into_values() {
            for chunk in members.chunks(MOST_LANES).filter(|it| it.len() > 1) {
                let convoy = self.ship_convoy(output, leader, chunk.to_vec(), tally);
                for (lane, place) in convoy.into_iter().flatten() {
                    let parcel = &output.parcels()[place];
                    let shipped = Shipped::new(parcel, parcel.count(), parcel.count(), 0);
                    self.source.meters.dropped.add(parcel.drops.len());
                    tally.shipped.push((lane, shipped));
                    sent[place] = true;
                }
            }
        }
        sent
    }

    /// Gives the members that went. `leader` is any lane on their course.
    fn ship_convoy(
        &self,
        output: &Output,
        leader: &'a Lane,
        mut members: Vec<Member>,
        tally: &mut Tally<'a>,
    ) -> Option<Vec<Member>> {
        let outlet = self.plan.outlet(leader)?;
        if !outlet.sink.takes_convoys() {
            return None;
        }
        let mut progress = self.partition.progress.lock();
        let ack = (progress.ledger).admit_convoy(self.pass, &mut members, outlet.route)?;
        drop(progress);

        let parcels = members.iter().map(|&(_, place)| &output.parcels()[place]);
        let deliveries = output.merged(parcels, self.events);
        let (bytes, began) = (size(&deliveries), tally.began);
        let purse = tally.purse(leader, self.ration);
        let admitted = Admitted {
            id: leader.id,
            lane: Some(leader),
            ack,
        };
        let shipment = self.shipment(&admitted, &deliveries, &leader.fixed_topics);
        let is_sent =
            (purse.spent + bytes) as f64 <= purse.allowed && outlet.sink.send_convoy(&shipment);
        if is_sent {
            purse.spent += bytes;
            tally.sent += deliveries.len();
            self.time(outlet, &admitted, &deliveries, began);
        }
        admitted.ack.done();
        is_sent.then_some(members)
    }
}

/// Whether it is a few deliveries, and nothing that needs its lane's attention.
fn is_plain(parcel: &Parcel) -> bool {
    (1..=SMALL).contains(&parcel.count()) && parcel.dead.is_empty() && parcel.stop.is_none()
}
