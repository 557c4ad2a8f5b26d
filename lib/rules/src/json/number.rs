//! Numbers that compare by exact value, however many digits they have and however they are written.

use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
};

use smallvec::SmallVec;

/// No two decimals with this many digits round to the same `f64`.
const SAFE_DIGITS: usize = 15;

/// Rounding keeps order, so the digits are needed only when two numbers round to the same `f64`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number<'a> {
    pub nearest: f64,
    /// The text, unless it is so short that `nearest` identifies it.
    pub long: Option<&'a str>,
}

/// The one spelling of a number: its sign times `0.DIGITS` times ten to the exponent.
#[derive(Hash)]
struct Decimal {
    sign: Ordering,
    exponent: i128,
    digits: SmallVec<u8, 32>,
}

impl<'a> Number<'a> {
    /// `text` must be a JSON number.
    #[inline]
    pub fn parse(text: &'a str) -> Self {
        let short = text.len() <= SAFE_DIGITS;
        if short && let Ok(integer) = text.parse::<i64>() {
            return Self::short(integer as f64);
        }
        Self {
            // Adding zero turns -0.0 into 0.0.
            nearest: text.parse::<f64>().unwrap_or_default() + 0.0,
            long: (!short || text.contains(['e', 'E'])).then_some(text),
        }
    }

    pub fn short(nearest: f64) -> Self {
        Self {
            nearest,
            long: None,
        }
    }

    #[inline]
    pub fn compare(self, other: Number) -> Ordering {
        match self.nearest.total_cmp(&other.nearest) {
            Ordering::Equal if self.long.or(other.long).is_some() => {
                self.decimal().compare(&other.decimal())
            }
            order => order,
        }
    }

    #[cold]
    fn decimal(self) -> Decimal {
        match self.long {
            Some(text) => Decimal::parse(text),
            None => Decimal::parse(&format!("{:e}", self.nearest)),
        }
    }
}

impl Hash for Number<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self.long.map(Decimal::parse) {
            Some(decimal) if decimal.digits.len() > SAFE_DIGITS => decimal.hash(hasher),
            _ => self.nearest.to_bits().hash(hasher),
        }
    }
}

impl Decimal {
    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let written = whole.bytes().chain(fraction.bytes());
        let mut digits: SmallVec<_, _> = written.skip_while(|&digit| digit == b'0').collect();
        let shift = digits.len() as i128 - fraction.len() as i128;
        while digits.last() == Some(&b'0') {
            digits.pop();
        }
        let saturated = match exponent.starts_with('-') {
            true => i128::MIN,
            false => i128::MAX,
        };
        Self {
            sign: match mantissa.starts_with('-') {
                _ if digits.is_empty() => Ordering::Equal,
                true => Ordering::Less,
                false => Ordering::Greater,
            },
            exponent: shift.saturating_add(exponent.parse().unwrap_or(saturated)),
            digits,
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(match self.sign {
            Ordering::Less => size.reverse(),
            Ordering::Equal => Ordering::Equal,
            Ordering::Greater => size,
        })
    }
}
