//! The order in which parcels are shipped: by the topic of each one's first delivery. A topic's
//! records then lie together in memory, where the client reads and frees them faster.

use std::hash::BuildHasher;

use databus_model::Event;
use databus_rules::prefetch;
use foldhash::fast::FixedState;

use super::{Output, Parcel, Record};
use crate::Lane;

/// A parcel, with what shipping reads of it first.
pub struct Slip<'a, 'l> {
    pub parcel: &'a Parcel,
    pub lane: Option<&'l Lane>,
    first: Option<&'a Record>,
}

impl Output {
    /// Takes some of its parcels, each with its lane.
    pub fn by_topic<'a, 'l>(
        &'a self,
        parcels: impl Iterator<Item = (&'a Parcel, Option<&'l Lane>)>,
    ) -> Vec<Slip<'a, 'l>> {
        let slip = |(parcel, lane): (&'a Parcel, _)| {
            let first = self.order[parcel.deliveries.clone()].first();
            Slip {
                parcel,
                lane,
                first: first.map(|&(_, place)| &self.store.records[place]),
            }
        };
        let mut slips = Vec::from_iter(parcels.map(slip));
        slips.sort_by_cached_key(|slip| {
            let topic = (slip.first).map(|it| &self.store.text.as_bytes()[it.topic.clone()]);
            FixedState::default().hash_one(topic) as u32
        });
        slips
    }

    /// Loads what shipping will read for these. It lies all over the batch.
    pub fn prefetch(&self, slips: &[Slip], events: &[Event]) {
        for slip in slips {
            prefetch(slip.parcel);
            slip.lane.into_iter().for_each(prefetch);
            slip.first.into_iter().for_each(prefetch);
        }
        for record in slips.iter().filter_map(|slip| slip.first) {
            let Event { key, value, .. } = events[record.event];
            prefetch(&self.store.text.as_bytes()[record.topic.clone()]);
            [key, value].into_iter().flatten().for_each(prefetch);
        }
    }
}
