//! Turns a filter into the neutral clauses of the index, as far as they can express it.

use std::sync::Arc;

use super::{Expression, Operand, Query, Segment, Selector};
use crate::{
    condition::Clause,
    path::{Spread, Step},
    predicate::Predicate,
};

/// What lies around the expression that is being lowered.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// `@` is no longer the event, so a path from `$` cannot be expressed.
    in_filter: bool,
    /// A second `..` would visit values once for each of their ancestors.
    descended: bool,
}

pub(crate) fn lower(expression: Expression) -> Clause {
    match expression {
        Expression::Or(parts) => Clause::any(parts.into_iter().map(lower).collect()),
        Expression::And(parts) => Clause::all(parts.into_iter().map(lower).collect()),
        Expression::Not(part) => lower(*part).negated(),
        leaf => Scope::default()
            .clause(&leaf)
            .unwrap_or_else(|| Clause::Filter(Arc::new(leaf))),
    }
}

impl Scope {
    fn clause(self, expression: &Expression) -> Option<Clause> {
        let each = |parts: &[Expression]| -> Option<Vec<_>> {
            parts.iter().map(|part| self.clause(part)).collect()
        };
        match expression {
            Expression::Or(parts) => each(parts).map(Clause::any),
            Expression::And(parts) => each(parts).map(Clause::all),
            Expression::Not(part) => self.clause(part).map(Clause::negated),
            Expression::Exists(query) => self.exists(self.reachable(query)?.segments.as_slice()),
            Expression::Matches(text, regex) => Some(Clause::test(
                self.path(text)?,
                Predicate::Regex(regex.clone()),
            )),
            Expression::MatchesFound { .. } => None,
            Expression::Compare(left, comparison, right) => {
                let (field, comparison, literal) = match (left, right) {
                    (field, Operand::Literal(literal)) => (field, *comparison, literal.clone()),
                    (Operand::Literal(literal), field) => {
                        (field, comparison.mirrored(), literal.clone())
                    }
                    _ => return None,
                };
                Some(match field {
                    Operand::Length(of) => {
                        Clause::test(self.path(of)?, Predicate::Length(comparison, literal))
                    }
                    _ => Clause::test(self.path(field)?, Predicate::Compare(comparison, literal)),
                })
            }
        }
    }

    fn exists(mut self, mut segments: &[Segment]) -> Option<Clause> {
        let mut path = Vec::new();
        while let Some(segment) = segments.split_off_first() {
            if segment.descends {
                if std::mem::replace(&mut self.descended, true) {
                    return None;
                }
                path.push(Step::Spread(Spread::Descendants));
            }
            path.push(match &segment.selectors[..] {
                [Selector::Name(name)] => Step::Member(name.clone()),
                [Selector::Index(position)] => Step::Element(*position),
                [Selector::Wildcard | Selector::Filter(_)] => Step::Spread(Spread::Children),
                _ => return None,
            });
            if let [Selector::Filter(filter)] = &segment.selectors[..] {
                self.in_filter = true;
                let mut clauses = vec![self.clause(filter)?];
                if !segments.is_empty() {
                    clauses.push(self.exists(segments)?);
                }
                return Some(Clause::some(path, Clause::all(clauses)));
            }
        }
        Some(Clause::test(path, Predicate::Exists))
    }

    fn path(self, operand: &Operand) -> Option<Vec<Step>> {
        match operand {
            Operand::Value(query) => self.reachable(query)?.singular(),
            _ => None,
        }
    }

    fn reachable(self, query: &Query) -> Option<&Query> {
        (!(self.in_filter && query.absolute)).then_some(query)
    }
}
