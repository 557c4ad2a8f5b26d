//! Values in ClickHouse's `RowBinary`. From text, servers read some doubles a bit off, and take
//! `"2"` for the value of an enum that has this number.

use std::net::{IpAddr, Ipv4Addr};

use arrow_buffer::i256;
use databus_sink::columns::Value;

use super::types::{Layout, SECOND};
use crate::table::TableColumn;

/// The names and types that rows were written for. The server refuses them if its table has others.
pub fn header(columns: &[TableColumn]) -> Vec<u8> {
    let mut out = Vec::new();
    write_length(columns.len(), &mut out);
    let names = columns.iter().map(|column| &column.name);
    for text in names.chain(columns.iter().map(|column| &column.declared)) {
        write_string(text.as_bytes(), &mut out);
    }
    out
}

/// The value has been fitted to its column. An error says what that still cannot hold.
#[inline(always)]
pub fn write(
    column: &TableColumn,
    layout: &Layout,
    value: Value,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    if column.nullable {
        out.push(u8::from(matches!(value, Value::Null)));
    }
    match (value, layout) {
        (Value::Null, _) => {}
        (Value::String(text) | Value::Json(text), Layout::String | Layout::Json) => {
            write_string(text.as_bytes(), out);
        }
        (Value::String(text) | Value::Json(text), _) => write_word(text.as_bytes(), layout, out)?,
        (Value::Binary(bytes), _) => write_word(bytes, layout, out)?,
        (Value::Bool(is), _) => out.push(is.into()),
        (Value::Double(number), _) => out.extend(number.to_le_bytes()),
        (_, Layout::Float64) => out.extend(as_double(value).to_le_bytes()),
        (Value::Float(number), _) => out.extend(number.to_le_bytes()),
        (Value::Int32(number), _) => write_integer(i128::from(number), layout, out),
        (Value::Int64(number), _) => write_integer(i128::from(number), layout, out),
        (Value::Date(day), _) => write_integer(i128::from(day), layout, out),
        (Value::Decimal { unscaled, scale }, &Layout::Decimal { scale: own, .. }) => {
            let factor = i256::from(10).wrapping_pow(own - u32::from(scale));
            write_integer(i256::from_i128(unscaled).wrapping_mul(factor), layout, out);
        }
        (Value::Decimal { unscaled, .. }, _) => write_integer(unscaled, layout, out),
        (Value::Timestamp(time), &Layout::DateTime64 { digits }) => {
            let ticks = (i128::from(time) * 10_i128.pow(digits)).div_euclid(SECOND.into());
            write_integer(ticks, layout, out);
        }
        (Value::Timestamp(time), _) => write_integer(i128::from(time / SECOND), layout, out),
    }
    Ok(())
}

#[inline(always)]
fn write_integer(number: impl Into<i256>, layout: &Layout, out: &mut Vec<u8>) {
    // A copy of a fixed length takes no call.
    let end = out.len() + layout.width();
    out.extend(number.into().to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
fn write_string(bytes: &[u8], out: &mut Vec<u8>) {
    write_length(bytes.len(), out);
    out.extend_from_slice(bytes);
}

/// Seven bits to a byte, the lowest first.
#[inline(always)]
fn write_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

/// For a column that takes only some strings.
fn write_word(bytes: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<(), &'static str> {
    let text = || str::from_utf8(bytes).unwrap_or_default();
    match layout {
        &Layout::FixedString(width) => {
            let padding = width.checked_sub(bytes.len()).ok_or("a value this long")?;
            out.extend_from_slice(bytes);
            out.resize(out.len() + padding, 0);
        }
        Layout::Enum { numbers, .. } => {
            let number = numbers.get(text()).ok_or("a name that it does not list")?;
            write_integer(i128::from(*number), layout, out);
        }
        Layout::Uuid => {
            let number = u128::from_str_radix(&text().replace('-', ""), 16);
            out.extend(
                number
                    .or(Err("what is no UUID"))?
                    .rotate_left(64)
                    .to_le_bytes(),
            );
        }
        Layout::Ipv4 => {
            let address: Ipv4Addr = text().parse().or(Err("what is no IPv4 address"))?;
            out.extend(address.to_bits().to_le_bytes());
        }
        Layout::Ipv6 => out.extend(match text().parse().or(Err("what is no IP address"))? {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        }),
        _ => write_string(bytes, out),
    }
    Ok(())
}

/// By its digits, so that the float 0.1 is the double 0.1.
fn as_double(number: Value) -> f64 {
    let mut text = Vec::new();
    number.write_text(&mut text);
    let double = str::from_utf8(&text).ok().and_then(|it| it.parse().ok());
    double.expect("only numbers fit a double")
}
