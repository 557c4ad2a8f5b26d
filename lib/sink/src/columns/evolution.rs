//! Whether an edit of the columns leaves old and new files readable as one table.

use databus_model::Evolution;
use databus_pipeline::Problem;

use super::{Columns, Field, Type, problem};

/// How readers find a table's column in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Matching {
    ByName,
    ByPosition,
}

const BY_POSITION: &str = "readers such as Redshift find this format's columns by position";

/// Every way in which going from `old` to `new` breaks the rule. A problem's field is in `new`.
pub fn check_evolution(
    rule: Evolution,
    matching: Matching,
    old: &Columns,
    new: &Columns,
) -> Vec<Problem> {
    let (name, backward, forward) = match rule {
        Evolution::None => return Vec::new(),
        Evolution::Backward => ("backward", true, false),
        Evolution::Forward => ("forward", false, true),
        Evolution::Full => ("full", true, true),
    };
    let edit = Edit {
        backward,
        forward,
        by_position: matching == Matching::ByPosition,
        old: old.fields(),
        new: new.fields(),
    };
    let kept = (0..edit.new.len()).map(|place| {
        let field = format!("columns[{place}]");
        (field, &edit.new[place], edit.check_present(place))
    });
    let gone = edit.old.iter().enumerate();
    let gone = gone.filter(|(_, old)| find(edit.new, old).is_none());
    let gone = gone.map(|(place, old)| ("columns".into(), old, edit.check_removed(place)));
    let describe = |(field, column, flaw): (String, &Field, Option<String>)| {
        let message = format!("column {} breaks {name} evolution: {}", column.name, flaw?);
        Some(problem(field, message))
    };
    kept.chain(gone).filter_map(describe).collect()
}

struct Edit<'a> {
    /// The new columns must read old files.
    backward: bool,
    /// The old columns must read new files.
    forward: bool,
    by_position: bool,
    old: &'a [Field],
    new: &'a [Field],
}

impl Edit<'_> {
    fn check_present(&self, place: usize) -> Option<String> {
        let new = &self.new[place];
        let Some(old_place) = find(self.old, new) else {
            return self.check_added(place);
        };
        let old = &self.old[old_place];
        let (was, is) = (old.kind, new.kind);
        let advice = format!("keep {was}, and add a column for {is} under another name");
        // A column that only makes way for an added or removed one is not to blame.
        let mut later = self.new[place + 1..].iter();
        let overtakes = |later| find(self.old, later).is_some_and(|other| other < old_place);
        Some(if self.backward && !is.reads(was) {
            format!("old files hold {was}, which {is} cannot read; {advice}")
        } else if self.forward && !was.reads(is) {
            format!("old tables expect {was}, which cannot read {is}; {advice}")
        } else if self.backward && new.required && !old.required {
            "old files may hold nulls in it; keep it optional".into()
        } else if self.forward && old.required && !new.required {
            "old tables expect no nulls in it; keep it required".into()
        } else if self.by_position && place != old_place && later.any(overtakes) {
            format!("it moved, and {BY_POSITION}; put it back at columns[{old_place}]")
        } else {
            return None;
        })
    }

    fn check_added(&self, place: usize) -> Option<String> {
        if let Some(old) = self.old.get(place).filter(|_| self.by_position) {
            return Some(format!(
                "it is new and takes the place of {}, and {BY_POSITION}; add it after all the old \
                 columns",
                old.name
            ));
        }
        (self.backward && self.new[place].required)
            .then(|| "it is new, so old files lack it; make it optional".into())
    }

    fn check_removed(&self, place: usize) -> Option<String> {
        if self.forward && self.old[place].required {
            return Some("it was removed, and old tables require it; keep it".into());
        }
        (self.by_position && place < self.new.len()).then(|| {
            format!(
                "it was removed and another takes its place, and {BY_POSITION}; keep it at \
                 columns[{place}]"
            )
        })
    }
}

fn find(fields: &[Field], wanted: &Field) -> Option<usize> {
    fields.iter().position(|field| field.name == wanted.name)
}

impl Type {
    /// Whether a column of this type can be read from a file written with the other.
    fn reads(self, written: Self) -> bool {
        match (self, written) {
            (Self::Int64, Self::Int32) | (Self::Double, Self::Float) => true,
            // Avro resolves two decimals only when precision and scale are both the same.
            _ => self == written,
        }
    }
}
