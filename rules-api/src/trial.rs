//! Tries rules on events, in the router's own pipeline, and delivers nothing.

pub mod admission;
mod decoding;
mod draft;
pub(crate) mod explain;
mod given;
pub(crate) mod latest;
mod lens;
mod message;
pub(crate) mod preview;
mod reader;
mod record;
mod sample;
pub(crate) mod schema;
pub(crate) mod suite;
pub(crate) mod tap;

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use axum::http::StatusCode;
use databus_model::{Event, Key, LaneId, Name, PlaceKind, PluginLog, Target};
use databus_pipeline::{Cause, Delivery, Lane, Parcel, Routes, Secrets, Worker};
use databus_sink::formats::{Formats, OpenFormat};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::record::Record;
pub use self::{
    explain::{Clause, Explanation, Question},
    given::Meta,
    message::{Effect, Message, Origin},
    preview::{Example, Preview},
    schema::Schema,
    suite::{Case, Suite, SuiteReport, run_tests},
    tap::Tap,
};
use crate::Problem;

/// How long one request may run events through plugins. The event under way is finished.
const RUN_TIME: Duration = Duration::from_secs(20);
/// What is kept of one event's deliveries. The rest are only counted and compared.
const KEPT_OUTPUTS: usize = 1000;
const KEPT_BYTES: usize = 16 << 20;

/// One rule, ready to run. Every call blocks.
pub struct Trial {
    routes: Arc<Routes>,
    lanes: HashSet<LaneId>,
    worker: Worker,
    formats: Formats,
    /// Those that its steps could write into an event.
    secrets: Secrets,
}

/// What a rule made of an event, as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "EventOutcome")]
pub enum Outcome {
    /// To at least one target.
    Delivered,
    /// A dead letter of the rule.
    Rejected,
    /// On purpose, by a step.
    Dropped,
    #[default]
    Unmatched,
    /// Not in the source's format, so the rule never got it.
    Undecodable,
}

#[derive(Default)]
struct Fate {
    outcome: Outcome,
    outputs: Vec<Sent>,
    deliveries: usize,
    bytes: usize,
    /// Of all deliveries.
    digest: DefaultHasher,
    /// Of its dead letters.
    reasons: Vec<String>,
    /// Counted from zero.
    dropped_by: Option<usize>,
    logs: Vec<PluginLog>,
}

struct Sent {
    destination: Name,
    /// Or whatever else `kind` says.
    topic: String,
    kind: PlaceKind,
    record: Record,
}

impl Trial {
    /// `routes` may hold other rules too.
    pub fn new(routes: Arc<Routes>, rule: &Key, open_format: OpenFormat) -> Self {
        let own = routes.lanes();
        let own =
            own.filter(|lane| Some(&lane.team) == rule.team.as_ref() && lane.rule == rule.name);
        Self {
            formats: Formats::new(open_format),
            lanes: own.map(|lane| lane.id).collect(),
            routes,
            worker: Worker::offline().taking_json(),
            secrets: Secrets::default(),
        }
    }

    fn run(&mut self, record: &Record) -> Result<Fate, Problem> {
        let events = [record.event()];
        let wants = |lane, _| lane == LaneId::UNDECODABLE || self.lanes.contains(&lane);
        let mut seen = events;
        if record.flaw.is_some() {
            seen[0].value = Some(b"");
        }
        let output = self.worker.run(&self.routes, &seen, wants, Duration::MAX);
        let mut fate = Fate {
            logs: self.worker.take_logs(),
            ..Fate::default()
        };
        let mut parcels: Vec<_> = output.parcels().iter().collect();
        // Two versions of a rule may number their lanes differently.
        let lane_of = |parcel: &Parcel| self.routes.lane(parcel.lane);
        parcels.sort_by_key(|parcel| lane_of(parcel).map(|lane| &lane.destination));
        let mut flaw = None;
        for parcel in parcels {
            let Some(lane) = lane_of(parcel) else {
                flaw = parcel.dead.first().map(|letter| letter.reason.clone());
                continue;
            };
            fate.add_failures(parcel)?;
            for delivery in output.deliveries(parcel, &events) {
                match self.formats.refusal(lane, &delivery, &events[0]) {
                    None => fate.add_delivery(lane, &delivery, &events[0]),
                    Some(reason) => fate.add_reason(&self.secrets.conceal(&reason)),
                }
            }
        }
        fate.outcome = match flaw {
            _ if fate.deliveries > 0 => Outcome::Delivered,
            _ if !fate.reasons.is_empty() => Outcome::Rejected,
            _ if fate.dropped_by.is_some() => Outcome::Dropped,
            Some(flaw) => {
                fate.reasons.push(record.flaw.clone().unwrap_or(flaw));
                Outcome::Undecodable
            }
            None => Outcome::Unmatched,
        };
        Ok(fate)
    }
}

impl Outcome {
    fn is_match(self) -> bool {
        !matches!(self, Self::Unmatched | Self::Undecodable)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Delivered => "delivered",
            Self::Rejected => "rejected",
            Self::Dropped => "dropped",
            Self::Unmatched => "unmatched",
            Self::Undecodable => "undecodable",
        }
    }
}

impl Fate {
    fn add_failures(&mut self, parcel: &Parcel) -> Result<(), Problem> {
        if let Some(Cause::PluginFailing { reason, .. }) =
            parcel.stop.as_ref().map(|stop| &stop.cause)
        {
            let detail = format!("cannot start {reason}");
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        }
        for letter in parcel.dead.iter().filter(|letter| !letter.of_grant) {
            self.add_reason(&letter.reason);
        }
        self.dropped_by = self.dropped_by.or(parcel.dropped_by);
        Ok(())
    }

    fn add_reason(&mut self, reason: &str) {
        if self.reasons.len() < KEPT_OUTPUTS && !self.reasons.iter().any(|known| known == reason) {
            self.reasons.push(reason.to_owned());
        }
    }

    fn add_delivery(&mut self, lane: &Lane, delivery: &Delivery, source: &Event) {
        let Delivery {
            topic,
            key,
            value,
            headers,
            ..
        } = *delivery;
        let destination = &lane.destination;
        let target = lane.target_of(delivery);
        let layout = target.map(|it| format!("{:?}", (&it.format, &it.columns)));
        (destination, topic, key, value, headers.packed(), layout).hash(&mut self.digest);
        if self.deliveries < KEPT_OUTPUTS && self.bytes < KEPT_BYTES {
            let event = Event {
                key,
                value,
                headers,
                ..*source
            };
            self.outputs.push(Sent {
                destination: destination.clone(),
                topic: topic.to_owned(),
                kind: target.map_or(PlaceKind::Topic, Target::kind),
                record: Record::of(&event),
            });
        }
        self.deliveries += 1;
        self.bytes += delivery.size();
    }

    fn is_like(&self, other: &Self) -> bool {
        let essence = |fate: &Self| (fate.outcome, fate.digest.finish(), fate.reasons.len());
        essence(self) == essence(other)
    }
}
