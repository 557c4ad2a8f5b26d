//! Proposes columns that every event of a sample fits.

use databus_model::{Column, ColumnKind};
use databus_rules::{Json, Scanner};
use foldhash::{HashSet, HashSetExt};
use serde_json::Value;

use super::{
    Field, Scratch,
    field::{MAX_NAME, MAX_PRECISION, Source, is_identifier},
};

/// Further fields stay in the column for the rest.
const MAX_PROPOSED: usize = 500;
/// An object with more names than this is a map of data, not a group of fields.
const MAX_NESTED_NAMES: usize = 100;
const MAX_DEPTH: usize = 4;
/// The last words of names whose numbers may be times.
const TIME_WORDS: [&str; 5] = ["ts", "time", "timestamp", "at", "date"];
/// The years 2001 to 2096, in seconds.
const LIKELY_SECONDS: std::ops::Range<f64> = 1e9..4e9;

/// One optional column for each field that has a value in the sample, in the order of their first
/// appearance, and then one for the rest.
pub fn propose<'a>(sample: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Column>, String> {
    let sample: Vec<_> = sample.into_iter().collect();
    let (mut scanner, mut shape) = (Scanner::default(), Shape::default());
    for (number, event) in (1..).zip(&sample) {
        let scanned = scanner.scan(event);
        scanned.map_err(|flaw| format!("event {number} of the sample is not JSON: {flaw}"))?;
        // An event too odd for a tree adds no fields, but still has to fit them.
        if let Ok(object @ Value::Object(_)) = serde_json::from_slice(event) {
            shape.add(&object, 0);
        }
    }
    let (mut fields, mut names) = (Vec::new(), HashSet::new());
    shape.list("$", "", &mut fields);
    if fields.is_empty() {
        return Err("the sample has no JSON object with a field that is not null".into());
    }
    let proposals = fields.iter().take(MAX_PROPOSED);
    let mut proposals: Vec<_> = proposals
        .map(|(from, name)| Proposal::new(from, &unique(name, &mut names)))
        .collect();
    let mut scratch = Scratch::default();
    for event in &sample {
        let Ok(root) = scanner.scan(event) else {
            continue;
        };
        for proposal in &mut proposals {
            proposal.narrow(root, &mut scratch);
        }
    }
    let rest = Column::new(&unique("rest", &mut names), "rest", ColumnKind::Json);
    let columns = proposals.into_iter().filter_map(Proposal::best);
    Ok(columns.chain([rest]).collect())
}

/// What the sample holds at one path.
#[derive(Default)]
struct Shape {
    members: Vec<(String, Self)>,
    /// Something was seen that cannot be split into fields.
    whole: bool,
}

impl Shape {
    fn add(&mut self, value: &Value, depth: usize) {
        let Some(members) = value.as_object().filter(|_| depth < MAX_DEPTH) else {
            return self.whole |= !value.is_null();
        };
        let limit = match depth {
            0 => MAX_PROPOSED,
            _ => MAX_NESTED_NAMES,
        };
        for (name, value) in members {
            let known = self.members.iter().position(|member| member.0 == *name);
            let place = known.unwrap_or(self.members.len());
            if place == limit {
                self.whole |= depth > 0;
                continue;
            }
            if known.is_none() {
                self.members.push((name.clone(), Self::default()));
            }
            self.members[place].1.add(value, depth + 1);
        }
    }

    /// Adds the path and the name of each field.
    fn list(&self, path: &str, name: &str, fields: &mut Vec<(String, String)>) {
        if self.whole {
            return fields.push((path.into(), name.into()));
        }
        for (member, shape) in &self.members {
            let path = match is_identifier(member) {
                true => format!("{path}.{member}"),
                false => format!("{path}[{}]", Value::from(member.as_str())),
            };
            shape.list(&path, &format!("{name}_{member}"), fields);
        }
    }
}

/// The columns that one field could still be, best first.
struct Proposal(Vec<(Column, Field)>);

impl Proposal {
    fn new(from: &str, name: &str) -> Self {
        use ColumnKind::{Bool, Date, Decimal, Double, Int64, Json, String, Timestamp};
        let column = |kind| Column::new(name, from, kind);
        let decimal = |scale| Column {
            precision: Some(MAX_PRECISION),
            scale: Some(scale),
            ..column(Decimal)
        };
        let rounded_time = Column {
            round: true,
            ..column(Timestamp)
        };
        let columns = [
            column(Bool),
            column(Date),
            column(Timestamp),
            rounded_time,
            column(Int64),
            column(Double),
            decimal(0),
            decimal(18),
            column(String),
            column(Json),
        ];
        let compile = |column: Column| Field::new(&column).ok().map(|field| (column, field));
        Self(columns.into_iter().filter_map(compile).collect())
    }

    fn narrow(&mut self, root: Json, scratch: &mut Scratch) {
        let Some(Source::Path(path)) = self.0.first().map(|(_, field)| &field.source) else {
            return;
        };
        if let Some(json) = path.find(root).filter(|json| !json.is_null()) {
            self.0.retain(|(column, field)| {
                let likely = column.kind != ColumnKind::Timestamp || is_time(&column.name, json);
                likely && field.read(json, scratch, |_| ()).is_ok()
            });
        }
    }

    fn best(self) -> Option<Column> {
        Some(self.0.into_iter().next()?.0)
    }
}

/// Most numbers, and ids of eight digits, could be read as times without being any.
fn is_time(name: &str, json: Json) -> bool {
    if let Some(text) = json.as_str() {
        return text.as_bytes().get(4) == Some(&b'-');
    }
    let number = json.raw().parse::<f64>().unwrap_or_default();
    TIME_WORDS.contains(&name.rsplit('_').next().unwrap_or(name))
        && (LIKELY_SECONDS.contains(&number) || LIKELY_SECONDS.contains(&(number / 1000.0)))
}

/// A legal name in snake case that is not yet among `taken`.
fn unique(wanted: &str, taken: &mut HashSet<String>) -> String {
    let (mut spaced, mut after_lowercase) = (String::new(), false);
    for character in wanted.chars() {
        if after_lowercase && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = character.is_ascii_lowercase();
        spaced.push(character.to_ascii_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("_");
    if stem.is_empty() {
        stem += "field";
    } else if !is_identifier(&stem) {
        stem.insert_str(0, "field_");
    }
    stem.truncate(MAX_NAME - "_999".len());
    let (mut name, mut number) = (stem.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}
