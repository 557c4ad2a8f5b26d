//! Replays and dead letters, on real Kafka.

use databus_kafka::dead_letter::Envelope;
use databus_testkit::{Kafka, Record, Topic};

use super::*;

const HOUR: i64 = 3_600_000;

/// A server whose source reads the first topic, with its dead letters in the second, not yet made.
async fn on_kafka() -> (Server, Topic, Topic) {
    let (server, kafka) = (Server::start().await, Kafka::a());
    let (events, dead) = (kafka.fresh("events"), kafka.fresh("dead"));
    let source = json!({
        "kafka": {"brokers": kafka.brokers}, "topics": [events.name], "teams": ["t"],
        "dead_letters": {"topic": dead.name}
    });
    server.ok("PUT sources/s", source).await;
    (server, events, dead)
}

/// The test kit blocks, and so must keep off the runtime's thread.
pub fn aside(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap());
}

fn letter(rule: Option<&str>, id: i64, partition: i32, timestamp: i64) -> Record {
    let envelope = Envelope {
        cause: format!("cause {id}"),
        rule: rule.map(str::to_owned),
        destination: None,
        lane: None,
        partition: PartitionId::default(),
        offset: id,
        timestamp: 0,
        truncated: false,
    };
    let mut packed = envelope.headers(Headers::default());
    Headers::pack(
        &mut packed,
        ID_HEADER.as_bytes(),
        Some(format!("{id:032x}").as_bytes()),
    );
    let headers = Headers::from_packed(&packed).iter();
    let headers =
        headers.map(|(name, value)| (String::from_utf8_lossy(name).into(), value.map(Vec::from)));
    Record {
        headers: headers.collect(),
        partition,
        timestamp: Some(jiff::Timestamp::now().as_millisecond() / HOUR * HOUR - HOUR + timestamp),
        ..Record::new("é".repeat(if id == 1 { 1000 } else { 1 })).keyed([0xff])
    }
}

#[tokio::test]
async fn a_replay_covers_what_kafka_holds_of_its_range() {
    let (server, events, _) = on_kafka().await;
    let now = jiff::Timestamp::now().as_millisecond();
    let hourly = |n: i64| Record {
        timestamp: Some(now - (10 - n) * HOUR),
        ..Record::new("{}")
    };
    aside(|| {
        events.create(2).send((0..10).map(hourly));
        events.delete_before(2);
    });
    let start = format!("POST {RULE}/replays");
    for (request, total, warned) in [
        (json!({"from": "earliest"}), json!(8), false),
        (json!({"from": 3, "to": 7}), json!(4), false),
        (json!({"from": "5h30m", "to": "2h30m"}), json!(3), false),
        (json!({"from": 0, "to": 1000}), json!(8), true),
        (json!({"from": "2d"}), json!(8), true),
        (json!({"from": "now"}), json!(null), false),
        (json!({"from": 0, "partition": 1}), json!(null), false),
    ] {
        let started = server.ok(&start, &request).await;
        assert_eq!(
            (&started["replay"]["total"], started["warning"].is_string()),
            (&total, warned),
            "{request}"
        );
    }
    server
        .refused(
            &start,
            json!({"from": 0, "to": 2}),
            422,
            "no longer holds the start",
        )
        .await;
    server
        .refused(&start, json!({"from": 5, "to": 4}), 422, "before its start")
        .await;
    server
        .refused(&start, json!({"from": 5, "rate": 0}), 422, "rate")
        .await;

    let newest = &server.get("replays").await[0];
    assert!(text(&newest["held"]).contains("no router"));
    let cancelled = server
        .ok(&format!("DELETE {RULE}/replays/{}", newest["id"]), "")
        .await;
    assert_eq!(cancelled["state"], "cancelled");
}

#[tokio::test]
async fn dead_letters_are_listed_newest_first_and_once_each() {
    let (server, _, dead) = on_kafka().await;
    let (list, redrive) = (
        format!("{RULE}/dead-letters"),
        format!("POST {RULE}/redrive"),
    );
    assert_eq!(
        server.get(&list).await,
        json!({"letters": [], "complete": true})
    );
    assert_eq!(server.ok(&redrive, "").await["replay"], json!(null));

    let own = |id, partition, at| letter(Some("t/r"), id, partition, at);
    let mut records = vec![
        own(1, 0, 1),
        own(2, 1, 2),
        own(3, 0, 3),
        own(2, 1, 4),
        letter(None, 4, 1, 5),
    ];
    records.push(Record::new("not a dead letter"));
    records.extend((10..3000).map(|id| letter(Some("t/other"), id, 0, id)));
    aside(|| dead.create(2).send(records));

    let offsets = |found: &Value| {
        Value::from_iter(
            found["letters"]
                .as_array()
                .unwrap()
                .iter()
                .map(|letter| letter["offset"].clone()),
        )
    };
    let all = server.get(&list).await;
    assert_eq!(
        (offsets(&all), &all["complete"]),
        (json!([2, 3, 1]), &json!(true))
    );
    let page = server.get(&format!("{list}?limit=2")).await;
    assert_eq!(
        (offsets(&page), &page["complete"]),
        (json!([2, 3]), &json!(false))
    );
    assert_eq!(
        offsets(&server.get("sources/s/dead-letters").await),
        json!([4])
    );

    assert_eq!(all["letters"][2]["truncated"], true);
    let whole = server.get(&format!("{list}/{:032x}", 1)).await;
    assert_eq!(
        (text(&whole["value"]).len(), &whole["key"]),
        (2000, &json!({"base64": "/w=="}))
    );
    server
        .refused(
            &format!("GET {list}/{:032x}", 10),
            "",
            404,
            "does not exist",
        )
        .await;

    assert_eq!(server.ok(&redrive, "").await["replay"]["total"], 2996);
    assert_eq!(server.ok(&redrive, "").await["replay"], json!(null));
}

#[tokio::test]
async fn a_team_sees_the_event_in_a_dead_letter_only_under_a_whole_grant() {
    let (server, _, dead) = on_kafka().await;
    aside(|| dead.create(1).send([letter(Some("t/r"), 2, 0, 0)]));
    let viewer = server.as_team("t", "viewer").await;
    let mut source = server.get("sources/s").await;
    for (teams, value, has_cause) in [
        (json!(["t"]), json!("é"), true),
        (
            json!([{"name": "t", "when": "$.a == 1"}]),
            json!(null),
            true,
        ),
        (json!([]), json!(null), false),
    ] {
        source["teams"] = teams;
        server.ok("PUT sources/s", &source).await;
        let listed = &viewer.get(&format!("{RULE}/dead-letters")).await["letters"][0];
        let shown = viewer.get(&format!("{RULE}/dead-letters/0")).await;
        assert_eq!((listed, &shown["value"]), (&shown, &value));
        assert_eq!(shown["cause"] == "cause 2", has_cause);
    }
}

#[tokio::test]
async fn a_sources_rules_share_one_list_of_letters_with_each_teams_own() {
    let (server, _, dead) = on_kafka().await;
    let mut source = server.get("sources/s").await;
    source["teams"] = json!([{"name": "t", "when": "$.a == 1"}, "u"]);
    let mut destination = server.get("destinations/d").await;
    destination["teams"] = json!(["t", "u"]);
    let rule = json!({"kind": "Rule", "team": "u", "name": "r", "source": "s",
                      "to": [{"destination": "d", "topic": "u.x"}]});
    let team = json!({"kind": "Team", "name": "u"});
    (server.ok("POST apply", json!([team, source, destination, rule]))).await;
    let rules = [Some("t/r"), Some("u/r"), Some("t/deleted"), None];
    let letters = (2..).zip(rules).map(|(id, rule)| letter(rule, id, 0, id));
    aside(|| dead.create(1).send(letters));

    for (reader, expected) in [
        (server.clone(), json!([["u/r", "é"], ["t/r", "é"]])),
        (server.as_team("t", "viewer").await, json!([["t/r", null]])),
        (server.as_team("u", "viewer").await, json!([["u/r", "é"]])),
    ] {
        let found = reader.get("sources/s/rule-dead-letters").await;
        let letters = found["letters"].as_array().unwrap().iter();
        let shown = letters.map(|letter| json!([letter["rule"], letter["value"]]));
        assert_eq!(Value::from_iter(shown), expected);
    }
}

#[tokio::test]
async fn a_sample_holds_the_latest_events_within_the_grant() {
    let (server, events, _) = on_kafka().await;
    let numbered = (0..10).map(|n| json!({"n": n, "id": u64::MAX}));
    aside(|| events.create(1).send(numbered));
    let mut source = server.get("sources/s").await;
    source["teams"] = json!([{"name": "t", "when": "$.n < 5"}]);
    server.ok("PUT sources/s", source).await;

    let viewer = server.as_team("t", "viewer").await;
    for (reader, newest) in [(&server, 9), (&viewer, 4)] {
        let sample = reader.get("sources/s/sample?events=2").await;
        let values = sample.as_array().unwrap().iter();
        assert_eq!(
            Vec::from_iter(values.map(|message| message["value"].clone())),
            [newest, newest - 1].map(|n| json!({"n": n, "id": u64::MAX}))
        );
    }
}

#[tokio::test]
async fn only_the_operator_is_told_which_brokers_failed() {
    let (server, nobody) = (Server::start().await, databus_testkit::free_address());
    let source = json!({"kafka": {"brokers": nobody}, "topics": ["in"], "teams": ["t"]});
    server.ok("PUT sources/s", source).await;
    let (viewer, list) = (
        server.as_team("t", "viewer").await,
        format!("GET {RULE}/dead-letters"),
    );
    let (_, told) = tokio::join!(
        server.refused(&list, "", 424, &nobody),
        viewer.refused(&list, "", 424, "ask the operator")
    );
    assert!(!told.to_string().contains(&nobody));
}
