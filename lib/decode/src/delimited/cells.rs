//! Splits a row at its separators. The `csv` crate takes only separators of one byte.

use databus_model::Quoting;
use wide::u8x16;

pub struct Dialect {
    /// Never empty.
    pub separator: Vec<u8>,
    pub quoting: Quoting,
    pub keep_spaces: bool,
}

pub struct Cell<'a> {
    /// The row from the cell's text on.
    pub rest: &'a [u8],
    pub length: usize,
    pub is_quoted: bool,
    has_escapes: bool,
}

/// Ends after a flaw.
pub struct Cells<'a> {
    dialect: &'a Dialect,
    rest: Option<&'a [u8]>,
}

impl Dialect {
    pub fn cells<'a>(&'a self, row: &'a [u8]) -> Cells<'a> {
        Cells {
            dialect: self,
            rest: Some(row),
        }
    }

    /// `None` if the cell's text stands for itself.
    #[inline(always)]
    pub fn unescaped(&self, cell: &Cell) -> Option<Vec<u8>> {
        cell.has_escapes.then(|| self.unescape(cell.text()))
    }

    fn unescape(&self, text: &[u8]) -> Vec<u8> {
        let (mut bytes, mut plain) = (text.iter().copied(), Vec::with_capacity(text.len()));
        while let Some(byte) = bytes.next() {
            plain.push(match (self.quoting, byte) {
                (Quoting::Csv, b'"') => bytes.next().unwrap_or(byte),
                (Quoting::Hive, b'\\') => match bytes.next() {
                    Some(b'n') => b'\n',
                    Some(b'r') => b'\r',
                    Some(b't') => b'\t',
                    escaped => escaped.unwrap_or(byte),
                },
                _ => byte,
            });
        }
        plain
    }

    #[inline(always)]
    fn after_separator<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        match (&self.separator[..], text.split_first()?) {
            ([only], (first, rest)) => (only == first).then_some(rest),
            (separator, _) => text.strip_prefix(separator),
        }
    }

    /// A space or a tab that starts the separator is not padding.
    #[inline(always)]
    fn after_padding<'a>(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [b' ' | b'\t', rest @ ..] = text
            && self.after_separator(text).is_none()
        {
            text = rest;
        }
        text
    }
}

impl<'a> Cell<'a> {
    /// Without its quotes, and with its escapes.
    #[inline(always)]
    pub fn text(&self) -> &'a [u8] {
        &self.rest[..self.length]
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Cell<'a>, &'static str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.rest.take()?;
        Some(match self.dialect.after_padding(rest) {
            [b'"', inside @ ..] if self.dialect.quoting == Quoting::Csv => self.quoted(inside),
            _ if self.dialect.keep_spaces => self.plain(rest),
            text => self.plain(text),
        })
    }
}

impl<'a> Cells<'a> {
    #[inline(always)]
    fn plain(&mut self, rest: &'a [u8]) -> Result<Cell<'a>, &'static str> {
        let dialect = self.dialect;
        let escape = match dialect.quoting {
            Quoting::Hive => b'\\',
            _ => b'\n',
        };
        let (mut length, mut escaped_to) = (0, 0);
        loop {
            length = find(rest, length, [dialect.separator[0], escape, b'\n']);
            self.rest = dialect.after_separator(&rest[length..]);
            match rest.get(length) {
                Some(_) if self.rest.is_some() => break,
                None => break,
                Some(b'\n') => return Err("it has a line break, and an event is one row"),
                Some(&byte) if byte == escape => {
                    length = rest.len().min(length + 2);
                    escaped_to = length;
                }
                Some(_) => length += 1,
            }
        }
        while length > escaped_to
            && matches!(rest[length - 1], b' ' | b'\t')
            && !dialect.keep_spaces
        {
            length -= 1;
        }
        Ok(Cell {
            rest,
            length,
            is_quoted: false,
            has_escapes: escaped_to > 0,
        })
    }

    fn quoted(&mut self, rest: &'a [u8]) -> Result<Cell<'a>, &'static str> {
        let (mut length, mut has_escapes) = (0, false);
        loop {
            length = find(rest, length, [b'"'; 3]);
            match rest[length..] {
                [] => return Err("its quote is not closed; in a file, a row is one line"),
                [_, b'"', ..] => (length, has_escapes) = (length + 2, true),
                _ => break,
            }
        }
        let after = self.dialect.after_padding(&rest[length + 1..]);
        self.rest = self.dialect.after_separator(after);
        if self.rest.is_none() && !after.is_empty() {
            return Err("its closing quote is not followed by the separator");
        }
        Ok(Cell {
            rest,
            length,
            is_quoted: true,
            has_escapes,
        })
    }
}

/// Where the first of these bytes is from `at` on, or else the end. Cells are too short for `memchr`.
#[inline(always)]
fn find(text: &[u8], mut at: usize, wanted: [u8; 3]) -> usize {
    while let Some(chunk) = text[at..].first_chunk() {
        let chunk = u8x16::from_array(*chunk);
        let [a, b, c] = wanted.map(|byte| chunk.simd_eq(u8x16::splat(byte)));
        match (a | b | c).to_bitmask() {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let found = text[at..].iter().position(|byte| wanted.contains(byte));
    found.map_or(text.len(), |found| at + found)
}
