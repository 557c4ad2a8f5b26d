//! Tests of the crate through its public interface.

mod diagnose;
mod filters;
mod index;
mod mistakes;
mod oracle;
mod patterns;
mod random;
mod scan;
mod templates;

use serde_json::Value;

use crate::{Condition, RuleSet, Scanner, Scratch};

#[track_caller]
fn matches(when: impl Into<Value>, event: &str) -> bool {
    let mut set = RuleSet::default();
    set.insert(1, Condition::parse(&when.into()).unwrap(), ());
    let (mut scanner, mut matched) = (Scanner::default(), false);
    let json = scanner.scan(event.as_bytes()).unwrap();
    set.index()
        .matches(Some(json), None, &mut Scratch::default(), |()| {
            matched = true
        });
    matched
}

/// Asserts that `when` matches the first events and not the others.
#[track_caller]
fn separates(when: impl Into<Value>, matching: &[&str], others: &[&str]) {
    let when = when.into();
    for event in matching {
        assert!(matches(when.clone(), event), "{when} misses {event}");
    }
    for event in others {
        assert!(!matches(when.clone(), event), "{when} matches {event}");
    }
}

#[track_caller]
fn refusal(when: impl Into<Value>) -> String {
    Condition::parse(&when.into()).unwrap_err().to_string()
}
