//! One column, checked: its name, its type and where its values come from.

use std::fmt;

use databus_model::{Column, ColumnKind, TimeUnit};
use databus_rules::Path;

use super::excerpt;

/// Redshift's limit.
pub(super) const MAX_NAME: usize = 127;
pub(super) const MAX_PRECISION: u8 = 38;

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    pub required: bool,
    pub(super) source: Source,
    /// The source as it was written.
    pub(super) from: String,
    pub(super) unit: Option<TimeUnit>,
    pub round: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    String,
    Bool,
    Int32,
    Int64,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Timestamp,
    Date,
    Json,
    Binary,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Path(Path),
    Rest,
    Topic,
    Partition,
    Offset,
    Timestamp,
    Key,
    Id,
    Header(String),
}

/// The option at fault, and what is wrong with it.
type Flaw = (&'static str, String);

impl Field {
    pub(super) fn new(column: &Column) -> Result<Self, Flaw> {
        check_name(&column.name).map_err(|message| ("name", message))?;
        let source = Source::parse(&column.from).map_err(|message| ("from", message))?;
        let kind = Type::new(column)?;
        if let Some(types) = source.types().filter(|types| !types.contains(&kind)) {
            let types: Vec<_> = types.iter().map(Type::to_string).collect();
            let (from, types) = (&column.from, types.join(" or "));
            return Err(("type", format!("{from} cannot be {kind}; use {types}")));
        }
        let takes_times = kind == Type::Timestamp || (kind == Type::Date && column.round);
        if matches!(source, Source::Timestamp) && kind == Type::Date && !takes_times {
            let message = "a date drops the time of day; add round: true to allow that";
            return Err(("type", message.into()));
        }
        if column.unit.is_some() && !(takes_times && matches!(source, Source::Path(_))) {
            let message = "only a timestamp or a rounded date that comes from a path has a unit";
            return Err(("unit", message.into()));
        }
        if column.round && !kind.can_round() {
            return Err(("round", format!("{kind} is never rounded; remove this")));
        }
        Ok(Self {
            name: column.name.clone(),
            kind,
            required: column.required,
            source,
            from: column.from.clone(),
            unit: column.unit,
            round: column.round,
        })
    }
}

impl Type {
    fn new(column: &Column) -> Result<Self, Flaw> {
        let kind = match column.kind {
            ColumnKind::Decimal => return Self::decimal(column),
            ColumnKind::String => Self::String,
            ColumnKind::Bool => Self::Bool,
            ColumnKind::Int32 => Self::Int32,
            ColumnKind::Int64 => Self::Int64,
            ColumnKind::Float => Self::Float,
            ColumnKind::Double => Self::Double,
            ColumnKind::Timestamp => Self::Timestamp,
            ColumnKind::Date => Self::Date,
            ColumnKind::Json => Self::Json,
            ColumnKind::Binary => Self::Binary,
        };
        let stray = match (column.precision, column.scale) {
            (None, None) => return Ok(kind),
            (Some(_), _) => "precision",
            (None, Some(_)) => "scale",
        };
        Err((stray, format!("only a decimal has a {stray}")))
    }

    fn decimal(column: &Column) -> Result<Self, Flaw> {
        let (Some(precision), Some(scale)) = (column.precision, column.scale) else {
            let message = "a decimal needs its digits, as in precision: 18, scale: 2";
            return Err(("type", message.into()));
        };
        if !(1..=MAX_PRECISION).contains(&precision) {
            let message = format!("a decimal has 1 to {MAX_PRECISION} digits, not {precision}");
            return Err(("precision", message));
        }
        if scale > precision {
            let message = format!("{scale} is more than the precision, {precision}");
            return Err(("scale", message));
        }
        Ok(Self::Decimal { precision, scale })
    }

    pub(super) fn can_round(self) -> bool {
        matches!(
            self,
            Self::Float | Self::Double | Self::Decimal { .. } | Self::Timestamp | Self::Date
        )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::String => "string",
            Self::Bool => "bool",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Float => "float",
            Self::Double => "double",
            Self::Timestamp => "timestamp",
            Self::Date => "date",
            Self::Json => "json",
            Self::Binary => "binary",
        })
    }
}

impl Source {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "rest" => Self::Rest,
            "topic" => Self::Topic,
            "partition" => Self::Partition,
            "offset" => Self::Offset,
            "timestamp" => Self::Timestamp,
            "key" => Self::Key,
            "id" => Self::Id,
            _ if text.starts_with('$') => {
                Self::Path(text.parse::<Path>().map_err(|error| error.to_string())?)
            }
            _ => match text.strip_prefix("header.") {
                Some(name) if !name.is_empty() => Self::Header(name.into()),
                _ => {
                    return Err(format!(
                        "{:?} is no source; write a path such as $.user.id, or rest, topic, \
                         partition, offset, timestamp, key, id or header.NAME",
                        excerpt(text)
                    ));
                }
            },
        })
    }

    /// The types that it can fill, unless that depends on the event.
    fn types(&self) -> Option<&'static [Type]> {
        Some(match self {
            Self::Path(_) => return None,
            Self::Rest => &[Type::Json],
            Self::Topic | Self::Id => &[Type::String],
            Self::Partition => &[Type::Int32, Type::Int64],
            Self::Offset => &[Type::Int64],
            Self::Timestamp => &[Type::Timestamp, Type::Date, Type::Int64],
            Self::Key | Self::Header(_) => &[Type::String, Type::Binary],
        })
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    name.bytes().all(legal) && name.starts_with(|first: char| !first.is_ascii_digit())
}

fn check_name(name: &str) -> Result<(), String> {
    if is_identifier(name) && name.len() <= MAX_NAME {
        return Ok(());
    }
    Err(format!(
        "{:?} is not a name that Avro and Hive take; use 1 to {MAX_NAME} ASCII letters, digits \
         and underscores, and start with no digit",
        excerpt(name)
    ))
}
