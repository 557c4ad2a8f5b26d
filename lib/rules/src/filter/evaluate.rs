//! Evaluates any filter directly, for the parts of conditions that the index cannot express.
//!
//! Filters only ask how many values a query finds, or for the only one. So a value that is found
//! many times is kept once with a count, and `$..a..b..c` stays linear.

use std::ptr;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Expression, Operand, Query, Selector};
use crate::{
    Json,
    json::{Kind, Value},
    regex::Regex,
};

/// Values in the order of the text, each with how often it was found.
type Found<'a> = SmallVec<(Json<'a>, u64), 2>;

struct Evaluation<'a> {
    root: Json<'a>,
    /// How many filters lie around what is being evaluated.
    depth: usize,
    /// Answers that a filter would otherwise work out again, by expression and `@`.
    truths: HashMap<(*const Expression, u32), bool>,
    /// The same for operands that do not depend on `@`.
    values: HashMap<*const Operand, Value<'a>>,
    /// Regexes from the event. One that is invalid matches nothing.
    regexes: HashMap<(&'a str, bool), Option<Regex>>,
}

impl Expression {
    pub(crate) fn holds(&self, root: Json) -> bool {
        let mut evaluation = Evaluation {
            root,
            depth: 0,
            truths: HashMap::default(),
            values: HashMap::default(),
            regexes: HashMap::default(),
        };
        evaluation.truth(self, root)
    }

    /// Whether it is a single test that does not depend on `@`.
    fn is_fixed(&self) -> bool {
        match self {
            Self::Or(_) | Self::And(_) | Self::Not(_) => false,
            Self::Exists(query) => query.absolute,
            Self::Matches(text, _) => text.is_fixed(),
            Self::Compare(left, _, right)
            | Self::MatchesFound {
                text: left,
                regex: right,
                ..
            } => left.is_fixed() && right.is_fixed(),
        }
    }
}

impl Operand {
    fn is_fixed(&self) -> bool {
        match self {
            Self::Literal(_) => true,
            Self::Value(query) | Self::Count(query) => query.absolute,
            Self::Length(of) => of.is_fixed(),
        }
    }
}

impl<'a> Evaluation<'a> {
    fn truth(&mut self, expression: &'a Expression, current: Json<'a>) -> bool {
        match self.depth > 0 && expression.is_fixed() {
            true => self.remembered(expression, self.root),
            false => self.work_out(expression, current),
        }
    }

    fn remembered(&mut self, expression: &'a Expression, current: Json<'a>) -> bool {
        let key = (ptr::from_ref(expression), current.index());
        if let Some(&known) = self.truths.get(&key) {
            return known;
        }
        let truth = self.work_out(expression, current);
        self.truths.insert(key, truth);
        truth
    }

    fn work_out(&mut self, expression: &'a Expression, current: Json<'a>) -> bool {
        match expression {
            Expression::Or(parts) => parts.iter().any(|part| self.truth(part, current)),
            Expression::And(parts) => parts.iter().all(|part| self.truth(part, current)),
            Expression::Not(part) => !self.truth(part, current),
            Expression::Exists(query) => !self.find(query, current).is_empty(),
            Expression::Compare(left, comparison, right) => {
                comparison.holds(self.value(left, current), self.value(right, current))
            }
            Expression::Matches(text, regex) => {
                matches!(self.value(text, current), Value::Text(text) if regex.matches(text))
            }
            Expression::MatchesFound { text, regex, whole } => {
                let operands = (self.value(text, current), self.value(regex, current));
                let (Value::Text(text), Value::Text(source)) = operands else {
                    return false;
                };
                let known = self.regexes.entry((source, *whole));
                let regex = known.or_insert_with(|| Regex::new(source, *whole).ok());
                regex.as_ref().is_some_and(|regex| regex.matches(text))
            }
        }
    }

    fn value(&mut self, operand: &'a Operand, current: Json<'a>) -> Value<'a> {
        let repeats = self.depth > 0 && operand.is_fixed();
        if repeats && let Some(&known) = self.values.get(&ptr::from_ref(operand)) {
            return known;
        }
        let value = match operand {
            Operand::Literal(scalar) => return scalar.value(),
            Operand::Length(of) => self.value(of, current).length(),
            Operand::Value(query) => match self.find(query, current)[..] {
                [(only, 1)] => only.value(),
                _ => Value::Nothing,
            },
            Operand::Count(query) => {
                let counts = self
                    .find(query, current)
                    .into_iter()
                    .map(|(_, count)| count);
                Value::count(counts.fold(0, u64::saturating_add))
            }
        };
        if repeats {
            self.values.insert(operand, value);
        }
        value
    }

    fn find(&mut self, query: &'a Query, current: Json<'a>) -> Found<'a> {
        let start = if query.absolute { self.root } else { current };
        let mut found: Found = SmallVec::inline([(start, 1)]);
        for segment in &query.segments {
            if segment.descends {
                found = with_descendants(&found);
            }
            for (parent, count) in std::mem::take(&mut found) {
                for selector in &segment.selectors {
                    self.select(selector, parent, |child| found.push((child, count)));
                }
            }
            found.sort_unstable_by_key(|(json, _)| json.index());
            found.dedup_by(|(json, count), (kept, total)| {
                let same = json.index() == kept.index();
                *total = total.saturating_add(if same { *count } else { 0 });
                same
            });
        }
        found
    }

    fn select(&mut self, selector: &'a Selector, parent: Json<'a>, emit: impl FnMut(Json<'a>)) {
        match *selector {
            Selector::Name(ref name) => parent.member(name).into_iter().for_each(emit),
            Selector::Index(position) => parent.element(position).into_iter().for_each(emit),
            Selector::Wildcard => parent.children().for_each(emit),
            Selector::Slice { start, end, step } if step != 0 && parent.kind() == Kind::Array => {
                let covers = slice(start, end, step, parent.elements().count() as i64);
                let covered = (0..).zip(parent.elements()).filter(|(at, _)| covers(*at));
                covered.map(|(_, element)| element).for_each(emit);
            }
            Selector::Slice { .. } => {}
            Selector::Filter(ref filter) => {
                self.depth += 1;
                // Only a filter within another can meet the same value twice.
                let passes = |&child: &Json<'a>| match self.depth > 1 && !filter.is_fixed() {
                    true => self.remembered(filter, child),
                    false => self.truth(filter, child),
                };
                parent.children().filter(passes).for_each(emit);
                self.depth -= 1;
            }
        }
    }
}

/// Adds all that lies inside the values. Each counts as often as the values around it together.
fn with_descendants<'a>(found: &Found<'a>) -> Found<'a> {
    let mut all = Found::new();
    let mut waiting = found.iter().copied().peekable();
    while let Some(&(outermost, _)) = waiting.peek() {
        let mut around: Found = SmallVec::new();
        for json in outermost.descendants() {
            while around
                .last()
                .is_some_and(|(outer, _)| !outer.encloses(json))
            {
                around.pop();
            }
            let mut count = around.last().map_or(0, |&(_, count)| count);
            if let Some((_, own)) = waiting.next_if(|(next, _)| next.index() == json.index()) {
                count = count.saturating_add(own);
                around.push((json, count));
            }
            all.push((json, count));
        }
    }
    all
}

/// Tells which positions a slice covers: RFC 9535, section 2.3.4.2.2.
fn slice(start: Option<i64>, end: Option<i64>, step: i64, length: i64) -> impl Fn(i64) -> bool {
    let (low, high) = if step > 0 {
        (0, length)
    } else {
        (-1, length - 1)
    };
    let bound = |index: i64| if index < 0 { index + length } else { index }.clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, end) = (start.map_or(first, bound), end.map_or(last, bound));
    let span = if step > 0 {
        start..end
    } else {
        end + 1..start + 1
    };
    move |position| span.contains(&position) && (position - start) % step == 0
}
