//! The grammar of logical expressions, with the typing rules of RFC 9535, section 2.4.3.

use std::sync::Arc;

use super::{
    Expression, Operand, Query,
    cursor::{Cursor, is_name_part},
};
use crate::{
    Mistake,
    json::{Comparison, Scalar},
    regex::Regex,
};

/// The longest filter, in bytes.
const MAX_LENGTH: usize = 16 << 20;

pub(super) const FUNCTIONS: [&str; 5] = ["length", "count", "match", "search", "value"];

/// Something read before it is known whether a value or a truth is wanted.
enum Term {
    Query(Query),
    Value(Operand),
    Truth(Expression),
}

pub(crate) fn parse(text: &str) -> Result<Expression, Mistake> {
    if text.len() > MAX_LENGTH {
        let limit = MAX_LENGTH >> 20;
        return Err(Mistake::new(format!(
            "the filter is longer than the limit of {limit} MiB"
        )));
    }
    let mut cursor = Cursor::new(text, 0);
    let expression = cursor.expression()?;
    match cursor.peek() {
        None => Ok(expression),
        Some(_) => Err(cursor.unexpected("&&, || or the end of the condition")),
    }
}

impl Cursor<'_> {
    /// Reads an expression and the blanks around it.
    pub(super) fn expression(&mut self) -> Result<Expression, Mistake> {
        self.joined("||", Expression::Or, |cursor| {
            cursor.joined("&&", Expression::And, Self::basic)
        })
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Expression>) -> Expression,
        part: impl Fn(&mut Self) -> Result<Expression, Mistake>,
    ) -> Result<Expression, Mistake> {
        let first = part(self)?;
        if !self.take_spaced(operator) {
            return Ok(first);
        }
        let mut parts = vec![first, part(self)?];
        while self.take_spaced(operator) {
            parts.push(part(self)?);
        }
        Ok(join(parts))
    }

    pub(super) fn basic(&mut self) -> Result<Expression, Mistake> {
        let negated = self.take_spaced("!");
        self.skip_blanks();
        let start = self.at;
        let expression = if self.take("(") {
            self.descend()?;
            let inner = self.expression()?;
            self.close(start, ")", "&&, || or )")?;
            self.depth -= 1;
            inner
        } else {
            self.comparison_or_test(negated)?
        };
        Ok(negate_if(negated, expression))
    }

    fn comparison_or_test(&mut self, negated: bool) -> Result<Expression, Mistake> {
        let start = self.at;
        let term = self.term()?;
        let span = start..self.at;
        let Some((comparison, inverted)) = self.comparison()? else {
            return match term {
                Term::Query(query) => Ok(Expression::Exists(query)),
                Term::Truth(expression) => Ok(expression),
                Term::Value(_) => Err(self.uncompared(span)),
            };
        };
        if negated {
            let message = "\"!\" needs parentheses around a comparison: write !(a == b)";
            return Err(self.mistake_since(start, message));
        }
        let left = self.as_operand(term, span)?;
        let compared = Expression::Compare(left, comparison, self.operand()?);
        Ok(negate_if(inverted, compared))
    }

    /// Reads a comparison's sign, if one comes next, and whether it is negated.
    fn comparison(&mut self) -> Result<Option<(Comparison, bool)>, Mistake> {
        self.skip_blanks();
        let start = self.at;
        let comparison = match self.take_while(|next| matches!(next, '=' | '!' | '<' | '>' | '~')) {
            "" => return Ok(None),
            "!=" => return Ok(Some((Comparison::Equal, true))),
            "==" => Comparison::Equal,
            "<" => Comparison::Less,
            "<=" => Comparison::AtMost,
            ">=" => Comparison::AtLeast,
            ">" => Comparison::Greater,
            other => return Err(self.bad_sign(start, other)),
        };
        Ok(Some((comparison, false)))
    }

    fn operand(&mut self) -> Result<Operand, Mistake> {
        self.skip_blanks();
        let start = self.at;
        let term = self.term()?;
        self.as_operand(term, start..self.at)
    }

    fn as_operand(&self, term: Term, span: std::ops::Range<usize>) -> Result<Operand, Mistake> {
        let message = match term {
            Term::Value(operand) => return Ok(operand),
            Term::Query(query) if query.singular().is_some() => return Ok(Operand::Value(query)),
            Term::Query(_) => {
                "this path can find several values, and one is needed here; \
                 to test each, write a filter such as $.items[?@.sku == 'a']"
            }
            Term::Truth(_) => {
                "match() and search() are tests, not values; write one alone, or after \"!\""
            }
        };
        Err(self.mistake(span, message))
    }

    fn term(&mut self) -> Result<Term, Mistake> {
        let start = self.at;
        let scalar = match self.peek() {
            Some('$' | '@') => return self.query().map(Term::Query),
            Some(quote @ ('\'' | '"')) => Scalar::Text(self.string(quote)?),
            Some('-' | '0'..='9') => self.number()?,
            _ => match self.take_while(is_name_part) {
                name if FUNCTIONS.contains(&name) && self.peek() == Some('(') => {
                    return self.call(name);
                }
                "true" => Scalar::Bool(true),
                "false" => Scalar::Bool(false),
                "null" => Scalar::Null,
                _ => {
                    self.at = start;
                    return Err(self.bad_term());
                }
            },
        };
        Ok(Term::Value(Operand::Literal(scalar)))
    }

    fn call(&mut self, function: &str) -> Result<Term, Mistake> {
        let open = self.at;
        self.take("(");
        self.descend()?;
        let term = match function {
            "length" => Term::Value(Operand::Length(Box::new(self.operand()?))),
            "count" => Term::Value(Operand::Count(self.query_argument(function)?)),
            "value" => Term::Value(Operand::Value(self.query_argument(function)?)),
            _ => Term::Truth(self.regex_arguments(function)?),
        };
        self.close(
            open,
            ")",
            &format!(") after the last argument of {function}()"),
        )?;
        self.depth -= 1;
        Ok(term)
    }

    fn query_argument(&mut self, function: &str) -> Result<Query, Mistake> {
        self.skip_blanks();
        if !matches!(self.peek(), Some('$' | '@')) {
            return Err(
                self.mistake_here(&format!("{function}() takes a path, such as $.items[*]"))
            );
        }
        self.query()
    }

    fn regex_arguments(&mut self, function: &str) -> Result<Expression, Mistake> {
        let whole = function == "match";
        let text = self.operand()?;
        if !self.take_spaced(",") {
            return Err(self.unexpected(&format!("a comma and a regex: {function}($.name, 'a.*')")));
        }
        self.skip_blanks();
        let start = self.at;
        Ok(match self.operand()? {
            Operand::Literal(Scalar::Text(source)) => {
                let regex = Regex::new(&source, whole);
                let regex = regex.map_err(|invalid| self.bad_regex(start, &source, &invalid))?;
                Expression::Matches(text, Arc::new(regex))
            }
            regex => Expression::MatchesFound { text, regex, whole },
        })
    }

    /// Takes the `closer` of the bracket at `open`.
    pub(super) fn close(
        &mut self,
        open: usize,
        closer: &str,
        expected: &str,
    ) -> Result<(), Mistake> {
        if self.take_spaced(closer) {
            return Ok(());
        }
        Err(match self.peek() {
            None => self.mistake(
                open..open + 1,
                &format!("this is never closed; add {closer}"),
            ),
            Some(_) => self.unexpected(expected),
        })
    }
}

fn negate_if(negated: bool, expression: Expression) -> Expression {
    match negated {
        true => Expression::Not(Box::new(expression)),
        false => expression,
    }
}
