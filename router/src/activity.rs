//! Counts what each rule does, for `top`. The cost follows parcels: an idle rule has no entry.

use std::{
    num::Saturating,
    time::{Duration, Instant},
};

use databus_model::{Activity, LaneId, RouterActivity};
use databus_pipeline::{Output, Parcel, Routes};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::loader::Loaded;

const SHORTEST_WINDOW: Duration = Duration::from_millis(1900);
/// The window grows with the number of busy rules, so that storing their rates stays cheap.
const WINDOW_PER_RULE: Duration = Duration::from_micros(200);

/// One source's counts since they were last taken.
#[derive(Default)]
pub struct Counters(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    read: usize,
    unmatched: usize,
    lanes: HashMap<LaneId, Shipped>,
}

/// Small, since each of 100,000 rules may have an entry.
type Count = Saturating<u32>;

/// What came of a lane's parcels.
#[derive(Default)]
pub struct Shipped {
    /// Matched events. For a rule without steps, each counts once for each of the lane's targets.
    matched: Count,
    delivered: Count,
    dropped: Count,
    rejected: Count,
    step_seconds: f32,
}

/// Turns the counts into rates, a window at a time.
pub struct Window {
    start: Instant,
    length: Duration,
}

impl Counters {
    pub fn add_batch(&self, events: usize, output: &Output) {
        let mut counts = self.0.lock();
        counts.read += events;
        counts.unmatched += output.unmatched;
    }

    pub fn add_parcels(&self, parcels: Vec<(LaneId, Shipped)>) {
        let lanes = &mut self.0.lock().lanes;
        for (lane, shipped) in parcels {
            let sum = lanes.entry(lane).or_default();
            sum.matched += shipped.matched;
            sum.delivered += shipped.delivered;
            sum.dropped += shipped.dropped;
            sum.rejected += shipped.rejected;
            sum.step_seconds += shipped.step_seconds;
        }
    }

    fn take(&self, routes: &Routes, window: Duration) -> Activity {
        let counts = std::mem::take(&mut *self.0.lock());
        let rate = |count: usize| count as f32 / window.as_secs_f32();
        let rate_of = |count: Count| rate(count.0 as usize);
        let undecodable = counts.lanes.get(&LaneId::UNDECODABLE);
        let mut activity = Activity {
            read: rate(counts.read),
            unmatched: rate(counts.unmatched),
            undecodable: undecodable.map_or(0.0, |shipped| rate_of(shipped.rejected)),
            ..Activity::default()
        };
        for (id, shipped) in counts.lanes {
            let Some(lane) = routes.lane(id) else {
                continue;
            };
            let rule = format!("{}/{}", lane.team, lane.rule);
            let rates = activity.rules.entry(rule).or_default();
            // Each of a rule's lanes sees the same matches and drops.
            rates.matched = rates
                .matched
                .max(rate(shipped.matched.0 as usize / lane.copies));
            rates.dropped = rates.dropped.max(rate_of(shipped.dropped));
            rates.delivered += rate_of(shipped.delivered);
            rates.rejected += rate_of(shipped.rejected);
            rates.step_seconds += shipped.step_seconds / window.as_secs_f32();
        }
        activity
    }
}

impl Shipped {
    /// A delivery that its sink had taken, and then gave up.
    pub fn rejected_later() -> Self {
        Self {
            rejected: Saturating(1),
            ..Self::default()
        }
    }

    /// Of the parcel's `deliveries` and dead letters, `sent` and `buried` went out. The events of
    /// the others will come again, and count then.
    pub fn new(parcel: &Parcel, deliveries: usize, sent: usize, buried: usize) -> Self {
        let of_grant = parcel.dead.iter().filter(|letter| letter.of_grant).count();
        let rejected = buried.saturating_sub(of_grant);
        let (made, done) = (deliveries + parcel.dead.len() - of_grant, sent + rejected);
        let share = |count: u32| match done < made {
            true => count as usize * done / made,
            false => count as usize,
        };
        let count = |count: usize| Saturating(count as u32);
        Self {
            matched: count(match parcel.stepped {
                0 => done,
                stepped => share(stepped),
            }),
            delivered: count(sent),
            dropped: count(share(parcel.drops.len() as u32)),
            rejected: count(rejected),
            step_seconds: parcel.step_time.as_secs_f32(),
        }
    }
}

impl Window {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            length: SHORTEST_WINDOW,
        }
    }

    /// The rates of the window, once it is over.
    pub fn close(&mut self, loaded: &Loaded) -> Option<RouterActivity> {
        let passed = Some(self.start.elapsed()).filter(|passed| *passed >= self.length)?;
        self.start += passed;
        let sources = loaded.sources.iter().map(|source| {
            let activity = (source.meters.activity).take(&source.plan.load().routes, passed);
            (source.definition.name.clone(), activity)
        });
        let sources: RouterActivity = sources.collect();
        let busy: usize = sources.values().map(|it| it.rules.len()).sum();
        self.length = SHORTEST_WINDOW.max(WINDOW_PER_RULE * busy as u32);
        Some(sources)
    }
}
