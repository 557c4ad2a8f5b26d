//! Whether one schema can read what another wrote, by the rules of Avro's specification.

use std::collections::HashSet;

use super::{Field, MAX_DEPTH, Named, Schema, Type, TypeId};

struct Resolution<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
    /// The pairs of records that are known to resolve, or are being looked into.
    assumed: HashSet<(TypeId, TypeId)>,
}

impl Schema {
    /// The error names the first field that it cannot read.
    pub fn reads(&self, writer: &Self) -> Result<(), String> {
        let mut resolution = Resolution {
            reader: self,
            writer,
            assumed: HashSet::new(),
        };
        resolution.check(self.root, writer.root, "$")
    }
}

impl Resolution<'_> {
    fn check(&mut self, read: TypeId, written: TypeId, path: &str) -> Result<(), String> {
        let (reader, writer) = (self.reader, self.writer);
        let misfit = || {
            let (read, written) = (describe(&reader[read]), describe(&writer[written]));
            format!("{path} is written as {written}, and read as {read}")
        };
        match (&reader[read], &writer[written]) {
            // Named types can make a chain of any length, however flat the schema's text is.
            _ if path.matches(['.', '[']).count() > MAX_DEPTH => {
                Err(format!("it nests deeper than {MAX_DEPTH} levels"))
            }
            (_, Type::Union(branches)) => {
                (branches.iter()).try_for_each(|&branch| self.check(read, branch, path))
            }
            (Type::Union(branches), kind) => {
                let branch = branches.iter().find(|&&it| matches(&reader[it], kind));
                self.check(*branch.ok_or_else(misfit)?, written, path)
            }
            (own, other) if !matches(own, other) => Err(misfit()),
            (Type::Array(own), Type::Array(other)) | (Type::Map(own), Type::Map(other)) => {
                self.check(*own, *other, &format!("{path}[*]"))
            }
            (Type::Enum(_, own), Type::Enum(_, other)) if !own.has_default => {
                let known = HashSet::<_>::from_iter(&own.symbols);
                let unknown = other.symbols.iter().find(|it| !known.contains(it));
                unknown.map_or(Ok(()), |it| {
                    Err(format!(
                        "{path} is written with the symbol {it}, and read without"
                    ))
                })
            }
            (Type::Record(_, own), Type::Record(_, other))
                if self.assumed.insert((read, written)) =>
            {
                (own.iter()).try_for_each(|field| self.check_field(field, other, path))
            }
            _ => Ok(()),
        }
    }

    fn check_field(&mut self, field: &Field, written: &[Field], path: &str) -> Result<(), String> {
        let Named { name, aliases } = &field.named;
        let named = |name: &String| written.iter().find(|other| other.named.name == *name);
        let path = format!("{path}.{name}");
        match named(name).or_else(|| aliases.iter().find_map(named)) {
            Some(other) => self.check(field.kind, other.kind, &path),
            None if field.default.is_some() => Ok(()),
            None => Err(format!("{path} is not written, and has no default")),
        }
    }
}

/// Without looking inside. A logical type must stay, or the same bytes would mean something else.
fn matches(read: &Type, written: &Type) -> bool {
    use super::Meaning::Plain;
    match (read, written) {
        (Type::Int(own), Type::Int(other))
        | (Type::Long(own), Type::Int(other) | Type::Long(other))
        | (Type::Bytes(own), Type::Bytes(other)) => own == other,
        (Type::Float | Type::Double, Type::Int(Plain) | Type::Long(Plain) | Type::Float)
        | (Type::String, Type::Bytes(Plain))
        | (Type::Bytes(Plain), Type::String) => true,
        (Type::Fixed(own, size, meaning), Type::Fixed(other, other_size, other_meaning)) => {
            is_called(own, other) && (size, meaning) == (other_size, other_meaning)
        }
        (Type::Enum(own, _), Type::Enum(other, _))
        | (Type::Record(own, _), Type::Record(other, _)) => is_called(own, other),
        _ => std::mem::discriminant(read) == std::mem::discriminant(written),
    }
}

/// Namespaces do not count.
fn is_called(read: &Named, written: &Named) -> bool {
    let mut names = read.aliases.iter().chain([&read.name]);
    names.any(|name| name.rsplit('.').next() == written.name.rsplit('.').next())
}

fn describe(kind: &Type) -> String {
    let plain = |name: &str, meaning: &super::Meaning| match meaning {
        super::Meaning::Plain => name.to_owned(),
        logical => format!("{logical:?}").to_lowercase(),
    };
    match kind {
        Type::Int(meaning) => plain("int", meaning),
        Type::Long(meaning) => plain("long", meaning),
        Type::Bytes(meaning) => plain("bytes", meaning),
        Type::Fixed(named, size, meaning) => {
            plain(&format!("{} of {size} bytes", named.name), meaning)
        }
        Type::Enum(named, _) | Type::Record(named, _) => named.name.clone(),
        Type::Array(_) => "an array".to_owned(),
        Type::Map(_) => "a map".to_owned(),
        Type::Union(_) => "a union without that".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    }
}
