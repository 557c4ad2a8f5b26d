//! Seeded events and conditions, over so few names and values that they often meet.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::oracle::{Filter, Operand, Query, Selector};

const NAMES: [&str; 3] = ["a", "b", "c"];
const WRITTEN_NAMES: [&str; 5] = [r#""a""#, r#""b""#, r#""c""#, r#""\u0061""#, r#""other""#];
const SCALARS: [&str; 19] = [
    "null",
    "true",
    "false",
    "0",
    "-0.0",
    "1",
    "10e-1",
    "2.5",
    "-3",
    "9007199254740992",
    "9007199254740993",
    r#""""#,
    r#""ab""#,
    r#""a\u0062""#,
    r#""AB""#,
    r#""abé""#,
    r#""ab\nb""#,
    r#""a text of more than sixteen bytes, b""#,
    r#""a text of more than sixteen bytes, a""#,
];
const REGEXES: [&str; 9] = [
    "ab.*",
    ".*b",
    "a|ab",
    "(?i)ab",
    "[a-z]+",
    "b?",
    "^a.+é$",
    ".*more.*(a|b)",
    "te?xt",
];
const SIGNS: [&str; 8] = ["==", "==", "==", "!=", "<", "<=", ">", ">="];
const NOISE: &[u8] = b"\"'\\{}[](),:.-+e01u $@?*!=&|\n\x00\x1f\xc3\xff";

/// Each of [`REGEXES`] for `search`, then for `match`.
static COMPILED: LazyLock<[[Regex; 2]; 9]> = LazyLock::new(|| {
    REGEXES.map(|regex| {
        [regex.to_owned(), format!("^(?:{regex})$")].map(|text| Regex::new(&text).unwrap())
    })
});

pub struct Random(pub fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// JSON text, with repeated names, escapes and white space.
    pub fn event(&mut self, depth: u32) -> String {
        match self.0.u32(..4) + depth {
            _ if depth == 0 => self.pick(&SCALARS).to_owned(),
            ..=2 => self.event(0),
            3 => format!(
                "[{}]",
                self.several(0..4, |this| this.event(depth - 1)).join(", ")
            ),
            _ => {
                let member = |this: &mut Self| {
                    format!("{} :{}", this.pick(&WRITTEN_NAMES), this.event(depth - 1))
                };
                format!("{{{}}}", self.several(0..6, member).join(",\n"))
            }
        }
    }

    /// Inserts, replaces or removes up to two bytes.
    pub fn damage(&mut self, text: &str) -> Vec<u8> {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..self.0.usize(..3) {
            let at = self.0.usize(..=bytes.len());
            let end = bytes.len().min(at + self.0.usize(..2));
            bytes.splice(at..end, self.several(0..2, |this| this.pick(NOISE)));
        }
        bytes
    }

    pub fn filter(&mut self, depth: u32) -> Filter {
        let part = |this: &mut Self| Box::new(this.filter(depth - 1));
        match self.0.u8(if depth == 0 { 6..14 } else { 0..14 }) {
            0..=2 => Filter::And(part(self), part(self)),
            3 => Filter::Or(part(self), part(self)),
            4 => Filter::Not(part(self)),
            5..=7 => Filter::Exists(self.query(depth)),
            8 => {
                let (which, whole) = (self.0.usize(..REGEXES.len()), self.0.usize(..2));
                let compiled = COMPILED[which][whole].clone();
                Filter::Regex(
                    ["search", "match"][whole],
                    Operand::Path(self.path()),
                    REGEXES[which],
                    compiled,
                )
            }
            9 | 10 => Filter::Compare(self.operand(depth), self.pick(&SIGNS), self.operand(depth)),
            _ => Filter::Compare(
                Operand::Path(self.path()),
                self.pick(&SIGNS),
                Operand::Literal(self.scalar()),
            ),
        }
    }

    pub fn pattern(&mut self, depth: u32) -> Value {
        let field = |this: &mut Self| match this.0.u8(..6) {
            0 if depth > 0 => (
                "$or",
                this.several(1..4, |this| this.pattern(depth - 1)).into(),
            ),
            1 | 2 if depth > 0 => (this.pick(&NAMES), this.pattern(depth - 1)),
            _ => (this.pick(&NAMES), this.several(1..9, Self::item).into()),
        };
        self.several(1..3, field).into_iter().collect()
    }

    fn item(&mut self) -> Value {
        let operator = self.pick(&["prefix", "suffix", "contains", "equals-ignore-case"]);
        match self.0.u8(..24) {
            0..=3 => json!({operator: self.pick(&["", "a", "ab", "b", "é"])}),
            4 => json!({"anything-but": self.scalar()}),
            5 => json!({"numeric": [">", self.0.i8(-4..1), "<=", self.0.i8(1..4)]}),
            6 => json!({"exists": true}),
            _ => self.scalar(),
        }
    }

    fn operand(&mut self, depth: u32) -> Operand {
        match self.0.u8(..5) {
            0 => Operand::Length(self.path()),
            1 => Operand::Count(self.query(depth)),
            2 => Operand::Literal(self.scalar()),
            _ => Operand::Path(self.path()),
        }
    }

    fn path(&mut self) -> Query {
        let segments = self.several(0..3, |this| (false, vec![this.single()]));
        Query(self.pick(&['$', '@', '@', '@']), segments)
    }

    fn query(&mut self, depth: u32) -> Query {
        let selector = |this: &mut Self| match this.0.u8(..12) {
            0..=4 if depth > 0 => Selector::Filter(this.filter(depth - 1)),
            5 | 6 => Selector::Wildcard,
            7 => Selector::Slice(this.0.usize(..3)),
            _ => this.single(),
        };
        let segment = |this: &mut Self| {
            let most = this.pick(&[1, 1, 1, 3]);
            (this.0.u8(..5) == 0, this.several(1..most + 1, selector))
        };
        Query(self.pick(&['$', '@', '@']), self.several(1..4, segment))
    }

    fn single(&mut self) -> Selector {
        match self.0.u8(..5) {
            0 => Selector::Index(self.0.i64(-2..2)),
            _ => Selector::Name(self.pick(&NAMES)),
        }
    }

    fn scalar(&mut self) -> Value {
        self.pick(&SCALARS).parse().unwrap()
    }

    fn several<T>(
        &mut self,
        count: std::ops::Range<usize>,
        one: impl Fn(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.0.usize(count)).map(|_| one(self)).collect()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }
}
