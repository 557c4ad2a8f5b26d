//! Accounts for every matched event once, however often it is sent.
//!
//! A parcel is entered when its lane is first given it, and settled when a checkpoint passes it.
//! What a lane is given again is in its entries already. The cost follows parcels, not events.

mod series;

use std::collections::VecDeque;

use databus_lanes::{Checkpoint, Ledger};
use databus_model::LaneId;
use databus_pipeline::{DeliveryId, Lane, Output, Parcel};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

pub use self::series::{Counts, Series};
use self::series::{Fates, Row, Rows};
use crate::{
    shipping::{Shipping, stand_in},
    source::Source,
};

/// One partition's pending events. Locked after its progress, and before the source's series.
#[derive(Default)]
pub struct Books(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    /// The live reader's, in order. Nearly all settle from here, without being sorted by lane.
    recent: Vec<Entry>,
    /// How many of those the last checkpoint left.
    aged: usize,
    /// Of the lanes that are slow to settle, or behind.
    accounts: HashMap<LaneId, Account>,
}

#[derive(Default)]
struct Account {
    /// In order, and never empty.
    entries: VecDeque<Entry>,
    /// With their offsets. A resend is refused again.
    refused: HashSet<(i64, DeliveryId)>,
}

/// One lane's events, from the entry before it up to `end`.
#[derive(Clone, Copy)]
struct Entry {
    lane: LaneId,
    row: Row,
    end: i64,
    fates: Fates,
}

impl Books {
    /// Call it before any of the output is shipped. `lanes` are those of its parcels.
    pub fn enter(
        &self,
        shipping: &Shipping,
        ledger: &Ledger,
        output: &Output,
        lanes: &[Option<&Lane>],
    ) {
        let Shipping { pass, replay, .. } = *shipping;
        let (mut pages, mut rows) = (self.0.lock(), shipping.source.meters.series.lock());
        if !pass.is_live() {
            pages.sort(usize::MAX);
        }
        let ranges = replay.iter().flat_map(|replay| &replay.ranges);
        let mut ranges = ranges.filter(|range| range.partition == *shipping.partition.id());
        let last = ranges.next().map_or(i64::MAX, |range| range.end);
        for (parcel, &own) in output.parcels().iter().zip(lanes) {
            let row = rows.find(own);
            let counts = rows.counts(row).expect("it was just found");
            counts.step_time += parcel.step_time;
            let lane = stand_in(replay, parcel.lane).filter(|&lane| ledger.follows(pass, lane));
            let Some(lane) = lane else { continue };
            let stop = parcel.stop.as_ref();
            let end = stop.map_or(pass.offsets.end, |stop| shipping.offsets[stop.event]);
            let fates = unseen(shipping, output, parcel, pages.seen(lane)..end);
            if fates.total() == 0 {
                continue;
            }
            counts.matched += fates.total();
            let entry = Entry {
                lane,
                row,
                end: end.min(last),
                fates,
            };
            match pass.is_live() {
                true => pages.recent.push(entry),
                false => pages.accounts.entry(lane).or_default().add(entry),
            }
        }
    }

    /// What was entered as a delivery has become a dead letter.
    pub fn refused(&self, lane: LaneId, offset: i64, id: DeliveryId) {
        let mut pages = self.0.lock();
        pages.sort(usize::MAX);
        let Some(Account { entries, refused }) = pages.accounts.get_mut(&lane) else {
            return;
        };
        let place = entries.partition_point(|entry| entry.end <= offset);
        if let Some(Entry { fates, .. }) = entries.get_mut(place)
            && fates.delivered > 0
            && refused.insert((offset, id))
        {
            fates.delivered -= 1;
            fates.dead_lettered += 1;
        }
    }

    pub fn settle(&self, source: &Source, checkpoint: &Checkpoint) {
        let (mut pages, mut rows) = (self.0.lock(), source.meters.series.lock());
        let (apart, plan) = (HashMap::from_iter(checkpoint.lanes()), source.plan.load());
        let offset = |lane| apart.get(&lane).copied().unwrap_or(checkpoint.live);
        let (aged, mut place, mut left) = (pages.aged, 0, 0);
        pages.recent.retain(|entry| {
            let is_pending = entry.end > offset(entry.lane);
            match is_pending {
                true => left += usize::from(place < aged),
                false => rows.settle(entry.row, entry.fates),
            }
            place += 1;
            is_pending
        });
        pages.sort(left);
        pages.aged = pages.recent.len();
        let room = 4 * pages.accounts.len();
        pages.accounts.shrink_to(room);
        pages.accounts.retain(|&lane, account| {
            if !plan.has(lane) {
                account.release(&mut rows);
            }
            let offset = offset(lane);
            while let Some(entry) = account.entries.pop_front_if(|entry| entry.end <= offset) {
                rows.settle(entry.row, entry.fates);
            }
            account.refused.retain(|&(refused, _)| refused >= offset);
            !account.entries.is_empty()
        });
    }

    /// Gives up the pending events of the chosen lanes. Those that come again are entered anew.
    pub fn release(&self, source: &Source, chosen: impl Fn(LaneId) -> bool) {
        let (mut pages, mut rows) = (self.0.lock(), source.meters.series.lock());
        pages.sort(usize::MAX);
        for (_, mut account) in pages.accounts.extract_if(|&lane, _| chosen(lane)) {
            account.release(&mut rows);
        }
    }
}

impl Pages {
    /// Moves the oldest of the recent entries into their lanes' accounts.
    fn sort(&mut self, count: usize) {
        let count = count.min(self.recent.len());
        for entry in self.recent.drain(..count) {
            self.accounts.entry(entry.lane).or_default().add(entry);
        }
        self.aged = self.aged.saturating_sub(count);
    }

    /// The offset below which the lane's pending events are entered.
    fn seen(&self, lane: LaneId) -> i64 {
        let last = self.accounts.get(&lane).and_then(|it| it.entries.back());
        last.map_or(i64::MIN, |entry| entry.end)
    }
}

impl Account {
    /// A file stays open for minutes, so past this many entries the last one grows.
    const MAX_ENTRIES: usize = 256;

    fn add(&mut self, entry: Entry) {
        let is_full = self.entries.len() >= Self::MAX_ENTRIES;
        match self.entries.back_mut() {
            Some(last) if is_full && last.row == entry.row => {
                last.end = entry.end;
                last.fates.add(entry.fates);
            }
            _ => self.entries.push_back(entry),
        }
    }

    fn release(&mut self, rows: &mut Rows) {
        for entry in self.entries.drain(..) {
            if let Some(counts) = rows.counts(entry.row) {
                counts.released += entry.fates.total();
            }
        }
    }
}

/// What the parcel holds of the offsets in `new`.
fn unseen(
    shipping: &Shipping,
    output: &Output,
    parcel: &Parcel,
    new: std::ops::Range<i64>,
) -> Fates {
    let is_whole = new.start <= shipping.pass.offsets.start && parcel.stop.is_none();
    let is_new = |event: usize| new.contains(&shipping.offsets[event]);
    let deliveries = output.deliveries(parcel, shipping.events);
    // A letter of the team's grant is the source's: the lane only carries it.
    let letters = parcel.dead.iter().filter(|letter| !letter.of_grant);
    let (delivered, dropped) = match is_whole {
        true => (deliveries.len(), parcel.drops.len()),
        false => (
            deliveries.filter(|delivery| is_new(delivery.event)).count(),
            parcel.drops.iter().filter(|&&event| is_new(event)).count(),
        ),
    };
    Fates {
        delivered: delivered as u64,
        dropped: dropped as u64,
        dead_lettered: letters.filter(|letter| is_new(letter.event)).count() as u64,
    }
}
