//! Writes an Avro value as the JSON that a person would write for it, with no tree in between.

use std::io::Write;

use super::{Field, MAX_DEPTH, Meaning, Reader, Schema, Type, TypeId, Unit, decimal, reader::Flaw};
use crate::json;

/// A few bytes can stand for any number of nulls or empty records. So a value's JSON may have
/// this many bytes, and so many more for each of its own.
const FREE_BYTES: usize = 16 << 10;
const GROWTH: usize = 256;
const MAX_BYTES: usize = 64 << 20;

struct Writer<'a> {
    schema: &'a Schema,
    reader: Reader<'a>,
    out: &'a mut Vec<u8>,
    /// The length that `out` may reach.
    limit: usize,
    /// The innermost field that could not be read.
    failed: Option<&'a str>,
}

impl Schema {
    /// After an error, `out` ends in a part of the value.
    pub fn write_json(&self, datum: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let mut reader = Reader(datum);
        self.write_part(self.root, &mut reader, out)?;
        match reader.0.len() {
            0 => Ok(()),
            left => Err(format!("{left} bytes follow its end")),
        }
    }

    /// The same for the next value that `reader` holds, which is of one of the schema's types.
    pub fn write_part(
        &self,
        kind: TypeId,
        reader: &mut Reader,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let mut writer = Writer {
            schema: self,
            limit: out.len() + json_limit(reader.0.len()),
            reader: Reader(reader.0),
            out,
            failed: None,
        };
        let written = writer.value(kind, 0);
        reader.0 = &reader.0[reader.0.len() - writer.reader.0.len()..];
        written.map_err(|flaw| match writer.failed {
            Some(field) => format!("in the field {field}, {flaw}"),
            None => flaw.to_owned(),
        })
    }
}

/// For a value of this length.
pub fn json_limit(length: usize) -> usize {
    MAX_BYTES.min(FREE_BYTES + GROWTH * length)
}

impl<'a> Writer<'a> {
    /// Has the common types, so that a record's loop makes no call for them.
    #[inline(always)]
    fn value(&mut self, kind: TypeId, depth: usize) -> Result<(), Flaw> {
        let mut kind = &self.schema[kind];
        if let Type::Union(branches) = kind {
            kind = &self.schema[*self.reader.choice(branches)?];
        }
        match kind {
            Type::String => return self.string(),
            Type::Int(Meaning::Plain) => json::write_integer(self.reader.int()?.into(), self.out),
            Type::Long(Meaning::Plain) => json::write_integer(self.reader.long()?, self.out),
            Type::Null => self.out.extend_from_slice(b"null"),
            other => return self.other(other, depth + 1),
        }
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, kind: &'a Type, depth: usize) -> Result<(), Flaw> {
        if depth > MAX_DEPTH {
            return Err("it nests deeper than the limit of 200 levels");
        }
        self.check_size()?;
        let (reader, out) = (&mut self.reader, &mut *self.out);
        match kind {
            Type::Record(_, fields) => self.record(fields, depth)?,
            Type::Array(item) => self.items(*b"[]", |own| own.value(*item, depth))?,
            Type::Map(item) => self.items(*b"{}", |own| {
                own.string()?;
                own.out.push(b':');
                own.value(*item, depth)
            })?,
            Type::Boolean if reader.boolean()? => out.extend_from_slice(b"true"),
            Type::Boolean => out.extend_from_slice(b"false"),
            Type::Int(meaning) => write_number(reader.int()?.into(), *meaning, out),
            Type::Long(meaning) => write_number(reader.long()?, *meaning, out),
            Type::Float => json::write_float(f32::from_le_bytes(reader.array()?), out),
            Type::Double => json::write_float(f64::from_le_bytes(reader.array()?), out),
            Type::Bytes(meaning) => write_bytes(reader.bytes()?, *meaning, out)?,
            Type::Fixed(_, size, meaning) => write_bytes(reader.take(*size)?, *meaning, out)?,
            Type::Enum(_, symbols) => reader.choice(&symbols.quoted)?.write(out),
            Type::Union(_) => return Err("a union holds another"),
            Type::Null | Type::String => unreachable!("they are common types"),
        }
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, fields: &'a [Field], depth: usize) -> Result<(), Flaw> {
        self.out.push(b'{');
        for field in fields {
            field.member.write(self.out);
            if let Err(flaw) = self.value(field.kind, depth) {
                self.failed.get_or_insert(&field.named.name);
                return Err(flaw);
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    #[inline(always)]
    fn items(
        &mut self,
        [opener, closer]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let mut before = opener;
        while let count @ 1.. = self.reader.block()? {
            for _ in 0..count {
                self.check_size()?;
                self.out.push(std::mem::replace(&mut before, b','));
                item(self)?;
            }
        }
        self.out.extend((before == opener).then_some(opener));
        self.out.push(closer);
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), Flaw> {
        let length = self.reader.length()?;
        let rest = self.reader.0;
        self.reader.take(length)?;
        json::write_string(rest, length, self.out).or(Err("a string is not UTF-8"))
    }

    #[inline(always)]
    fn check_size(&self) -> Result<(), Flaw> {
        match self.out.len() > self.limit {
            true => Err("as JSON it would be over 256 times as long, or over 64 MiB"),
            false => Ok(()),
        }
    }
}

/// A time that no calendar or clock shows stays a number.
fn write_number(number: i64, meaning: Meaning, out: &mut Vec<u8>) {
    let split = |unit: Unit| {
        let units = unit.in_a_second();
        let nanoseconds = number.rem_euclid(units) * (1_000_000_000 / units);
        (number.div_euclid(units), nanoseconds as u32)
    };
    let written = match meaning {
        Meaning::Date => json::write_date(number, out),
        Meaning::Time(unit) => {
            let (seconds, nanoseconds) = split(unit);
            json::write_time(seconds, nanoseconds, out)
        }
        Meaning::Timestamp(unit) | Meaning::LocalTimestamp(unit) => {
            let (seconds, nanoseconds) = split(unit);
            let is_local = matches!(meaning, Meaning::LocalTimestamp(_));
            json::write_timestamp(seconds, nanoseconds, if is_local { "" } else { "Z" }, out)
        }
        _ => None,
    };
    if written.is_none() {
        json::write_integer(number, out);
    }
}

fn write_bytes(bytes: &[u8], meaning: Meaning, out: &mut Vec<u8>) -> Result<(), Flaw> {
    let mut reader = Reader(bytes);
    match meaning {
        Meaning::Decimal { scale, .. } => decimal::write_json(bytes, scale, out)?,
        Meaning::BigDecimal => {
            let (unscaled, scale) = (reader.bytes()?, reader.int()?);
            let digits = usize::try_from(scale).ok();
            let digits = digits.filter(|&digits| digits <= decimal::MAX_DIGITS);
            decimal::write_json(unscaled, digits.unwrap_or(0), out)?;
            if digits.is_none() {
                _ = write!(out, "e{}", -i64::from(scale));
            }
        }
        Meaning::Uuid => {
            _ = write!(
                out,
                "\"{}\"",
                json::uuid(u128::from_be_bytes(reader.array()?))
            )
        }
        Meaning::Duration => {
            let mut part = || reader.array().map(u32::from_le_bytes);
            let (months, days, rest) = (part()?, part()?, part()?);
            _ = write!(
                out,
                r#"{{"months":{months},"days":{days},"milliseconds":{rest}}}"#
            );
        }
        _ => json::write_base64(bytes, out),
    }
    Ok(())
}
