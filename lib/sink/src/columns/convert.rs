//! Fills a row from an event, or says which value does not fit which column.

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_rules::Json;

use super::{
    Columns, Field, Record, Rows, Type, Value, excerpt, field::Source, number, rest, rows::Cell,
    time, without_line_breaks,
};

const NULL: Cell = Cell::Plain(Value::Null);

/// Why a value does not fit a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Misfit {
    Expected(&'static str),
    OutOfRange,
    TooPrecise,
}

impl Columns {
    /// Adds a row, or leaves `rows` as they were and gives the reason for a dead letter.
    pub fn convert(&self, record: &Record, rows: &mut Rows) -> Result<(), String> {
        let before = rows.len();
        rows.start_row();
        self.fill(record, rows)
            .inspect_err(|_| rows.truncate(before))
    }

    fn fill(&self, record: &Record, rows: &mut Rows) -> Result<(), String> {
        let first = rows.cells.len();
        let found = record.facts.value.map(|root| (root, self.paths.find(root)));
        let mut number = 0;
        for field in &self.fields {
            let cell = match &field.source {
                Source::Path(_) => {
                    let Some((root, found)) = &found else {
                        return record.json().map(drop);
                    };
                    number += 1;
                    let Some(json) = found.get(number - 1) else {
                        rows.cells.push(field.null("missing")?);
                        continue;
                    };
                    if self.rest.is_some() {
                        rows.taken.extend(rest::member(root.raw(), json.raw()));
                    }
                    match json.raw() {
                        "null" => field.null("null")?,
                        raw => field
                            .read(json, rows)
                            .map_err(|why| field.refusal(raw, why))?,
                    }
                }
                // Filled in below, when the other columns have taken their part.
                Source::Rest => NULL,
                Source::Topic => string(record.facts.topic, rows),
                Source::Partition if field.kind == Type::Int32 => {
                    Cell::Plain(Value::Int32(record.facts.partition))
                }
                Source::Partition => Cell::Plain(Value::Int64(record.facts.partition.into())),
                Source::Offset => Cell::Plain(Value::Int64(record.facts.offset)),
                Source::Timestamp => field.read_kafka_time(record.facts.timestamp)?,
                Source::Key => field.read_bytes(record.event.key, rows)?,
                Source::Header(name) => field.read_bytes(record.event.headers.get(name), rows)?,
                Source::Id => {
                    let start = rows.text.len();
                    _ = write!(rows.text, "{:032x}", record.facts.id);
                    Cell::String(start..rows.text.len())
                }
            };
            rows.cells.push(cell);
        }
        if let Some(place) = self.rest {
            let start = rows.text.len();
            rest::write(record.json()?.raw(), &mut rows.taken, &mut rows.text);
            rows.cells[first + place] = Cell::Json(start..rows.text.len());
        }
        Ok(())
    }
}

impl Field {
    #[inline]
    pub(super) fn read(&self, json: Json, rows: &mut Rows) -> Result<Cell, Misfit> {
        let raw = json.raw();
        Ok(Cell::Plain(match self.kind {
            Type::String => return Ok(string(text(json)?, rows)),
            Type::Json => {
                let start = rows.text.len();
                rows.text.extend(without_line_breaks(raw));
                return Ok(Cell::Json(start..rows.text.len()));
            }
            Type::Binary => {
                let (start, misfit) = (rows.bytes.len(), Misfit::Expected("a Base64 string"));
                let decoded =
                    BASE64_STANDARD.decode_vec(json.as_str().ok_or(misfit)?, &mut rows.bytes);
                decoded.map_err(|_| misfit)?;
                return Ok(Cell::Binary(start..rows.bytes.len()));
            }
            Type::Bool => Value::Bool(raw.parse().or(Err(Misfit::Expected("true or false")))?),
            Type::Int32 => Value::Int32(number::integer(raw)?),
            Type::Int64 => Value::Int64(number::integer(raw)?),
            Type::Float => Value::Float(number::float(raw, self.round)?),
            Type::Double => Value::Double(number::float(raw, self.round)?),
            Type::Decimal { precision, scale } => Value::Decimal {
                unscaled: number::decimal(raw, precision, scale, self.round)?,
                scale,
            },
            Type::Timestamp => Value::Timestamp(time::timestamp(json, self.unit, self.round)?),
            Type::Date if self.round => {
                Value::Date(time::day(time::timestamp(json, self.unit, true)?))
            }
            Type::Date => Value::Date(time::date(json)?),
        }))
    }

    fn read_kafka_time(&self, milliseconds: i64) -> Result<Cell, String> {
        let microseconds = || {
            time::in_range(i128::from(milliseconds) * 1000)
                .map_err(|why| self.refusal(&milliseconds.to_string(), why))
        };
        Ok(Cell::Plain(match self.kind {
            _ if milliseconds < 0 => return self.null("missing"),
            Type::Timestamp => Value::Timestamp(microseconds()?),
            Type::Date => Value::Date(time::day(microseconds()?)),
            _ => Value::Int64(milliseconds),
        }))
    }

    fn read_bytes(&self, bytes: Option<&[u8]>, rows: &mut Rows) -> Result<Cell, String> {
        let Some(bytes) = bytes else {
            return self.null("missing");
        };
        if self.kind == Type::Binary {
            let start = rows.bytes.len();
            rows.bytes.extend(bytes);
            return Ok(Cell::Binary(start..rows.bytes.len()));
        }
        let text = str::from_utf8(bytes).map_err(|_| {
            let shown = format!("\"{}\"", bytes.escape_ascii());
            self.refusal(&shown, Misfit::Expected("UTF-8; the type binary takes it"))
        })?;
        Ok(string(text, rows))
    }

    fn null(&self, state: &str) -> Result<Cell, String> {
        let Self { name, from, .. } = self;
        match self.required {
            true => Err(format!("column {name} is required, and {from} is {state}")),
            false => Ok(NULL),
        }
    }

    #[cold]
    fn refusal(&self, value: &str, why: Misfit) -> String {
        let why = match why {
            Misfit::Expected(what) => format!("is not {what}"),
            Misfit::OutOfRange if matches!(self.kind, Type::Timestamp | Type::Date) => {
                "is outside the years 1 to 9999".into()
            }
            Misfit::OutOfRange => "is out of range".into(),
            Misfit::TooPrecise if self.kind.can_round() => {
                "would lose digits; round: true allows that".into()
            }
            Misfit::TooPrecise => "is not a whole number".into(),
        };
        let (name, kind, from) = (&self.name, self.kind, &self.from);
        let value = excerpt(value).replace(char::is_control, " ");
        format!("column {name} ({kind}): {from} is {value}, which {why}")
    }
}

#[inline]
fn string(text: &str, rows: &mut Rows) -> Cell {
    let start = rows.text.len();
    rows.text += text;
    Cell::String(start..rows.text.len())
}

#[inline]
fn text(json: Json<'_>) -> Result<&str, Misfit> {
    let text = json.as_str().ok_or(Misfit::Expected("a string"))?;
    // The scan decodes half of a surrogate pair as U+FFFD, which would change the value.
    let has_escapes = text.len() + 2 != json.raw().len();
    let suspect = has_escapes && text.contains(char::REPLACEMENT_CHARACTER);
    if suspect && serde_json::from_str::<String>(json.raw()).is_err() {
        return Err(Misfit::Expected("Unicode: it has half of a surrogate pair"));
    }
    Ok(text)
}
