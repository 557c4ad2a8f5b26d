//! The parts of a filter as they were written, and the paths that it reads.

use super::{Expression, Operand, Query, Segment, Selector, cursor::Cursor};
use crate::path::Step;

/// The texts that the outermost `||`, `&&` or `!(...)` joins. A single test has none.
pub(crate) fn operands(text: &str) -> Vec<&str> {
    let mut cursor = Cursor::new(text, 0);
    let (mut alternatives, mut required) = (Vec::new(), Vec::new());
    let mut alternative = 0;
    loop {
        let start = cursor.at;
        if cursor.basic().is_err() {
            return Vec::new();
        }
        let end = cursor.at;
        required.push(text[start..end].trim_ascii());
        if cursor.take_spaced("&&") {
            continue;
        }
        alternatives.push(text[alternative..end].trim_ascii());
        if !cursor.take_spaced("||") {
            break;
        }
        alternative = cursor.at;
    }
    match (&alternatives[..], &required[..]) {
        ([_, _, ..], _) => alternatives,
        (_, [only]) => match only.strip_prefix('!') {
            Some(negated) => Vec::from_iter(within_parentheses(negated)),
            None => within_parentheses(only).map_or_else(Vec::new, operands),
        },
        _ => required,
    }
}

fn within_parentheses(text: &str) -> Option<&str> {
    let inner = text.trim_ascii().strip_circumfix('(', ')')?;
    Some(inner.trim_ascii())
}

impl Expression {
    /// Where its outermost queries lead, as far as each names one value.
    pub(crate) fn paths(&self) -> Vec<Vec<Step>> {
        let operands = match self {
            Self::Or(parts) | Self::And(parts) => {
                return parts.iter().flat_map(Self::paths).collect();
            }
            Self::Not(part) => return part.paths(),
            Self::Exists(query) => return vec![query.start()],
            Self::Matches(text, _) => vec![text],
            Self::Compare(left, _, right) => vec![left, right],
            Self::MatchesFound { text, regex, .. } => vec![text, regex],
        };
        operands.into_iter().filter_map(Operand::path).collect()
    }
}

impl Operand {
    fn path(&self) -> Option<Vec<Step>> {
        match self {
            Self::Literal(_) => None,
            Self::Value(query) | Self::Count(query) => Some(query.start()),
            Self::Length(of) => of.path(),
        }
    }
}

impl Query {
    /// Its steps, if it can find at most one value.
    pub(super) fn singular(&self) -> Option<Vec<Step>> {
        Some(self.start()).filter(|steps| steps.len() == self.segments.len())
    }

    fn start(&self) -> Vec<Step> {
        let step = |segment: &Segment| match &segment.selectors[..] {
            _ if segment.descends => None,
            [Selector::Name(name)] => Some(Step::Member(name.clone())),
            [Selector::Index(position)] => Some(Step::Element(*position)),
            _ => None,
        };
        self.segments.iter().map_while(step).collect()
    }
}
