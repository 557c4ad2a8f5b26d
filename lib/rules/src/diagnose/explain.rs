//! Takes a condition apart, and has the index decide each clause on one event.

use serde_json::{Map, Value, json};

use super::fields::fields;
use crate::{Condition, Json, Mistake, RuleSet, Scratch, filter};

/// A clause that would go past either limit is decided as a whole.
const MAX_CLAUSES: usize = 500;
const MAX_BYTES: usize = 1 << 20;
/// What is shown of a long clause, of a long value, and of a field with many values.
const MAX_CHARACTERS: usize = 300;
const MAX_VALUES: usize = 10;

/// One clause. Its own parts follow it, one level deeper.
#[derive(Debug, PartialEq)]
pub struct Check {
    pub depth: usize,
    pub clause: String,
    pub holds: bool,
    /// Empty for a clause that has parts.
    pub seen: Vec<Seen>,
}

#[derive(Debug, PartialEq)]
pub struct Seen {
    pub path: String,
    /// As JSON. None if the event lacks the field.
    pub values: Vec<String>,
}

struct Outline<'a> {
    event: Json<'a>,
    checks: Vec<Check>,
    conditions: RuleSet<usize>,
    /// What has been taken apart so far.
    clauses: usize,
    bytes: usize,
}

/// The first check is the whole condition. For a `meta` condition, `event` is the metadata.
pub fn explain(written: &Value, event: Json) -> Result<Vec<Check>, Mistake> {
    let mut outline = Outline {
        event,
        checks: Vec::new(),
        conditions: RuleSet::default(),
        clauses: 0,
        bytes: 0,
    };
    outline.add(written, 0)?;
    let index = outline.conditions.index();
    index.matches(Some(event), None, &mut Scratch::default(), |&place| {
        outline.checks[place].holds = true;
    });
    Ok(outline.checks)
}

impl Outline<'_> {
    fn add(&mut self, written: &Value, depth: usize) -> Result<(), Mistake> {
        let condition = Condition::parse(written)?;
        let text = (written.as_str()).map_or_else(|| written.to_string(), str::to_owned);
        let mut parts = parts(written);
        if self.clauses + parts.len() > MAX_CLAUSES || self.bytes + text.len() > MAX_BYTES {
            parts.clear();
        }
        if !parts.is_empty() {
            self.clauses += parts.len();
            self.bytes += text.len();
        }
        let place = self.checks.len();
        self.checks.push(Check {
            depth,
            clause: shortened(text.trim()),
            holds: false,
            seen: match parts.is_empty() {
                true => self.seen(&condition),
                false => Vec::new(),
            },
        });
        self.conditions.insert(place as u64, condition, place);
        parts.iter().try_for_each(|part| self.add(part, depth + 1))
    }

    fn seen(&self, condition: &Condition) -> Vec<Seen> {
        let seen = fields(&condition.0).into_iter().map(|field| {
            let found = field.values(self.event);
            let shown = found.iter().take(MAX_VALUES);
            let more = (found.len() > MAX_VALUES).then(|| "...".to_owned());
            Seen {
                values: shown
                    .map(|json| shortened(json.raw()))
                    .chain(more)
                    .collect(),
                path: field.path,
            }
        });
        seen.collect()
    }
}

/// Each is a condition of its own.
fn parts(written: &Value) -> Vec<Value> {
    match written {
        Value::String(text) => filter::operands(text)
            .into_iter()
            .map(Value::from)
            .collect(),
        Value::Array(list) => list.clone(),
        Value::Object(fields) => pattern_parts(fields),
        _ => Vec::new(),
    }
}

/// A nested pattern's parts keep the names that lead to them.
fn pattern_parts(fields: &Map<String, Value>) -> Vec<Value> {
    match fields.iter().collect::<Vec<_>>()[..] {
        [(name, Value::Array(branches))] if name == "$or" => branches.clone(),
        [(name, Value::Object(nested))] => {
            let parts = pattern_parts(nested).into_iter();
            parts.map(|part| json!({name: part})).collect()
        }
        [_] => Vec::new(),
        ref several => {
            let alone = |&(name, value): &(&String, &Value)| json!({name: value});
            several.iter().map(alone).collect()
        }
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.to_owned(),
    }
}
