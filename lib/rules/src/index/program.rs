//! Conditions as short runs of checks in one array. Trying a rule among 100,000 then touches a
//! cache line or two, where a tree would follow a pointer for each node.

use std::sync::Arc;

use super::slots::{Filled, META, Paths, Slot};
use crate::{
    Json,
    condition::Clause,
    filter::Expression,
    json::{Comparison, Kind, Number, Scalar},
    predicate::Predicate,
    regex::is_line_starting,
};

/// The place of an instruction, or one of the two outcomes.
pub(super) type Address = u32;

const ACCEPT: Address = u32::MAX;
const REJECT: Address = u32::MAX - 1;

#[derive(Default)]
pub(super) struct Program(Vec<Instruction>);

#[repr(align(32))]
struct Instruction {
    check: Check,
    slot: Slot,
    on_pass: Address,
    on_fail: Address,
    rule: u32,
}

/// What some value of the slot must pass. The commonest predicates are held in place.
enum Check {
    Text(Short),
    LineStart(Short),
    Number(Comparison, f64),
    Kind(Kind),
    Other(Arc<Predicate>),
    /// The instructions at this address accept what was found from the value.
    Within(Address),
    Filter(Arc<Expression>),
    /// Passes without any value.
    Always,
}

#[derive(Clone, Copy)]
struct Short {
    length: u8,
    bytes: [u8; 14],
}

/// Writes one rule's instructions, last first, so that each knows where to go on to.
struct Writer<'a> {
    program: &'a mut Program,
    paths: &'a mut Paths,
    rule: u32,
}

impl Program {
    /// Adds a rule's condition, and gives the address where it starts.
    pub fn add(&mut self, rule: u32, clause: &Clause, start: Slot, paths: &mut Paths) -> Address {
        let mut writer = Writer {
            program: self,
            paths,
            rule,
        };
        match writer.write(clause, start, ACCEPT, REJECT) {
            ACCEPT => writer.push(Check::Always, start, ACCEPT, REJECT),
            address => address,
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The rule that starts at `address`.
    #[inline]
    pub fn rule(&self, address: Address) -> u32 {
        self.0[address as usize].rule
    }

    pub fn accepts(&self, mut address: Address, filled: &Filled, within: Option<u32>) -> bool {
        while let Some(instruction) = self.0.get(address as usize) {
            let mut places = filled.places(instruction.slot, within).iter();
            let passed = match &instruction.check {
                Check::Always => true,
                Check::Within(inner) => {
                    places.any(|&place| self.accepts(*inner, filled, Some(place)))
                }
                check => places.any(|&place| check.passes(filled.json(place))),
            };
            address = if passed {
                instruction.on_pass
            } else {
                instruction.on_fail
            };
        }
        address == ACCEPT
    }
}

impl Writer<'_> {
    fn write(
        &mut self,
        clause: &Clause,
        from: Slot,
        on_pass: Address,
        on_fail: Address,
    ) -> Address {
        let (check, slot) = match clause {
            Clause::All(parts) => {
                let write = |next, part| self.write(part, from, next, on_fail);
                return parts.iter().rfold(on_pass, write);
            }
            Clause::Any(parts) => {
                let write = |next, part| self.write(part, from, on_pass, next);
                return parts.iter().rfold(on_fail, write);
            }
            Clause::Not(part) => return self.write(part, from, on_fail, on_pass),
            Clause::Meta(part) => return self.write(part, META, on_pass, on_fail),
            Clause::Test(path, predicate) => (Check::of(predicate), self.paths.slot(from, path)),
            Clause::Some(path, part) => {
                let slot = self.paths.slot(from, path);
                (Check::Within(self.write(part, slot, ACCEPT, REJECT)), slot)
            }
            Clause::Filter(expression) => (Check::Filter(expression.clone()), from),
        };
        self.push(check, slot, on_pass, on_fail)
    }

    fn push(&mut self, check: Check, slot: Slot, on_pass: Address, on_fail: Address) -> Address {
        self.program.0.push(Instruction {
            check,
            slot,
            on_pass,
            on_fail,
            rule: self.rule,
        });
        (self.program.len() - 1) as Address
    }
}

impl Check {
    fn of(predicate: &Arc<Predicate>) -> Self {
        let in_place = match **predicate {
            Predicate::Compare(
                comparison,
                Scalar::Number {
                    nearest,
                    long: None,
                },
            ) => Some(Self::Number(comparison, nearest)),
            Predicate::Compare(Comparison::Equal, ref scalar) => match scalar {
                Scalar::Text(text) => Short::new(text).map(Self::Text),
                Scalar::Null => Some(Self::Kind(Kind::Null)),
                Scalar::Bool(true) => Some(Self::Kind(Kind::True)),
                Scalar::Bool(false) => Some(Self::Kind(Kind::False)),
                Scalar::Number { .. } => None,
            },
            Predicate::Regex(ref regex) => regex
                .line_start
                .as_deref()
                .and_then(Short::new)
                .map(Self::LineStart),
            _ => None,
        };
        in_place.unwrap_or_else(|| Self::Other(predicate.clone()))
    }

    #[inline(always)]
    fn passes(&self, json: Json) -> bool {
        let text = || json.as_str().map(str::as_bytes);
        match self {
            Self::Text(short) => text() == Some(short.bytes()),
            Self::LineStart(short) => {
                text().is_some_and(|text| is_line_starting(text, short.bytes()))
            }
            Self::Number(comparison, number) => {
                json.kind() == Kind::Number
                    && comparison.accepts(Number::parse(json.raw()).compare(Number::short(*number)))
            }
            Self::Kind(kind) => json.kind() == *kind,
            Self::Other(predicate) => predicate.holds(json),
            Self::Filter(expression) => expression.holds(json),
            Self::Within(_) | Self::Always => true,
        }
    }
}

impl Short {
    fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; _];
        bytes
            .get_mut(..text.len())?
            .copy_from_slice(text.as_bytes());
        let length = text.len() as u8;
        Some(Self { length, bytes })
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }
}
