//! Runs a grant's steps on one event, to learn what the team gets to see of it.

use databus_model::{Event, OnReject};
use databus_plugin_host::{Emitted, Input, Verdict};

use super::Stepper;
use crate::{
    clock,
    id::Lineage,
    journey::{MAX_GROWTH, MAX_TIME, Mishap},
    rule::{Chain, MAX_STEPS},
};

#[derive(Default)]
pub(super) struct Sight {
    /// Each as it differs from the source event.
    pub events: Vec<(Emitted, Lineage)>,
    /// Why a step kept some of it back. Only for the operator, as it may quote the source event.
    pub rejection: Option<String>,
}

impl Stepper {
    /// The steps' logs go to the operator alone.
    pub(super) fn look(&mut self, chain: &Chain, source: &Event) -> Result<Sight, Mishap> {
        let logged = self.instances.logs.len();
        let sight = self.run_grant(chain, source);
        for line in self.instances.logs.drain(logged..) {
            tracing::debug!(team = %line.team, plugin = line.plugin, "grant: {}", line.message);
        }
        sight
    }

    fn run_grant(&mut self, chain: &Chain, source: &Event) -> Result<Sight, Mishap> {
        let (began, mut sight, mut bytes) = (clock::now(), Sight::default(), 0);
        sight.events.push(Default::default());
        for (place, step) in chain.steps.iter().enumerate() {
            let named = |text: &dyn std::fmt::Display| chain.about_step(place, text);
            for (number, (seen, lineage)) in
                std::mem::take(&mut sight.events).into_iter().enumerate()
            {
                if number > 0 && (bytes > MAX_GROWTH || began.elapsed() > MAX_TIME) {
                    return Err(Mishap::Fault(named(&Mishap::too_much())));
                }
                let event = seen.apply(source);
                let scanner = &mut self.grant_scanner;
                let value = event.value.filter(|_| !step.plugin.fields.is_empty());
                let fields = step.fields(value.and_then(|value| scanner.scan(value).ok()));
                let input = Input {
                    event: &event,
                    fields: &fields,
                };
                let verdict = self.instances.call(chain, step, &input, began);
                drop(fields);
                match verdict.map_err(|failure| Mishap::of(failure, named))? {
                    Verdict::Keep => sight.events.push((seen, lineage)),
                    Verdict::Reject(reason) if step.on_reject == OnReject::DeadLetter => {
                        sight.rejection = Some(format!("rejected by {}", named(&reason)));
                    }
                    Verdict::Drop | Verdict::Reject(_) => {}
                    Verdict::Emit(outputs) => {
                        for (number, output) in outputs.into_iter().enumerate() {
                            let output = on_top_of(output, &seen);
                            bytes += output.size(source);
                            let lineage = lineage.child(MAX_STEPS + place, number);
                            sight.events.push((output, lineage));
                        }
                    }
                }
            }
        }
        Ok(sight)
    }
}

/// Variables are not passed on: the team's templates must not read what the steps saw.
fn on_top_of(later: Emitted, earlier: &Emitted) -> Emitted {
    Emitted {
        key: later.key.or_else(|| earlier.key.clone()),
        value: later.value.or_else(|| earlier.value.clone()),
        headers: later.headers.or_else(|| earlier.headers.clone()),
        variables: Vec::new(),
    }
}
