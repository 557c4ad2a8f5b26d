//! What is wrong with a condition or a template, shown with a caret under the place.

use std::ops::Range;

/// How many characters of a long line are shown on each side of the place.
const CONTEXT: usize = 60;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// `span` is a range of bytes in `text`.
    pub(crate) fn at(text: &str, span: Range<usize>, message: &str) -> Self {
        let (before, rest) = text.split_at(span.start);
        let before = before.rsplit('\n').next().unwrap_or_default();
        let rest = rest.split(['\n', '\r']).next().unwrap_or_default();
        let (place, after) = rest.split_at(span.len().min(rest.len()));
        let before = match before.char_indices().nth_back(CONTEXT) {
            Some((cut, _)) => format!("...{}", &before[cut..]),
            None => before.to_owned(),
        };
        let (place, after) = (excerpt(place), excerpt(after));
        let line = format!("{before}{place}{after}").replace(char::is_control, " ");
        let indent = " ".repeat(columns(&before));
        let carets = "^".repeat(columns(&place).max(1));
        Self(format!("{message}\n  {line}\n  {indent}{carets}"))
    }

    /// Says which part of something larger the mistake is in.
    pub(crate) fn within(self, part: &str) -> Self {
        Self(format!("{part}: {}", self.0))
    }
}

/// The start of a text that may be too long for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(CONTEXT) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.to_owned(),
    }
}

/// The one of `known` that `word` is probably a misspelling of.
pub(crate) fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = excerpt(word).to_lowercase();
    let distances = known
        .iter()
        .map(|&name| (strsim::osa_distance(&word, name), name));
    let (distance, name) = distances.min()?;
    (distance <= 2).then_some(name)
}

fn columns(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
