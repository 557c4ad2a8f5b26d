//! Holds a condition against a sample of events, to find the usual slips.

use std::collections::BTreeSet;

use super::fields::{Field, fields, find, member_path, written};
use crate::{Condition, Json, json::Kind, mistake::closest, path::Step};

/// `!=` is suspect when the field is missing from one in this many of the matched events.
const OFTEN: usize = 20;
/// How many names are kept as candidates for a misspelt one.
const MAX_NAMES: usize = 200;

pub struct Survey {
    fields: Vec<(Field, Tally)>,
    events: usize,
    matched: usize,
}

#[derive(Debug, PartialEq)]
pub struct Warning {
    pub pitfall: Pitfall,
    pub path: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pitfall {
    UnknownPath,
    TypeMismatch,
    BareBoolean,
    OftenMissing,
}

/// Each count is of events.
#[derive(Default)]
struct Tally {
    present: usize,
    numbers: usize,
    texts: usize,
    truths: usize,
    matched_without: usize,
    /// Where the path ended in events that lack it: the step, and a name that is there instead.
    instead: BTreeSet<(usize, String)>,
}

impl Survey {
    pub fn new(condition: &Condition) -> Self {
        let fields = fields(&condition.0).into_iter();
        Self {
            fields: fields.map(|field| (field, Tally::default())).collect(),
            events: 0,
            matched: 0,
        }
    }

    /// For a `meta` condition, `event` is the metadata.
    pub fn add(&mut self, event: Json, matched: bool) {
        self.events += 1;
        self.matched += usize::from(matched);
        for (field, tally) in &mut self.fields {
            let values = field.values(event);
            let has = |kinds: &[Kind]| values.iter().any(|json| kinds.contains(&json.kind()));
            tally.present += usize::from(!values.is_empty());
            tally.numbers += usize::from(has(&[Kind::Number]));
            tally.texts += usize::from(has(&[Kind::String, Kind::Escaped]));
            tally.truths += usize::from(has(&[Kind::True, Kind::False]));
            tally.matched_without += usize::from(matched && values.is_empty());
            if tally.present == 0 {
                tally.note_names(&field.ways[0], event);
            }
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let fields = self.fields.iter().filter(|_| self.events > 0);
        let warnings = fields.flat_map(|(field, tally)| {
            let found = [
                (Pitfall::UnknownPath, self.unknown_path(field, tally)),
                (Pitfall::TypeMismatch, type_mismatch(field, tally)),
                (Pitfall::BareBoolean, bare_boolean(field, tally)),
                (Pitfall::OftenMissing, self.often_missing(field, tally)),
            ];
            found.into_iter().filter_map(|(pitfall, message)| {
                Some(Warning {
                    pitfall,
                    path: field.path.clone(),
                    message: message?,
                })
            })
        });
        warnings.collect()
    }

    fn unknown_path(&self, field: &Field, tally: &Tally) -> Option<String> {
        let (events, path) = (self.events, &field.path);
        let advice = tally.likely_path(&field.ways[0]);
        let advice = advice.map_or(String::new(), |likely| format!("; did you mean {likely}?"));
        (tally.present == 0)
            .then(|| format!("none of the {events} sampled events has {path}{advice}"))
    }

    fn often_missing(&self, Field { path, asks, .. }: &Field, tally: &Tally) -> Option<String> {
        let (without, matched) = (tally.matched_without, self.matched);
        let is_often = without > 0 && without * OFTEN >= matched;
        (asks.inequality && !asks.presence && is_often).then(|| {
            format!(
                "!= also holds when {path} is missing, as it is in {without} of the {matched} \
                 matched events; to leave those out, add {path} &&"
            )
        })
    }
}

fn type_mismatch(Field { path, asks, .. }: &Field, tally: &Tally) -> Option<String> {
    let (literal, actual, events, advice) = match (asks.number, asks.text) {
        (true, false) => ("number", "string", tally.texts, "put the value in quotes"),
        (false, true) => ("string", "number", tally.numbers, "leave out the quotes"),
        _ => return None,
    };
    (events > 0).then(|| {
        format!(
            "{path} is compared with a {literal}, but is a {actual} in {events} of the sampled \
             events, and the two are never equal or ordered; for those, {advice}"
        )
    })
}

fn bare_boolean(Field { path, asks, .. }: &Field, tally: &Tally) -> Option<String> {
    (asks.bare && !asks.truth && tally.truths > 0).then(|| {
        format!(
            "{path} is a boolean, and a path alone tests presence, so false counts like true; \
             compare it with == true or == false"
        )
    })
}

impl Tally {
    fn note_names(&mut self, steps: &[Step], event: Json) {
        let parents = (0..steps.len()).map(|place| (place, find(&steps[..place], event)));
        let deepest = parents.take_while(|(_, found)| !found.is_empty()).last();
        let Some((place, parents)) = deepest else {
            return;
        };
        for (name, _) in parents.into_iter().flat_map(Json::members) {
            if self.instead.len() < MAX_NAMES && name.len() < MAX_NAMES {
                self.instead.insert((place, name.to_owned()));
            }
        }
    }

    fn likely_path(&self, steps: &[Step]) -> Option<String> {
        let &(place, _) = self.instead.last()?;
        let (Step::Member(wanted) | Step::Flattened(wanted)) = &steps[place] else {
            return None;
        };
        let names = self.instead.range((place, String::new())..);
        let names: Vec<_> = names.map(|(_, name)| name.as_str()).collect();
        // Any two short names are close.
        let likely = closest(wanted, &names).filter(|name| name.len() > 2 && **name != **wanted)?;
        let rest = written(&steps[place + 1..]);
        Some(member_path(&written(&steps[..place]), likely) + &rest[1..])
    }
}
