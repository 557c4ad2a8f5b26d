//! Rows as text: with tabs between their values, or as JSON.

use databus_model::{PlaceKind, Target};
use databus_sink::columns::{Columns, Record, Scratch, Value, excerpt, without_line_breaks};

use crate::{
    client::Input,
    table::{Mapping, TableColumn, columns_of},
};

/// What an index or a webhook gets: the event, or an object of the target's columns.
pub struct Document {
    columns: Option<Columns>,
    must_be_object: bool,
}

impl Document {
    pub fn new(target: &Target) -> Self {
        Self {
            columns: (!target.columns.is_empty()).then(|| columns_of(target)),
            must_be_object: target.kind() == PlaceKind::Index,
        }
    }

    /// An index's takes one line.
    pub fn write(
        &self,
        record: &Record,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let Some(columns) = &self.columns else {
            let json = record.json()?.raw();
            if !self.must_be_object {
                out.extend(record.event.value.unwrap_or_default());
            } else if json.starts_with('{') {
                without_line_breaks(json).for_each(|piece| out.extend(piece.as_bytes()));
            } else {
                let shown = excerpt(json).replace(char::is_control, " ");
                return Err(format!("a document is a JSON object, and this is {shown}"));
            }
            return Ok(());
        };
        out.push(b'{');
        columns.each(record, scratch, |place, value| {
            write_member(&columns.fields()[place].name, out);
            match value {
                Value::Timestamp(_) => quoted(out, |out| write_iso(value, out)),
                _ => write_json(value, out),
            }
            Ok(())
        })?;
        out.push(b'}');
        Ok(())
    }
}

/// Starts a member of the object that `out` ends in.
pub fn write_member(name: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_json(Value::String(name), out);
    out.push(b':');
}

pub fn write_json(value: Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend(b"null"),
        // Writing to a vector cannot fail.
        Value::String(text) => _ = serde_json::to_writer(out, text),
        Value::Timestamp(_) | Value::Date(_) | Value::Binary(_) => {
            quoted(out, |out| value.write_text(out));
        }
        _ => value.write_text(out),
    }
}

/// For text that needs no escapes.
pub fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

/// A time, as `2027-01-31T23:59:59.5Z`.
pub fn write_iso(time: Value, out: &mut Vec<u8>) {
    let separator = out.len() + "2027-01-31".len();
    time.write_text(out);
    out[separator] = b'T';
    out.push(b'Z');
}

/// A row with tabs between its values. An error of `write` says what the column cannot hold.
#[inline]
pub fn write_line(
    mapping: &Mapping,
    input: Input,
    out: &mut Vec<u8>,
    write: impl Fn(&TableColumn, Value, &mut Vec<u8>) -> Result<(), &'static str>,
) -> Result<(), String> {
    mapping.convert(
        input,
        #[inline(always)]
        |column, value| write(column, value, out).map(|()| out.push(b'\t')),
    )?;
    out.pop();
    out.push(b'\n');
    Ok(())
}

/// A value as PostgreSQL's `COPY` and ClickHouse's `TabSeparated` both read it.
#[inline(always)]
pub fn write_tabbed(value: Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend(b"\\N"),
        Value::Bool(is) => out.push(b'0' + u8::from(is)),
        Value::String(text) | Value::Json(text) => write_escaped(text.as_bytes(), out),
        Value::Binary(bytes) => write_escaped(bytes, out),
        Value::Timestamp(_) => write_iso(value, out),
        _ => value.write_text(out),
    }
}

#[inline]
fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    // Without an early exit, this looks at many bytes at once.
    let is_suspect = |any, &byte: &u8| any | (byte <= b'\r') | (byte == b'\\');
    if !bytes.iter().fold(false, is_suspect) {
        return out.extend_from_slice(bytes);
    }
    for &byte in bytes {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
}
