//! EventBridge patterns. An array stands for each of its elements, and the fields of one nested
//! pattern must all match in the same element.

use serde_json::{Map, Value};

use crate::{
    Mistake, Wildcard,
    condition::{Clause, MAX_NESTING, too_deep},
    json::{Comparison, Scalar},
    mistake::{closest, excerpt},
    path::Step,
    predicate::Predicate,
    wildcard::fold_case,
};

const OPERATORS: [&str; 9] = [
    "prefix",
    "suffix",
    "contains",
    "wildcard",
    "equals-ignore-case",
    "anything-but",
    "numeric",
    "cidr",
    "exists",
];

/// A name with dots doubles the pattern beneath it, so only this many may lie within each other.
const MAX_DOTTED: usize = 4;

pub(crate) fn parse(fields: &Map<String, Value>) -> Result<Clause, Mistake> {
    parse_fields(fields, &[]).map_err(Mistake::new)
}

/// `place` holds the names that lead to these fields.
fn parse_fields(fields: &Map<String, Value>, place: &[&str]) -> Result<Clause, String> {
    let dotted = place.iter().filter(|name| name.contains('.')).count();
    if place.len() > MAX_NESTING {
        return Err(too_deep());
    }
    if dotted > MAX_DOTTED {
        return Err(format!(
            "at most {MAX_DOTTED} names with dots may nest; write them as maps"
        ));
    }
    let field = |(name, value): (&String, &Value)| {
        let place = [place, &[name]].concat();
        let here = |problem: &str| format!("at {}: {problem}", excerpt(&place.join(".")));
        match value {
            _ if name == "$or" => {
                let branch = |branch: &Value| match branch.as_object() {
                    Some(fields) if !fields.is_empty() => parse_fields(fields, &place),
                    _ => Err(here("each branch is a pattern, such as {app: [shop]}")),
                };
                let branches = value.as_array().filter(|list| !list.is_empty());
                let branches = branches.ok_or_else(|| here("expected a list of patterns"))?;
                branches
                    .iter()
                    .map(branch)
                    .collect::<Result<_, _>>()
                    .map(Clause::any)
            }
            _ if name.starts_with("$.") => Err(here(
                "a pattern names fields without \"$.\"; a filter is one quoted string",
            )),
            Value::Array(list) => parse_list(name, list).map_err(|problem| here(&problem)),
            Value::Object(fields) if fields.is_empty() => Err(here("the pattern is empty")),
            Value::Object(fields) if is_bare_operator(fields) => Err(here(&in_a_list(value))),
            Value::Object(fields) => Ok(nested(name, parse_fields(fields, &place)?)),
            _ => Err(here(&in_a_list(value))),
        }
    };
    fields
        .iter()
        .map(field)
        .collect::<Result<_, _>>()
        .map(Clause::all)
}

/// Whether this is `{prefix: a}` where `[{prefix: a}]` was meant, and not a field of that name.
fn is_bare_operator(fields: &Map<String, Value>) -> bool {
    fields.iter().any(|(name, value)| match name.as_str() {
        "anything-but" | "equals-ignore-case" => true,
        "numeric" => value[0].as_str().and_then(comparison).is_some(),
        name => OPERATORS.contains(&name) && !value.is_array() && !value.is_object(),
    })
}

fn in_a_list(value: &Value) -> String {
    format!("values go in a list: write [{}]", shown(value))
}

/// Some value of the field satisfies `clause`. As in EventBridge, `a.b` is also `b` within `a`.
fn field(name: &str, clause: Clause) -> Clause {
    let step = |name: &str| Step::Flattened(name.into());
    if !name.contains('.') {
        return Clause::some(vec![step(name)], clause);
    }
    let split = Clause::some(name.split('.').map(step).collect(), clause.clone());
    Clause::any(vec![split, Clause::some(vec![step(name)], clause)])
}

fn nested(name: &str, clause: Clause) -> Clause {
    match clause {
        // Fields that must only be absent must be absent from every element.
        Clause::Not(present) => field(name, *present).negated(),
        _ if holds_on_nothing(&clause) => {
            let absent = field(name, itself(Predicate::Exists)).negated();
            Clause::any(vec![field(name, clause), absent])
        }
        _ => field(name, clause),
    }
}

fn holds_on_nothing(clause: &Clause) -> bool {
    match clause {
        Clause::All(parts) => parts.iter().all(holds_on_nothing),
        Clause::Any(parts) => parts.iter().any(holds_on_nothing),
        Clause::Not(part) => !holds_on_nothing(part),
        _ => false,
    }
}

fn parse_list(name: &str, list: &[Value]) -> Result<Clause, String> {
    let (mut present, mut alternatives) = (Vec::new(), Vec::new());
    for item in list {
        match as_operator(item) {
            Some(("exists", Value::Bool(false))) => {
                alternatives.push(field(name, itself(Predicate::IsScalar)).negated());
            }
            Some((operator, operand)) => present.push(parse_operator(operator, operand)?),
            None => present.push(equality(item)?),
        }
    }
    if !present.is_empty() {
        alternatives.push(field(name, Clause::any(present)));
    }
    if alternatives.is_empty() {
        return Err("an empty list matches nothing; list the values to match".into());
    }
    Ok(Clause::any(alternatives))
}

fn parse_operator(operator: &str, operand: &Value) -> Result<Clause, String> {
    let expected = |what| format!("{operator} takes {what}, not {}", shown(operand));
    let text = || operand.as_str().ok_or_else(|| expected("a string"));
    let predicate = match operator {
        "prefix" | "suffix" | "contains" => {
            let pieces = |text| match operator {
                "prefix" => Wildcard::of([text, ""]),
                "suffix" => Wildcard::of(["", text]),
                _ => Wildcard::of(["", text, ""]),
            };
            match as_operator(operand) {
                Some(("equals-ignore-case", Value::String(text))) => ignoring_case(&pieces(text)),
                _ => Predicate::Wildcard(pieces(text()?)),
            }
        }
        "equals-ignore-case" => ignoring_case(&Wildcard::of([text()?])),
        "wildcard" => Predicate::Wildcard(parse_wildcard(text()?)?),
        "cidr" => {
            let network = text()?.parse();
            Predicate::InNetwork(network.map_err(|_| expected("a network such as 10.0.0.0/8"))?)
        }
        "exists" if operand == true => Predicate::IsScalar,
        "exists" => return Err(expected("true or false")),
        "numeric" => return parse_numeric(operand),
        "anything-but" => return parse_anything_but(operand),
        _ => {
            let advice = match closest(operator, &OPERATORS) {
                Some(known) => format!("write {known}"),
                None => format!("the operators are {}", OPERATORS.join(", ")),
            };
            return Err(format!(
                "unknown operator {:?}; {advice}",
                excerpt(operator)
            ));
        }
    };
    Ok(itself(predicate))
}

fn parse_anything_but(operand: &Value) -> Result<Clause, String> {
    let (operator, listed) = match as_operator(operand) {
        Some((operator @ ("exists" | "numeric" | "anything-but"), _)) => {
            return Err(format!("anything-but cannot hold {operator}"));
        }
        Some((operator, listed)) => (Some(operator), listed),
        None => (None, operand),
    };
    let listed = listed
        .as_array()
        .map_or(std::slice::from_ref(listed), Vec::as_slice);
    if listed.is_empty() {
        return Err("anything-but needs at least one value".into());
    }
    let excluded = listed.iter().map(|item| match operator {
        Some(operator) => parse_operator(operator, item),
        None => equality(item),
    });
    let excluded = Clause::any(excluded.collect::<Result<_, _>>()?);
    Ok(Clause::all(vec![
        itself(Predicate::IsScalar),
        excluded.negated(),
    ]))
}

fn parse_numeric(operand: &Value) -> Result<Clause, String> {
    let bound = |pair: &[Value]| match pair {
        [Value::String(sign), Value::Number(number)] => {
            Some((comparison(sign)?, Scalar::number(&number.to_string())))
        }
        _ => None,
    };
    let pairs = operand
        .as_array()
        .filter(|list| matches!(list.len(), 2 | 4));
    let bounds: Option<Vec<_>> = pairs.and_then(|list| list.chunks(2).map(bound).collect());
    let Some(bounds) = bounds else {
        return Err(format!(
            "numeric takes one or two of <, <=, =, >= and >, each with a number, \
             such as [\">\", 0, \"<=\", 5], not {}",
            shown(operand)
        ));
    };
    if let [(first, a), (second, b)] = &bounds[..] {
        // In a range that holds anything, each bound admits the other's number.
        if !first.holds(b.value(), a.value()) || !second.holds(a.value(), b.value()) {
            return Err(format!(
                "{} is not a range; give a lower and an upper bound with numbers between them",
                shown(operand)
            ));
        }
    }
    let test = |(comparison, number)| itself(Predicate::Compare(comparison, number));
    Ok(Clause::all(bounds.into_iter().map(test).collect()))
}

fn comparison(sign: &str) -> Option<Comparison> {
    match sign {
        "<" => Some(Comparison::Less),
        "<=" => Some(Comparison::AtMost),
        "=" => Some(Comparison::Equal),
        ">=" => Some(Comparison::AtLeast),
        ">" => Some(Comparison::Greater),
        _ => None,
    }
}

fn parse_wildcard(written: &str) -> Result<Wildcard, String> {
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' => pieces.push(std::mem::take(&mut piece)),
            '\\' => match characters.next() {
                Some(escaped @ ('*' | '\\')) => piece.push(escaped),
                _ => return Err("in a wildcard, a backslash goes only before * or \\".into()),
            },
            _ => piece.push(character),
        }
    }
    pieces.push(piece);
    Ok(Wildcard { pieces })
}

fn ignoring_case(wildcard: &Wildcard) -> Predicate {
    let pieces = wildcard.pieces.iter().map(|piece| fold_case(piece).into());
    let pieces = pieces.collect();
    Predicate::WildcardIgnoringCase(Wildcard { pieces })
}

fn equality(item: &Value) -> Result<Clause, String> {
    let scalar = match item {
        Value::Null => Scalar::Null,
        Value::Bool(truth) => Scalar::Bool(*truth),
        Value::Number(number) => Scalar::number(&number.to_string()),
        Value::String(text) => Scalar::Text(text.as_str().into()),
        _ => {
            return Err(format!(
                "{} is neither a plain value nor one operator, such as {{prefix: a}}",
                shown(item)
            ));
        }
    };
    Ok(itself(Predicate::Compare(Comparison::Equal, scalar)))
}

fn as_operator(item: &Value) -> Option<(&str, &Value)> {
    let fields = item.as_object().filter(|fields| fields.len() == 1)?;
    fields
        .iter()
        .next()
        .map(|(name, operand)| (name.as_str(), operand))
}

fn itself(predicate: Predicate) -> Clause {
    Clause::test(Vec::new(), predicate)
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string())
}
