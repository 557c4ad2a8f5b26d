//! Conditions, templates, the scan and the rule index of Databus.
//!
//! A [`Scanner`] validates an event once. An [`Index`] of [`Condition`]s finds the rules that it
//! matches, and [`Template`]s and [`Path`]s read its fields, all without parsing it again.

mod condition;
mod diagnose;
mod filter;
mod index;
mod json;
mod mistake;
mod path;
mod paths;
mod pattern;
mod predicate;
mod prefetch;
mod regex;
mod template;
#[cfg(test)]
mod tests;
mod time;
mod wildcard;

pub use self::{
    condition::Condition,
    diagnose::{Check, Pitfall, Seen, Survey, Warning, explain, member_path},
    index::{GROUP, Index, RuleSet, Scratch},
    json::{InvalidJson, Json, Scanner},
    mistake::Mistake,
    path::Path,
    paths::{Found, Paths},
    prefetch::{PREFETCHED, prefetch},
    template::{Facts, PathTime, Template},
    wildcard::Wildcard,
};
