//! What every kind of endpoint must come through.

use databus_testkit::{
    Databus, Document, Kafka,
    ServerKind::{Clickhouse, Postgres, Webhook},
    Trip, eventually,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::rig::{Rig, UNSPEAKABLE, event};
use crate::dead_letters::assert_cause;

pub fn text_ids_and_times_arrive_unchanged(rig: &Rig) {
    let databus = rig.run();
    let texts = [
        "four bytes: 😀𝄞",
        "tab\t, lines\r\n, quote\", slash\\",
        "\\N",
        "\\.",
        "",
        "'); DROP TABLE rows; --",
        "NUL\0in the middle",
    ];
    let ids = [i64::MAX, i64::MIN, (1 << 53) + 1];
    let times = [
        (
            json!("2027-03-28T02:30:00.123456+05:30"),
            "2027-03-27T21:00:00.123456Z",
        ),
        (json!("2026-12-31T23:59:59-08:00"), "2027-01-01T07:59:59Z"),
        (json!("2027-01-31 12:00:00"), "2027-01-31T12:00:00Z"),
        (json!(1_700_000_000_500_i64), "2023-11-14T22:13:20.5Z"),
        (json!(5), "1970-01-01T00:00:05Z"),
    ];
    let more = json!({"deep": ["😀\t\\", i64::MAX, null]});
    rig.send_events((0..texts.len()).map(|n| {
        let (id, at) = (ids[n % ids.len()], &times[n % times.len()].0);
        json!({"n": n, "id": id, "text": texts[n], "at": at, "level": "1", "more": more})
    }));

    let storable = texts.len() - usize::from(rig.kind() == Postgres);
    for (n, row) in rig.expect(&databus, 0..storable as u64).iter().enumerate() {
        assert_eq!(row["text"], texts[n]);
        assert_eq!(row["id"], ids[n % ids.len()]);
        assert_eq!(row["rest"], json!({"more": more}));
        let time = |text: &str| text.parse::<Timestamp>().unwrap();
        let mut expected = time(times[n % times.len()].1);
        if rig.kind() == Clickhouse {
            expected = Timestamp::from_second(expected.as_second()).unwrap();
        }
        assert_eq!(time(row["at"].as_str().unwrap()), expected);
    }
    match rig.kind() {
        Postgres => assert_cause(&rig.input.dead_letters().read(1)[0], "NUL"),
        _ => rig.expect_no_letters(),
    }
    let guarantee = || databus.json(&["status"])["lanes"][0]["guarantee"].take();
    eventually(guarantee, |said| *said == rig.guarantee());
}

/// Once with half a request sent, and once with a batch written and its answer on the way. More
/// events come meanwhile, so that the next batch would not be the same by itself.
pub fn a_kill_in_mid_batch_loses_nothing(rig: &Rig) {
    let mut databus = rig.run();
    let mut sent = 0;
    for trip in [Trip::HoldRequest, Trip::HoldAnswer] {
        rig.arm(trip);
        rig.send(sent..sent + 200);
        rig.wire.await_trip();
        databus.process.kill();
        rig.send(sent + 200..sent + 300);
        sent += 300;
        databus.restart();
        rig.expect(&databus, 0..sent);
    }
    rig.expect_no_letters();
}

pub fn a_lost_acknowledgement_keeps_the_guarantee(rig: &Rig) {
    let databus = rig.run();
    rig.arm(Trip::LoseAnswer);

    rig.send(0..300);
    rig.wire.await_trip();
    rig.send(300..400);

    rig.expect(&databus, 0..400);
    let has_repeats = rig.rows().len() > 400;
    assert_eq!(has_repeats, rig.guarantee() == "at_least_once");
    rig.expect_no_letters();
}

pub fn an_outage_holds_the_rule_and_no_other(rig: &Rig) {
    let databus = rig.run();
    let witness = Kafka::b().fresh("growth.out").create(1);
    databus.apply([
        Document::destination("direct", &witness.kafka.brokers),
        Document::rule("witness", &rig.input).to("direct", &witness.name),
    ]);
    rig.send(0..100);
    rig.expect(&databus, 0..100);

    rig.wire.cut();
    rig.send(100..600);
    databus.await_held("all", "cannot reach");
    witness.read(600);
    assert!(
        databus
            .refusal(&["check", "warehouse"])
            .contains("cannot reach")
    );

    rig.wire.restore();
    rig.expect(&databus, 0..600);
    rig.expect_no_letters();
}

pub fn a_wrong_password_holds_the_rule_and_is_named(rig: &Rig) {
    rig.create();
    let [source, _, rule] = rig.documents();
    let databus = Databus::running([source, rig.destination_with_password("mistaken"), rule]);

    rig.send(0..100);
    databus.await_held("all", "refuses the login");
    if rig.kind() != Webhook {
        assert!(
            databus
                .refusal(&["check", "warehouse"])
                .contains("password")
        );
    }
    let team = databus.as_team("growth", "editor");
    for (client, hidden) in [(&team, &*rig.wire.address), (&databus, "mistaken")] {
        for command in [&["status"][..], &["get", "destination", "warehouse"]] {
            let shown = client.json(command).to_string();
            assert!(
                !shown.contains(hidden) && !shown.contains("mistaken"),
                "{shown}"
            );
        }
    }

    databus.apply([rig.destination()]);
    rig.expect(&databus, 0..100);
    databus.cli(&["check", "warehouse"]);
    rig.expect_no_letters();
}

pub fn one_bad_row_in_a_thousand_is_a_dead_letter_alone(rig: &Rig) {
    let databus = rig.run();
    let (refused, mistyped) = ([0, 1500, 2999], 1234);
    let with_flaws = |n| {
        let mut event = event(n);
        if refused.contains(&n) {
            event["level"] = json!(UNSPEAKABLE);
        } else if n == mistyped {
            event["id"] = json!("not a number");
        }
        event
    };

    rig.send_events((0..3000).map(with_flaws));

    let good = (0..3000).filter(|n| !refused.contains(n) && *n != mistyped);
    rig.expect(&databus, good);
    assert_eq!(rig.rows().len(), 2996);
    let counted = || ["rule_delivered", "rule_dead_lettered"].map(|name| databus.metric(name));
    eventually(counted, |&counts| counts == [2996, 4]);
    let mut letters = rig.input.dead_letters().contents();
    letters.sort_by_key(|letter| letter.json()["n"].as_u64());
    let events: Vec<Value> = letters.iter().map(|letter| letter.json()).collect();
    assert_eq!(events, [0, mistyped, 1500, 2999].map(with_flaws));
    for (letter, cause) in letters
        .iter()
        .zip(["refuses", "column id", "refuses", "refuses"])
    {
        assert_cause(letter, cause);
        assert_eq!(letter.header("databus-destination").unwrap(), "warehouse");
    }
}
