//! Formats that make one line of each event, apart from delimited text.

use databus_sink::columns::{Columns, Record, Row, Value, excerpt, without_line_breaks};

pub(super) fn write_json(record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
    let json = record.json()?.raw();
    if json == "null" {
        return Err("the value is null, which readers of JSON Lines skip or fail on".into());
    }
    for piece in without_line_breaks(json) {
        out.extend(piece.as_bytes());
    }
    out.push(b'\n');
    Ok(())
}

pub(super) fn write_raw(record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
    let value = record.event.value;
    let value = value.ok_or("the record has no value (a tombstone) to make a line of")?;
    let line = value
        .strip_suffix(b"\r\n")
        .or_else(|| value.strip_suffix(b"\n"));
    write_line(line.unwrap_or(value), out)
}

/// A JSON object with a member for each column.
pub(super) fn write_object(columns: &Columns, row: Row, out: &mut Vec<u8>) {
    let mut before = b'{';
    for (field, value) in columns.fields().iter().zip(row.values()) {
        out.extend([before, b'"']);
        out.extend(field.name.as_bytes());
        out.extend(b"\":");
        match value {
            Value::Null => out.extend(b"null"),
            Value::String(text) => _ = serde_json::to_writer(&mut *out, text),
            Value::Timestamp(_) | Value::Date(_) | Value::Binary(_) => {
                out.push(b'"');
                value.write_text(out);
                out.push(b'"');
            }
            _ => value.write_text(out),
        }
        before = b',';
    }
    out.extend(b"}\n");
}

fn write_line(line: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    if let Some(at) = memchr::memchr2(b'\n', b'\r', line) {
        return Err(format!(
            "the line {:?} has a line break at byte {}; jsonl and delimited columns can hold one",
            excerpt(&String::from_utf8_lossy(line)),
            at + 1
        ));
    }
    out.extend(line);
    out.push(b'\n');
    Ok(())
}
