//! A plain evaluator of conditions over `serde_json` trees, which shares no code with the real one.

use std::{cmp::Ordering, fmt};

use regex::Regex;
use serde_json::Value;

pub enum Filter {
    Or(Box<Filter>, Box<Filter>),
    And(Box<Filter>, Box<Filter>),
    Not(Box<Filter>),
    Exists(Query),
    Compare(Operand, &'static str, Operand),
    /// The function's name, its text, and its regex as written and as compiled.
    Regex(&'static str, Operand, &'static str, Regex),
}

pub enum Operand {
    Literal(Value),
    Path(Query),
    Length(Query),
    Count(Query),
}

/// `$` or `@`, then segments. Each says whether it descends.
pub struct Query(pub char, pub Vec<(bool, Vec<Selector>)>);

pub enum Selector {
    Name(&'static str),
    Index(i64),
    Wildcard,
    /// The first so many elements.
    Slice(usize),
    Filter(Filter),
}

impl Filter {
    pub fn holds(&self, root: &Value, current: &Value) -> bool {
        match self {
            Self::Or(a, b) => a.holds(root, current) || b.holds(root, current),
            Self::And(a, b) => a.holds(root, current) && b.holds(root, current),
            Self::Not(a) => !a.holds(root, current),
            Self::Exists(query) => !query.find(root, current).is_empty(),
            Self::Compare(a, sign, b) => match (a.value(root, current), b.value(root, current)) {
                (Some(a), Some(b)) => compare(&a, sign, &b),
                (None, None) => matches!(*sign, "==" | "<=" | ">="),
                _ => *sign == "!=",
            },
            Self::Regex(_, text, _, regex) => {
                matches!(text.value(root, current), Some(Value::String(text)) if regex.is_match(&text))
            }
        }
    }
}

impl Operand {
    fn value(&self, root: &Value, current: &Value) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Path(query) => query.find(root, current).pop().cloned(),
            Self::Count(query) => Some(query.find(root, current).len().into()),
            Self::Length(query) => match query.find(root, current).pop()? {
                Value::String(text) => Some(text.chars().count().into()),
                list @ (Value::Array(_) | Value::Object(_)) => Some(children(list).len().into()),
                _ => None,
            },
        }
    }
}

impl Query {
    fn find<'a>(&self, root: &'a Value, current: &'a Value) -> Vec<&'a Value> {
        let mut found = vec![if self.0 == '$' { root } else { current }];
        for (descends, selectors) in &self.1 {
            if *descends {
                found = found.into_iter().flat_map(descendants).collect();
            }
            let select = |parent| {
                selectors
                    .iter()
                    .flat_map(move |one| one.select(root, parent))
            };
            found = found.into_iter().flat_map(select).collect();
        }
        found
    }
}

impl Selector {
    fn select<'a>(&self, root: &Value, parent: &'a Value) -> Vec<&'a Value> {
        let elements = parent.as_array().into_iter().flatten();
        match *self {
            Self::Name(name) => Vec::from_iter(parent.get(name)),
            Self::Index(index @ 0..) => elements.skip(index as usize).take(1).collect(),
            Self::Index(index) => elements.rev().skip(!index as usize).take(1).collect(),
            Self::Slice(count) => elements.take(count).collect(),
            Self::Wildcard => children(parent),
            Self::Filter(ref filter) => {
                let children = children(parent).into_iter();
                children.filter(|child| filter.holds(root, child)).collect()
            }
        }
    }
}

/// Covers the patterns that [`super::random`] makes, which ask for no field to be absent.
pub fn pattern_holds(pattern: &Value, event: &Value) -> bool {
    pattern.as_object().unwrap().iter().all(|(name, wanted)| {
        let values = event.get(name).map_or(Vec::new(), flattened);
        let leaves = || values.iter().filter(|value| !value.is_object());
        match wanted.as_array() {
            Some(branches) if name == "$or" => branches.iter().any(|one| pattern_holds(one, event)),
            Some(items) => items
                .iter()
                .any(|item| leaves().any(|leaf| item_admits(item, leaf))),
            None => values.iter().any(|value| pattern_holds(wanted, value)),
        }
    })
}

fn item_admits(item: &Value, leaf: &Value) -> bool {
    let Some((operator, operand)) = item.as_object().and_then(|item| item.iter().next()) else {
        return compare(item, "==", leaf);
    };
    let texts = leaf.as_str().zip(operand.as_str());
    match operator.as_str() {
        "prefix" => texts.is_some_and(|(text, part)| text.starts_with(part)),
        "suffix" => texts.is_some_and(|(text, part)| text.ends_with(part)),
        "contains" => texts.is_some_and(|(text, part)| text.contains(part)),
        "equals-ignore-case" => texts.is_some_and(|(a, b)| a.to_lowercase() == b.to_lowercase()),
        "anything-but" => !item_admits(operand, leaf),
        "numeric" => {
            let mut bounds = operand.as_array().unwrap().chunks(2);
            bounds.all(|bound| compare(leaf, bound[0].as_str().unwrap(), &bound[1]))
        }
        _ => operator == "exists",
    }
}

fn compare(a: &Value, sign: &str, b: &Value) -> bool {
    let order = order(a, b);
    match sign {
        "==" => order == Some(Ordering::Equal),
        "!=" => order != Some(Ordering::Equal),
        "<" => order == Some(Ordering::Less),
        ">" => order == Some(Ordering::Greater),
        _ => compare(a, &sign[..1], b) || compare(a, "==", b),
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    let same = |a, b| compare(a, "==", b);
    let equal = match (a, b) {
        (Value::Number(a), Value::Number(b)) => match a.as_i128().zip(b.as_i128()) {
            Some((a, b)) => return Some(a.cmp(&b)),
            None => return a.as_f64().partial_cmp(&b.as_f64()),
        },
        (Value::String(a), Value::String(b)) => return Some(a.cmp(b)),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    };
    equal.then_some(Ordering::Equal)
}

fn children(value: &Value) -> Vec<&Value> {
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    members
        .chain(value.as_array().into_iter().flatten())
        .collect()
}

fn descendants(value: &Value) -> Vec<&Value> {
    let below = children(value).into_iter().flat_map(descendants);
    below.chain([value]).collect()
}

fn flattened(value: &Value) -> Vec<&Value> {
    value.as_array().map_or(vec![value], |items| {
        items.iter().flat_map(flattened).collect()
    })
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Or(a, b) => write!(f, "({a} || {b})"),
            Self::And(a, b) => write!(f, "{a} && {b}"),
            Self::Not(a) => write!(f, "!({a})"),
            Self::Exists(query) => write!(f, "{query}"),
            Self::Compare(a, sign, b) => write!(f, "{a} {sign} {b}"),
            Self::Regex(function, text, regex, _) => write!(f, "{function}({text}, '{regex}')"),
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Path(query) => write!(f, "{query}"),
            Self::Length(query) => write!(f, "length({query})"),
            Self::Count(query) => write!(f, "count({query})"),
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.1.iter().try_for_each(|(descends, selectors)| {
            let written = selectors.iter().map(|selector| match selector {
                Selector::Name(name) => format!("'{name}'"),
                Selector::Index(index) => index.to_string(),
                Selector::Wildcard => "*".to_owned(),
                Selector::Slice(count) => format!(":{count}"),
                Selector::Filter(filter) => format!("?{filter}"),
            });
            let dots = if *descends { ".." } else { "" };
            write!(f, "{dots}[{}]", written.collect::<Vec<_>>().join(", "))
        })
    }
}
