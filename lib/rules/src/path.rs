//! Paths into an event.

use std::{fmt, str::FromStr};

use crate::{Json, Mistake, filter};

/// A path to at most one value, such as `$.items[0].sku`.
#[derive(Clone, Debug)]
pub struct Path {
    pub(crate) steps: Vec<Step>,
    pub(crate) written: Box<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Member(Box<str>),
    Element(i64),
    /// A member as patterns see it: if it is an array, each of its elements.
    Flattened(Box<str>),
    Children,
    /// The value itself, and all that it holds.
    Descendants,
}

impl Step {
    /// Whether it leads to at most one value.
    pub fn is_single(&self) -> bool {
        matches!(self, Self::Member(_) | Self::Element(_))
    }
}

impl Path {
    #[inline]
    pub fn find<'a>(&self, root: Json<'a>) -> Option<Json<'a>> {
        self.steps.iter().try_fold(root, |json, step| match step {
            Step::Member(name) => json.member(name),
            Step::Element(position) => json.element(*position),
            Step::Flattened(_) | Step::Children | Step::Descendants => None,
        })
    }
}

impl FromStr for Path {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let path = filter::parse_path(text, 0)?;
        match path.written.len() {
            end if end == text.len() => Ok(path),
            end => Err(Mistake::at(
                text,
                end..text.len(),
                "expected the path to end",
            )),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
