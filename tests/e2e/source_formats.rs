//! Sources in Avro, framed JSON, delimited text and raw bytes.

use std::process::Command;

use databus_testkit::{
    Databus, Document, Health, Kafka, Record, Registry, Route, TEAM, Topic, eventually, succeed,
};
use serde_json::{Value, json};

pub const ORDERS: usize = 60;

/// The same orders as Avro, as framed JSON and as plain JSON, written by Confluent's client.
pub fn orders(registry: &Registry) -> [Topic; 3] {
    let topics = ["avro", "framed", "plain"].map(|name| Kafka::a().fresh(name));
    Kafka::a().create(&topics);
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
    let mut python = Command::new(format!("{folder}/python"));
    python.arg(format!("{folder}/produce.py"));
    python.args([&Kafka::a().brokers, &registry.url]);
    python.args(topics.iter().map(|topic| &topic.name));
    succeed(python.arg(ORDERS.to_string()), b"");
    topics
}

/// What goes before a value of `{n: long}`.
fn numbers(registry: &Registry) -> impl Fn(u8) -> Record + use<> {
    let fields = json!([{"name": "n", "type": "long"}]);
    let frame = registry.register(&json!({"type": "record", "name": "N", "fields": fields}));
    move |n| Record::new([&frame[..], &[2 * n]].concat())
}

fn as_json(route: &Route) -> Document {
    route.rule().with("to.0.format", "json")
}

#[test]
fn confluent_s_avro_and_json_match_the_same_rules_as_their_twins() {
    let conditions = [
        json!("$.state == 'PAID' && $.price >= 19.9"),
        json!("$.price < 0"),
        json!({"user": {"id": [9_007_199_254_740_993_u64]}}),
        json!("$.user.email == null"),
        json!("$.coupon == 'SPRING'"),
        json!("!$.coupon"),
        json!("$.at >= '2027-02-01' || $.at == '2027-01-30T23:00:00Z'"),
        json!("$.day == '2027-01-31'"),
        json!("$.token == '00000000-0000-0000-0000-00000000000b'"),
        json!("$.weight == 0.1"),
        json!("$.code == 7"),
        json!("$.code == '7'"),
        json!({"tags": ["大"], "counts": {"a": [1, 2]}}),
        json!("$.blob == ''"),
    ];
    let registry = Registry::start();
    let topics @ [avro, framed, plain] = &orders(&registry);
    let outputs = [(); 3].map(|()| Kafka::b().fresh("growth.out"));
    Kafka::b().create(&outputs);
    let mut documents = vec![
        registry.source(avro),
        Document::source(framed).with("schema_registry.url", &registry.url),
        Document::source(plain),
        Document::destination("out", &Kafka::b().brokers).with("format", "json"),
    ];
    for (topic, output) in topics.iter().zip(&outputs) {
        for (number, when) in conditions.iter().chain([&json!("$.n >= 0")]).enumerate() {
            let rule = Document::rule(&format!("{}-{number}", topic.name), topic).when(when);
            let rule = rule.to("out", &output.name);
            documents.push(rule.with("to.0.key", format!("{number}/{{$.n}}")));
        }
    }
    let databus = Databus::running(documents);

    databus.await_caught_up();
    let [from_avro, from_framed, from_plain] = outputs.map(|output| {
        let text = |record: &Record| String::from_utf8(record.key.clone().unwrap()).unwrap();
        let records = output.contents();
        let mut all = Vec::from_iter(records.iter().map(|it| (text(it), it.json())));
        assert!(
            records
                .iter()
                .all(|it| it.header("__value_schema_id").is_none())
        );
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    });
    for number in 0..=conditions.len() {
        let own = from_plain.iter();
        let matched = own.filter(|it| it.0.starts_with(&format!("{number}/")));
        let expected = match number < conditions.len() {
            true => 1..ORDERS,
            false => ORDERS..ORDERS + 1,
        };
        assert!(expected.contains(&matched.count()), "rule {number}");
    }
    assert_eq!(from_avro, from_plain);
    assert_eq!(from_framed, from_plain);
    // Two versions, each by its number and by its GUID.
    assert_eq!(registry.look_ups(), 4);
}

#[test]
fn an_untouched_avro_record_leaves_byte_for_byte_and_a_changed_one_as_json() {
    let registry = Registry::start();
    let [avro, _, plain] = orders(&registry);
    let output = Kafka::b().fresh("growth.out").create(1);
    let route = Route {
        input: avro,
        output,
    };
    let changed = route.second_output();
    let databus = Databus::running([
        registry.source(&route.input),
        route.destination(),
        (route.rule()).step(
            "builtin/json-schema",
            json!({"schema": {"required": ["n"]}}),
        ),
        (route.rule_to("changed", &changed.name))
            .step("builtin/reshape", json!({"remove": ["$.user"]})),
    ]);

    for (sent, mut arrived) in route
        .input
        .contents()
        .into_iter()
        .zip(route.output.read(ORDERS))
    {
        assert_eq!(arrived.headers.pop().unwrap().0, "databus-id");
        assert_eq!(arrived, sent);
    }
    let twins = Vec::from_iter(plain.contents().iter().map(Record::json));
    for (mut twin, arrived) in twins.iter().cloned().zip(changed.read(ORDERS)) {
        twin.as_object_mut().unwrap().remove("user");
        assert_eq!((arrived.json(), arrived.headers.len()), (twin, 1));
    }

    let team = databus.as_team(TEAM, "viewer");
    let preview = team.json(&["preview", "growth/all"]);
    assert_eq!(preview["delivered"], ORDERS, "{preview}");
    assert_eq!(preview["examples"][0]["event"]["value"], twins[ORDERS - 1]);
    let schema = team.cli(&["schema", &route.input.name]);
    assert!(schema.contains("$.user.email"), "{schema}");
    let seen = team.cli(&["get", "source", &route.input.name]);
    assert!(!seen.contains(&registry.url), "{seen}");
}

#[test]
fn a_registry_outage_holds_its_source_alone_and_buries_nothing() {
    let (route, other, registry) = (Route::new(1), Route::new(1), Registry::start());
    let number = numbers(&registry);
    registry.set(Health::Silent);
    let mut databus = Databus::running([
        registry.source(&route.input),
        other.source(),
        route.destination(),
        as_json(&route),
        other.rule_to("other", &other.output.name),
    ]);
    let await_problem = |databus: &Databus, words: &str| {
        eventually(|| databus.cli(&["status"]), |status| status.contains(words));
    };

    route.input.send([1, 2].map(&number));
    await_problem(&databus, "waiting for the schema registry");
    other.input.send(["{}"]);
    other.output.expect(&["{}"]);
    for status in [404, 401] {
        registry.set(Health::Answers(status));
        await_problem(&databus, &format!("answers {status}"));
    }
    databus.terminate();
    databus.restart();
    assert_eq!(route.output.contents(), []);
    registry.set(Health::Up);
    route.output.expect(&[r#"{"n":1}"#, r#"{"n":2}"#]);

    // What is cached needs no registry.
    registry.set(Health::Answers(503));
    route.input.send([number(3)]);
    assert_eq!(route.output.read(3)[2].json()["n"], 3);
    assert_eq!(route.input.dead_letters().contents(), []);
}

#[test]
fn a_backlog_waits_for_the_registry_and_a_replay_decodes_alike() {
    let (route, registry) = (Route::new(1), Registry::start());
    let rule = as_json(&route).when("$.n > 1");
    let mut databus = Databus::running([registry.source(&route.input), route.destination(), rule]);
    databus.pause("all");
    route.input.send([1, 2].map(numbers(&registry)));
    eventually(|| databus.metric("events_read"), |&read| read == 2);
    databus.terminate();
    registry.set(Health::Answers(503));
    databus.restart();

    databus.resume("all");
    eventually(|| databus.cli(&["status"]), |it| it.contains("answers 503"));
    registry.set(Health::Up);

    route.output.expect(&[r#"{"n":2}"#]);
    databus.cli(&["replay", "growth/all", "--from", "earliest"]);
    route.output.expect(&[r#"{"n":2}"#; 2]);
}

#[test]
fn what_is_not_avro_of_a_known_schema_is_a_dead_letter_of_the_source() {
    let (route, registry) = (Route::new(1), Registry::start());
    let number = numbers(&registry);
    let _databus = Databus::running([
        registry.source(&route.input),
        route.destination(),
        as_json(&route),
    ]);
    let bad = [&b"{}"[..], b"\0\0\0\0\x63\x02", b"\0\0\0\0\x01"].map(Record::new);

    route
        .input
        .send(bad.iter().cloned().chain([Record::default(), number(1)]));

    let arrived = route.output.read(2);
    assert_eq!(
        (&arrived[0].value, &arrived[1].json()["n"]),
        (&None, &json!(1))
    );
    let causes = [
        "Confluent's framing",
        "no schema 99",
        "field n, it ends too early",
    ];
    for ((letter, bad), cause) in route
        .input
        .dead_letters()
        .read(3)
        .iter()
        .zip(bad)
        .zip(causes)
    {
        assert_eq!(letter.value, bad.value);
        assert!(
            letter.header("databus-cause").unwrap().contains(cause),
            "{letter:?}"
        );
    }
}

#[test]
fn a_grant_masks_a_delimited_row_and_an_untouched_one_leaves_as_it_came() {
    let route = Route::new(1);
    let columns = json!([{"name": "n", "type": "int64"}, {"name": "email"}]);
    let source = (route.source().with("format", "delimited"))
        .with("delimited", json!({"separator": "||", "columns": columns}));
    let databus = Databus::running([
        source.clone(),
        route.destination(),
        route.rule().when("$.n > 1"),
    ]);

    route
        .input
        .send(["1||a@example.com", "x||b", "02 || c@example.com\r\n"]);
    route.output.expect(&["02 || c@example.com\r\n"]);
    let cause = route.input.dead_letters().read(1)[0].header("databus-cause");
    assert!(cause.unwrap().starts_with("column n: \"x\""));

    let steps = json!([{"plugin": "builtin/reshape", "config": {"remove": ["$.email"]}}]);
    databus.apply([source.with("teams", [json!({"name": TEAM, "steps": steps})])]);
    route.input.send(["3||d@example.com"]);
    assert_eq!(route.output.read(2)[1].json(), json!({"n": 3}));
    let preview = databus
        .as_team(TEAM, "viewer")
        .json(&["preview", "growth/all"]);
    assert_eq!(preview["delivered"], 2);
    assert!(!preview.to_string().contains("example.com"), "{preview}");
}

#[test]
fn raw_bytes_are_routed_by_meta_and_are_never_dead_letters() {
    let route = Route::new(1);
    let rule = route.rule().with("meta", json!({"key": ["wanted"]}));
    let databus = Databus::running([
        route.source().with("format", "raw"),
        route.destination(),
        rule,
    ]);
    let values = [&b"\xff\0"[..], b"", b"{}"];

    route.input.send([Record::new("other").keyed("other")]);
    route
        .input
        .send(values.map(|value| Record::new(value).keyed("wanted")));

    let arrived = Vec::from_iter(route.output.read(3).into_iter().flat_map(|it| it.value));
    assert_eq!(arrived, values);
    assert_eq!(route.input.dead_letters().contents(), []);
    let refused = databus.try_apply([route.rule().when(Value::from("$.a"))], &[]);
    assert!(databus_testkit::printed(&refused).contains("with `meta`"));
}

#[test]
fn ever_new_bad_ids_get_no_second_opinion_each_but_a_likely_id_does() {
    let (route, registry) = (Route::new(1), Registry::start());
    let _databus = Databus::running([
        registry.source(&route.input),
        route.destination(),
        as_json(&route),
    ]);
    let dead_letters = route.input.dead_letters();
    let look_ups_for = |id: u32, count| {
        let before = registry.look_ups();
        route
            .input
            .send([Record::new([&[0][..], &id.to_be_bytes()].concat())]);
        dead_letters.read(count);
        registry.look_ups() - before
    };

    let of_bad_ids: usize = (1..=8).map(|n| look_ups_for(1000 * n as u32, n)).sum();

    assert!((9..14).contains(&of_bad_ids), "{of_bad_ids}");
    assert_eq!(look_ups_for(2, 9), 2);
}
