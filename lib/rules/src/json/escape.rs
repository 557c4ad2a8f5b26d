//! Backslash escapes, which JSON strings and JSONPath strings share.

/// Decodes the inside of a scanned string. Half of a surrogate pair becomes U+FFFD.
pub(super) fn unescape(mut rest: &str) -> String {
    const HALF_A_PAIR: (char, usize) = (char::REPLACEMENT_CHARACTER, r"\ud800".len());
    let mut text = String::with_capacity(rest.len());
    while let Some(backslash) = memchr::memchr(b'\\', rest.as_bytes()) {
        let (character, length) = read_escape(&rest[backslash..], '"').unwrap_or(HALF_A_PAIR);
        text.push_str(&rest[..backslash]);
        text.push(character);
        rest = &rest[backslash + length..];
    }
    text + rest
}

/// The character and the length of the escape that starts `text`, in a string within `quote`s.
pub(crate) fn read_escape(text: &str, quote: char) -> Option<(char, usize)> {
    let character = match text.chars().nth(1)? {
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'u' => {
            let units = [0, 6]
                .into_iter()
                .map_while(|at| code_unit(text.get(at..)?));
            let character = char::decode_utf16(units).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        itself if itself == quote || matches!(itself, '\\' | '/') => itself,
        _ => return None,
    };
    Some((character, 2))
}

fn code_unit(text: &str) -> Option<u16> {
    let mut digits = text.strip_prefix("\\u")?.get(..4)?.chars();
    digits.try_fold(0, |unit, digit| {
        Some(unit << 4 | digit.to_digit(16)? as u16)
    })
}
