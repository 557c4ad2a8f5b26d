//! Reads a row from an event, or says which value does not fit which column.

use std::{fmt::Write, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_rules::{Found, Json};

use super::{
    Columns, Field, Record, Rows, Type, Value, excerpt, field::Source, number, rest, time,
    without_line_breaks,
};

const NO_BOOL: Misfit = Misfit::Expected("true or false");
const NO_BASE64: Misfit = Misfit::Expected("a Base64 string");

/// Room for a value that its event does not hold as it is, reused from one to the next.
#[derive(Default)]
pub struct Scratch {
    text: String,
    bytes: Vec<u8>,
    /// The parts of the event that columns take.
    taken: Vec<Range<usize>>,
}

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
        rows.add(|scratch, row| {
            self.each(
                record,
                scratch,
                #[inline(always)]
                |_, value| {
                    row.push(value);
                    Ok(())
                },
            )
        })
    }

    /// Lends `take` each column's place and value, up to the first reason for a dead letter. The
    /// caller then discards what it has made of the row.
    ///
    /// Mark `take` `#[inline(always)]`. Each type then gets code of its own, where a value that is
    /// passed on through memory would cost as much as reading it.
    #[inline(always)]
    pub fn each(
        &self,
        record: &Record,
        scratch: &mut Scratch,
        mut take: impl FnMut(usize, Value) -> Result<(), String>,
    ) -> Result<(), String> {
        let found = record.facts.value.map(|root| self.paths.find(root));
        let mut paths = 0..;
        for (place, field) in self.fields.iter().enumerate() {
            let value = match (&field.source, &found) {
                (Source::Path(_), Some(found)) => match paths.next().and_then(|it| found.get(it)) {
                    None => field.null("missing")?,
                    Some(json) if json.is_null() => field.null("null")?,
                    Some(json) => {
                        let raw = json.raw();
                        let taken = field.read(
                            json,
                            scratch,
                            #[inline(always)]
                            |value| take(place, value),
                        );
                        taken.map_err(|why| field.refusal(raw, why))??;
                        continue;
                    }
                },
                (Source::Rest, Some(found)) => scratch.rest(record.json()?, found),
                (Source::Path(_) | Source::Rest, None) => return record.json().map(drop),
                (Source::Topic, _) => Value::String(record.facts.topic),
                (Source::Partition, _) if field.kind == Type::Int32 => {
                    Value::Int32(record.facts.partition)
                }
                (Source::Partition, _) => Value::Int64(record.facts.partition.into()),
                (Source::Offset, _) => Value::Int64(record.facts.offset),
                (Source::Timestamp, _) => field.read_kafka_time(record.facts.timestamp)?,
                (Source::Key, _) => field.read_bytes(record.event.key)?,
                (Source::Header(name), _) => field.read_bytes(record.event.headers.get(name))?,
                (Source::Id, _) => scratch.id(record.facts.id),
            };
            take(place, value)?;
        }
        Ok(())
    }
}

impl Scratch {
    fn rest(&mut self, root: Json, found: &Found) -> Value<'_> {
        let member = |json: Json| rest::member(root.raw(), json.raw());
        self.taken.clear();
        self.taken.extend(found.all().filter_map(member));
        self.text.clear();
        rest::write(root.raw(), &mut self.taken, &mut self.text);
        Value::Json(&self.text)
    }

    fn id(&mut self, id: u128) -> Value<'_> {
        self.text.clear();
        _ = write!(self.text, "{id:032x}");
        Value::String(&self.text)
    }

    fn one_line(&mut self, json: &str) -> Value<'_> {
        self.text.clear();
        self.text.extend(without_line_breaks(json));
        Value::Json(&self.text)
    }

    fn base64(&mut self, json: Json) -> Result<Value<'_>, Misfit> {
        let text = json.as_str().ok_or(NO_BASE64)?;
        self.bytes.clear();
        (BASE64_STANDARD.decode_vec(text, &mut self.bytes)).or(Err(NO_BASE64))?;
        Ok(Value::Binary(&self.bytes))
    }
}

impl Field {
    #[inline(always)]
    pub(super) fn read<T>(
        &self,
        json: Json,
        scratch: &mut Scratch,
        take: impl FnOnce(Value) -> T,
    ) -> Result<T, Misfit> {
        let (raw, round) = (json.raw(), self.round);
        Ok(match self.kind {
            Type::String => take(Value::String(text(json)?)),
            Type::Json => take(scratch.one_line(raw)),
            Type::Binary => take(scratch.base64(json)?),
            Type::Bool => take(Value::Bool(raw.parse().or(Err(NO_BOOL))?)),
            Type::Int32 => take(Value::Int32(number::integer(raw)?)),
            Type::Int64 => take(Value::Int64(number::integer(raw)?)),
            Type::Float => take(Value::Float(number::float(raw, round)?)),
            Type::Double => take(Value::Double(number::float(raw, round)?)),
            Type::Decimal { precision, scale } => take(Value::Decimal {
                unscaled: number::decimal(raw, precision, scale, round)?,
                scale,
            }),
            Type::Timestamp => take(Value::Timestamp(time::timestamp(json, self.unit, round)?)),
            Type::Date => take(Value::Date(match round {
                true => time::day(time::timestamp(json, self.unit, true)?),
                false => time::date(json)?,
            })),
        })
    }

    fn read_kafka_time(&self, milliseconds: i64) -> Result<Value<'static>, String> {
        let microseconds = || {
            time::in_range(i128::from(milliseconds) * 1000)
                .map_err(|why| self.refusal(&milliseconds.to_string(), why))
        };
        Ok(match self.kind {
            _ if milliseconds < 0 => return self.null("missing"),
            Type::Timestamp => Value::Timestamp(microseconds()?),
            Type::Date => Value::Date(time::day(microseconds()?)),
            _ => Value::Int64(milliseconds),
        })
    }

    fn read_bytes<'a>(&self, bytes: Option<&'a [u8]>) -> Result<Value<'a>, String> {
        let Some(bytes) = bytes else {
            return self.null("missing");
        };
        if self.kind == Type::Binary {
            return Ok(Value::Binary(bytes));
        }
        let text = str::from_utf8(bytes).map_err(|_| {
            let shown = format!("\"{}\"", bytes.escape_ascii());
            self.refusal(&shown, Misfit::Expected("UTF-8; the type binary takes it"))
        })?;
        Ok(Value::String(text))
    }

    #[inline(always)]
    fn null(&self, state: &str) -> Result<Value<'static>, String> {
        match self.required {
            true => Err(self.absence(state)),
            false => Ok(Value::Null),
        }
    }

    #[cold]
    fn absence(&self, state: &str) -> String {
        let Self { name, from, .. } = self;
        format!("column {name} is required, and {from} is {state}")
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

#[inline(always)]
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
