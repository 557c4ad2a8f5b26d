//! Tells people why a condition does not do what they meant. Routing never runs this.

mod explain;
mod fields;
mod survey;

pub use self::{
    explain::{Check, Seen, explain},
    fields::member_path,
    survey::{Pitfall, Survey, Warning},
};
use crate::{Json, json::Comparison};

impl Json<'_> {
    /// As `==` in a filter: numbers by exact value, and members in any order.
    pub fn equals(self, other: Json) -> bool {
        Comparison::Equal.holds(self.value(), other.value())
    }
}
