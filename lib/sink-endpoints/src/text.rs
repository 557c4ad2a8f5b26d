//! Rows as JSON.

use databus_model::{PlaceKind, Target};
use databus_sink::columns::{Columns, Record, Scratch, Value, excerpt, without_line_breaks};

use crate::table::columns_of;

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
