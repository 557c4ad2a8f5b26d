//! One row of delimited text, as a JSON object with a member for each column.

mod cells;
mod rows;
mod value;

use databus_model::{ColumnKind, Quoting};
use databus_rules::Scanner;

use self::cells::{Cell, Dialect};
pub use self::rows::Row;
use crate::{json::Literal, quoted};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Delimited {
    columns: Vec<Column>,
    dialect: Dialect,
    null: Vec<u8>,
    /// Whether no type would refuse a header line.
    takes_names: bool,
}

#[derive(Default)]
pub struct Scratch {
    scanner: Scanner,
    unescaped: Vec<u8>,
}

struct Column {
    name: String,
    kind: ColumnKind,
    member: Literal,
}

impl Delimited {
    pub fn new(written: &databus_model::Delimited) -> Self {
        let (separator, null) = match written.quoting {
            Quoting::Csv => (",", ""),
            Quoting::Hive => ("\u{1}", "\\N"),
            Quoting::None => (",", "\\N"),
        };
        let columns = written.columns.iter().enumerate();
        let columns = columns.map(|(place, column)| Column {
            name: column.name.clone(),
            kind: column.kind.unwrap_or(ColumnKind::String),
            member: Literal::member(place, &column.name),
        });
        let columns = Vec::from_iter(columns);
        let is_text = |it: &Column| matches!(it.kind, ColumnKind::String | ColumnKind::Binary);
        Self {
            takes_names: columns.iter().all(is_text),
            columns,
            dialect: Dialect {
                separator: written.separator.as_deref().unwrap_or(separator).into(),
                quoting: written.quoting,
                keep_spaces: written.keep_spaces,
            },
            null: written.null_as.as_deref().unwrap_or(null).into(),
        }
    }

    pub fn write_json(
        &self,
        value: &[u8],
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let row = bare(value);
        let mut cells = self.dialect.cells(row);
        out.push(b'{');
        for (place, column) in self.columns.iter().enumerate() {
            let cell = cells.next().ok_or_else(|| self.miscount(row))?;
            let cell = cell.map_err(|flaw| format!("column {}: {flaw}", column.name))?;
            if place == 0
                && self.takes_names
                && (self.columns.iter()).any(|any| is_same_name(cell.text(), &any.name))
            {
                self.refuse_header(row)?;
            }
            column.member.write(out);
            let written = self.write_cell(&cell, column.kind, scratch, out);
            written.map_err(|flaw| self.misfit(row, column, &cell, flaw))?;
        }
        out.push(b'}');
        // Spreadsheets pad rows with empty cells.
        match cells.all(|cell| cell.is_ok_and(|cell| cell.text().trim_ascii().is_empty())) {
            true => Ok(()),
            false => Err(self.miscount(row)),
        }
    }

    #[inline(always)]
    fn write_cell(
        &self,
        cell: &Cell,
        kind: ColumnKind,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<(), &'static str> {
        // Not `==`, whose call is slow for an empty vector.
        if cell.length == self.null.len() && !cell.is_quoted && cell.text().iter().eq(&self.null) {
            out.extend_from_slice(b"null");
            return Ok(());
        }
        let (mut rest, mut length) = (cell.rest, cell.length);
        if cell.has_escapes {
            rest = self.dialect.unescape(cell.text(), &mut scratch.unescaped);
            length = rest.len();
        }
        match kind {
            ColumnKind::String => crate::json::write_string(rest, length, out),
            _ => value::write(&rest[..length], kind, &mut scratch.scanner, out),
        }
    }

    pub fn is_blank(&self, line: &[u8]) -> bool {
        let mut cells = self.dialect.cells(bare(line));
        cells.all(|cell| cell.is_ok_and(|cell| cell.length == 0 && !cell.is_quoted))
    }

    /// One column of text could hold its own name, so that has no header.
    pub fn is_header(&self, line: &[u8]) -> Result<bool, String> {
        let cells = self.dialect.cells(bare(line)).map_while(Result::ok);
        let cells = Vec::from_iter(cells.filter(|cell| !cell.text().is_empty()));
        let names = || self.columns.iter().map(|column| column.name.as_str());
        let is_text = matches!(&self.columns[..], [only] if only.kind == ColumnKind::String);
        if is_text || cells.len() != self.columns.len() {
            return Ok(false);
        }
        if (cells.iter().zip(names())).all(|(cell, name)| is_same_name(cell.text(), name)) {
            return Ok(true);
        }
        match names().all(|name| cells.iter().any(|cell| is_same_name(cell.text(), name))) {
            true => Err(format!(
                "the header has the columns in another order than the source: {}",
                Vec::from_iter(names()).join(", ")
            )),
            false => Ok(false),
        }
    }

    fn refuse_header(&self, row: &[u8]) -> Result<(), String> {
        match self.is_header(row)? {
            true => Err("the value is a header line, which only names the columns".to_owned()),
            false => Ok(()),
        }
    }

    /// A wrong separator, or a cell too many or too few, shows first as one of the wrong type.
    #[cold]
    fn misfit(&self, row: &[u8], column: &Column, cell: &Cell, flaw: &str) -> String {
        if let Err(header) = self.refuse_header(row) {
            return header;
        }
        if let Ok(cells) = self.dialect.cells(row).collect::<Result<Vec<_>, _>>()
            && (cells.get(self.columns.len()..))
                .is_none_or(|further| further.iter().any(|cell| cell.length > 0))
        {
            return self.miscount(row);
        }
        format!("column {}: {} is {flaw}", column.name, quoted(cell.text()))
    }

    #[cold]
    fn miscount(&self, row: &[u8]) -> String {
        if row.contains(&b'\r') {
            return "a carriage return alone does not end a row: save it with LF or CRLF".into();
        }
        format!(
            "the row has {} cells between {}, and the source has {} columns",
            self.dialect.cells(row).count(),
            quoted(&self.dialect.separator),
            self.columns.len()
        )
    }
}

/// Without what a file puts around a row.
fn bare(line: &[u8]) -> &[u8] {
    let line = line.trim_prefix(BYTE_ORDER_MARK);
    let line = line.trim_suffix(b"\n");
    line.trim_suffix(b"\r")
}

/// `User ID` names the column `user_id`.
fn is_same_name(cell: &[u8], name: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        let letters = text.iter().filter(|byte| !b" _-".contains(byte));
        letters.map(u8::to_ascii_lowercase)
    }
    letters(cell).eq(letters(name.as_bytes()))
}
