//! What is particular to Elasticsearch and OpenSearch.

use databus_testkit::{Databus, Method, Record, eventually};
use serde_json::json;

use super::rig::Rig;
use crate::dead_letters::assert_cause;

pub fn indexes_are_templated_within_the_grant_and_a_replay_overwrites(rig: &Rig) {
    let [source, destination, rule] = rig.documents();
    let index = "{$.app}-{time:%Y.%m}";
    let target = json!({"destination": "warehouse", "index": index, "time": "$.at"});
    let rule = rule.with("to", [target]);
    let databus = Databus::running([source, destination, rule.clone()]);
    let app = &rig.table;
    let event = |n, app: &str| json!({"n": n, "app": app, "at": "2027-01-31T23:30:00-01:00"});
    let pretty = serde_json::to_string_pretty(&event(0, app)).unwrap();

    rig.input.send([&*pretty]);
    rig.send_events([event(2, "another-teams"), event(4, &format!("{app},*"))]);

    assert_eq!(rig.expect(&databus, [0]), [event(0, app)]);
    let first = rig.hits().remove(0);
    assert_eq!(first["_index"], format!("{app}-2027.02"));
    let letters = rig.input.dead_letters().read(2);
    assert_cause(&letters[0], "outside the grant");
    assert_cause(&letters[1], "is not an index");

    databus.apply([rule.step("builtin/jq", json!({"program": ".again = true"}))]);
    databus.cli(&["replay", "growth/all", "--from", "earliest"]);
    let hits = eventually(|| rig.hits(), |hits| hits[0]["_source"]["again"] == true);
    assert_eq!((hits.len(), &hits[0]["_id"]), (1, &first["_id"]));
}

pub fn a_blocked_index_holds_the_rule_and_blames_no_event(rig: &Rig) {
    let (databus, index) = (rig.run(), &rig.table);
    let block = |is_blocked: bool| {
        let settings = json!({"index.blocks.write": is_blocked});
        (rig.server).http(Method::PUT, &format!("{index}/_settings"), settings);
    };

    block(true);
    rig.send(0..100);
    databus.await_held("all", "403");
    rig.server
        .http(Method::POST, &format!("{index}/_close"), "");
    block(false);
    databus.await_held("all", "400");

    rig.server.http(Method::POST, &format!("{index}/_open"), "");
    rig.expect(&databus, 0..100);
    rig.expect_no_letters();
}

pub fn a_stray_time_is_a_dead_letter_and_a_missing_present_index_a_hold(rig: &Rig) {
    let (server, name) = (&rig.server, &rig.table);
    let setting = json!({"transient": {"action.auto_create_index": format!("-{name}-*,+*")}});
    server.http(Method::PUT, "_cluster/settings", setting);
    let [source, destination, rule] = rig.documents();
    let index = format!("{name}-{{time:%Y}}");
    let target = json!({"destination": "warehouse", "index": index, "time": "$.at"});
    let databus = Databus::running([source, destination, rule.with("to", [target])]);
    let now = jiff::Timestamp::now();
    let event = |n, at: jiff::Timestamp| json!({"n": n, "at": at});

    rig.send_events([event(0, jiff::Timestamp::UNIX_EPOCH)]);
    assert_cause(&rig.input.dead_letters().read(1)[0], "-1970");
    let wrong_clock: jiff::Timestamp = "2000-01-01T00:00:00Z".parse().unwrap();
    rig.input.send([Record {
        timestamp: Some(wrong_clock.as_millisecond()),
        ..event(1, wrong_clock).into()
    }]);
    let letters = rig.input.dead_letters().read(2);
    let letter = letters.iter().find(|it| it.text().contains("2000-01-01"));
    assert_cause(letter.unwrap(), "-2000");
    rig.send_events([event(2, now), event(4, now)]);
    databus.await_held("all", "no such index");
    server.http(Method::PUT, &format!("{name}-{}", now.strftime("%Y")), "");

    rig.expect(&databus, [2, 4]);
    assert_eq!(rig.input.dead_letters().contents().len(), 2);
}

pub fn a_data_stream_gets_each_document_once(rig: &Rig) {
    let stream = json!({"timestamp_field": {"name": "at"}});
    let template = json!({"index_patterns": [rig.table], "data_stream": stream});
    let path = format!("_index_template/{}", rig.table);
    rig.server.http(Method::PUT, &path, template);
    (rig.server).http(Method::PUT, &format!("_data_stream/{}", rig.table), "");
    let databus = Databus::running(rig.documents());
    rig.send(0..100);
    rig.expect(&databus, 0..100);

    databus.cli(&["replay", "growth/all", "--from", "earliest"]);

    rig.expect(&databus, 0..100);
    rig.expect_no_letters();
}
