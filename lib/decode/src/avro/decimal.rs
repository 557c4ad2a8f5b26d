//! Decimals: a whole number in two's complement, highest byte first, and a scale.

use std::fmt::NumBuffer;

use super::reader::Flaw;

/// PostgreSQL's limit for a declared precision.
pub const MAX_DIGITS: usize = 1000;
const MAX_BYTES: usize = 416;

/// The whole number in `N` bytes, if it fits.
pub fn unscaled<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let (bytes, mut wide) = (shortest(bytes), [sign_byte(bytes); N]);
    wide[N.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(wide)
}

/// With every digit of its scale, as in `19.90`.
pub fn write_json(bytes: &[u8], scale: usize, out: &mut Vec<u8>) -> Result<(), Flaw> {
    let (mut buffer, long);
    let digits = match unscaled(bytes).map(i128::from_be_bytes) {
        Some(number) => {
            buffer = NumBuffer::new();
            number.unsigned_abs().format_into(&mut buffer).as_bytes()
        }
        None if shortest(bytes).len() <= MAX_BYTES => {
            long = digits(shortest(bytes));
            &long
        }
        None => return Err("a decimal has over 1000 digits"),
    };
    out.extend((sign_byte(bytes) != 0).then_some(b'-'));
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
    Ok(())
}

/// The whole number of a JSON number at this scale, unless that would lose digits.
pub fn from_text(json: &str, scale: usize) -> Option<Vec<u8>> {
    let (digits, own_scale) = parts(json)?;
    let significant = digits.trim_end_matches('0');
    let zeros = (digits.len() - significant.len() + scale) as i64 - own_scale;
    let zeros = if significant.is_empty() {
        0
    } else {
        usize::try_from(zeros).ok()?
    };
    (significant.len() + zeros <= 2 * MAX_DIGITS).then_some(())?;
    let mut bytes = vec![0; (significant.len() + zeros) / 2 + 2];
    for digit in significant.bytes().chain(std::iter::repeat_n(b'0', zeros)) {
        let mut carry = u32::from(digit - b'0');
        for byte in bytes.iter_mut().rev() {
            carry += u32::from(*byte) * 10;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
    }
    if json.starts_with('-') {
        negate(&mut bytes);
    }
    Some(shortest(&bytes).into())
}

/// How many digits a JSON number has after its point.
pub fn scale_of(json: &str) -> Option<usize> {
    parts(json)?.1.max(0).try_into().ok()
}

/// Its digits, and how many of them follow the point. `None` for JSON that is no number.
fn parts(json: &str) -> Option<(String, i64)> {
    let size = json.trim_prefix('-');
    let (digits, power) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scale = fraction.len() as i64 - i64::from(power.parse::<i32>().ok()?);
    let digits = [whole, fraction].concat();
    (digits.bytes().all(|byte| byte.is_ascii_digit())).then_some((digits, scale))
}

/// Of its size, by long division.
fn digits(bytes: &[u8]) -> Vec<u8> {
    let (mut size, mut digits) = (bytes.to_vec(), Vec::new());
    if sign_byte(bytes) != 0 {
        negate(&mut size);
    }
    while size.iter().any(|&byte| byte != 0) {
        let mut remainder = 0;
        for byte in &mut size {
            let part = remainder << 8 | u32::from(*byte);
            (*byte, remainder) = ((part / 10) as u8, part % 10);
        }
        digits.push(b'0' + remainder as u8);
    }
    digits.reverse();
    digits
}

fn negate(bytes: &mut [u8]) {
    let mut carries = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carries) = (!*byte).overflowing_add(carries.into());
    }
}

/// Without the bytes that only repeat its sign.
fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

pub fn sign_byte(bytes: &[u8]) -> u8 {
    match bytes {
        [0x80..=0xff, ..] => 0xff,
        _ => 0,
    }
}
