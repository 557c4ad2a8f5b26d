//! Compares and converts JSON numbers by exact value, without going through a float.

use std::borrow::Cow;

/// A whole number with more zeros at its end than this keeps an exponent.
const MAX_ZEROS: i64 = 64;

/// One spelling for each value: `100`, `100.0` and `1e2` all give `100`. A whole number is plain
/// digits, and any other is digits with an exponent, so `0.25` gives `25e-2`.
///
/// `None` if `text` is not a decimal number.
pub fn canonical_number(text: &str) -> Option<Cow<'_, str>> {
    let all_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    if all_digits(unsigned) && !unsigned.starts_with('0') && unsigned.len() as i64 <= MAX_ZEROS {
        return Some(Cow::Borrowed(text));
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    if !all_digits(whole) || !all_digits(fraction) {
        return None;
    }
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let exponent = exponent + whole.len() as i64 - significant.len() as i64;
    Some(match (significant.trim_start_matches('0'), exponent) {
        ("", _) => Cow::Borrowed("0"),
        (digits, 0..=MAX_ZEROS) => [sign, digits, &"0".repeat(exponent as usize)]
            .concat()
            .into(),
        (digits, _) => format!("{sign}{digits}e{exponent}").into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_have_one_spelling_and_others_differ() {
        for (spellings, expected) in [
            (
                &["100", "100.0", "1e2", "1000E-1", "0100", "0.1e+3"][..],
                "100",
            ),
            (&["0", "-0", "0.00", "0e9"], "0"),
            (&["-0.25", "-25e-2", "-0.2500"], "-25e-2"),
            (
                &["9007199254740993", "9007199254740993.0"],
                "9007199254740993",
            ),
            (&["1e70", &format!("1{}", "0".repeat(70))], "1e70"),
        ] {
            for spelling in spellings {
                assert_eq!(canonical_number(spelling).unwrap(), expected);
            }
        }
    }

    #[test]
    fn other_text_is_not_a_number() {
        for text in ["", "-", "1.", ".5", "1e", "0x1", "NaN", "1 ", "\"1\""] {
            assert_eq!(canonical_number(text), None, "{text}");
        }
    }
}
