//! The topics, paths, tables or indexes that a team may write to on one destination.

use databus_model::{Destination, PlaceKind, Rule};
use databus_rules::Wildcard;

use crate::Problem;

#[derive(Debug)]
pub(super) struct Grant {
    globs: Vec<Wildcard>,
    written: Vec<String>,
    /// For messages.
    described: String,
}

impl Grant {
    pub fn new(rule: &Rule, destination: &Destination) -> Result<Self, Problem> {
        let (team, name) = (&rule.team, &destination.name);
        let globs = destination.allowed(team);
        let takes = destination.takes();
        if globs.is_empty() && matches!(takes, PlaceKind::Table | PlaceKind::Index) {
            let message = format!(
                "team {team} is not granted any {} on destination {name}; ask the operator to add \
                 {{name: {team}, allow: [NAME]}} to the destination's teams",
                takes.noun()
            );
            return Err(Problem::new("destination", message));
        }
        if globs.is_empty() {
            let message = format!(
                "team {team} is not granted destination {name}; ask the operator to add it to the destination's teams"
            );
            return Err(Problem::new("destination", message));
        }
        Ok(Self {
            described: format!(
                "the grant of team {team} on {name}, which allows {}",
                globs.join(", ")
            ),
            globs: globs.iter().map(|glob| Wildcard::glob(glob)).collect(),
            written: globs,
        })
    }

    pub fn allows(&self, text: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(text))
    }

    /// `noun` is `topic`, `path` or `index`.
    pub fn check(&self, noun: &str, text: &str) -> Result<(), String> {
        match self.allows(text) {
            true => Ok(()),
            false => Err(format!("the {noun} {text:?} is outside {}", self.described)),
        }
    }

    /// A glob without a schema reaches into no other schema, unless it is just `*`.
    pub fn check_table(&self, table: &str) -> Result<(), String> {
        let is_alike = |glob: &str| glob == "*" || glob.contains('.') == table.contains('.');
        let mut globs = self.written.iter().zip(&self.globs);
        match globs.any(|(written, glob)| is_alike(written) && glob.matches(table)) {
            true => Ok(()),
            false => Err(format!("the table {table:?} is outside {}", self.described)),
        }
    }

    pub fn check_start(&self, noun: &str, start: &str) -> Result<(), String> {
        if self.globs.iter().any(|glob| glob.may_start_with(start)) {
            return Ok(());
        }
        let described = &self.described;
        Err(format!(
            "every {noun} that starts with {start:?} is outside {described}"
        ))
    }
}
