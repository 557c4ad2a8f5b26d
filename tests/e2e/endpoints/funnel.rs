//! The example in `examples/funnel`, as it is written there.

use std::collections::BTreeMap;

use databus_testkit::{Databus, Kafka, command, eventually, postgres_url, sql, succeed};
use jiff::{Timestamp, tz::Offset};
use serde_json::json;

const ROUTES: &str = include_str!("../../../examples/funnel/routes.yaml");
const TABLE: &str = include_str!("../../../examples/funnel/table.sql");
const FUNNEL: &str = include_str!("../../../examples/funnel/funnel.sql");
const DAY: i64 = 86_400;

#[test]
fn the_funnel_query_gives_the_answer_that_the_events_hold() {
    let (input, warehouse) = (Kafka::a().fresh("events").create(1), postgres_url());
    sql(&warehouse, TABLE);
    let mut serve = command(&["serve", "--database", &postgres_url()]);
    serve.env("KAFKA_BROKERS", &input.kafka.brokers);
    serve.env("WAREHOUSE_URL", &warehouse);
    let databus = Databus::launch(serve);
    let routes = ROUTES.replace("topics: [events]", &format!("topics: [{}]", input.name));
    let mut apply = databus.command(&["apply", "-f", "-", "--wait"]);
    succeed(&mut apply, routes.as_bytes());

    // By campaign: users who clicked, users who purchased, and cents.
    let mut expected = BTreeMap::<&str, (u64, u64, u64)>::new();
    let (mut random, mut events) = (fastrand::Rng::with_seed(8), Vec::new());
    // Neighbours among these ids are the same double.
    for user in (1_i64 << 60..).take(500) {
        let campaign = random.choice(["mail", "search", "social"]).unwrap();
        let clicked_at = 1_800_000_000 + random.i64(0..30 * DAY);
        let mut add = |event, after: i64, props, hours: i8| {
            let time = Timestamp::from_second(clicked_at + after).unwrap();
            let ts = time
                .display_with_offset(Offset::constant(hours))
                .to_string();
            events.push(json!({"event": event, "user": {"id": user}, "ts": ts, "props": props}));
        };
        add("view", -5, json!({}), 0);
        add(
            "click",
            0,
            json!({"campaign": campaign}),
            random.i8(-11..12),
        );
        add("click", DAY / 2, json!({"campaign": campaign}), 0);
        let mut spent = 0;
        for _ in 0..random.u8(..3) {
            let (after, cents) = (random.i64(-DAY..2 * DAY), random.u64(1..50_000));
            let amount = json!({"amount": cents as f64 / 100.0});
            add("purchase", after, amount, random.i8(-11..12));
            spent += if (1..=DAY).contains(&after) { cents } else { 0 };
        }
        let (clicked, purchased, cents) = expected.entry(campaign).or_default();
        *clicked += 1;
        *purchased += u64::from(spent > 0);
        *cents += spent;
    }
    random.shuffle(&mut events);
    let landing = events.iter().filter(|it| it["event"] != "view").count();
    input.send(events);

    let count = || sql(&warehouse, "SELECT count(*) FROM funnel_events");
    eventually(count, |rows| rows.trim() == landing.to_string());
    let expected = expected
        .iter()
        .map(|(campaign, (clicked, purchased, cents))| {
            format!(
                "{campaign}|{clicked}|{purchased}|{}.{:02}\n",
                cents / 100,
                cents % 100
            )
        });
    assert_eq!(sql(&warehouse, FUNNEL), String::from_iter(expected));
}
