//! The grammar of queries: `$` or `@`, then segments.

use super::{
    Query, Segment, Selector,
    cursor::{Cursor, is_name_part},
};
use crate::{Mistake, Path};

/// Each of these takes time that grows with the event, and no budget interrupts matching.
const MAX_SEARCHES: usize = 1000;
const MAX_SELECTORS: usize = 64;

/// Reads the path to one value that starts at byte `start` of `text`, as far as it goes.
pub(crate) fn parse_path(text: &str, start: usize) -> Result<Path, Mistake> {
    let mut cursor = Cursor::new(text, start);
    if cursor.peek() != Some('$') {
        return Err(cursor.mistake_here("a path starts with $, as in $.user.id"));
    }
    let steps = cursor.query()?.singular().ok_or_else(|| {
        let message = "this path can find several values; name one, as in $.items[0].sku";
        cursor.mistake_since(start, message)
    })?;
    let written = text[start..cursor.at].into();
    Ok(Path { steps, written })
}

impl Cursor<'_> {
    /// Reads the query that starts here, at its `$` or `@`.
    pub(super) fn query(&mut self) -> Result<Query, Mistake> {
        let (start, depth) = (self.at, self.depth);
        let absolute = self.peek() == Some('$');
        self.at += 1;
        if self
            .peek()
            .is_some_and(|next| next == '_' || next.is_alphabetic())
        {
            return Err(self.missing_dot(start));
        }
        let mut segments = Vec::new();
        loop {
            let end = self.at;
            let descends = self.take_spaced("..");
            let selectors = if self.peek() == Some('[') {
                self.bracketed()?
            } else if descends || self.take(".") {
                vec![self.shorthand(start)?]
            } else {
                (self.at, self.depth) = (end, depth);
                return Ok(Query { absolute, segments });
            };
            let is_single =
                |selector: &_| matches!(selector, Selector::Name(_) | Selector::Index(_));
            if descends || selectors.len() > 1 || !selectors.iter().all(is_single) {
                self.searches += selectors.len();
            }
            if self.searches > MAX_SEARCHES {
                let message = format!(
                    "a filter has at most {MAX_SEARCHES} selectors that search, such as *, .. and ?; \
                     put a list of values inside one filter, or in a pattern"
                );
                return Err(self.mistake_since(end, &message));
            }
            segments.push(Segment {
                descends,
                selectors,
            });
        }
    }

    /// Reads what follows a dot in the query that starts at `query`.
    fn shorthand(&mut self, query: usize) -> Result<Selector, Mistake> {
        if self.take("*") {
            return Ok(Selector::Wildcard);
        }
        let start = self.at;
        let name = self.take_while(is_name_part);
        let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
        if let Some(space) = name.find('\u{a0}') {
            // The RFC lets it be part of a name, but it is always a slip in pasted text.
            self.at = start + space;
            return Err(self.unexpected("a name"));
        }
        if !starts_well || matches!(self.peek(), Some('-' | ':' | '/' | '$' | '@' | '#' | '(')) {
            self.at = start;
            return Err(self.bad_name(query));
        }
        Ok(Selector::Name(name.into()))
    }

    fn bracketed(&mut self) -> Result<Vec<Selector>, Mistake> {
        let (open, depth) = (self.at, self.depth);
        self.take("[");
        let mut selectors = vec![self.selector()?];
        while self.take_spaced(",") {
            if selectors.len() == MAX_SELECTORS {
                let message = format!("a bracket holds at most {MAX_SELECTORS} selectors");
                return Err(self.mistake_here(&message));
            }
            selectors.push(self.selector()?);
        }
        self.close(open, "]", "]")?;
        // The segments after a filter count as lying within it, as they do when it is indexed.
        let filters = |selector| matches!(selector, &Selector::Filter(_));
        self.depth = depth + usize::from(selectors.iter().any(filters));
        Ok(selectors)
    }

    fn selector(&mut self) -> Result<Selector, Mistake> {
        if self.take_spaced("*") {
            return Ok(Selector::Wildcard);
        }
        if self.take("?") {
            self.descend()?;
            let expression = self.expression()?;
            self.depth -= 1;
            return Ok(Selector::Filter(Box::new(expression)));
        }
        if let Some(quote @ ('\'' | '"')) = self.peek() {
            return self.string(quote).map(Selector::Name);
        }
        let start = self.index()?;
        if !self.take_spaced(":") {
            return start
                .map(Selector::Index)
                .ok_or_else(|| self.bad_selector());
        }
        let end = self.index()?;
        let step = match self.take_spaced(":") {
            true => self.index()?.unwrap_or(1),
            false => 1,
        };
        Ok(Selector::Slice { start, end, step })
    }
}
