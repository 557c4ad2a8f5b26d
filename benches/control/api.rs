//! Pages and applies, timed as a client sees them.

use databus_testkit::{Document, Method, median};
use serde_json::{Value, json};

use crate::{Rig, millis};

const PAGE: usize = 100;
const PAGE_REQUESTS: usize = 300;
const APPLIES: usize = 5;

/// Stores the rules, and compares a page of them before and after.
pub fn fill_and_page(rig: &Rig) {
    let documents = Vec::from_iter((0..rig.rules.len()).map(|number| rig.rule(number)));
    rig.post("apply", &documents[..PAGE]);
    let few = page(rig, "");
    let filling = rig.post("apply", &documents[PAGE..]);
    println!("storing {} rules: {filling:.0} ms", documents.len());
    println!("a page of {PAGE}, with {PAGE} stored: {few:.2} ms");
    for (place, after) in [("first", ""), ("late", "growth/r9")] {
        let many = page(rig, after);
        println!(
            "  a {place} page, with all stored: {many:.2} ms, {:.2}x",
            many / few
        );
    }
}

/// Creates further rules and deletes them again, a thousand and ten thousand in turn.
pub fn apply(rig: &Rig) {
    let create = |round: usize, count: usize| {
        let name = |number| format!("new-{round}-{count}-{number}");
        let rule = |number| {
            rig.rule(number % rig.rules.len())
                .with("name", name(number))
        };
        let key =
            |number| Document(json!({"kind": "Rule", "team": "growth", "name": name(number)}));
        let taken = rig.post("apply", &Vec::from_iter((0..count).map(rule)));
        rig.post("delete", &Vec::from_iter((0..count).map(key)));
        taken
    };
    let rounds = (0..APPLIES).map(|round| (create(round, 1000), create(round, 10_000)));
    let (small, large): (Vec<_>, Vec<_>) = rounds.unzip();
    let (small, large) = (median(small), median(large));
    println!(
        "applying 1,000 rules: {small:.0} ms; 10,000: {large:.0} ms, {:.1}x",
        large / small
    );
}

fn page(rig: &Rig, after: &str) -> f64 {
    let path = format!("/api/v1/teams/growth/rules?limit={PAGE}&after={after}");
    let get = || rig.api.http(Method::GET, &path, "");
    assert_eq!(
        serde_json::from_str::<Vec<Value>>(&get()).unwrap().len(),
        PAGE
    );
    median((0..PAGE_REQUESTS).map(|_| millis(|| drop(get()))))
}
