//! Finds where a row of a file ends, since a cell in quotes may hold line breaks.

use databus_model::Quoting;
use memchr::{memchr, memchr_iter};

use super::{BYTE_ORDER_MARK, Delimited, cells::closing_quote};

/// A quote that is not closed within so many bytes is a mistake, and its line stands alone.
const MAX_CELL: usize = 128 << 10;

pub struct Row {
    /// Up to the line feed that ends it.
    pub length: usize,
    pub lines: usize,
    /// Whether text that has yet to come could close a quote, and so make it longer.
    pub is_open: bool,
}

impl Row {
    pub fn line(text: &[u8]) -> Self {
        Self {
            length: memchr(b'\n', text).unwrap_or(text.len()),
            lines: 1,
            is_open: false,
        }
    }
}

impl Delimited {
    pub fn first_row(&self, text: &[u8]) -> Row {
        let (dialect, mut row) = (&self.dialect, Row::line(text));
        if dialect.quoting != Quoting::Csv || memchr(b'"', &text[..row.length]).is_none() {
            return row;
        }
        let first = &text[..row.length];
        let mut cells = Some(first.trim_prefix(BYTE_ORDER_MARK));
        while let Some(open) = cells.and_then(|cells| dialect.open_cell(cells)) {
            let inside = row.length - open.len();
            let reach = &text[inside..text.len().min(inside + MAX_CELL)];
            let Some((length, _)) = closing_quote(reach) else {
                row.is_open = reach.len() < MAX_CELL;
                break;
            };
            let closed = inside + length + 1;
            let end = closed + Row::line(&text[closed..]).length;
            let after = dialect.after_padding(&text[closed..end]);
            cells = dialect.after_separator(after);
            if end <= row.length || (cells.is_none() && !matches!(after, b"" | b"\r")) {
                break;
            }
            row.lines += memchr_iter(b'\n', &text[row.length..end]).count();
            row.length = end;
        }
        row
    }
}
