//! Sets of rules that are all of one kind, and events that are unusually large or deep.

use databus_testkit::workload;
use serde_json::{Value, json};

use crate::SEED;

pub struct Shape {
    pub name: &'static str,
    pub conditions: Vec<Value>,
    pub events: Vec<String>,
}

pub fn all() -> impl Iterator<Item = Shape> {
    let usual: Vec<_> = workload::events(SEED).take(2_000).collect();
    let on_usual = indexed()
        .into_iter()
        .chain(unindexed())
        .map(move |(name, conditions)| Shape {
            name,
            conditions,
            events: usual.clone(),
        });
    on_usual.chain(unusual_events())
}

/// Rules whose cost should follow their matches.
fn indexed() -> Vec<(&'static str, Vec<Value>)> {
    let narrow_range = |n| format!("$.user.id >= {n}00000 && $.user.id < {}00000", n + 1);
    let common_values = |n: usize| {
        let (app, level, major, minor) = (n % 12, n / 12 % 99 + 1, n / 1188 + 9, n % 8);
        format!(
            "$.app == 'game-{app:02}' && $.props.level == {level} && $.device.version == '{major}.{minor}'"
        )
    };
    let long_list = |n: usize| {
        let servers: Vec<_> = (0..100_000)
            .map(|k| format!("srv-{}", k * 10 + n))
            .collect();
        json!({"server": servers})
    };
    vec![
        ("ranges", each(10_000, narrow_range)),
        ("of three common values", each(10_000, common_values)),
        (
            "anchored regexes",
            each(10_000, |n| {
                format!("match($.props.scene, 'zone/{n}/[a-p]+')")
            }),
        ),
        (
            "unanchored regexes",
            each(10_000, |n| {
                format!("search($.device.agent, 'rev {n}[0-9]\\\\)')")
            }),
        ),
        (
            "suffixes",
            each(10_000, |n| json!({"server": [{"suffix": format!("-{n}")}]})),
        ),
        (
            "ignoring case",
            each(
                10_000,
                |n| json!({"server": [{"equals-ignore-case": format!("SRV-{n}")}]}),
            ),
        ),
        (
            "array tests",
            each(10_000, |n| {
                format!("$.props.items[?@.sku == 'sku-{n}' && @.qty > 3]")
            }),
        ),
        (
            "searches at any depth",
            each(10_000, |n| format!("$..[?@.sku == 'sku-{n}']")),
        ),
        (
            "different fields",
            each(10_000, |n| format!("$.props.field{n} == 1")),
        ),
        ("lists of 100,000 values", each(10, long_list)),
    ]
}

/// Rules that are tried one by one.
fn unindexed() -> Vec<(&'static str, Vec<Value>)> {
    vec![
        (
            "negations",
            each(1_000, |n| format!("$.server != 'srv-{n}'")),
        ),
        (
            "lengths",
            each(1_000, |n| format!("length($.props.items) > {n}")),
        ),
        (
            "regexes without text",
            each(1_000, |n| {
                format!("match($.server, '[a-z]+.[0-9]{{{}}}')", n % 50 + 6)
            }),
        ),
        (
            "comparisons of two fields",
            each(1_000, |n| {
                format!("$.props.level > $.props.items[{}].qty", n % 9)
            }),
        ),
        (
            "counts at any depth",
            each(1_000, |n| format!("count($..sku) > {}", n + 2)),
        ),
    ]
}

fn unusual_events() -> Vec<Shape> {
    let items: Vec<_> = (0..18_000)
        .map(|n| json!({"sku": format!("sku-{n}"), "qty": n % 9}))
        .collect();
    let long = json!({"props": {"items": items}, "limit": 8}).to_string();
    let wide = Value::from_iter((0..32_000).map(|n| (format!("field{n}"), n))).to_string();
    let deep = format!("{}1{}", r#"{"a":"#.repeat(1_000), "}".repeat(1_000));
    let shape = |name, conditions, event: &String| Shape {
        name,
        conditions,
        events: vec![event.clone(); 3],
    };
    let item = |n| format!("$.props.items[?@.sku == 'sku-{}' && @.qty > 3]", n * 100);
    vec![
        shape("array tests, 500 KB array", each(1_000, item), &long),
        shape(
            "with $ in a filter, 500 KB array",
            each(10, |_| "$.props.items[?@.qty > $.limit]"),
            &long,
        ),
        shape(
            "fields, 500 KB object",
            each(1_000, |n| format!("$.field{n} == 7")),
            &wide,
        ),
        shape(
            "two-field tests, 500 KB object",
            each(1_000, |n| format!("$.field{n} == $.field7")),
            &wide,
        ),
        shape(
            "with three .., 1,000 levels",
            each(10, |_| "count($..a..a..a) > 5"),
            &deep,
        ),
        shape(
            "with nested .., 1,000 levels",
            each(1, |_| "$..[?@..[?@..b]]"),
            &deep,
        ),
    ]
}

fn each<T: Into<Value>>(count: usize, condition: impl Fn(usize) -> T) -> Vec<Value> {
    (1..=count).map(condition).map(T::into).collect()
}
