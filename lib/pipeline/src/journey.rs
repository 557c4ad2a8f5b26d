//! One matched event's way through one rule: its steps, then its targets.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use databus_model::{Event, LaneId, OnReject};
use databus_plugin_host::{Input, Verdict};
use databus_rules::{Facts, Json, Scanner};

use crate::{
    Cause, DeadLetter,
    id::{Lineage, Origin},
    instances::{Failure, Instances},
    output::{Draft, Mark, Part, Record},
    rule::{Chain, Route},
    target::form::Form,
};

/// Steps that each emit many events multiply them. These two bound what one event can become.
pub(crate) const MAX_GROWTH: usize = 128 << 20;
pub(crate) const MAX_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Journey<'a> {
    route: &'a Route,
    /// The rule's lanes that want the event.
    pub lanes: &'a [LaneId],
    source: &'a Event<'a>,
    /// Of the source event in its batch.
    pub index: usize,
    origin: Origin<'a>,
    draft: &'a mut Draft,
    start: Mark,
    variables: Vec<(String, String)>,
}

/// The source event, or one that a step emitted.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    event: &'a Event<'a>,
    /// Its value, if that has been scanned since it last changed.
    json: Option<Json<'a>>,
    lineage: Lineage,
}

/// What the steps need beyond the event.
pub(crate) struct Stepping<'a> {
    pub chain: &'a Chain,
    pub instances: &'a mut Instances,
    pub began: Instant,
    pub interrupt_after: Duration,
}

/// Why the steps came to nothing.
pub(crate) enum Mishap {
    /// A plugin failed on this event.
    Fault(String),
    /// A plugin could not be started.
    NoInstance(String),
    /// Its many outputs take longer than this reader can wait.
    Interrupted,
}

impl Mishap {
    /// `named` puts the step's name before a text.
    pub fn of(failure: Failure, named: impl Fn(&dyn Display) -> String) -> Self {
        match failure {
            Failure::Start(fault) => Self::NoInstance(named(&fault)),
            Failure::Call(fault) => Self::Fault(named(&fault)),
        }
    }

    pub fn too_much() -> String {
        let size = MAX_GROWTH >> 20;
        format!("its outputs for one event take over {size} MiB or {MAX_TIME:?}")
    }
}

impl<'a> Subject<'a> {
    pub fn new(event: &'a Event<'a>, json: Option<Json<'a>>, lineage: Lineage) -> Self {
        Self {
            event,
            json,
            lineage,
        }
    }
}

impl<'a> Journey<'a> {
    pub fn new(
        route: &'a Route,
        lanes: &'a [LaneId],
        source: &'a Event,
        index: usize,
        draft: &'a mut Draft,
    ) -> Self {
        Self {
            route,
            lanes,
            source,
            index,
            origin: Origin::new(source, route.signature),
            start: draft.mark(),
            draft,
            variables: Vec::new(),
        }
    }

    /// Whether the event has gone round a loop. If so, it is now a dead letter.
    pub fn ends_in_loop(&mut self) -> bool {
        let trail = self.origin.check_trail();
        trail.inspect_err(|reason| self.bury(reason)).is_err()
    }

    /// Runs the steps from `place` on, and then the targets. `scanners` has one for each of those
    /// steps, and one more.
    pub fn run_steps(
        &mut self,
        stepping: &mut Stepping,
        place: usize,
        subject: Subject,
        scanners: &mut [Scanner],
    ) -> Result<(), Mishap> {
        let step = stepping.chain.steps.get(place);
        let (scanner, scanners) = scanners.split_at_mut(1);
        let needs_json = || match step {
            Some(step) => !step.plugin.fields.is_empty(),
            None => self
                .route
                .targets
                .iter()
                .any(|(_, target)| target.reads_fields()),
        };
        let json = match (subject.json, subject.event.value) {
            (None, Some(changed)) if needs_json() => match scanner[0].scan(changed) {
                Ok(json) => Some(json),
                Err(invalid) => {
                    self.bury(&format!(
                        "after step {place} the value is not valid JSON: {invalid}"
                    ));
                    return Ok(());
                }
            },
            (json, _) => json,
        };
        let subject = Subject { json, ..subject };
        let Some(step) = step else {
            self.deliver(subject);
            return Ok(());
        };

        let chain = stepping.chain;
        let named = |text: &dyn Display| chain.about_step(place, text);
        let input = Input {
            event: subject.event,
            fields: &step.fields(json),
        };
        let started = stepping.instances.tallies.start();
        let verdict = stepping.instances.call(chain, step, &input, stepping.began);
        if let Some(started) = started {
            (stepping.instances.tallies).add(place, started, verdict.as_ref().ok());
        }
        let verdict = verdict.map_err(|failure| Mishap::of(failure, named))?;
        match verdict {
            Verdict::Keep => self.run_steps(stepping, place + 1, subject, scanners)?,
            Verdict::Reject(reason) if step.on_reject == OnReject::DeadLetter => {
                self.bury(&format!("rejected by {}", named(&reason)));
            }
            Verdict::Drop | Verdict::Reject(_) => {
                self.lanes
                    .iter()
                    .for_each(|&lane| self.draft.count_drop(lane, self.index, place));
            }
            Verdict::Emit(outputs) => {
                let inherited = self.variables.len();
                for (number, mut emitted) in outputs.into_iter().enumerate() {
                    if number > 0
                        && (self.growth() > MAX_GROWTH || stepping.began.elapsed() > MAX_TIME)
                    {
                        return Err(Mishap::Fault(named(&Mishap::too_much())));
                    }
                    if number > 0 && stepping.began.elapsed() > stepping.interrupt_after {
                        return Err(Mishap::Interrupted);
                    }
                    self.variables.append(&mut emitted.variables);
                    let child = Subject {
                        event: &emitted.apply(subject.event),
                        json: json.filter(|_| emitted.value.is_none()),
                        lineage: subject.lineage.child(place, number),
                    };
                    self.run_steps(stepping, place + 1, child, scanners)?;
                    self.variables.truncate(inherited);
                }
            }
        }
        Ok(())
    }

    /// Makes a delivery or a dead letter for each target whose lane wants the event.
    pub fn deliver(
        &mut self,
        Subject {
            event,
            json,
            lineage,
        }: Subject,
    ) {
        let (store, source) = (&mut self.draft.store, self.source);
        let key = store.keep(event.key, source.key);
        let value = store.keep(event.value, source.value);
        let headers = store.keep(Some(event.headers.packed()), Some(source.headers.packed()));
        for &(lane, ref target) in &self.route.targets {
            if !self.lanes.contains(&lane) {
                continue;
            }
            let mut parts = (value.clone(), headers.clone());
            if target.form != Form::Plain {
                match (target.form).parts(event, json.is_some(), parts, &mut self.draft.store) {
                    Some(formed) => parts = formed,
                    None => continue,
                }
            }
            let id = self.origin.id(target.signature, lineage);
            let facts = Facts {
                value: json,
                time: None,
                timestamp: source.timestamp,
                topic: &source.partition.topic,
                partition: source.partition.number,
                offset: source.offset,
                id: id.0,
                variables: &self.variables,
            };
            match target.render(facts, &mut self.draft.store.text) {
                Ok(rendered) => self.draft.store.records.push(Record {
                    lane,
                    event: self.index,
                    id,
                    topic: rendered.topic,
                    file: rendered.file,
                    key: rendered.key.map_or(key.clone(), Part::Text),
                    value: rendered.value.map_or(parts.0, Part::Text),
                    headers: parts.1,
                }),
                Err(mut reason) => {
                    if let Some(chain) = &self.route.chain {
                        reason = chain.conceal(&reason).into_owned();
                    }
                    let letter = DeadLetter {
                        event: self.index,
                        id: self.origin.id(target.signature, Lineage::default()),
                        reason,
                        target: true,
                        of_grant: false,
                    };
                    self.draft.bury(lane, letter, self.start);
                }
            }
        }
    }

    /// Gives every lane the same dead letter, for the rule as a whole.
    pub fn bury(&mut self, reason: &str) {
        for &lane in self.lanes {
            let letter = DeadLetter {
                event: self.index,
                id: self.origin.id(self.route.signature, Lineage::default()),
                reason: reason.to_owned(),
                target: false,
                of_grant: false,
            };
            self.draft.bury(lane, letter, self.start);
        }
    }

    pub fn stop(&mut self, cause: &Cause) {
        for &lane in self.lanes {
            self.draft.stop(lane, self.index, cause);
        }
    }

    /// Takes back all that the event has come to so far.
    pub fn undo(&mut self) {
        self.draft.undo(self.start);
    }

    /// The bytes of output that the event has come to so far.
    pub fn growth(&self) -> usize {
        self.draft.growth_since(self.start)
    }
}
