//! Names the mistake where a filter stops parsing, and gives the right spelling. Most are habits
//! from SQL, Python, JavaScript or an older JSONPath.

use std::ops::Range;

use super::{
    cursor::{Cursor, is_name_part, leading},
    parse::FUNCTIONS,
};
use crate::{
    Mistake,
    mistake::{closest, excerpt},
    regex::InvalidRegex,
};

const CURLY_QUOTES: [char; 6] = ['‘', '’', '“', '”', '„', '`'];
const STRAIGHT_QUOTES: &str = "text goes in straight quotes: write 'text' or \"text\"";

impl Cursor<'_> {
    /// Something other than `expected` follows a complete part.
    pub(super) fn unexpected(&self, expected: &str) -> Mistake {
        let token = self.token();
        let message = match foreign_operator(token) {
            Some(advice) => format!("{token:?} is not JSONPath; {advice}"),
            None if token.starts_with(['=', '<', '>', '!']) => {
                "a comparison has two sides, each a path or a value; join several with && or ||"
                    .into()
            }
            None if token.starts_with(char::is_whitespace) => {
                format!("{token:?} is not an ordinary space; type it again")
            }
            None if token.starts_with(['+', '-', '*', '/', '%']) => {
                "JSONPath has no arithmetic; compare the field with a number".into()
            }
            None => format!("expected {expected}"),
        };
        self.mistake_in(token, &message)
    }

    /// A value stands at `span` where a truth is needed.
    pub(super) fn uncompared(&self, span: Range<usize>) -> Mistake {
        if foreign_operator(self.token()).is_some() {
            return self.unexpected("a comparison");
        }
        let written = excerpt(&self.text[span.clone()]);
        let message = match written.ends_with(')') {
            true => format!("this is a value, not a test; compare it, as in {written} > 0"),
            false => format!("this is a value, not a test; compare it, as in $.name == {written}"),
        };
        self.mistake(span, &message)
    }

    pub(super) fn bad_sign(&self, start: usize, sign: &str) -> Mistake {
        let advice = match sign {
            "=" | "===" => "write ==",
            "<>" | "!==" => "write !=",
            "=>" => "write >=",
            "=<" => "write <=",
            "=~" | "~" | "~=" => "write search($.name, 'regex'), or match() for the whole text",
            "!~" => "write !search($.name, 'regex')",
            _ => "the comparisons are ==, !=, <, <=, > and >=",
        };
        self.mistake_since(
            start,
            &format!("{:?} is not JSONPath; {advice}", excerpt(sign)),
        )
    }

    /// Neither a path, a literal nor a function starts here.
    pub(super) fn bad_term(&self) -> Mistake {
        let word = self.token();
        let after = &self.rest()[word.len()..];
        let message = match &*word.to_lowercase() {
            "" => "the condition ends too early; expected a path or a value".into(),
            _ if word.starts_with(CURLY_QUOTES) => STRAIGHT_QUOTES.into(),
            _ if word.starts_with(char::is_whitespace) => return self.unexpected("a value"),
            "not" => format!("{word:?} is not JSONPath; write !, as in !($.a == 1)"),
            "!" => "\"!\" goes once before a path, a function or parentheses".into(),
            truth @ ("true" | "false") => format!("write {truth}, in lower case"),
            "null" | "none" | "nil" | "undefined" => {
                format!("{word:?} is not JSONPath; write null, or !$.name for a missing field")
            }
            "?" | "[" if self.rest().trim_start_matches('[').starts_with('?') => {
                "write the test alone, without [? and ], as in $.app == 'shop'".into()
            }
            "[" | "{" => "JSONPath has no list or map values; write $.a == 1 || $.a == 2, \
                 or a pattern, which is a map and not a string: {a: [1, 2]}"
                .into(),
            "/" => "a regex goes in quotes, as in search($.name, 'regex')".into(),
            "." if after.starts_with(|next: char| next.is_ascii_digit()) => {
                "a number needs a digit before its point, as in 0.5".into()
            }
            "." => "a path starts with $, as in $.user.id".into(),
            _ if !word.starts_with(is_name_part) => "expected a path or a value".into(),
            name if after.trim_start().starts_with('(') => unknown_function(name),
            _ => return self.bare_word(),
        };
        self.mistake_in(word, &message)
    }

    /// A word stands alone: text without its quotes, or a path without its `$.`.
    fn bare_word(&self) -> Mistake {
        let word = leading(self.rest(), |next| {
            is_name_part(next) || matches!(next, '.' | '-')
        });
        let shown = excerpt(word);
        let message = match self.text[..self.at]
            .trim_end()
            .ends_with(['=', '<', '>', ','])
        {
            true => format!("text goes in quotes: write '{shown}', or $.{shown} for a field"),
            false => format!("a path starts with \"$.\": write $.{shown}"),
        };
        self.mistake_in(word, &message)
    }

    /// A name follows the `$` or `@` at `start` directly.
    pub(super) fn missing_dot(&self, start: usize) -> Mistake {
        let (root, name) = (&self.text[start..self.at], self.token());
        self.mistake_in(
            name,
            &format!("a dot is missing: write {root}.{}", excerpt(name)),
        )
    }

    /// What follows a dot here, in the query that starts at `query`, is not a plain name.
    pub(super) fn bad_name(&self, query: usize) -> Mistake {
        let name = leading(self.rest(), |next| {
            is_name_part(next) || "-:/$@#".contains(next)
        });
        let path = &self.text[query..self.at];
        let parent = excerpt(
            path.strip_suffix('.')
                .filter(|_| !path.ends_with(".."))
                .unwrap_or(path),
        );
        let shown = excerpt(name);
        let message = match self.rest()[name.len()..].chars().next() {
            Some('(') => {
                let advice = foreign_operator(name).map(str::to_owned);
                let advice =
                    advice.unwrap_or_else(|| format!("write a function, as in length({parent})"));
                format!("JSONPath has no methods; {advice}")
            }
            Some('[') if name.is_empty() => {
                format!("no dot goes before a bracket: write {parent}[")
            }
            Some('\'' | '"') if name.is_empty() => {
                format!("a quoted name goes in brackets: write {parent}['name']")
            }
            _ if name.is_empty() => "expected a name after the dot".into(),
            _ if name.bytes().all(|byte| byte.is_ascii_digit()) => {
                format!("write {parent}[{shown}] for an element, or {parent}['{shown}'] for a name")
            }
            _ => format!("this name needs brackets and quotes: write {parent}['{shown}']"),
        };
        self.mistake_in(name, &message)
    }

    pub(super) fn bad_selector(&self) -> Mistake {
        let token = self.token();
        let message = match token {
            _ if token.starts_with(CURLY_QUOTES) => STRAIGHT_QUOTES.into(),
            "@" | "$" | "(" => "a filter starts with \"?\", as in $.items[?@.qty > 1]".into(),
            _ if token.starts_with(is_name_part) => {
                format!(
                    "a name in brackets goes in quotes: write ['{}']",
                    excerpt(token)
                )
            }
            _ => "expected a quoted name, an index, a slice, * or a ?filter".into(),
        };
        self.mistake_in(token, &message)
    }

    pub(super) fn bad_number(&self, start: usize, written: &str) -> Mistake {
        let shown = excerpt(written);
        let message =
            format!("{shown} is not a number such as 7, -0.5 or 1e6; for text, write '{shown}'");
        self.mistake_since(start, &message)
    }

    pub(super) fn bad_escape(&self) -> Mistake {
        let letter = self.rest().chars().nth(1);
        let message = match letter {
            Some('u') => "\\u takes four hexadecimal digits, and a surrogate needs its pair".into(),
            Some(quote @ ('\'' | '"')) => format!("{quote} needs no backslash in this string"),
            Some(letter) => format!("\\{letter} is not an escape; for a regex, write \\\\{letter}"),
            None => "the string ends in a backslash".into(),
        };
        let length = 1 + letter.map_or(0, char::len_utf8);
        self.mistake(self.at..self.at + length, &message)
    }

    /// The string that was read since `start`, whose text is `source`, is not a regex.
    pub(super) fn bad_regex(&self, start: usize, source: &str, invalid: &InvalidRegex) -> Mistake {
        let advice = match invalid
            .offset
            .and_then(|offset| source[offset..].chars().next())
        {
            Some('*') => "; for any text, write .*".into(),
            Some(special @ ('(' | ')' | '[' | '{' | '+' | '?')) => {
                format!("; for the character itself, write \\\\{special}")
            }
            _ => String::new(),
        };
        let message = format!("invalid regex: {}{advice}", invalid.reason);
        let has_no_escapes = self.at - start == source.len() + 2;
        match invalid.offset.filter(|_| has_no_escapes) {
            Some(offset) => Self::new(self.text, start + 1 + offset).mistake_here(&message),
            None => self.mistake_since(start, &message),
        }
    }

    /// The word, or else the one character, that comes next.
    fn token(&self) -> &str {
        match leading(self.rest(), |next| {
            is_name_part(next) && !next.is_whitespace()
        }) {
            "" => &self.rest()[..self.peek().map_or(0, char::len_utf8)],
            word => word,
        }
    }

    fn mistake_in(&self, next: &str, message: &str) -> Mistake {
        self.mistake(self.at..self.at + next.len(), message)
    }
}

/// What to write in place of another language's operator or method.
fn foreign_operator(token: &str) -> Option<&'static str> {
    Some(match &*token.to_lowercase().replace('_', "") {
        "and" | "&" => "write &&",
        "or" | "|" => "write ||",
        "in" | "anyof" => "write $.a == 'x' || $.a == 'y', or the pattern {a: [x, y]}",
        "not" | "nin" | "noneof" => {
            "write $.a != 'x' && $.a != 'y', or the pattern {a: [{anything-but: [x, y]}]}"
        }
        "is" | "eq" | "equals" => "write == or !=",
        "between" => "write $.a >= 1 && $.a <= 5",
        "like" | "matches" | "startswith" => "write match($.name, 'start.*')",
        "endswith" => "write match($.name, '.*end')",
        "contains" | "includes" => {
            "write search($.name, 'text') for a string, or $.tags[?@ == 'a'] for an array"
        }
        "exists" | "has" => "write the path alone, as in $.user.id",
        _ => return None,
    })
}

fn unknown_function(name: &str) -> String {
    if FUNCTIONS.contains(&name) {
        return format!("write {name}( in lower case, with no space before the parenthesis");
    }
    let known = match name {
        "len" | "size" => Some("length"),
        _ => closest(name, &FUNCTIONS),
    };
    let advice = match (foreign_operator(name), known) {
        (_, Some(known)) => format!("write {known}()"),
        (Some(advice), None) => advice.to_owned(),
        (None, None) => format!("the functions are {}", FUNCTIONS.join(", ")),
    };
    format!("unknown function {}(); {advice}", excerpt(name))
}
