//! What `databus plugin test` prints.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use databus_model::Event;
use databus_plugin_host::{Emitted, Fault, LogLine, Verdict};
use serde::Serialize;

use crate::client::output::{count, one_line};

#[derive(Serialize)]
pub struct Report {
    events: Vec<Judged>,
    #[serde(flatten)]
    summary: Summary,
    median_ns: u64,
    slowest_ns: u64,
}

#[derive(Default, Serialize)]
pub struct Summary {
    verdicts: BTreeMap<&'static str, u64>,
    counters: BTreeMap<Arc<str>, u64>,
    #[serde(skip)]
    times_ns: Vec<u64>,
}

/// One event, and what the plugin made of it.
#[derive(Serialize)]
pub struct Judged {
    line: i64,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<String>,
    ns: u64,
}

#[derive(Serialize)]
pub struct Outcome {
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<Shown>,
}

/// An emitted event. Its value stays text, so that every digit shows as it is.
#[derive(Serialize)]
struct Shown {
    value: Option<String>,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Default, PartialEq, Serialize)]
struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, Option<String>)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    variables: BTreeMap<String, String>,
}

const FAULT: &str = "fault";
const UNDECODABLE: &str = "undecodable";

impl Outcome {
    pub fn of(verdict: Result<Verdict, Fault>, event: &Event) -> Self {
        let (verdict, reason, outputs) = match verdict {
            Ok(Verdict::Keep) => ("keep", None, Vec::new()),
            Ok(Verdict::Drop) => ("drop", None, Vec::new()),
            Ok(Verdict::Reject(reason)) => ("reject", Some(reason), Vec::new()),
            Ok(Verdict::Emit(outputs)) => ("emit", None, outputs),
            Err(fault) => (FAULT, Some(fault.to_string()), Vec::new()),
        };
        let outputs = outputs.iter().map(|output| Shown::new(output, event));
        Self {
            verdict,
            reason,
            outputs: outputs.collect(),
        }
    }

    /// A router would not show the plugin this event.
    pub fn undecodable(flaw: impl fmt::Display) -> Self {
        Self {
            verdict: UNDECODABLE,
            reason: Some(format!("the line is not JSON: {flaw}")),
            outputs: Vec::new(),
        }
    }
}

impl Shown {
    fn new(emitted: &Emitted, incoming: &Event) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let event = emitted.apply(incoming);
        let headers = event.headers.iter();
        let extras = Extras {
            key: event.key.map(text),
            headers: headers
                .map(|(name, value)| (text(name), value.map(text)))
                .collect(),
            variables: emitted.variables.iter().cloned().collect(),
        };
        let value = event.value.map(text);
        Self { value, extras }
    }
}

impl Judged {
    pub fn new(line: i64, outcome: Outcome, time: Duration, logs: Vec<LogLine>) -> Self {
        let logs = logs
            .iter()
            .map(|log| format!("{}: {}", log.level, log.message));
        Self {
            line,
            outcome,
            logs: logs.collect(),
            ns: time.as_nanos() as u64,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.outcome.verdict == FAULT
    }
}

impl Summary {
    pub fn add(&mut self, judged: &Judged, counts: Vec<(Arc<str>, u64)>) {
        *self.verdicts.entry(judged.outcome.verdict).or_default() += 1;
        if judged.outcome.verdict != UNDECODABLE {
            self.times_ns.push(judged.ns);
        }
        for (name, amount) in counts {
            let total = self.counters.entry(name).or_default();
            *total = total.saturating_add(amount);
        }
    }
}

impl Report {
    pub fn new(events: Vec<Judged>, mut summary: Summary) -> Self {
        let times = &mut summary.times_ns;
        times.sort_unstable();
        Self {
            events,
            median_ns: times.get(times.len() / 2).copied().unwrap_or(0),
            slowest_ns: times.last().copied().unwrap_or(0),
            summary,
        }
    }

    pub fn faults(&self) -> u64 {
        self.summary.verdicts.get(FAULT).copied().unwrap_or(0)
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |label: &str, text: &str| {
            let row = format!(
                "line {:<5} {label:<7} {}",
                self.line,
                one_line(text, usize::MAX)
            );
            writeln!(f, "{}", row.trim_end())
        };
        for log in &self.logs {
            row("log", log)?;
        }
        let Outcome {
            verdict,
            reason,
            outputs,
        } = &self.outcome;
        if outputs.is_empty() {
            row(verdict, reason.as_deref().unwrap_or_default())?;
        }
        for Shown { value, extras } in outputs {
            let mut text = value.as_deref().unwrap_or("(tombstone)").to_owned();
            if *extras != Extras::default() {
                text += " with ";
                text += &serde_json::to_string(extras).map_err(|_| fmt::Error)?;
            }
            row(verdict, &text)?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary {
            verdicts, counters, ..
        } = &self.summary;
        if verdicts.is_empty() {
            return writeln!(f, "no events");
        }
        let tally = verdicts
            .iter()
            .map(|(verdict, n)| format!("{} {verdict}", count(*n)));
        writeln!(f, "{}", tally.collect::<Vec<_>>().join(", "))?;
        for (name, total) in counters {
            writeln!(f, "counter {name}: {}", count(*total))?;
        }
        let [median, slowest] = [self.median_ns, self.slowest_ns].map(Duration::from_nanos);
        writeln!(
            f,
            "time per event: median {median:.1?}, slowest {slowest:.1?}"
        )
    }
}
