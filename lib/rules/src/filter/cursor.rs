//! The parser's place in the text, and the tokens that it reads there.

use std::ops::Range;

use crate::{
    Mistake,
    condition::{MAX_NESTING, too_deep},
    json::{Scalar, is_number, read_escape},
};

/// The largest index that RFC 9535 allows.
const MAX_INDEX: i64 = (1 << 53) - 1;

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    pub depth: usize,
    /// The selectors so far that go through many values.
    pub searches: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self {
            text,
            at,
            depth: 0,
            searches: 0,
        }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken = leading(self.rest(), wanted);
        self.at += taken.len();
        taken
    }

    pub fn skip_blanks(&mut self) {
        self.take_while(|character| matches!(character, ' ' | '\t' | '\n' | '\r'));
    }

    /// Takes `token` if it comes next.
    pub fn take(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Moves past blanks, then takes `token` if it comes next.
    pub fn take_spaced(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.take(token)
    }

    /// Goes one level deeper. The caller restores `depth` when it is done there.
    pub fn descend(&mut self) -> Result<(), Mistake> {
        self.depth += 1;
        match self.depth {
            ..=MAX_NESTING => Ok(()),
            _ => Err(self.mistake_here(&too_deep())),
        }
    }

    pub fn mistake(&self, span: Range<usize>, message: &str) -> Mistake {
        Mistake::at(self.text, span, message)
    }

    /// A mistake in what was read since `start`.
    pub fn mistake_since(&self, start: usize, message: &str) -> Mistake {
        let read = self.text[start..self.at].trim_end();
        self.mistake(start..start + read.len(), message)
    }

    /// A mistake in the next character.
    pub fn mistake_here(&self, message: &str) -> Mistake {
        let length = self.peek().map_or(0, char::len_utf8);
        self.mistake(self.at..self.at + length, message)
    }

    /// Reads the string that starts here, at its `quote`.
    pub fn string(&mut self, quote: char) -> Result<Box<str>, Mistake> {
        let start = self.at;
        self.at += 1;
        let mut text = String::new();
        loop {
            text += self.take_while(|next| next != quote && next != '\\' && next >= ' ');
            match self.peek() {
                Some('\\') => {
                    let escape = read_escape(self.rest(), quote);
                    let (character, length) = escape.ok_or_else(|| self.bad_escape())?;
                    text.push(character);
                    self.at += length;
                }
                Some(next) if next == quote => {
                    self.at += 1;
                    return Ok(text.into());
                }
                Some(_) => {
                    let message = "write a line break or tab in a string as \\n or \\t";
                    return Err(self.mistake_here(message));
                }
                None => {
                    let message = format!("this string is never closed; end it with {quote}");
                    return Err(self.mistake_since(start, &message));
                }
            }
        }
    }

    pub fn number(&mut self) -> Result<Scalar, Mistake> {
        let start = self.at;
        let written = self.take_while(|next| is_name_part(next) || matches!(next, '.' | '-' | '+'));
        if !is_number(written) {
            return Err(self.bad_number(start, written));
        }
        Ok(Scalar::number(written))
    }

    /// Reads an index or a slice's bound, if one comes next.
    pub fn index(&mut self) -> Result<Option<i64>, Mistake> {
        self.skip_blanks();
        let start = self.at;
        let written = self.take_while(|next| next == '-' || next.is_ascii_digit());
        match written.parse() {
            _ if written.is_empty() => Ok(None),
            Ok(index)
                if (-MAX_INDEX..=MAX_INDEX).contains(&index) && index.to_string() == written =>
            {
                Ok(Some(index))
            }
            _ => Err(self.mistake_since(
                start,
                "an index is a whole number below 2^53 without leading zeros, such as 0 or -1",
            )),
        }
    }
}

pub(super) fn leading(text: &str, wanted: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|next| !wanted(next)).unwrap_or(text.len())]
}

pub(super) fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}
