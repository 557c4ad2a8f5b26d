//! Columns between separators: quoted as CSV, escaped as Hive does, or plain.

use databus_model::{Quoting, TextOptions};
use databus_pipeline::Problem;
use databus_sink::columns::{Columns, Row, Value, excerpt, problem};

#[derive(PartialEq)]
pub(super) struct Delimited {
    separator: Vec<u8>,
    quoting: Quoting,
    header: bool,
    null: Vec<u8>,
    /// The bytes that a value cannot simply hold.
    special: [bool; 256],
}

impl Delimited {
    pub fn new(options: &TextOptions, columns: &Columns) -> Result<Self, Problem> {
        let quoting = options.quoting;
        let (separator, null, reserved) = match quoting {
            Quoting::Csv => (",", "", "\n\r\""),
            Quoting::Hive => ("\u{1}", r"\N", "\n\r\\"),
            Quoting::None => (",", r"\N", "\n\r"),
        };
        let separator = options.separator.as_deref().unwrap_or(separator);
        let null = options.null_as.as_deref().unwrap_or(null);
        check_separator(separator, quoting, reserved)
            .map_err(|message| problem("text.separator", message))?;
        check_null(null, separator, quoting, columns)
            .map_err(|message| problem("text.null_as", message))?;
        let mut special = [false; 256];
        for byte in reserved.bytes().chain(separator.bytes().take(1)) {
            special[usize::from(byte)] = true;
        }
        let delimited = Self {
            separator: separator.into(),
            quoting,
            header: options.header,
            null: null.into(),
            special,
        };
        let header = delimited.header(columns);
        header.map_err(|message| problem("text.header", message))?;
        Ok(delimited)
    }

    pub fn extension(&self) -> &'static str {
        match (&self.separator[..], self.quoting) {
            (b",", Quoting::Csv) => ".csv",
            (b"\t", _) => ".tsv",
            _ => ".txt",
        }
    }

    /// What a file starts with.
    pub fn header(&self, columns: &Columns) -> Result<Vec<u8>, String> {
        let mut line = Vec::new();
        if self.header {
            let names = columns.fields().iter();
            let names = names.map(|field| Value::String(&field.name));
            self.write_line(columns, names, &mut line)?;
        }
        Ok(line)
    }

    pub fn write_row(&self, columns: &Columns, row: Row, out: &mut Vec<u8>) -> Result<(), String> {
        self.write_line(columns, row.values(), out)
    }

    fn write_line<'a>(
        &self,
        columns: &Columns,
        values: impl Iterator<Item = Value<'a>>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        for (field, value) in columns.fields().iter().zip(values) {
            let start = out.len();
            if matches!(value, Value::Null) {
                out.extend(&self.null);
            } else {
                value.write_text(out);
                self.protect(out, start).map_err(|why| {
                    let text = String::from_utf8_lossy(&out[start..]);
                    format!("column {}: {:?} {why}", field.name, excerpt(&text))
                })?;
            }
            out.extend(&self.separator);
        }
        out.truncate(out.len() - self.separator.len());
        out.push(b'\n');
        Ok(())
    }

    /// Makes the value at the end of `out` read back as itself.
    #[inline]
    fn protect(&self, out: &mut Vec<u8>, start: usize) -> Result<(), &'static str> {
        let value = &out[start..];
        let is_special = |byte: u8| self.special[usize::from(byte)];
        // Without a branch for each byte, since most values have none.
        let has_special = value
            .iter()
            .fold(false, |any, &byte| any | is_special(byte));
        if !has_special && value != self.null {
            return Ok(());
        }
        match self.quoting {
            Quoting::Csv => {
                escape(out, start, |byte| (byte == b'"').then_some([b'"'; 2]));
                out.insert(start, b'"');
                out.push(b'"');
                return Ok(());
            }
            Quoting::Hive => escape(out, start, |byte| match byte {
                b'\n' => Some(*br"\n"),
                b'\r' => Some(*br"\r"),
                _ => is_special(byte).then_some([b'\\', byte]),
            }),
            Quoting::None if breaks_line(value, &self.separator) => {
                return Err("runs into the separator or holds a line break; set a quoting");
            }
            Quoting::None => {}
        }
        match out[start..] == self.null {
            true => Err("would be read as null; choose another null_as"),
            false => Ok(()),
        }
    }
}

/// Replaces some of the bytes from `start` on with two each, in place.
#[inline]
fn escape(out: &mut Vec<u8>, start: usize, pair: impl Fn(u8) -> Option<[u8; 2]>) {
    let mut from = out.len();
    let escaped = out[start..].iter().filter(|&&byte| pair(byte).is_some());
    let mut to = from + escaped.count();
    out.resize(to, 0);
    while from < to {
        from -= 1;
        to -= 1;
        out[to] = out[from];
        if let Some(pair) = pair(out[to]) {
            to -= 1;
            out[to..to + 2].copy_from_slice(&pair);
        }
    }
}

/// Whether a reader would end the value early. With `||`, that is also true of `a|`.
fn breaks_line(value: &[u8], separator: &[u8]) -> bool {
    (0..value.len()).any(|at| {
        let followed = value[at..].iter().chain(separator);
        matches!(value[at], b'\n' | b'\r') || followed.take(separator.len()).eq(separator)
    })
}

fn check_separator(separator: &str, quoting: Quoting, reserved: &str) -> Result<(), String> {
    let shown = excerpt(separator);
    if matches!(separator, r"\t" | r"\001" | r"\x01" | r"\u0001") {
        return Err(format!(
            r#"{shown} is read as it stands; put "\t" or "\u0001" in double quotes"#
        ));
    }
    if separator.is_empty() || separator.contains(|character| reserved.contains(character)) {
        return Err(format!(
            "{shown:?} cannot separate columns; use one or more characters other than {reserved:?}"
        ));
    }
    let escapable = matches!(separator.as_bytes(), [byte] if !byte.is_ascii_alphanumeric());
    if quoting == Quoting::Hive && !escapable {
        return Err(format!(
            "Hive escapes only a separator of one ASCII character that is no letter or digit, \
             not {shown:?}; use quoting: csv or none"
        ));
    }
    Ok(())
}

fn check_null(
    null: &str,
    separator: &str,
    quoting: Quoting,
    columns: &Columns,
) -> Result<(), String> {
    let unreadable = match quoting {
        Quoting::Csv => null.contains('"'),
        Quoting::Hive => null.ends_with('\\'),
        Quoting::None => false,
    };
    if unreadable || breaks_line(null.as_bytes(), separator.as_bytes()) {
        return Err(format!(
            r"{:?} would be read as a separator, a quote or a line break; try \N",
            excerpt(null)
        ));
    }
    match columns.fields() {
        [only] if null.is_empty() && !only.required => Err(format!(
            r"a null {} would be an empty line, which readers skip; set this to \N, or make the column required",
            only.name
        )),
        _ => Ok(()),
    }
}
