//! Splits a row at its separators. The `csv` crate takes only separators of one byte.

use databus_model::Quoting;
use wide::u8x16;

const CHUNK: usize = 16;
const UNCLOSED: &str = "its quote is not closed";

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
    pub has_escapes: bool,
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

    /// What follows the opening quote of a last cell that has no closing one.
    pub fn open_cell<'a>(&'a self, line: &'a [u8]) -> Option<&'a [u8]> {
        let mut cells = self.cells(line);
        loop {
            let rest = cells.rest?;
            if cells.next()?.err() == Some(UNCLOSED) {
                return self.after_padding(rest).get(1..);
            }
        }
    }

    /// What the text of a cell with escapes stands for.
    pub fn unescape<'a>(&self, text: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.resize(buffer.len().max(text.len()), 0);
        let (mut length, mut is_escaped) = (0, false);
        let escape = match self.quoting {
            Quoting::Hive => b'\\',
            _ => b'"',
        };
        // An escape is written too, and then overwritten. That spares a branch for each byte.
        for &byte in text {
            buffer[length] = byte;
            if escape == b'\\' && is_escaped {
                buffer[length] = match byte {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    _ => byte,
                };
            }
            is_escaped = (byte == escape) & !is_escaped;
            length += usize::from(!is_escaped);
        }
        &buffer[..length + usize::from(is_escaped)]
    }

    #[inline(always)]
    pub fn after_separator<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        match (&self.separator[..], text.split_first()?) {
            ([only], (first, rest)) => (only == first).then_some(rest),
            (separator, _) => text.strip_prefix(separator),
        }
    }

    /// A space or a tab that starts the separator is not padding.
    #[inline(always)]
    pub fn after_padding<'a>(&self, mut text: &'a [u8]) -> &'a [u8] {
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
        let (length, has_escapes) = closing_quote(rest).ok_or(UNCLOSED)?;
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

/// Where the first quote is that is not doubled, and whether any before it are.
pub fn closing_quote(text: &[u8]) -> Option<(usize, bool)> {
    let (mut at, mut has_pairs) = (0, false);
    loop {
        let rest = text.get(at..).filter(|rest| !rest.is_empty())?;
        let mut quotes = chunk(rest).simd_eq(u8x16::splat(b'"')).to_bitmask();
        let mut next = at + CHUNK;
        while quotes != 0 {
            let place = quotes.trailing_zeros() as usize;
            if rest.get(place + 1) != Some(&b'"') {
                return Some((at + place, has_pairs));
            }
            quotes &= !(0b11 << place);
            (next, has_pairs) = (next.max(at + place + 2), true);
        }
        at = next;
    }
}

/// The next bytes, with zeros after the end.
#[inline(always)]
fn chunk(text: &[u8]) -> u8x16 {
    let padded = || std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
    u8x16::from_array(text.first_chunk().copied().unwrap_or_else(padded))
}

/// Where the first of these bytes is from `at` on, or else the end. Cells are too short for `memchr`.
#[inline(always)]
fn find(text: &[u8], mut at: usize, wanted: [u8; 3]) -> usize {
    while let Some(chunk) = text[at..].first_chunk() {
        let chunk = u8x16::from_array(*chunk);
        let [a, b, c] = wanted.map(|byte| chunk.simd_eq(u8x16::splat(byte)));
        match (a | b | c).to_bitmask() {
            0 => at += CHUNK,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let found = text[at..].iter().position(|byte| wanted.contains(byte));
    found.map_or(text.len(), |found| at + found)
}
