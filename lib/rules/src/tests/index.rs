//! The index, held against trying every rule with a plain evaluator.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    oracle::{Filter, pattern_holds},
    random::Random,
};
use crate::{Condition, Index, RuleSet, Scanner, Scratch, condition::Clause};

struct Rule {
    filters: Vec<Filter>,
    patterns: Vec<Value>,
    /// Whether it is about the second document.
    meta: bool,
}

impl Rule {
    fn new(random: &mut Random) -> Self {
        let (filters, patterns) = [(1, 0), (2, 0), (0, 1), (1, 1)][random.0.usize(..4)];
        Self {
            filters: (0..filters).map(|_| random.filter(3)).collect(),
            patterns: (0..patterns).map(|_| random.pattern(2)).collect(),
            meta: filters == 0 && random.0.bool(),
        }
    }

    fn written(&self) -> Value {
        let filters = self.filters.iter().map(|filter| json!(filter.to_string()));
        filters.chain(self.patterns.clone()).collect()
    }

    fn condition(&self) -> Condition {
        match self.meta {
            true => Condition::parse_meta(&json!({"headers": self.patterns[0]})).unwrap(),
            false => Condition::parse(&self.written()).unwrap(),
        }
    }

    fn holds(&self, [value, meta]: &[Value; 2]) -> bool {
        match self.meta {
            true => pattern_holds(&json!({"headers": self.patterns[0]}), meta),
            false => {
                self.filters.iter().all(|filter| filter.holds(value, value))
                    && self
                        .patterns
                        .iter()
                        .all(|pattern| pattern_holds(pattern, value))
            }
        }
    }
}

fn found(index: &Index<u64>, texts: &[String; 2], scratch: &mut Scratch) -> Vec<u64> {
    found_together(index, std::slice::from_ref(texts), scratch).remove(0)
}

fn found_together(
    index: &Index<u64>,
    events: &[[String; 2]],
    scratch: &mut Scratch,
) -> Vec<Vec<u64>> {
    let mut scanners = Vec::from_iter(events.as_flattened().iter().map(|_| Scanner::default()));
    let pairs = scanners.iter_mut().zip(events.as_flattened());
    let roots = Vec::from_iter(pairs.map(|(scanner, text)| scanner.scan(text.as_bytes()).ok()));
    let (mut found, mut last) = (vec![Vec::new(); events.len()], 0);
    index.matches_each(roots.as_chunks().0, scratch, |event, &id| {
        assert!(std::mem::replace(&mut last, event) <= event);
        found[event].push(id);
    });
    found.iter_mut().for_each(|ids| ids.sort_unstable());
    found
}

#[test]
fn the_index_agrees_with_a_plain_evaluator_through_adds_edits_and_deletes() {
    let mut scratch = Scratch::default();
    let (mut tried, mut matched) = (0, 0);
    for (seed, ids) in [(1, 5), (2, 40), (3, 300), (4, 1500), (5, 1500)] {
        let mut random = Random::new(seed);
        let (mut set, mut rules) = (RuleSet::default(), BTreeMap::new());
        for round in 0..60 {
            for _ in 0..if round == 0 { ids } else { random.0.u64(1..20) } {
                let (id, rule) = (random.0.u64(..ids), Rule::new(&mut random));
                if random.0.u8(..4) == 0 {
                    set.remove(id);
                    rules.remove(&id);
                } else {
                    set.insert(id, rule.condition(), id);
                    rules.insert(id, rule);
                }
            }
            let index = set.index();
            let event = |_| {
                let meta = format!(r#"{{"headers":{}}}"#, random.event(3));
                [random.event(3), meta]
            };
            let group = Vec::from_iter((0..6).map(event));
            let each = found_together(&index, &group, &mut scratch);
            for (texts, found) in group.iter().zip(each) {
                let parsed = texts.each_ref().map(|text| text.parse().unwrap());
                assert!(
                    found.is_sorted_by(|a, b| a < b)
                        && found.iter().all(|id| rules.contains_key(id))
                );
                for (id, rule) in &rules {
                    let is_found = found.binary_search(id).is_ok();
                    assert_eq!(
                        is_found,
                        rule.holds(&parsed),
                        "{} on {texts:#?}",
                        rule.written()
                    );
                }
                (tried, matched) = (tried + rules.len(), matched + found.len());
            }
        }
    }
    assert!(matched > tried / 20, "only {matched} of {tried} matched");
}

#[test]
fn an_index_stays_as_it_was_when_its_rules_change() {
    let mut set = RuleSet::default();
    set.insert(1, Condition::all([]), 1);
    let before = set.index();
    set.remove(1);
    set.insert(2, Condition::all([]), 2);
    let (after, texts) = (set.index(), ["{}".to_owned(), String::new()]);
    assert_eq!(found(&before, &texts, &mut Scratch::default()), [1]);
    assert_eq!(found(&after, &texts, &mut Scratch::default()), [2]);
}

#[test]
fn deleted_rules_are_let_go_of_as_edits_go_on() {
    let (mut set, deleted) = (RuleSet::default(), Arc::new(()));
    let condition = |id| Condition::parse(&json!(format!("$.f{id} == 1"))).unwrap();
    (1..3000).for_each(|id| set.insert(id, condition(id), Arc::new(())));
    set.insert(0, condition(0), deleted.clone());
    set.index();
    for id in 0..200 {
        set.remove(id);
        set.index();
    }
    assert_eq!(Arc::strong_count(&deleted), 1);
}

#[test]
fn a_recent_rule_that_is_replaced_lets_go_of_its_list_at_once() {
    let (mut set, parse) = (RuleSet::default(), |it| Condition::parse(&it).unwrap());
    (1..3000).for_each(|id| set.insert(id, parse(json!({"a": [id]})), ()));
    set.index();
    let listing = parse(json!(
        "$.a == 1 || $.a == 2 || $.a == 3 || $.a == 4 || $.a == 5"
    ));
    let Clause::Test(_, list) = &*listing.0 else {
        panic!("{listing:?} is not one list");
    };
    let list = Arc::downgrade(list);
    set.insert(0, listing, ());
    set.index();
    assert!(list.strong_count() > 0);
    set.insert(0, parse(json!("$.a")), ());
    set.index();
    assert_eq!(list.strong_count(), 0);
}

#[test]
fn many_rules_find_their_own_elements_in_a_long_array() {
    let conditions: [fn(u64) -> Value; 3] = [
        |n| json!(format!("$.items[?@.even == true && @.n == {n}]")),
        |n| json!({"items": {"name": [format!("item {n}")], "even": [true]}}),
        |n| {
            json!(format!(
                "$.items[?@.tags[?@ == {n}] && @.n != {}]",
                n / 2 * 2 + 1
            ))
        },
    ];
    let item = |n| json!({"n": n, "name": format!("item {n}"), "even": n % 2 == 0, "tags": [n, n]});
    let texts = [
        json!({"items": Value::from_iter((0..100).map(item))}).to_string(),
        String::new(),
    ];
    for condition in conditions {
        let mut set = RuleSet::default();
        (0..120).for_each(|n| set.insert(n, Condition::parse(&condition(n)).unwrap(), n));
        let found = found(&set.index(), &texts, &mut Scratch::default());
        assert_eq!(found, Vec::from_iter((0..100).step_by(2)));
    }
}

#[test]
fn an_edit_adds_new_paths_to_few_old_ones_or_to_many() {
    for paths in [10, 5000] {
        let mut rules = RuleSet::default();
        let mut add = |id: u64, when: String| {
            rules.insert(id, Condition::parse(&when.into()).unwrap(), id);
            (id >= 4999).then(|| rules.index())
        };
        for id in 0..5000 {
            add(id, format!("$.old{} == {id}", id % paths));
        }
        let index = add(5000, "$.new.a == 1 && $.old3 == 3".to_owned()).unwrap();
        let texts = [r#"{"new": {"a": 1}, "old3": 3}"#, "{}"].map(str::to_owned);
        assert_eq!(found(&index, &texts, &mut Scratch::default()), [3, 5000]);
    }
}
