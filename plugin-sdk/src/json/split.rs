//! Validates JSON text and finds the children of its outermost value, in one pass.
//!
//! `serde_json` can do this too, but under WASM it takes twice as long. Each function here gets
//! the place where something starts, and gives the place after it, or `None` if it is invalid.

use super::document::{Json, Member, Name, Node};

pub(super) fn split(text: &str) -> Option<Node<'_>> {
    let (bytes, closers) = (text.as_bytes(), &mut Vec::new());
    let mut value = |start| {
        let end = value_end(bytes, start, closers)?;
        Some((Json(Node::Text(text[start..end].into())), end))
    };
    let start = space_end(bytes, 0);
    let (node, end) = match bytes.get(start)? {
        b'{' => {
            let (members, end) = children(bytes, start, b'}', |at| {
                let (name_end, value_start) = name_end(bytes, at)?;
                let (name, (value, end)) = (Name::new(&text[at..name_end]), value(value_start)?);
                Some((Member { name, value }, end))
            })?;
            (Node::Object(members), end)
        }
        b'[' => children(bytes, start, b']', value).map(|(all, end)| (Node::Array(all), end))?,
        _ => value(start).map(|(Json(node), end)| (node, end))?,
    };
    (space_end(bytes, end) == bytes.len()).then_some(node)
}

fn children<T>(
    bytes: &[u8],
    opener: usize,
    closer: u8,
    mut child: impl FnMut(usize) -> Option<(T, usize)>,
) -> Option<(Vec<T>, usize)> {
    let mut at = space_end(bytes, opener + 1);
    if *bytes.get(at)? == closer {
        return Some((Vec::new(), at + 1));
    }
    let mut children = Vec::with_capacity(if closer == b'}' { 16 } else { 4 });
    loop {
        let (next, end) = child(at)?;
        children.push(next);
        at = space_end(bytes, end);
        match *bytes.get(at)? {
            b',' => at = space_end(bytes, at + 1),
            other => return (other == closer).then_some((children, at + 1)),
        }
    }
}

/// Keeps the brackets that are open in `closers`, so that no depth can overflow the stack.
fn value_end(bytes: &[u8], mut at: usize, closers: &mut Vec<u8>) -> Option<usize> {
    let word_end = |at: usize, word: &[u8]| bytes[at..].starts_with(word).then(|| at + word.len());
    loop {
        if closers.last() == Some(&b'}') {
            (_, at) = name_end(bytes, at)?;
        }
        at = match *bytes.get(at)? {
            b'"' => string_end(bytes, at)?,
            b't' => word_end(at, b"true")?,
            b'f' => word_end(at, b"false")?,
            b'n' => word_end(at, b"null")?,
            opener @ (b'{' | b'[') => {
                let closer = if opener == b'{' { b'}' } else { b']' };
                at = space_end(bytes, at + 1);
                if *bytes.get(at)? != closer {
                    closers.push(closer);
                    continue;
                }
                at + 1
            }
            _ => number_end(bytes, at)?,
        };
        loop {
            let Some(&closer) = closers.last() else {
                return Some(at);
            };
            at = space_end(bytes, at) + 1;
            match *bytes.get(at - 1)? {
                b',' => break,
                other if other == closer => closers.pop(),
                _ => return None,
            };
        }
        at = space_end(bytes, at);
    }
}

/// Also gives the start of the member's value.
#[inline(always)]
fn name_end(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let end = (*bytes.get(at)? == b'"').then(|| string_end(bytes, at))??;
    let colon = space_end(bytes, end);
    (*bytes.get(colon)? == b':').then(|| (end, space_end(bytes, colon + 1)))
}

#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    at += 1;
    loop {
        if let Some(word) = bytes.get(at..)?.first_chunk() {
            let plain = plain_bytes(u64::from_le_bytes(*word));
            at += plain;
            if plain == word.len() {
                continue;
            }
        }
        at = match *bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => escape_end(bytes, at)?,
            ..b' ' => return None,
            _ => at + 1,
        };
    }
}

/// How many of eight bytes come before a quote, a backslash or a control character.
#[inline(always)]
fn plain_bytes(word: u64) -> usize {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let below = |word: u64, limit| word.wrapping_sub(each(limit)) & !word;
    let stops = below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, b' ');
    (stops & each(0x80)).trailing_zeros() as usize / 8
}

fn escape_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at + 1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(at + 2),
        b'u' if bytes.get(at + 2..at + 6)?.iter().all(u8::is_ascii_hexdigit) => Some(at + 6),
        _ => None,
    }
}

#[inline(always)]
fn number_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let digits_end = |start: usize| {
        let digits = bytes
            .get(start..)?
            .iter()
            .take_while(|b| b.is_ascii_digit());
        Some(start + digits.count()).filter(|&end| end > start)
    };
    at += usize::from(bytes[at] == b'-');
    at = if *bytes.get(at)? == b'0' {
        at + 1
    } else {
        digits_end(at)?
    };
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        let sign = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits_end(at + 1 + usize::from(sign))?;
    }
    Some(at)
}

#[inline(always)]
fn space_end(bytes: &[u8], at: usize) -> usize {
    #[cold]
    fn skip(bytes: &[u8], at: usize) -> usize {
        let is_space = |byte: &&u8| matches!(byte, b' ' | b'\n' | b'\r' | b'\t');
        at + bytes[at..].iter().take_while(is_space).count()
    }
    match bytes.get(at) {
        Some(..=b' ') => skip(bytes, at),
        _ => at,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, value::RawValue};

    use super::*;

    #[test]
    fn damaged_documents_are_judged_as_serde_json_judges_them() {
        let whole = r#" {"a" : [1, -0.5e+3, {"b":null,"":[ ]}, true, false, {}],
            "a longer name":"é \"quoted\" and \u00e9\n", "z":{"y":[[0],"s"]}} "#;
        let spare: Vec<_> = "{}[]:,\"\\ \n\u{1}\u{c}-+.019eEutx!#é".chars().collect();
        let (mut rng, mut valid) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..50_000 {
            let mut chars: Vec<_> = whole.chars().collect();
            for _ in 0..rng.usize(..3) {
                let start = rng.usize(..chars.len());
                let end = chars.len().min(start + rng.usize(..2));
                chars.splice(
                    start..end,
                    rng.choice(&spare).filter(|_| rng.bool()).copied(),
                );
            }
            let [start, end] = [rng.usize(..chars.len()), rng.usize(..chars.len())];
            let part = String::from_iter(&chars[start.min(end)..start.max(end)]);
            for text in [String::from_iter(&chars), part] {
                let found = split(&text).map(Json);
                let expected = serde_json::from_str::<&RawValue>(&text);
                assert_eq!(found.is_some(), expected.is_ok(), "{text}");
                if let Some(json) = found {
                    let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
                    assert_eq!(tree(&json.text()), tree(&text));
                    valid += 1;
                }
            }
        }
        assert!(valid > 10_000);
    }
}
