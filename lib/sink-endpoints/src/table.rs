//! Matches a rule's columns with those that a table has, and each value with its column.

use std::ops::RangeInclusive;

use databus_model::Target;
use databus_sink::columns::{Columns, Field, Type, Value, as_decimal, excerpt};

use crate::client::{Fault, Input};

/// As many decimal digits survive a double.
const DOUBLE_DIGITS: u8 = f64::DIGITS as u8;
const DECIMAL_DIGITS: u32 = i128::MAX.ilog10();

/// A column, as its server describes it.
#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    /// Its type, in the server's words.
    pub declared: String,
    pub holds: Holds,
    pub nullable: bool,
    pub filling: Filling,
}

/// What a type of column holds unchanged.
#[derive(Clone, Debug, PartialEq)]
pub enum Holds {
    Bool,
    Integer(RangeInclusive<i128>),
    Float,
    Double,
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Any, exactly.
    Number,
    /// Microseconds since 1970. The column may keep fewer digits of a second.
    Time(RangeInclusive<i64>),
    /// Multiples of this many microseconds. The server would round up, even into the next day.
    CoarseTime(i64),
    /// Days since 1970.
    Date(RangeInclusive<i32>),
    /// Strings that the server parses, such as the values of an enum.
    Word,
    Uuid,
    /// Strings and JSON.
    Text,
    Json,
    Binary,
    /// Strings, JSON and binary.
    Anything,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filling {
    /// Every row must give it a value.
    Needed,
    Optional,
    /// No row may.
    Computed,
}

/// How a server's SQL is written.
pub struct Dialect<'a> {
    pub quote: char,
    /// A column's type, with whether it may be null.
    pub declare: &'a (dyn Fn(&Field) -> String + Sync),
    /// What follows the columns in `CREATE TABLE`, within the brackets and after them.
    pub ending: [&'a str; 2],
}

/// A rule's columns, each with the table's column that it fills.
pub struct Mapping {
    columns: Columns,
    pub filled: Vec<TableColumn>,
}

/// The target has passed its checks.
pub fn columns_of(target: &Target) -> Columns {
    Columns::new(&target.columns).expect("the rule was checked")
}

impl Dialect<'_> {
    pub fn name(&self, name: &str) -> String {
        let quote = self.quote.to_string();
        format!("{quote}{}{quote}", name.replace(&quote, &quote.repeat(2)))
    }

    pub fn names<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> String {
        Vec::from_iter(names.into_iter().map(|name| self.name(name))).join(", ")
    }

    pub fn table(&self, target: &Target) -> String {
        Vec::from_iter(target.place().split('.').map(|part| self.name(part))).join(".")
    }

    /// `flaw` follows the table's name.
    pub fn misfit(&self, target: &Target, flaw: &str) -> Fault {
        let columns = columns_of(target);
        let line =
            |field: &Field| format!("  {} {}", self.name(&field.name), (self.declare)(field));
        let lines = Vec::from_iter(columns.fields().iter().map(line)).join(",\n");
        let ([within, after], table) = (self.ending, self.table(target));
        Fault::Misfit(format!(
            "table {} {flaw}. This one fits the rule:\nCREATE TABLE {table} (\n{lines}{within}\n){after};",
            target.place()
        ))
    }
}

impl Mapping {
    /// A table without columns does not exist.
    pub fn new(target: &Target, table: &[TableColumn], dialect: &Dialect) -> Result<Self, Fault> {
        if table.is_empty() {
            return Err(dialect.misfit(target, "does not exist"));
        }
        let (columns, mut filled, mut flaws) = (columns_of(target), Vec::new(), Vec::new());
        for Field { name, kind, .. } in columns.fields() {
            let exact = table.iter().find(|column| column.name == *name);
            let found =
                exact.or_else(|| table.iter().find(|it| it.name.eq_ignore_ascii_case(name)));
            match found {
                None => flaws.push(format!("it has no column {name}")),
                Some(column) if column.filling == Filling::Computed => {
                    flaws.push(format!("it computes column {name} itself"));
                }
                Some(column) if !column.holds.takes(*kind) => {
                    let declared = &column.declared;
                    flaws.push(format!(
                        "column {name} is {declared}, which cannot hold {kind}"
                    ));
                }
                Some(_) => {}
            }
            filled.extend(found.cloned());
        }
        let needed = table.iter().filter(|it| it.filling == Filling::Needed);
        for TableColumn { name, .. } in needed {
            if !filled.iter().any(|column| column.name == *name) {
                flaws.push(format!(
                    "column {name} needs a value, and the rule gives none"
                ));
            }
        }
        if !flaws.is_empty() {
            return Err(dialect.misfit(target, &format!("does not fit: {}", flaws.join("; "))));
        }
        Ok(Self { columns, filled })
    }

    /// As the table writes them.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.filled.iter().map(|column| &column.name)
    }

    /// Gives `write` each column's value. Its error says what the column cannot hold.
    #[inline]
    pub fn convert(
        &self,
        input: Input,
        mut write: impl FnMut(&TableColumn, Value) -> Result<(), &'static str>,
    ) -> Result<(), String> {
        let fields = self.columns.fields();
        self.columns.each(
            input.record,
            input.scratch,
            #[inline(always)]
            |place, value| {
                let column = &self.filled[place];
                match column.fit(value, fields[place].round) {
                    Some(fitted) => write(column, fitted).map_err(|what| column.cannot_hold(what)),
                    None => Err(column.cannot_hold(&shown(value))),
                }
            },
        )
    }
}

impl TableColumn {
    #[inline(always)]
    fn fit<'a>(&self, value: Value<'a>, round: bool) -> Option<Value<'a>> {
        let fits = match (value, &self.holds) {
            (Value::Null, _) => self.nullable,
            (Value::Bool(is), Holds::Integer(_)) => return Some(Value::Int32(is.into())),
            (Value::Int32(number), Holds::Integer(range)) => range.contains(&number.into()),
            (Value::Int64(number), Holds::Integer(range)) => range.contains(&number.into()),
            (Value::Decimal { unscaled, .. }, Holds::Integer(range)) => range.contains(&unscaled),
            (Value::Timestamp(time), Holds::Time(range)) => range.contains(&time),
            (Value::Timestamp(time), Holds::CoarseTime(step)) => {
                return Some(Value::Timestamp(time - time.rem_euclid(*step)));
            }
            (Value::Date(day), Holds::Date(range)) => range.contains(&day),
            (Value::String(text), Holds::Uuid) => is_uuid(text),
            (Value::String(_) | Value::Json(_), _) => true,
            (_, &Holds::Decimal { precision, scale }) => {
                return fit_decimal(value, precision, scale, round);
            }
            _ => true,
        };
        fits.then_some(value)
    }

    #[cold]
    fn cannot_hold(&self, what: &str) -> String {
        format!(
            "column {} ({}) cannot hold {what}",
            self.name, self.declared
        )
    }
}

impl Holds {
    pub const ANY_TIME: Self = Self::Time(i64::MIN..=i64::MAX);
    pub const ANY_DATE: Self = Self::Date(i32::MIN..=i32::MAX);

    pub fn signed(bits: u32) -> Self {
        let unused = 128 - bits.min(128);
        Self::Integer(i128::MIN >> unused..=i128::MAX >> unused)
    }

    pub fn unsigned(bits: u32) -> Self {
        Self::Integer(0..=i128::MAX >> (127 - bits.min(127)))
    }

    pub fn decimal(precision: u32, scale: u32) -> Self {
        match scale <= precision {
            true => Self::Decimal { precision, scale },
            false => Self::Other,
        }
    }

    /// Whether it holds the usual values of the type. Each is then tried by itself.
    fn takes(&self, kind: Type) -> bool {
        use Type::{Binary, Bool, Date, Decimal, Double, Float, Int32, Int64, Json, String};

        match (self, kind) {
            (Self::Integer(range), Bool) => *range.end() <= u8::MAX.into(),
            (Self::Double, Decimal { precision, .. }) => precision <= DOUBLE_DIGITS,
            (Self::Number | Self::Decimal { .. }, _) => {
                matches!(kind, Int32 | Int64 | Float | Double | Decimal { .. })
            }
            (Self::Bool, Bool)
            | (Self::Integer(_), Int32 | Int64 | Decimal { scale: 0, .. })
            | (Self::Float, Float)
            | (Self::Double, Int32 | Float | Double)
            | (Self::Time(_) | Self::CoarseTime(_), Type::Timestamp)
            | (Self::Date(_), Date)
            | (Self::Word | Self::Uuid | Self::Text | Self::Anything, String)
            | (Self::Json | Self::Text | Self::Anything, Json)
            | (Self::Binary | Self::Anything, Binary) => true,
            _ => false,
        }
    }
}

/// In a column with more digits than a value can have, it gets as many decimals as leave it room.
fn fit_decimal(number: Value, precision: u32, scale: u32, round: bool) -> Option<Value<'static>> {
    let most = scale.min(DECIMAL_DIGITS);
    let fewest = if precision > DECIMAL_DIGITS { 0 } else { most };
    (fewest..=most).rev().find_map(|decimals| {
        let digits = (precision - scale + decimals).min(DECIMAL_DIGITS);
        as_decimal(number, digits as u8, decimals as u8, round)
    })
}

fn is_uuid(text: &str) -> bool {
    let is_hex = |group: &str| group.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

fn shown(value: Value) -> String {
    let mut text = Vec::new();
    value.write_text(&mut text);
    match value {
        Value::Null => "null, and the event has no value for it".to_owned(),
        _ => excerpt(&String::from_utf8_lossy(&text)).replace(char::is_control, " "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(holds: Holds) -> TableColumn {
        TableColumn {
            name: "c".into(),
            declared: "T".into(),
            holds,
            nullable: false,
            filling: Filling::Optional,
        }
    }

    #[test]
    fn a_value_that_a_server_would_wrap_or_round_does_not_fit() {
        let cents = Holds::decimal(6, 2);
        for (holds, value, fits) in [
            (Holds::unsigned(64), Value::Int64(i64::MAX), true),
            (Holds::unsigned(64), Value::Int64(-1), false),
            (Holds::unsigned(8), Value::Int32(255), true),
            (Holds::unsigned(8), Value::Int32(256), false),
            (Holds::signed(32), Value::Int64(i32::MIN.into()), true),
            (Holds::signed(32), Value::Int64(1 << 31), false),
            (Holds::signed(256), Value::Int64(i64::MIN), true),
            (cents.clone(), Value::Double(19.99), true),
            (cents.clone(), Value::Double(19.999), false),
            (cents, Value::Int64(10_000), false),
            (Holds::Time(0..=9), Value::Timestamp(-1), false),
            (Holds::Uuid, Value::String("not-a-uuid"), false),
            (Holds::Text, Value::Null, false),
        ] {
            let fitted = column(holds.clone()).fit(value, false);
            assert_eq!(fitted.is_some(), fits, "{value:?} in {holds:?}");
        }
        let rounded = column(Holds::decimal(6, 2)).fit(Value::Double(19.999), true);
        let (unscaled, scale) = (2000, 2);
        assert_eq!(rounded, Some(Value::Decimal { unscaled, scale }));
    }

    #[test]
    fn a_wide_decimal_column_takes_all_the_digits_that_it_has_room_for() {
        let decimal = |unscaled, scale| Value::Decimal { unscaled, scale };
        let fitted =
            |precision, scale, value| column(Holds::decimal(precision, scale)).fit(value, true);
        let (tiny, huge) = (decimal(1, 20), decimal(10_i128.pow(37), 0));
        assert_eq!(fitted(50, 20, tiny), Some(tiny));
        assert_eq!(fitted(60, 18, huge), Some(huge));
        assert_eq!(fitted(50, 20, huge), None);
        assert_eq!(fitted(76, 70, tiny), Some(decimal(10_i128.pow(18), 38)));
    }

    #[test]
    fn a_quote_in_a_name_stays_in_the_name() {
        let dialect = Dialect {
            quote: '"',
            declare: &|_| String::new(),
            ending: ["", ""],
        };
        assert_eq!(dialect.name(r#"a"; b"#), r#""a""; b""#);
    }
}
