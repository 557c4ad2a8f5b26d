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
    /// `lanes` are those of [`Output::parcels`].
    pub fn by_topic<'l>(&self, lanes: &[Option<&'l Lane>]) -> Vec<Slip<'_, 'l>> {
        let first_of = |parcel: &Parcel| {
            let &(_, place) = self.order[parcel.deliveries.clone()].first()?;
            Some(&self.store.records[place])
        };
        let firsts = Vec::from_iter(self.parcels.iter().map(first_of));
        let key = |(place, first): (usize, &Option<&Record>)| {
            let topic = first.map(|it| &self.store.text.as_bytes()[it.topic.clone()]);
            FixedState::default().hash_one(topic) << 32 | place as u64
        };
        let mut keys = Vec::from_iter(firsts.iter().enumerate().map(key));
        keys.sort_unstable();
        let slip = |place: usize| Slip {
            parcel: &self.parcels[place],
            lane: lanes[place],
            first: firsts[place],
        };
        Vec::from_iter(keys.into_iter().map(|key| slip(key as u32 as usize)))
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
