//! Reads a rule's condition back from its instructions, to write it into a new program. A tree
//! that was kept for this would take four times the memory of the instructions.

use super::{Instruction, Mark, Program, Question, Scope};
use crate::{
    condition::{Clause, Side},
    index::{
        paths::Paths,
        slots::{META, VALUE},
    },
};

/// Takes both from their ends, since the writer went last first.
struct Reader<'a> {
    instructions: &'a [Instruction],
    outline: &'a [Mark],
    paths: &'a Paths,
}

impl Program {
    /// `paths` are those that it was written with.
    pub fn read(&self, rule: u32, paths: &Paths) -> Clause {
        let [instructions, marks] = self.ends[rule as usize].map(|end| end as usize);
        let mut reader = Reader {
            instructions: &self.instructions[..instructions],
            outline: &self.outline[..marks],
            paths,
        };
        reader.clause(Scope::of(VALUE))
    }
}

impl Reader<'_> {
    fn clause(&mut self, scope: Scope) -> Clause {
        match self.outline.split_off_last() {
            Some(Mark::All) => Clause::All(self.parts(scope)),
            Some(Mark::Any) => Clause::Any(self.parts(scope)),
            Some(Mark::Not) => Clause::Not(Box::new(self.clause(scope))),
            Some(Mark::Meta) => Clause::Meta(Box::new(self.clause(Scope::of(META)))),
            Some(Mark::Instruction) => self.instruction(scope),
            Some(Mark::NoMoreParts) | None => unreachable!("every clause has a mark"),
        }
    }

    fn parts(&mut self, scope: Scope) -> Box<[Clause]> {
        let mut parts = Vec::new();
        while self.outline.last() != Some(&Mark::NoMoreParts) {
            parts.push(self.clause(scope));
        }
        self.outline.split_off_last();
        parts.into()
    }

    fn instruction(&mut self, scope: Scope) -> Clause {
        let last = self.instructions.split_off_last();
        let &Instruction {
            ref question, slot, ..
        } = last.expect("it has a mark");
        let paths = self.paths;
        let path_to = |slot| paths.steps(scope.current, slot);
        match question {
            Question::Check(check) => check.clause(path_to(slot)),
            Question::Within(_) => {
                let current = slot;
                let inner = self.clause(Scope { current, ..scope });
                Clause::Some(path_to(slot), Box::new(inner))
            }
            Question::Compare(compared) => {
                let (comparison, sides) = &**compared;
                let sides = sides.each_ref().map(|side| match *side {
                    Side::Literal(ref scalar) => Side::Literal(scalar.clone()),
                    Side::Value(slot) => Side::Value(path_to(slot)),
                    Side::RootValue(slot) => Side::RootValue(paths.steps(scope.root, slot)),
                    Side::Count(slot) => Side::Count(path_to(slot)),
                });
                Clause::Compare(*comparison, Box::new(sides))
            }
            Question::Always => unreachable!("it lies past its rule's end"),
        }
    }
}
