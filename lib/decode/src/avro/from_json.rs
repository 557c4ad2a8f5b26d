//! Writes JSON that a step has changed as a value of the schema again, or says what does not fit.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::civil::Time;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Field, MAX_DEPTH, Meaning, Reader, Schema, Type, TypeId, decimal, original::Original};
use crate::{quoted, time};

/// The branches of nested unions are tried in turn, so the text may be read this many times over.
const READINGS: usize = 256;

struct Writer<'a> {
    schema: &'a Schema,
    out: &'a mut Vec<u8>,
    /// In bytes of JSON.
    fuel: usize,
}

/// The path of a value, from its end, and what is wrong with it.
type Misfit = (Vec<String>, String);
type Members<'a> = BTreeMap<String, &'a RawValue>;

impl Schema {
    /// `json` is valid, and in the form that [`Self::write_json`] gives. After an error, `out` ends
    /// in a part of the value.
    pub fn write_avro(&self, json: &str, out: &mut Vec<u8>) -> Result<(), String> {
        self.rewrite_avro(json, None, out)
    }

    /// The same for JSON that was made from `original`, a valid value whose unions' branches it keeps.
    pub fn rewrite_avro(
        &self,
        json: &str,
        original: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let original = original.filter(|_| self.has_choices());
        let mut writer = Writer {
            schema: self,
            out,
            fuel: READINGS * (json.len() + 1024),
        };
        writer
            .value(self.root, json.trim(), original, 0)
            .map_err(|(path, why)| {
                let path = String::from_iter(path.iter().rev().map(|name| format!(".{name}")));
                format!("${path} {why}")
            })
    }
}

impl Writer<'_> {
    fn value(
        &mut self,
        kind: TypeId,
        json: &str,
        original: Original,
        depth: usize,
    ) -> Result<(), Misfit> {
        let left = self.fuel.checked_sub(json.len());
        let left = left.filter(|_| depth <= 2 * MAX_DEPTH);
        self.fuel = left.ok_or((Vec::new(), "nests too deeply".to_owned()))?;
        let (schema, depth) = (self.schema, depth + 1);
        let misfit = || {
            let why = format!("is {}, which its type cannot hold", quoted(json.as_bytes()));
            (Vec::new(), why)
        };
        match &schema[kind] {
            Type::Union(branches) => self
                .union(branches, json, original, depth)
                .map_err(|it| it.unwrap_or_else(misfit)),
            Type::Record(_, fields) => {
                self.record(fields, parse(json).ok_or_else(misfit)?, original, depth)
            }
            Type::Array(item) => {
                let items: Vec<&RawValue> = parse(json).ok_or_else(misfit)?;
                let originals = original.and_then(|it| schema.original_items(*item, it, &items));
                let mut originals = originals.into_iter().flatten();
                self.block(items, |own, json| {
                    own.value(*item, json.get(), originals.next().flatten(), depth)
                })
            }
            Type::Map(item) => {
                let members: Members = parse(json).ok_or_else(misfit)?;
                let originals = original.and_then(|it| schema.original_members(*item, it));
                self.block(Vec::from_iter(members), |own, (name, json)| {
                    write_bytes(name.as_bytes(), own.out);
                    let original = originals.as_ref().and_then(|all| all.get(name.as_bytes()));
                    (own.value(*item, json.get(), original.copied(), depth)).map_err(within(&name))
                })
            }
            scalar => write_scalar(scalar, json, self.out).ok_or_else(misfit),
        }
    }

    /// Takes the original's branch if that fits, and else the only one that does, or the first for
    /// a number. The error is that of one which fitted in part, if any did.
    fn union(
        &mut self,
        branches: &[TypeId],
        json: &str,
        original: Original,
        depth: usize,
    ) -> Result<(), Option<Misfit>> {
        let mut reader = Reader(original.unwrap_or_default());
        let kept = reader.length().ok().filter(|&place| place < branches.len());
        let others = (0..branches.len()).filter(|&place| Some(place) != kept);
        let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
        let (mut has_fitted, mut closest) = (false, None);
        for place in kept.into_iter().chain(others) {
            let (start, original) = (self.out.len(), (Some(place) == kept).then_some(reader.0));
            write_long(place as i64, self.out);
            match self.value(branches[place], json, original, depth) {
                Ok(()) if original.is_some() || is_number || json == "null" => return Ok(()),
                Ok(()) if has_fitted => {
                    let why = "fits several types of its union, and the event does not tell which";
                    return Err(Some((Vec::new(), why.to_owned())));
                }
                Ok(()) => has_fitted = true,
                Err(misfit) => {
                    closest = closest.or((!misfit.0.is_empty()).then_some(misfit));
                    self.out.truncate(start);
                }
            }
        }
        has_fitted.ok_or(closest)
    }

    fn record(
        &mut self,
        fields: &[Field],
        mut members: Members,
        original: Original,
        depth: usize,
    ) -> Result<(), Misfit> {
        let originals = original.map(|record| self.schema.original_fields(fields, record));
        let mut originals = originals.into_iter().flatten();
        for field in fields {
            let original = originals.next();
            let written = match members.remove(&field.named.name) {
                Some(json) => self.value(field.kind, json.get(), original, depth),
                None => self.missing(field, depth),
            };
            written.map_err(within(&field.named.name))?;
        }
        match members.into_keys().next() {
            Some(name) => Err((vec![name], "is not in the schema".to_owned())),
            None => Ok(()),
        }
    }

    /// It is null if it may be, and else has its default.
    fn missing(&mut self, field: &Field, depth: usize) -> Result<(), Misfit> {
        if self.value(field.kind, "null", None, depth).is_ok() {
            return Ok(());
        }
        // A default for bytes is not written in Base64.
        let is_binary = matches!(self.schema[field.kind], Type::Bytes(_) | Type::Fixed(..));
        // That of a union is of its first branch.
        let branch = matches!(self.schema[field.kind], Type::Union(_)).then_some(&[0][..]);
        match field.default.as_ref().filter(|_| !is_binary) {
            Some(default) => self.value(field.kind, &default.to_string(), branch, depth),
            None => Err((Vec::new(), "is missing, and has no default".to_owned())),
        }
    }

    fn block<T>(
        &mut self,
        items: Vec<T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), Misfit>,
    ) -> Result<(), Misfit> {
        if !items.is_empty() {
            write_long(items.len() as i64, self.out);
        }
        items.into_iter().try_for_each(|item| write(self, item))?;
        write_long(0, self.out);
        Ok(())
    }
}

/// Writes nothing unless it fits.
fn write_scalar(kind: &Type, json: &str, out: &mut Vec<u8>) -> Option<()> {
    match kind {
        Type::Null => (json == "null").then_some(())?,
        Type::Boolean => out.push(parse::<bool>(json)?.into()),
        Type::Int(meaning) => write_long(i32::try_from(number(json, *meaning)?).ok()?.into(), out),
        Type::Long(meaning) => write_long(number(json, *meaning)?, out),
        Type::Float => {
            let (wide, narrow) = (float(json)?, float::<f32>(json)?);
            let is_exact = narrow.is_nan() || narrow.to_string().parse() == Ok::<f64, _>(wide);
            out.extend(is_exact.then(|| narrow.to_le_bytes())?);
        }
        Type::Double => {
            let double: f64 = float(json)?;
            let is_exact = json
                .parse()
                .ok()
                .is_none_or(|whole: i64| double as i128 == whole.into());
            out.extend(is_exact.then(|| double.to_le_bytes())?);
        }
        Type::String => write_bytes(parse::<String>(json)?.as_bytes(), out),
        Type::Bytes(meaning) => write_bytes(&bytes(json, *meaning)?, out),
        Type::Fixed(_, size, meaning) => {
            let bytes = bytes(json, *meaning)?;
            let is_decimal = matches!(meaning, Meaning::Decimal { .. });
            let padding = size.checked_sub(bytes.len())?;
            (padding == 0 || is_decimal).then_some(())?;
            out.resize(out.len() + padding, decimal::sign_byte(&bytes));
            out.extend(bytes);
        }
        Type::Enum(_, choices) => {
            let symbol: String = parse(json)?;
            write_long(
                choices.symbols.iter().position(|it| *it == symbol)? as i64,
                out,
            );
        }
        Type::Array(_) | Type::Map(_) | Type::Union(_) | Type::Record(..) => return None,
    }
    Some(())
}

fn number(json: &str, meaning: Meaning) -> Option<i64> {
    let Some(text) = parse::<String>(json) else {
        return Some(i64::from_be_bytes(decimal::unscaled(&decimal::from_text(
            json, 0,
        )?)?));
    };
    let (nanoseconds, unit) = match meaning {
        Meaning::Date => return time::days(text.as_bytes()),
        Meaning::Time(unit) => {
            let time: Time = text.parse().ok()?;
            (time.duration_since(Time::midnight()).as_nanos(), unit)
        }
        Meaning::Timestamp(unit) | Meaning::LocalTimestamp(unit) => {
            let (seconds, nanoseconds) = time::instant(text.as_bytes())?;
            (
                i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds),
                unit,
            )
        }
        _ => return None,
    };
    let size = i128::from(1_000_000_000 / unit.in_a_second());
    (nanoseconds % size == 0).then(|| (nanoseconds / size).try_into().ok())?
}

fn float<T: std::str::FromStr>(json: &str) -> Option<T> {
    let is_word = ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""].contains(&json);
    let text = if is_word {
        json.trim_matches('"')
    } else {
        json
    };
    text.parse().ok()
}

fn bytes(json: &str, meaning: Meaning) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Duration {
        months: u32,
        days: u32,
        milliseconds: u32,
    }
    match meaning {
        Meaning::Decimal { scale, .. } => decimal::from_text(json, scale),
        Meaning::BigDecimal => {
            let (mut both, scale) = (Vec::new(), decimal::scale_of(json)?);
            write_bytes(&decimal::from_text(json, scale)?, &mut both);
            write_long(scale as i64, &mut both);
            Some(both)
        }
        Meaning::Uuid => {
            let digits = Some(parse::<String>(json)?.replace('-', "")).filter(|it| it.len() == 32);
            Some(
                u128::from_str_radix(&digits?, 16)
                    .ok()?
                    .to_be_bytes()
                    .into(),
            )
        }
        Meaning::Duration => {
            let it: Duration = parse(json)?;
            Some(
                [it.months, it.days, it.milliseconds]
                    .map(u32::to_le_bytes)
                    .concat(),
            )
        }
        _ => BASE64_STANDARD.decode(parse::<String>(json)?).ok(),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

fn within(name: &str) -> impl FnOnce(Misfit) -> Misfit {
    move |(mut path, why)| {
        path.push(name.to_owned());
        (path, why)
    }
}

fn write_long(number: i64, out: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
