//! Text with gaps: prefixes, suffixes, substrings and globs are all this.

use std::borrow::Cow;

/// Pieces of text that must appear in order, with anything between them and nothing around them.
#[derive(Clone, Debug)]
pub struct Wildcard {
    /// Never empty.
    pub(crate) pieces: Vec<String>,
}

impl Wildcard {
    /// `*` stands for any text.
    pub fn glob(glob: &str) -> Self {
        Self::of(glob.split('*'))
    }

    pub(crate) fn of<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Self {
        let pieces = pieces.into_iter().map(str::to_owned).collect();
        Self { pieces }
    }

    pub fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.pieces[..] else {
            return self.pieces[0] == text;
        };
        let between = text
            .strip_prefix(first)
            .and_then(|rest| rest.strip_suffix(last));
        let find_all = |between| {
            let after = |rest, piece: &String| Some(str::split_once(rest, piece)?.1);
            middle.iter().try_fold(between, after)
        };
        between.and_then(find_all).is_some()
    }

    /// Whether it matches some text that starts with `start`.
    pub fn may_start_with(&self, start: &str) -> bool {
        let first = &self.pieces[0];
        first.starts_with(start) || (self.pieces.len() > 1 && start.starts_with(first))
    }
}

/// The same text for all that differ only in case.
pub(crate) fn fold_case(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        let upper = text.chars().flat_map(char::to_uppercase);
        upper.flat_map(char::to_lowercase).collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}
