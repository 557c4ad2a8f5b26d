//! Reads JSON numbers by their exact value, and notices every digit that a type would lose.

use std::{fmt::LowerExp, io::Write, str::FromStr};

use super::{Value, convert::Misfit};

/// More significant digits than the exact value of any double has.
const MAX_FLOAT_DIGITS: usize = 770;

/// A number as the digits of `whole` and `fraction` joined, times ten to the `exponent`.
/// The last digit is not zero, and zero has no digits.
pub(super) struct Digits<'a> {
    pub negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

/// What cutting a number's digits left out, as a part of one unit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remainder {
    Nothing,
    BelowHalf,
    HalfOrMore,
}

impl<'a> Digits<'a> {
    /// `raw` is any JSON value.
    pub fn parse(raw: &'a str) -> Result<Self, Misfit> {
        check_number(raw)?;
        let unsigned = raw.trim_start_matches('-');
        let (mantissa, written) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        // No event has enough digits to make up for an exponent this large.
        let huge = match written.starts_with('-') {
            true => -1 << 40,
            false => 1 << 40,
        };
        let exponent = written.parse::<i32>().map_or(huge, i64::from);
        let fraction = fraction.trim_end_matches('0');
        let kept = match fraction {
            "" => whole.trim_end_matches('0'),
            _ => whole,
        };
        Ok(Self {
            negative: unsigned.len() < raw.len(),
            whole: kept,
            fraction,
            exponent: exponent + (whole.len() - kept.len()) as i64 - fraction.len() as i64,
        })
    }

    /// The number times ten to the `scale`, cut toward zero.
    pub fn scaled(&self, scale: i64) -> Result<(i128, Remainder), Misfit> {
        let count = self.significant().count() as i64;
        if count == 0 {
            return Ok((0, Remainder::Nothing));
        }
        let whole_digits = count + self.exponent + scale;
        if whole_digits > i128::MAX.ilog10().into() {
            return Err(Misfit::OutOfRange);
        }
        let mut digits = self.significant().map(|digit| digit - b'0');
        let size = (0..whole_digits).fold(0, |size, _| {
            size * 10 + i128::from(digits.next().unwrap_or(0))
        });
        let remainder = match digits.next() {
            None => Remainder::Nothing,
            Some(5..) if whole_digits >= 0 => Remainder::HalfOrMore,
            Some(_) => Remainder::BelowHalf,
        };
        Ok((if self.negative { -size } else { size }, remainder))
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        let digits = self.whole.bytes().chain(self.fraction.bytes());
        digits.skip_while(|&digit| digit == b'0')
    }

    /// Whether printing gives this number.
    fn is(&self, printed: std::fmt::Arguments) -> bool {
        let mut buffer = [0; MAX_FLOAT_DIGITS + 10];
        let mut free = &mut buffer[..];
        let fitted = free.write_fmt(printed).is_ok();
        let end = MAX_FLOAT_DIGITS + 10 - free.len();
        let other = Digits::parse(str::from_utf8(&buffer[..end]).unwrap_or_default());
        other.is_ok_and(|other| {
            fitted && self.exponent == other.exponent && self.significant().eq(other.significant())
        })
    }
}

#[inline]
fn check_number(raw: &str) -> Result<(), Misfit> {
    match raw.as_bytes() {
        [b'-' | b'0'..=b'9', ..] => Ok(()),
        _ => Err(Misfit::Expected("a number")),
    }
}

/// `7.0` and `7e0` are as whole as `7`.
#[inline]
pub(super) fn integer<T: FromStr + TryFrom<i128>>(raw: &str) -> Result<T, Misfit> {
    raw.parse()
        .or_else(|_| match Digits::parse(raw)?.scaled(0)? {
            (whole, Remainder::Nothing) => T::try_from(whole).or(Err(Misfit::OutOfRange)),
            _ => Err(Misfit::TooPrecise),
        })
}

/// Rounds halves away from zero, as SQL does.
pub(super) fn decimal(raw: &str, precision: u8, scale: u8, round: bool) -> Result<i128, Misfit> {
    let digits = Digits::parse(raw)?;
    let (mut unscaled, remainder) = digits.scaled(scale.into())?;
    if remainder != Remainder::Nothing && !round {
        return Err(Misfit::TooPrecise);
    }
    if remainder == Remainder::HalfOrMore {
        unscaled += if digits.negative { -1 } else { 1 };
    }
    let fits = unscaled.abs() < 10_i128.pow(precision.into());
    fits.then_some(unscaled).ok_or(Misfit::OutOfRange)
}

/// A number as a decimal of these digits, if it fits.
pub fn as_decimal(number: Value, precision: u8, scale: u8, round: bool) -> Option<Value<'static>> {
    let mut text = Vec::new();
    number.write_text(&mut text);
    let unscaled = decimal(str::from_utf8(&text).ok()?, precision, scale, round).ok()?;
    Some(Value::Decimal { unscaled, scale })
}

pub(super) trait Float: Copy + FromStr + LowerExp + Into<f64> {
    /// Every decimal with this many digits survives the type.
    const SAFE_DIGITS: usize;
}

impl Float for f32 {
    const SAFE_DIGITS: usize = f32::DIGITS as usize;
}

impl Float for f64 {
    const SAFE_DIGITS: usize = f64::DIGITS as usize;
}

/// A number fits if the nearest float, printed to as many digits, is that number again.
#[inline]
pub(super) fn float<T: Float>(raw: &str, round: bool) -> Result<T, Misfit> {
    check_number(raw)?;
    let nearest: T = raw.parse().or(Err(Misfit::OutOfRange))?;
    if !nearest.into().is_finite() {
        return Err(Misfit::OutOfRange);
    }
    if round || (raw.len() <= T::SAFE_DIGITS && !raw.contains(['e', 'E'])) {
        return Ok(nearest);
    }
    let digits = Digits::parse(raw)?;
    let survives = match digits.significant().count() {
        0 => true,
        count @ 1..=MAX_FLOAT_DIGITS => {
            digits.is(format_args!("{nearest:e}"))
                || digits.is(format_args!("{nearest:.*e}", count - 1))
        }
        _ => false,
    };
    survives.then_some(nearest).ok_or(Misfit::TooPrecise)
}
