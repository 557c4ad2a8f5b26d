//! ClickHouse's types. It wraps or clamps what is out of a type's range, so ranges matter here.

use databus_sink::columns::{Field, Type};
use foldhash::HashMap;

use crate::table::{Filling, Holds, TableColumn};

pub const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// 1900 to 2299.
const WIDE_DAYS: (i32, i32) = (-25_567, 120_529);
/// The end of 2105, as far as every version goes.
const LAST_DAY: i32 = 49_672;

/// A column's type, apart from whether it may be null.
#[derive(Debug, PartialEq)]
pub enum Layout {
    Bool,
    Integer {
        bits: u32,
        is_signed: bool,
    },
    Float32,
    Float64,
    Decimal {
        precision: u32,
        scale: u32,
    },
    DateTime,
    DateTime64 {
        digits: u32,
    },
    Date,
    Date32,
    String,
    FixedString(usize),
    Enum {
        bits: u32,
        numbers: HashMap<String, i16>,
    },
    Uuid,
    Ipv4,
    Ipv6,
    Json,
    Other,
}

pub fn column(name: String, declared: String, filling: Filling, takes_json: bool) -> TableColumn {
    TableColumn {
        name,
        holds: match Layout::of(&declared) {
            Layout::Json if !takes_json => Holds::Other,
            layout => layout.holds(),
        },
        nullable: unwrap(&declared).1,
        filling,
        declared,
    }
}

/// A server without tokens may also lack the newer types.
pub fn declare(field: &Field, is_recent: bool) -> String {
    let kind = match field.kind {
        Type::String | Type::Json | Type::Binary => "String",
        Type::Bool if is_recent => "Bool",
        Type::Bool => "UInt8",
        Type::Int32 => "Int32",
        Type::Int64 => "Int64",
        Type::Float => "Float32",
        Type::Double => "Float64",
        Type::Decimal { precision, scale } => &format!("Decimal({precision}, {scale})"),
        Type::Timestamp if is_recent => "DateTime64(6, 'UTC')",
        Type::Timestamp => "DateTime('UTC')",
        Type::Date if is_recent => "Date32",
        Type::Date => "Date",
    };
    match field.required {
        true => kind.to_owned(),
        false => format!("Nullable({kind})"),
    }
}

impl Layout {
    pub fn of(declared: &str) -> Self {
        let (declared, _) = unwrap(declared);
        let (name, arguments) = declared.split_once('(').unwrap_or((declared, ""));
        let numbers = arguments.trim_end_matches(')').split(',');
        let numbers = Vec::from_iter(numbers.filter_map(|it| it.trim().parse::<u32>().ok()));
        let bits = |prefix| name.strip_prefix(prefix)?.parse().ok();
        match (name, &numbers[..]) {
            _ if let Some(bits) = bits("Int").or(bits("UInt")) => Self::Integer {
                bits,
                is_signed: name.starts_with("Int"),
            },
            _ if let Some((bits, numbers)) = bits("Enum").zip(enum_numbers(arguments)) => {
                Self::Enum { bits, numbers }
            }
            ("Bool", _) => Self::Bool,
            ("Float32", _) => Self::Float32,
            ("Float64", _) => Self::Float64,
            ("Decimal", &[precision, scale]) => Self::Decimal { precision, scale },
            ("DateTime", _) => Self::DateTime,
            ("DateTime64", &[digits]) => Self::DateTime64 { digits },
            ("Date", _) => Self::Date,
            ("Date32", _) => Self::Date32,
            ("String", _) => Self::String,
            ("FixedString", &[width]) => Self::FixedString(width as usize),
            ("UUID", _) => Self::Uuid,
            ("IPv4", _) => Self::Ipv4,
            ("IPv6", _) => Self::Ipv6,
            ("JSON", _) => Self::Json,
            _ => Self::Other,
        }
    }

    /// The bytes of a type that is stored as an integer.
    #[inline(always)]
    pub fn width(&self) -> usize {
        match *self {
            Self::Integer { bits, .. } | Self::Enum { bits, .. } => bits as usize / 8,
            Self::Decimal { precision, .. } => match precision {
                ..=9 => 4,
                10..=18 => 8,
                19..=38 => 16,
                _ => 32,
            },
            Self::Date => 2,
            Self::Date32 | Self::DateTime => 4,
            _ => 8,
        }
    }

    fn holds(&self) -> Holds {
        let times =
            |first: i32, last: i32| i64::from(first) * DAY..=(i64::from(last) + 1) * DAY - 1;
        match *self {
            Self::Bool => Holds::Bool,
            Self::Integer {
                bits,
                is_signed: true,
            } => Holds::signed(bits),
            Self::Integer { bits, .. } => Holds::unsigned(bits),
            Self::Float32 => Holds::Float,
            Self::Float64 => Holds::Double,
            Self::Decimal { precision, scale } => Holds::decimal(precision, scale),
            Self::DateTime => Holds::Time(times(0, LAST_DAY)),
            // 64 bits of nanoseconds end in 2262.
            Self::DateTime64 { digits: 9 } => {
                Holds::Time(WIDE_DAYS.0 as i64 * DAY..=i64::MAX / 1000)
            }
            Self::DateTime64 { .. } => Holds::Time(times(WIDE_DAYS.0, WIDE_DAYS.1)),
            Self::Date => Holds::Date(0..=LAST_DAY),
            Self::Date32 => Holds::Date(WIDE_DAYS.0..=WIDE_DAYS.1),
            Self::String | Self::FixedString(_) => Holds::Anything,
            Self::Enum { .. } | Self::Ipv4 | Self::Ipv6 => Holds::Word,
            Self::Uuid => Holds::Uuid,
            Self::Json => Holds::Json,
            Self::Other => Holds::Other,
        }
    }
}

/// The type within `LowCardinality` and `Nullable`, and whether it is in the latter.
fn unwrap(declared: &str) -> (&str, bool) {
    fn within<'a>(wrapper: &str, declared: &'a str) -> Option<&'a str> {
        declared.strip_prefix(wrapper)?.strip_suffix(')')
    }
    let inner = within("LowCardinality(", declared).unwrap_or(declared);
    within("Nullable(", inner).map_or((inner, false), |inner| (inner, true))
}

/// Reads `'a' = 1, 'it\'s' = 2)`.
fn enum_numbers(list: &str) -> Option<HashMap<String, i16>> {
    let (mut numbers, mut rest) = (HashMap::default(), list.chars());
    while rest.any(|next| next == '\'') {
        let mut name = String::new();
        loop {
            name.push(match rest.next()? {
                '\'' => break,
                '\\' => unescaped(rest.next()?),
                plain => plain,
            });
        }
        let number = rest
            .as_str()
            .strip_prefix(" = ")?
            .split([',', ')'])
            .next()?;
        numbers.insert(name, number.parse().ok()?);
    }
    Some(numbers)
}

fn unescaped(letter: char) -> char {
    match letter {
        '0' => '\0',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        itself => itself,
    }
}
