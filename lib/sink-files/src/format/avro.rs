//! Avro object container files: the header with its schema, the rows, and the frame of a block.

use databus_model::Compression;
use databus_sink::columns::{Columns, Field, Row, Type, Value};
use serde_json::json;

use super::varint;

/// Ends the header and every block.
pub(super) type SyncMarker = [u8; 16];

pub(super) fn schema(columns: &Columns) -> String {
    let fields: Vec<_> = columns.fields().iter().map(field_schema).collect();
    json!({"type": "record", "name": "Event", "fields": fields}).to_string()
}

pub(super) fn header(schema: &str, compression: Compression, sync: &SyncMarker) -> Vec<u8> {
    let codec = match compression {
        Compression::None => "null",
        Compression::Gzip => "deflate",
        Compression::Zstd => "zstandard",
        Compression::Snappy => "snappy",
    };
    let metadata = [("avro.schema", schema), ("avro.codec", codec)];
    let mut out = b"Obj\x01".to_vec();
    varint::write_signed(metadata.len() as i64, &mut out);
    for (name, value) in metadata {
        write_bytes(name.as_bytes(), &mut out);
        write_bytes(value.as_bytes(), &mut out);
    }
    varint::write_signed(0, &mut out);
    out.extend(sync);
    out
}

pub(super) fn write_block(rows: usize, compressed: &[u8], sync: &SyncMarker, out: &mut Vec<u8>) {
    varint::write_signed(rows as i64, out);
    write_bytes(compressed, out);
    out.extend(sync);
}

pub(super) fn write_row(columns: &Columns, row: Row, out: &mut Vec<u8>) {
    for (field, value) in columns.fields().iter().zip(row.values()) {
        if !field.required {
            // Which branch of the union follows.
            varint::write_signed(!matches!(value, Value::Null), out);
        }
        match value {
            Value::Null => {}
            Value::String(text) | Value::Json(text) => write_bytes(text.as_bytes(), out),
            Value::Binary(bytes) => write_bytes(bytes, out),
            Value::Bool(truth) => out.push(truth.into()),
            Value::Int32(number) | Value::Date(number) => varint::write_signed(number, out),
            Value::Int64(number) | Value::Timestamp(number) => varint::write_signed(number, out),
            Value::Float(number) => out.extend(number.to_le_bytes()),
            Value::Double(number) => out.extend(number.to_le_bytes()),
            Value::Decimal { unscaled, .. } => {
                let sign_bits = unscaled.leading_zeros().max(unscaled.leading_ones());
                let needless = (sign_bits as usize - 1) / 8;
                write_bytes(&unscaled.to_be_bytes()[needless..], out);
            }
        }
    }
}

fn field_schema(field: &Field) -> serde_json::Value {
    let kind = match field.kind {
        Type::String | Type::Json => json!("string"),
        Type::Binary => json!("bytes"),
        Type::Bool => json!("boolean"),
        Type::Int32 => json!("int"),
        Type::Int64 => json!("long"),
        Type::Float => json!("float"),
        Type::Double => json!("double"),
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Timestamp => json!({"type": "long", "logicalType": "timestamp-micros"}),
        Type::Decimal { precision, scale } => json!({
            "type": "bytes",
            "logicalType": "decimal",
            "precision": precision,
            "scale": scale,
        }),
    };
    match field.required {
        true => json!({"name": field.name, "type": kind}),
        // The default lets this schema read files from before the column was added.
        false => json!({"name": field.name, "type": ["null", kind], "default": null}),
    }
}

#[inline]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    varint::write_signed(bytes.len() as i64, out);
    out.extend(bytes);
}
