//! ClickHouse's types. It wraps or clamps what is out of a type's range, so ranges matter here.

use std::fmt::NumBuffer;

use databus_sink::columns::{Field, Type};

use crate::table::{Filling, Holds, TableColumn};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// 1900 to 2299.
const WIDE_DAYS: (i32, i32) = (-25_567, 120_529);
/// The end of 2105, as far as every version goes.
const LAST_DAY: i32 = 49_672;

pub fn column(name: String, declared: String, filling: Filling) -> TableColumn {
    let inner = unwrap(&declared, "LowCardinality").unwrap_or(&declared);
    let nullable = unwrap(inner, "Nullable");
    TableColumn {
        name,
        holds: holds(nullable.unwrap_or(inner)),
        nullable: nullable.is_some(),
        filling,
        declared,
    }
}

/// Whether it is a `DateTime64`, the only time that reaches back before 1970.
#[inline]
pub fn has_fractions(column: &TableColumn) -> bool {
    matches!(&column.holds, Holds::Time(range) if *range.start() < 0)
}

/// Ten digits are read as seconds since 1970, whatever the server's time zone.
#[inline]
pub fn write_seconds(microseconds: i64, out: &mut Vec<u8>) {
    let mut buffer = NumBuffer::new();
    let digits = (microseconds / SECOND).format_into(&mut buffer).as_bytes();
    out.extend_from_slice(&b"0000000000"[digits.len()..]);
    out.extend_from_slice(digits);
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

fn holds(declared: &str) -> Holds {
    let (name, arguments) = declared.split_once('(').unwrap_or((declared, ""));
    let arguments = arguments.trim_end_matches(')').split(',');
    let numbers = Vec::from_iter(arguments.filter_map(|it| it.trim().parse::<u32>().ok()));
    let bits = |prefix| name.strip_prefix(prefix)?.parse().ok();
    let times = |first: i32, last: i32| i64::from(first) * DAY..=(i64::from(last) + 1) * DAY - 1;
    match (name, &numbers[..]) {
        _ if let Some(bits) = bits("Int") => Holds::signed(bits),
        _ if let Some(bits) = bits("UInt") => Holds::unsigned(bits),
        ("Bool", _) => Holds::Bool,
        ("Float32", _) => Holds::Float,
        ("Float64", _) => Holds::Double,
        ("Decimal", &[precision, scale]) => Holds::decimal(precision, scale),
        ("DateTime", _) => Holds::Time(times(0, LAST_DAY)),
        // 64 bits of nanoseconds end in 2262.
        ("DateTime64", [9]) => Holds::Time(WIDE_DAYS.0 as i64 * DAY..=i64::MAX / 1000),
        ("DateTime64", _) => Holds::Time(times(WIDE_DAYS.0, WIDE_DAYS.1)),
        ("Date", _) => Holds::Date(0..=LAST_DAY),
        ("Date32", _) => Holds::Date(WIDE_DAYS.0..=WIDE_DAYS.1),
        ("String" | "FixedString", _) => Holds::Anything,
        ("Enum8" | "Enum16" | "IPv4" | "IPv6", _) => Holds::Word,
        ("UUID", _) => Holds::Uuid,
        ("JSON" | "Object", _) => Holds::Json,
        _ => Holds::Other,
    }
}

fn unwrap<'a>(declared: &'a str, wrapper: &str) -> Option<&'a str> {
    let inside = declared.strip_prefix(wrapper)?.strip_prefix('(')?;
    inside.strip_suffix(')')
}
