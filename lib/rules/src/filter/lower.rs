//! Turns a filter into the neutral clauses of the index, as far as they can express it.

use std::sync::Arc;

use super::{Expression, Operand, Query, Segment, Selector};
use crate::{
    condition::{Clause, Side},
    json::Comparison,
    path::Step,
    predicate::Predicate,
};

/// What lies around the expression that is being lowered.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// `@` is no longer the event, so a path from `$` is more than a path.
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
            Expression::Matches(text, regex) => {
                Some(Clause::test(self.path(text)?, Predicate::matching(regex)))
            }
            Expression::MatchesFound { .. } => None,
            Expression::Compare(left, comparison, right) => (self.test(left, *comparison, right))
                .or_else(|| self.test(right, comparison.mirrored(), left))
                .or_else(|| self.compare(left, *comparison, right)),
        }
    }

    fn test(self, field: &Operand, comparison: Comparison, literal: &Operand) -> Option<Clause> {
        let Operand::Literal(literal) = literal else {
            return None;
        };
        let (field, predicate) = match field {
            Operand::Length(of) => (&**of, Predicate::Length(comparison, literal.clone())),
            _ => (field, Predicate::Compare(comparison, literal.clone())),
        };
        Some(Clause::test(self.path(field)?, predicate))
    }

    fn compare(self, left: &Operand, comparison: Comparison, right: &Operand) -> Option<Clause> {
        let side = |operand: &Operand| match operand {
            Operand::Literal(literal) => Some(Side::Literal(literal.clone())),
            Operand::Value(query) if query.absolute => self.plain(query).map(Side::RootValue),
            Operand::Value(query) => self.plain(query).map(Side::Value),
            Operand::Count(query) => self.plain(self.reachable(query)?).map(Side::Count),
            Operand::Length(_) => None,
        };
        match [side(left)?, side(right)?] {
            // It would be worked out again for each value that the filter tries.
            [Side::RootValue(_), Side::RootValue(_)] if self.in_filter => None,
            sides => Some(Clause::Compare(comparison, Box::new(sides))),
        }
    }

    fn exists(mut self, mut segments: &[Segment]) -> Option<Clause> {
        let (path, filter) = self.steps(&mut segments)?;
        let Some(filter) = filter else {
            return Some(Clause::test(path, Predicate::Exists));
        };
        self.in_filter = true;
        let mut clauses = vec![self.clause(filter)?];
        if !segments.is_empty() {
            clauses.push(self.exists(segments)?);
        }
        Some(Clause::some(path, Clause::all(clauses)))
    }

    /// The steps of a query without filters.
    fn plain(mut self, query: &Query) -> Option<Vec<Step>> {
        let (path, filter) = self.steps(&mut &query.segments[..])?;
        filter.is_none().then_some(path)
    }

    /// Takes segments up to the first filter, and gives the steps to what that filter tries.
    fn steps<'a>(
        &mut self,
        segments: &mut &'a [Segment],
    ) -> Option<(Vec<Step>, Option<&'a Expression>)> {
        let mut path = Vec::new();
        while let Some(segment) = segments.split_off_first() {
            if segment.descends {
                if std::mem::replace(&mut self.descended, true) {
                    return None;
                }
                path.push(Step::Descendants);
            }
            path.push(match &segment.selectors[..] {
                [Selector::Name(name)] => Step::Member(name.clone()),
                [Selector::Index(position)] => Step::Element(*position),
                [Selector::Wildcard | Selector::Filter(_)] => Step::Children,
                _ => return None,
            });
            if let [Selector::Filter(filter)] = &segment.selectors[..] {
                return Some((path, Some(filter)));
            }
        }
        Some((path, None))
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
