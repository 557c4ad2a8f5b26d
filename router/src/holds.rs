//! Why each lane last stopped, which is the gate to look at before it is read for again.

use std::time::{Duration, Instant};

use databus_lanes::Route;
use databus_metrics::STOPS;
use databus_model::{LaneId, LaneState};
use databus_pipeline::{
    Cause::{OverBudget, PluginFailing, TeamOverBudget},
    Stopped,
};
use databus_sink::Closed;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{outlet::Outlet, plan::Plan, quota::Usage, source::Source};

/// How long a lane that ran out of time is kept apart from the others.
const SLOW_FOR: Duration = Duration::from_secs(10);
/// A failing plugin is still shown as such while it is being tried again.
const PROBE_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Holds(Mutex<HashMap<LaneId, Hold>>);

#[derive(Clone)]
struct Hold {
    cause: Cause,
    since: Instant,
    /// The rule's version. An edit ends the hold.
    version: u64,
}

#[derive(Clone)]
pub enum Cause {
    Pipeline(databus_pipeline::Cause),
    Destination(Closed),
    DeadLetters(Closed),
    OverQuota(Usage),
    /// Trying again will not help.
    Hopeless(&'static str),
    /// The source could not be read, or an earlier parcel is not settled yet.
    Unready {
        reason: String,
        retry_at: Instant,
    },
}

/// A lane's gates, as they are now.
#[derive(Clone)]
pub struct Gate {
    pub state: LaneState,
    pub reason: Option<String>,
    /// Whether the reason has a plugin's words.
    pub by_plugin: bool,
    pub open: bool,
    pub slow: Option<Slow>,
}

/// What makes a lane hold back any other that shares a turn with it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slow {
    /// By the rule's version.
    Plugins(u64),
    Sink(Route),
    /// By the version of the team's quotas.
    Team(u64, Usage),
}

impl Slow {
    pub fn is_computing(self) -> bool {
        matches!(self, Self::Plugins(_) | Self::Team(_, Usage::PluginTime))
    }
}

impl Cause {
    fn label(&self) -> &'static str {
        match self {
            Self::Destination(Closed { busy: true, .. }) => "busy",
            Self::Destination(_) => "failing",
            Self::DeadLetters(_) => "dead_letters",
            Self::Pipeline(PluginFailing { .. }) => "failing_plugin",
            Self::Pipeline(OverBudget) => "slow_plugin",
            Self::Pipeline(TeamOverBudget) | Self::OverQuota(_) => "quota",
            Self::Hopeless(_) | Self::Unready { .. } => "unready",
        }
    }
}

impl Holds {
    pub fn put(&self, plan: &Plan, lane: LaneId, cause: Cause) {
        let destination = plan.lane(lane).map_or("", |lane| &lane.destination);
        STOPS.of([destination, cause.label()]).increment(1);
        let hold = Hold {
            cause,
            since: Instant::now(),
            version: version(plan, lane),
        };
        self.0.lock().insert(lane, hold);
    }

    pub fn retain(&self, is_behind: impl Fn(LaneId) -> bool) {
        self.0
            .lock()
            .retain(|&lane, hold| is_behind(lane) || hold.since.elapsed() < SLOW_FOR);
    }
}

/// The gates of a source's lanes under one plan.
pub struct Gates<'a> {
    source: &'a Source,
    plan: &'a Plan,
    stopped: HashMap<LaneId, &'a Stopped>,
}

impl<'a> Gates<'a> {
    pub fn new(source: &'a Source, plan: &'a Plan) -> Self {
        Self {
            source,
            plan,
            stopped: plan.routes.stopped().collect(),
        }
    }

    pub fn of(&self, lane: LaneId) -> Gate {
        let own = self.plan.lane(lane).map_or(lane, |own| own.id);
        match self.stopped.get(&own) {
            Some(Stopped::Paused) => return Gate::shut(LaneState::Paused, None),
            Some(Stopped::Loading) => return Gate::shut(LaneState::Loading, None),
            Some(Stopped::Broken(why)) => return Gate::shut(LaneState::Broken, Some(why.clone())),
            None if !self.plan.has(lane) => return Gate::shut(LaneState::Loading, None),
            None => {}
        }
        let hold = self.source.holds.0.lock().get(&lane).cloned();
        let hold = hold.filter(|hold| hold.version == version(self.plan, lane));
        hold.map_or(Gate::OPEN, |hold| self.after(lane, hold))
    }

    fn after(&self, lane: LaneId, hold: Hold) -> Gate {
        let (now, recent) = (Instant::now(), hold.since.elapsed() < SLOW_FOR);
        let plugins = Slow::Plugins(hold.version);
        match hold.cause {
            Cause::Pipeline(OverBudget) if recent => Gate::slow(
                plugins,
                "its plugins take longer than the live reader can wait".into(),
            ),
            Cause::Pipeline(PluginFailing { reason, retry_at }) if now < retry_at + PROBE_TIME => {
                Gate {
                    state: LaneState::Held,
                    by_plugin: true,
                    open: now >= retry_at,
                    ..Gate::slow(plugins, reason)
                }
            }
            Cause::Pipeline(TeamOverBudget) => self.of_quota(lane, Usage::PluginTime, recent),
            Cause::OverQuota(usage) => self.of_quota(lane, usage, recent),
            Cause::Hopeless(reason) => Gate::shut(LaneState::Held, Some(reason.into())),
            Cause::Unready { reason, retry_at } if now < retry_at => {
                Gate::shut(LaneState::CatchingUp, Some(reason))
            }
            Cause::Pipeline(_) | Cause::Unready { .. } => Gate::OPEN,
            Cause::Destination(closed) => match self.source.outlet(self.plan, lane) {
                Some(outlet) => Gate::of_sink(outlet, closed, recent),
                None => Gate::OPEN,
            },
            Cause::DeadLetters(closed) => {
                let gate = Gate::of_sink(&self.source.dead_letters, closed, recent);
                Gate {
                    reason: gate
                        .reason
                        .map(|why| format!("cannot write a dead letter: {why}")),
                    ..gate
                }
            }
        }
    }

    fn of_quota(&self, lane: LaneId, usage: Usage, recent: bool) -> Gate {
        let Some(quota) = self.plan.quota(lane) else {
            return Gate::OPEN;
        };
        let open = quota.is_worth_a_turn(usage);
        if open && !recent {
            return Gate::OPEN;
        }
        Gate {
            open,
            ..Gate::slow(Slow::Team(quota.version, usage), quota.describe(usage))
        }
    }
}

impl Gate {
    const OPEN: Self = Self {
        state: LaneState::CatchingUp,
        reason: None,
        by_plugin: false,
        open: true,
        slow: None,
    };

    fn of_sink(outlet: &Outlet, closed: Closed, recent: bool) -> Self {
        let sink = Slow::Sink(outlet.route);
        match outlet.sink.recheck(&closed, Duration::ZERO) {
            Err(now) if now.busy => Self {
                open: false,
                ..Self::slow(sink, now.reason)
            },
            Err(now) => Self::shut(LaneState::Held, Some(now.reason)),
            Ok(()) if closed.busy && recent => Self::slow(sink, closed.reason),
            Ok(()) => Self::OPEN,
        }
    }

    fn slow(slow: Slow, reason: String) -> Self {
        Self {
            reason: Some(reason),
            slow: Some(slow),
            ..Self::OPEN
        }
    }

    fn shut(state: LaneState, reason: Option<String>) -> Self {
        Self {
            state,
            reason,
            open: false,
            ..Self::OPEN
        }
    }
}

fn version(plan: &Plan, lane: LaneId) -> u64 {
    plan.lane(lane).map_or(0, |lane| lane.version)
}
