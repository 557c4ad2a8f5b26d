//! The fields that a condition reads, and what it asks of each.

use foldhash::HashMap;

use crate::{
    Json,
    condition::{Clause, Side},
    json::{Comparison, Scalar},
    path::Step,
    predicate::Predicate,
};

/// Further fields of one condition are not looked at.
const MAX_FIELDS: usize = 200;

#[derive(Default)]
pub(super) struct Field {
    /// As a filter would write it.
    pub path: String,
    /// A pattern's `a.b` has two.
    pub ways: Vec<Vec<Step>>,
    pub asks: Asks,
}

#[derive(Default)]
pub(super) struct Asks {
    pub number: bool,
    pub text: bool,
    pub truth: bool,
    /// By a filter's bare path.
    pub bare: bool,
    /// Whether it is there at all, in any way.
    pub presence: bool,
    pub inequality: bool,
}

#[derive(Default)]
struct Collector {
    fields: Vec<Field>,
    places: HashMap<String, usize>,
}

pub(super) fn fields(clause: &Clause) -> Vec<Field> {
    let mut collector = Collector::default();
    collector.visit(clause, &[], false);
    collector.fields
}

impl Field {
    pub fn values<'a>(&self, root: Json<'a>) -> Vec<Json<'a>> {
        self.ways.iter().flat_map(|way| find(way, root)).collect()
    }
}

pub(super) fn find<'a>(steps: &[Step], root: Json<'a>) -> Vec<Json<'a>> {
    let mut found = vec![root];
    for (place, step) in steps.iter().enumerate() {
        let from = found.into_iter();
        found = match step {
            Step::Member(name) => from.filter_map(|json| json.member(name)).collect(),
            Step::Element(at) => from.filter_map(|json| json.element(*at)).collect(),
            Step::Flattened(name) => {
                let members = from.filter_map(|json| json.member(name));
                members.flat_map(Json::flattened).collect()
            }
            Step::Children => from.flat_map(Json::children).collect(),
            // A second `..` would find a value once for each of its ancestors.
            Step::Descendants if steps[..place].contains(step) => from.collect(),
            Step::Descendants => from.flat_map(Json::descendants).collect(),
        };
    }
    found
}

impl Collector {
    fn visit(&mut self, clause: &Clause, from: &[Step], negated: bool) {
        match clause {
            Clause::All(parts) | Clause::Any(parts) => {
                parts
                    .iter()
                    .for_each(|part| self.visit(part, from, negated));
            }
            Clause::Not(part) => self.visit(part, from, !negated),
            Clause::Meta(part) => self.visit(part, from, negated),
            Clause::Some(path, part) => self.visit(part, &[from, path].concat(), negated),
            Clause::Test(path, predicate) => {
                let path = [from, path].concat();
                let in_pattern = matches!(path.first(), Some(Step::Flattened(_)));
                if let Some(asks) = self.add(path) {
                    asks.note(predicate, negated, in_pattern);
                }
            }
            Clause::Compare(_, sides) => {
                for side in sides.iter() {
                    match side {
                        Side::Value(path) | Side::Count(path) => self.add([from, path].concat()),
                        Side::RootValue(path) => self.add(path.clone()),
                        Side::Literal(_) => None,
                    };
                }
            }
            Clause::Filter(expression) => {
                for path in expression.paths() {
                    self.add(path);
                }
            }
        }
    }

    fn add(&mut self, steps: Vec<Step>) -> Option<&mut Asks> {
        let path = written(&steps);
        if self.fields.len() < MAX_FIELDS && !self.places.contains_key(&path) {
            self.places.insert(path.clone(), self.fields.len());
            self.fields.push(Field {
                path: path.clone(),
                ..Field::default()
            });
        }
        let field = &mut self.fields[*self.places.get(&path)?];
        if !field.ways.contains(&steps) {
            field.ways.push(steps);
        }
        Some(&mut field.asks)
    }
}

impl Asks {
    fn note(&mut self, predicate: &Predicate, negated: bool, in_pattern: bool) {
        match predicate {
            Predicate::Exists | Predicate::IsScalar => {
                self.presence = true;
                self.bare |= !in_pattern;
            }
            Predicate::Compare(comparison, literal) => {
                self.inequality |= negated && *comparison == Comparison::Equal;
                self.compare_with(literal);
            }
            Predicate::OneOf(set) => {
                self.inequality |= negated;
                set.iter().for_each(|literal| self.compare_with(literal));
            }
            Predicate::Length(..) => {}
            Predicate::Regex(_)
            | Predicate::LineStart(_)
            | Predicate::Wildcard(_)
            | Predicate::WildcardIgnoringCase(_)
            | Predicate::InNetwork(_) => self.text = true,
        }
    }

    fn compare_with(&mut self, literal: &Scalar) {
        match literal {
            Scalar::Number { .. } => self.number = true,
            Scalar::Text(_) => self.text = true,
            Scalar::Bool(_) => self.truth = true,
            Scalar::Null => {}
        }
    }
}

pub(super) fn written(steps: &[Step]) -> String {
    let add = |path: String, step: &Step| match step {
        Step::Member(name) => member_path(&path, name),
        Step::Flattened(name) => name
            .split('.')
            .fold(path, |path, name| member_path(&path, name)),
        Step::Element(position) => format!("{path}[{position}]"),
        Step::Children => path + "[*]",
        Step::Descendants => path + "..",
    };
    steps.iter().fold("$".to_owned(), add)
}

/// The path to a member of the object at `parent`, as a filter or a template takes it.
pub fn member_path(parent: &str, name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|next| next.is_alphanumeric() || next == '_');
    match is_plain {
        true if parent.ends_with("..") => format!("{parent}{name}"),
        true => format!("{parent}.{name}"),
        false => format!("{parent}[{}]", serde_json::Value::from(name)),
    }
}
