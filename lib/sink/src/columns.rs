//! Typed columns from events, for every sink that writes tables.
//!
//! [`Columns`] are compiled once. They turn a [`Record`] into one of the [`Rows`] of [`Value`]s,
//! or lend those values one by one.

mod convert;
mod evolution;
mod field;
mod number;
mod propose;
mod record;
mod rest;
mod rows;
#[cfg(test)]
mod tests;
mod time;

use databus_model::Column;
use databus_pipeline::Problem;
use databus_rules::Paths;
use foldhash::{HashMap, HashMapExt};

use self::field::Source;
pub use self::{
    convert::Scratch,
    evolution::{Matching, check_evolution},
    field::{Field, Type},
    number::as_decimal,
    propose::propose,
    record::{Record, excerpt, without_line_breaks},
    rows::{Row, Rows, Value},
};

/// As many as a table of PostgreSQL or Redshift can have.
const MAX_COLUMNS: usize = 1600;

#[derive(Clone, Debug)]
pub struct Columns {
    fields: Vec<Field>,
    /// Those of the fields that have one, in their order.
    paths: Paths,
}

impl Columns {
    /// A problem's field starts with `columns`.
    pub fn new(written: &[Column]) -> Result<Self, Problem> {
        if !(1..=MAX_COLUMNS).contains(&written.len()) {
            let message = format!(
                "there are {} columns; list between 1 and {MAX_COLUMNS}",
                written.len()
            );
            return Err(problem("columns", message));
        }
        let (mut fields, mut has_rest) = (Vec::new(), false);
        let mut paths = Paths::default();
        let mut names = HashMap::new();
        for (place, column) in written.iter().enumerate() {
            let at = |field: &str, message| problem(format!("columns[{place}].{field}"), message);
            let field = Field::new(column).map_err(|(field, message)| at(field, message))?;
            if let Some(earlier) = names.insert(column.name.to_lowercase(), &column.name) {
                let message = format!(
                    "there is already a column {earlier}, and warehouses ignore case; rename one"
                );
                return Err(at("name", message));
            }
            if matches!(field.source, Source::Rest) && std::mem::replace(&mut has_rest, true) {
                return Err(at("from", "only one column can take the rest".into()));
            }
            if let Source::Path(path) = &field.source {
                paths.add(path);
            }
            fields.push(field);
        }
        Ok(Self { fields, paths })
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}

pub fn problem(field: impl Into<String>, message: impl Into<String>) -> Problem {
    Problem {
        field: field.into(),
        message: message.into(),
    }
}
