//! The JSONPaths that edits take: names, indexes and wildcards.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de::Error};

use super::unquote;

const MAX_SEGMENTS: usize = 128;

/// Such as `$.user.id`, `$['user-id']`, `$.tags[-1]` or `$.items[*].sku`.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    text: String,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Segment {
    Name(String),
    /// A negative one counts from the end.
    Index(i64),
    Wildcard,
}

impl Path {
    /// Parses a path that must name one place, as a declared field's must.
    pub fn singular(text: &str) -> Result<Self, String> {
        let path: Self = text.parse()?;
        if path.segments.contains(&Segment::Wildcard) {
            return Err(format!("{text} must name one place: leave out the *"));
        }
        Ok(path)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |advice: String| format!("{text:?} is not a path: {advice}");
        let Some(mut rest) = text.strip_prefix('$') else {
            return Err(invalid(format!("write $.{}", text.trim_start_matches('.'))));
        };
        let mut segments = Vec::new();
        while !rest.is_empty() {
            if segments.len() == MAX_SEGMENTS {
                return Err(invalid(format!("it is more than {MAX_SEGMENTS} deep")));
            }
            segments.push(next_segment(&mut rest).map_err(invalid)?);
        }
        let text = text.to_owned();
        Ok(Self { text, segments })
    }
}

fn next_segment(rest: &mut &str) -> Result<Segment, String> {
    let (segment, after) = if let Some(after) = rest.strip_prefix('.') {
        let (name, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
        match name {
            "*" => (Segment::Wildcard, after),
            "" => return Err("each dot needs a name after it".to_owned()),
            _ if name.chars().all(plain) && !name.starts_with(|c: char| c.is_ascii_digit()) => {
                (Segment::Name(name.to_owned()), after)
            }
            _ => return Err(format!("write ['{name}'] for .{name}")),
        }
    } else {
        let bracketed = rest.strip_prefix('[').and_then(bracketed);
        bracketed.ok_or_else(|| format!("expected .name, ['name'], [0] or [*] at {rest}"))?
    };
    *rest = after;
    Ok(segment)
}

/// Reads what follows a `[`, up to and including its `]`.
fn bracketed(text: &str) -> Option<(Segment, &str)> {
    let text = text.trim_start();
    if text.starts_with(['\'', '"']) {
        let (name, after) = quoted(text)?;
        return Some((Segment::Name(name), after.trim_start().strip_prefix(']')?));
    }
    let (inside, after) = text.split_once(']')?;
    match inside.trim_end() {
        "*" => Some((Segment::Wildcard, after)),
        index => Some((Segment::Index(index.parse().ok()?), after)),
    }
}

/// Reads a name in either kind of quotes, by respelling it as a JSON string.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next()?;
    let mut json = String::from('"');
    loop {
        match chars.next()? {
            end if end == quote => break,
            '"' => json.push_str("\\\""),
            '\\' => match chars.next()? {
                '\'' => json.push('\''),
                escaped => json.extend(['\\', escaped]),
            },
            other => json.push(other),
        }
    }
    json.push('"');
    Some((unquote(&json)?.into_owned(), chars.as_str()))
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        (String::deserialize(deserializer)?.parse()).map_err(D::Error::custom)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::{Segment::*, *};

    #[test]
    fn every_spelling_of_a_segment_is_read() {
        let path: Path = r#"$.é_1['a"\'.]'][ "\u00e9" ][-1].*[*]"#.parse().unwrap();
        let [a, b, c] = ["é_1", "a\"'.]", "é"].map(|name| Name(name.to_owned()));
        assert_eq!(path.segments, [a, b, c, Index(-1), Wildcard, Wildcard]);
    }

    #[test]
    fn a_mistake_is_refused_with_the_right_spelling() {
        for (text, advice) in [
            ("user.id", "write $.user.id"),
            ("$.user-id", "write ['user-id']"),
            ("$..id", "each dot needs a name"),
            ("$.a[1:2]", "at [1:2]"),
            ("$['a", "at ['a"),
        ] {
            let error = text.parse::<Path>().unwrap_err();
            assert!(error.contains(advice), "{error}");
        }
    }
}
