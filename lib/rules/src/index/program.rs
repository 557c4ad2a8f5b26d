//! Conditions as short runs of instructions in one array. Trying a rule among 100,000 then touches
//! a cache line or two, where a tree would follow a pointer for each node.

mod reader;

use super::{
    check::Check,
    paths::Paths,
    slots::{Filled, MANY_VALUES, META, Slot, VALUE},
};
use crate::{
    condition::{Clause, Side},
    json::{Comparison, Value},
    prefetch,
};

/// The place of an instruction, or one of the two outcomes.
pub(super) type Address = u32;

const ACCEPT: Address = u32::MAX;
const REJECT: Address = u32::MAX - 1;

#[derive(Default)]
pub(super) struct Program {
    instructions: Vec<Instruction>,
    /// The shapes of the trees that they were written from.
    outline: Vec<Mark>,
    /// For each rule, where its instructions and its marks end.
    ends: Vec<[u32; 2]>,
}

#[derive(PartialEq)]
enum Mark {
    All,
    Any,
    NoMoreParts,
    Not,
    Meta,
    Instruction,
}

#[repr(align(32))]
struct Instruction {
    question: Question,
    slot: Slot,
    on_pass: Address,
    on_fail: Address,
    rule: u32,
}

const _: () = assert!(size_of::<Instruction>() == 32);

enum Question {
    /// Does some value of the slot pass?
    Check(Check),
    /// Do the instructions at this address accept what was found from some value of the slot?
    Within(Address),
    Compare(Box<(Comparison, [Side<Slot>; 2])>),
    Always,
}

/// Writes one rule's instructions, last first, so that each knows where to go on to.
struct Writer<'a> {
    program: &'a mut Program,
    paths: &'a mut Paths,
    rule: u32,
}

/// The slots that `$` and `@` stand for.
#[derive(Clone, Copy)]
struct Scope {
    root: Slot,
    current: Slot,
}

impl Program {
    /// Adds the next rule's condition, and gives the address where it starts.
    pub fn add(&mut self, clause: &Clause, paths: &mut Paths) -> Address {
        let mut writer = Writer {
            rule: self.rules(),
            program: self,
            paths,
        };
        let address = writer.write(clause, Scope::of(VALUE), ACCEPT, REJECT);
        let ends = [writer.program.len(), writer.program.outline.len()];
        writer.program.ends.push(ends.map(|end| end as u32));
        match address {
            ACCEPT => writer.push(Question::Always, VALUE, ACCEPT, REJECT),
            address => address,
        }
    }

    pub fn rules(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// The rule that starts at `address`.
    #[inline]
    pub fn rule(&self, address: Address) -> u32 {
        self.instructions[address as usize].rule
    }

    /// Of the rule that starts at `address`. Its next instructions lie before that one.
    #[inline]
    pub fn prefetch(&self, address: Address) {
        for address in [address, address.saturating_sub(2)] {
            prefetch(&self.instructions[address as usize]);
        }
    }

    #[inline(always)]
    pub fn accepts(&self, mut address: Address, filled: &Filled, within: Option<u32>) -> bool {
        while let Some(instruction) = self.instructions.get(address as usize) {
            let passed = if let Question::Check(Check::Text(text)) = &instruction.question
                && within.is_none()
                && let Some(only) = filled.only_short(instruction.slot)
            {
                only == text.load()
            } else {
                match (
                    &instruction.question,
                    filled.places(instruction.slot, within),
                ) {
                    (Question::Check(check), &[only]) => check.passes(filled.json(only)),
                    (Question::Check(_), []) => false,
                    (_, places) => self.answer(instruction, places, filled, within),
                }
            };
            address = if passed {
                instruction.on_pass
            } else {
                instruction.on_fail
            };
        }
        address == ACCEPT
    }

    #[inline(never)]
    fn answer(
        &self,
        instruction: &Instruction,
        places: &[u32],
        filled: &Filled,
        within: Option<u32>,
    ) -> bool {
        let passes = |place| match &instruction.question {
            Question::Check(check) => check.passes(filled.json(place)),
            Question::Within(inner) => self.accepts(*inner, filled, Some(place)),
            Question::Compare(..) | Question::Always => true,
        };
        match &instruction.question {
            Question::Always => true,
            Question::Compare(compared) => {
                let (comparison, [left, right]) = &**compared;
                comparison.holds(read(left, filled, within), read(right, filled, within))
            }
            // Many rules that each search a long array for their own value would be quadratic.
            _ if within.is_none()
                && places.len() > MANY_VALUES
                && let Some((slot, fingerprint)) = self.required_value(instruction)
                && let Some(hits) = filled.holding(slot, fingerprint) =>
            {
                let around = |hit| places[places.partition_point(|&place| place <= hit) - 1];
                let mut last = None;
                hits.map(around)
                    .any(|place| last.replace(place) != Some(place) && passes(place))
            }
            _ => places.iter().any(|&place| passes(place)),
        }
    }

    /// A slot, and the fingerprint of a value that it must hold for the instruction to pass.
    fn required_value(&self, instruction: &Instruction) -> Option<(Slot, u64)> {
        let mut address = match &instruction.question {
            Question::Check(check) => return Some((instruction.slot, check.only_value()?)),
            Question::Within(inner) => *inner,
            Question::Compare(..) | Question::Always => return None,
        };
        loop {
            let inner = self
                .instructions
                .get(address as usize)
                .filter(|inner| inner.on_fail == REJECT)?;
            if let Some(required) = self.required_value(inner) {
                return Some(required);
            }
            address = inner.on_pass;
        }
    }
}

fn read<'a>(side: &'a Side<Slot>, filled: &Filled<'a>, within: Option<u32>) -> Value<'a> {
    let only = |places: &[u32]| match *places {
        [only] => filled.json(only).value(),
        _ => Value::Nothing,
    };
    match *side {
        Side::Literal(ref scalar) => scalar.value(),
        Side::Value(slot) => only(filled.places(slot, within)),
        Side::RootValue(slot) => only(filled.places(slot, None)),
        Side::Count(slot) => Value::count(filled.places(slot, within).len() as u64),
    }
}

impl Scope {
    fn of(root: Slot) -> Self {
        Self {
            root,
            current: root,
        }
    }
}

impl Writer<'_> {
    fn write(
        &mut self,
        clause: &Clause,
        scope: Scope,
        on_pass: Address,
        on_fail: Address,
    ) -> Address {
        let (mark, address) = match clause {
            Clause::All(parts) => {
                self.program.outline.push(Mark::NoMoreParts);
                let write = |next, part| self.write(part, scope, next, on_fail);
                (Mark::All, parts.iter().rfold(on_pass, write))
            }
            Clause::Any(parts) => {
                self.program.outline.push(Mark::NoMoreParts);
                let write = |next, part| self.write(part, scope, on_pass, next);
                (Mark::Any, parts.iter().rfold(on_fail, write))
            }
            Clause::Not(part) => (Mark::Not, self.write(part, scope, on_fail, on_pass)),
            Clause::Meta(part) => {
                let address = self.write(part, Scope::of(META), on_pass, on_fail);
                (Mark::Meta, address)
            }
            _ => {
                let (question, slot) = self.question(clause, scope);
                let address = self.push(question, slot, on_pass, on_fail);
                (Mark::Instruction, address)
            }
        };
        self.program.outline.push(mark);
        address
    }

    fn question(&mut self, clause: &Clause, scope: Scope) -> (Question, Slot) {
        match clause {
            Clause::Test(path, predicate) => (
                Question::Check(Check::of(predicate)),
                self.paths.slot(scope.current, path),
            ),
            Clause::Some(path, part) => {
                let current = self.paths.slot(scope.current, path);
                let inner = self.write(part, Scope { current, ..scope }, ACCEPT, REJECT);
                (Question::Within(inner), current)
            }
            Clause::Compare(comparison, sides) => {
                let sides = sides.each_ref().map(|side| match side {
                    Side::Literal(scalar) => Side::Literal(scalar.clone()),
                    Side::Value(path) => Side::Value(self.paths.slot(scope.current, path)),
                    Side::RootValue(path) => Side::RootValue(self.paths.slot(scope.root, path)),
                    Side::Count(path) => Side::Count(self.paths.slot(scope.current, path)),
                });
                (
                    Question::Compare(Box::new((*comparison, sides))),
                    scope.current,
                )
            }
            Clause::Filter(expression) => (
                Question::Check(Check::Filter(expression.clone())),
                scope.root,
            ),
            _ => unreachable!("the others only join questions"),
        }
    }

    fn push(
        &mut self,
        question: Question,
        slot: Slot,
        on_pass: Address,
        on_fail: Address,
    ) -> Address {
        self.program.instructions.push(Instruction {
            question,
            slot,
            on_pass,
            on_fail,
            rule: self.rule,
        });
        (self.program.len() - 1) as Address
    }
}
