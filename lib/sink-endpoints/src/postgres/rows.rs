//! Rows in the text format of `COPY`.

use databus_sink::columns::Value;

use crate::{client::Input, table::Mapping, text::write_iso};

#[inline]
pub fn write_row(mapping: &Mapping, input: Input, out: &mut Vec<u8>) -> Result<(), String> {
    mapping.convert(
        input,
        #[inline(always)]
        |_, value| write_value(value, out).map(|()| out.push(b'\t')),
    )?;
    out.pop();
    out.push(b'\n');
    Ok(())
}

/// An error says what the column cannot hold.
#[inline(always)]
fn write_value(value: Value, out: &mut Vec<u8>) -> Result<(), &'static str> {
    match value {
        Value::Null => out.extend(b"\\N"),
        Value::Bool(is) => out.push(b'0' + u8::from(is)),
        Value::String(text) | Value::Json(text) => write_escaped(text.as_bytes(), out)?,
        Value::Binary(bytes) => out.extend(format!("\\\\x{}", hex::encode(bytes)).bytes()),
        Value::Timestamp(_) => write_iso(value, out),
        _ => value.write_text(out),
    }
    Ok(())
}

#[inline]
fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    // Without an early exit, this looks at many bytes at once.
    let is_suspect = |any, &byte: &u8| any | (byte <= b'\r') | (byte == b'\\');
    if !bytes.iter().fold(false, is_suspect) {
        out.extend_from_slice(bytes);
        return Ok(());
    }
    for &byte in bytes {
        match byte {
            0 => return Err("a NUL character, as no text in PostgreSQL can"),
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
    Ok(())
}
