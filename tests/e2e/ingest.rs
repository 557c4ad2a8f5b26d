//! Events that come over HTTP.

use std::{
    collections::HashSet,
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use databus_testkit::{
    Client, Databus, Document, Kafka, KafkaProxy, Method, Record, Registry, Route, TEAM, Topic,
    eventually, wait_until,
};
use flate2::{Compression, write::GzEncoder};
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

const MIB: usize = 1 << 20;

fn post(client: &Client, source: &Topic, query: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
    let path = format!("/api/v1/ingest/{}?{query}", source.name);
    client.request(Method::POST, &path).body(body.into())
}

#[track_caller]
fn accepted(request: RequestBuilder) -> Value {
    let answer = request.send().unwrap();
    let (status, body) = (answer.status(), answer.json::<Value>().unwrap());
    assert_eq!(status, 200, "{body}");
    body
}

#[track_caller]
fn refused(request: RequestBuilder, status: u16, words: &str) {
    let answer = request.send().unwrap();
    let retries = answer.headers().contains_key("retry-after");
    let (found, body) = (answer.status(), answer.text().unwrap());
    assert!(found == status && body.contains(words), "{found}: {body}");
    assert_eq!(retries, [429, 503].contains(&status));
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn ids(records: &[Record]) -> Vec<String> {
    Vec::from_iter(records.iter().flat_map(|it| it.header("databus-id")))
}

#[test]
fn one_event_an_array_and_lines_arrive_however_they_are_saved() {
    let route = Route::new(1);
    let databus = route.run();
    let writer = databus.as_team(TEAM, "writer");
    let send = |body: &[u8]| post(&writer, &route.input, "", body);
    let (lines, began) = (b"{\"n\":1}\n{\"n\":2}\n", jiff::Timestamp::now());

    assert_eq!(accepted(send(br#"{"n":1}"#)), json!({"accepted": 1}));
    accepted(send(b" {\"n\":2}\r\n"));
    for request in [
        send(b"[{\"n\":1},\n {\"n\":2}]"),
        send(lines),
        send(b"\xef\xbb\xbf{\"n\":1}\t \r\n\r\n  {\"n\":2}"),
        send(&gzip(lines)).header("content-encoding", "gzip"),
    ] {
        assert_eq!(accepted(request), json!({"accepted": 2}));
    }

    // They were there by the time of the answer.
    assert_eq!(route.input.contents().len(), 10);
    assert_eq!(databus.metric("events_ingested"), 10);
    route.output.expect(&[r#"{"n":1}"#, r#"{"n":2}"#].repeat(5));
    let meanwhile = began.as_millisecond()..=jiff::Timestamp::now().as_millisecond();
    let mut records = route.output.contents().into_iter();
    assert!(records.all(|it| meanwhile.contains(&it.timestamp.unwrap())));
}

#[test]
fn a_bad_event_is_named_by_its_line_and_stops_the_request_unless_asked_otherwise() {
    let route = Route::new(1);
    let databus = route.run_rules([route.rule().when("$.n")]);
    let send = |query, body: &str| post(&databus, &route.input, query, body);
    let (body, huge) = ("{\"n\":1}\n\n{\"n\":\n{\"n\":3}", "1".repeat(2 * MIB));

    refused(send("", body), 400, "line 3: the value is not valid JSON");
    refused(send("", "{\n \"n\": 1,\n \"m\" 2\n}"), 400, "line 3");
    refused(send("", "[{},\n{]"), 400, "line 2: event 2");
    refused(
        send("key=$.k", "{\"k\":1}\n{}"),
        400,
        "line 2: cannot make the key",
    );
    refused(
        send("", &format!("1\n{huge}")),
        413,
        "line 2: the event has",
    );
    refused(send("", " \n"), 400, "no event");
    refused(
        post(&databus, &route.input, "", b"\xff\xfe1\0"),
        400,
        "UTF-16",
    );
    assert_eq!(route.input.contents(), []);

    let skipped = accepted(send("invalid=skip", body));
    assert_eq!(
        (&skipped["accepted"], &skipped["errors"][0]["line"]),
        (&json!(2), &json!(3))
    );
    assert_eq!(accepted(send("invalid=keep", body))["accepted"], 3);
    route.output.expect(&[r#"{"n":1}"#, r#"{"n":3}"#].repeat(2));
    route.input.dead_letters().expect(&[r#"{"n":"#]);
}

#[test]
fn an_event_is_taken_up_to_the_very_size_that_its_topic_takes() {
    let topic = (Kafka::a().fresh("small")).create_with(1, &[("max.message.bytes", "20000")]);
    let databus = Databus::running([Document::source(&topic)]);
    let send = |size| {
        post(
            &databus,
            &topic,
            "id=a",
            format!("{}\n", "1".repeat(size)).repeat(3),
        )
    };

    refused(send(19_861), 413, "its topic takes 19860");
    for size in [19_860, 9_990, 6_600] {
        accepted(send(size));
    }
}

#[test]
fn a_body_past_the_limit_is_refused_before_all_of_it_is_read_or_inflated() {
    let route = Route::new(1);
    let databus = route.run();
    let send = |body: Vec<u8>| post(&databus, &route.input, "", body);

    refused(send(vec![b' '; 17 * MIB]), 413, "limit of 16 MiB");
    let stranger = Client {
        url: databus.url.clone(),
        token: "revoked".into(),
    };
    refused(
        post(&stranger, &route.input, "", vec![b' '; 15 * MIB]),
        401,
        "revoked",
    );
    refused(send(b"1\n".repeat(100_001)), 413, "over 100000 events");
    let bomb = gzip(&vec![b' '; 4 * MIB]).repeat(250);
    refused(
        send(bomb).header("content-encoding", "gzip"),
        413,
        "decompressed",
    );
    assert!(databus.process.peak_memory() < 500);
    refused(
        send(b"{}".into()).header("content-encoding", "gzip"),
        400,
        "not gzip",
    );
    refused(
        send(b"{}".into()).header("content-encoding", "br"),
        415,
        "send gzip",
    );

    let mut stream = TcpStream::connect(databus.url.trim_start_matches("http://")).unwrap();
    let (source, token, mut answer) = (&route.input.name, &databus.token, [0; 12]);
    let head = format!("authorization: Bearer {token}\r\ncontent-length: 9999999999");
    write!(
        stream,
        "POST /api/v1/ingest/{source} HTTP/1.1\r\nhost: a\r\n{head}\r\n\r\n"
    )
    .unwrap();
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");
}

#[test]
fn a_request_chooses_among_the_topics_of_its_source_and_names_a_key() {
    let [first, second, foreign] = ["first", "second", "foreign"].map(|it| Kafka::a().fresh(it));
    Kafka::a().create(&[first.clone(), second.clone(), foreign.clone()]);
    let topics = [first.name.clone(), format!("^{}", second.name)];
    let source = Document::source(&first).with("topics", topics);
    let databus = Databus::running([source.with("ingest.key", "$.user")]);
    let send = |query: &str| post(&databus, &first, query, r#"{"user":7}"#);

    accepted(send(""));
    accepted(send(&format!("topic={}&key=u-{{$.user}}", second.name)));
    refused(
        send(&format!("topic={}", foreign.name)),
        400,
        "the source reads",
    );
    refused(
        send(&format!("topic={}-absent", second.name)),
        503,
        "-absent",
    );

    assert_eq!(first.read(1)[0].key, Some(b"7".into()));
    assert_eq!(second.read(1)[0].key, Some(b"u-7".into()));
}

#[test]
fn a_resend_gets_the_same_delivery_id_and_no_other_event_does() {
    let route = Route::new(1);
    let databus = route.run();
    let named = |name| Client {
        token: databus
            .cli(&["token", "create", TEAM, "--role", "writer", "--name", name])
            .trim()
            .into(),
        url: databus.url.clone(),
    };
    let (shop, its_successor, other) = (named("shop"), named("shop"), named("other"));
    let send = |client, query, body: &str| post(client, &route.input, query, body);

    accepted(send(&shop, "id=$.id", r#"[{"id":"a"},{"id":"b"}]"#));
    accepted(send(&its_successor, "id=$.id", r#"{"id":"b","try":2}"#));
    accepted(send(&other, "id=$.id", r#"{"id":"b"}"#));
    for _ in 0..2 {
        accepted(send(&shop, "", "[1,1]").header("idempotency-key", "request-1"));
        accepted(send(&shop, "", r#"{"id":"a"}"#));
    }

    let ids = ids(&route.output.read(10));
    let firsts = ids
        .iter()
        .map(|id| ids.iter().position(|it| it == id).unwrap());
    assert_eq!(Vec::from_iter(firsts), [0, 1, 1, 3, 4, 5, 6, 4, 5, 9]);
}

#[test]
fn a_writer_reaches_only_the_sources_that_it_is_meant_for() {
    let [whole, part, foreign] = ["whole", "part", "foreign"].map(|it| Kafka::a().fresh(it));
    Kafka::a().create(&[whole.clone(), part.clone(), foreign.clone()]);
    let databus = Databus::running([
        Document::source(&whole),
        Document::source(&part).with("teams", [json!({"name": TEAM, "when": "$.own"})]),
        Document::source(&foreign).with("teams", json!([])),
    ]);
    let token = databus.cli(&[
        "token", "create", TEAM, "--role", "writer", "--source", &part.name,
    ]);
    let (url, token) = (databus.url.clone(), token.trim().to_owned());
    let (any, only) = (databus.as_team(TEAM, "writer"), Client { url, token });

    accepted(post(&any, &whole, "", "1"));
    accepted(post(&only, &part, "", "1"));
    for (writer, source) in [(&any, &part), (&any, &foreign), (&only, &whole)] {
        refused(post(writer, source, "", "1"), 404, "may send to");
    }
    databus.apply([Document::source(&whole).with("ingest.disabled", true)]);
    refused(post(&any, &whole, "", "1"), 403, "disabled");
}

#[test]
fn only_the_origins_that_a_source_names_may_send_from_a_browser() {
    let (topic, shop) = (
        Kafka::a().fresh("events").create(1),
        "https://shop.example.com",
    );
    let source = |origin: &str| Document::source(&topic).with("ingest.cors", [origin]);
    let databus = Databus::running([source(shop)]);
    let ask = |method, origin| {
        let request = databus.request(method, &format!("/api/v1/ingest/{}", topic.name));
        request.header("origin", origin).send().unwrap()
    };

    let preflight = ask(Method::OPTIONS, shop);
    assert_eq!(preflight.status(), 200);
    let allowed = preflight.headers()["access-control-allow-headers"].to_str();
    assert!(allowed.unwrap().contains("authorization"));
    for method in [Method::OPTIONS, Method::POST] {
        let header = |origin| {
            (ask(method.clone(), origin)
                .headers()
                .get("access-control-allow-origin"))
            .cloned()
        };
        assert_eq!(header(shop).unwrap(), shop);
        assert_eq!(header("https://shop.example.com.evil.example"), None);
    }
    assert!(
        !databus
            .try_apply([source(&format!("{shop}/"))], &[])
            .status
            .success()
    );
}

#[test]
fn other_formats_are_checked_as_their_routers_read_them() {
    let [rows, raw, avro] = ["rows", "raw", "avro"].map(|it| Kafka::a().fresh(it));
    Kafka::a().create(&[rows.clone(), raw.clone(), avro.clone()]);
    let (columns, registry) = (json!([{"name": "n", "type": "int32"}]), Registry::start());
    let databus = Databus::running([
        Document::source(&rows)
            .with("format", "delimited")
            .with("delimited.columns", columns),
        Document::source(&raw).with("format", "raw"),
        registry.source(&avro),
    ]);
    let value = [registry.register(&json!("long")), vec![10]].concat();

    refused(post(&databus, &rows, "", "1\nx"), 400, "line 2: column n");
    accepted(post(&databus, &rows, "key=$.n", "\u{feff}N\r\n01\r\n"));
    refused(
        post(&databus, &rows, "offset=9", "n\n1"),
        400,
        "header line",
    );
    accepted(post(&databus, &raw, "", "a \r\n[b"));
    accepted(post(&databus, &raw, "", "a\nb").header("content-type", "application/octet-stream"));
    refused(post(&databus, &avro, "", "5"), 400, "Confluent's framing");
    accepted(post(&databus, &avro, "key={$}", value.clone()));

    assert_eq!(rows.read(1)[0].key, Some(b"1".into()));
    raw.expect(&["a ", "[b", "a\nb"]);
    let record = avro.read(1).remove(0);
    assert_eq!((record.key, record.value), (Some(b"5".into()), Some(value)));
}

#[test]
fn without_kafka_s_acknowledgement_it_asks_for_a_retry_and_holds_little() {
    let [stuck, other] = ["stuck", "other"].map(|it| Kafka::a().fresh(it).create(1));
    let proxy = KafkaProxy::new(&stuck.kafka);
    let databus = Databus::running([
        Document::source(&stuck).brokers(&proxy.address),
        Document::source(&other),
    ]);
    let writer = databus.as_team(TEAM, "writer");
    accepted(post(&writer, &stuck, "", "1"));
    let large = [&b"1"[..], &vec![b' '; 15 * MIB]].concat();

    proxy.hold_acks(true);
    let statuses = thread::scope(|scope| {
        let send = || {
            let answer = post(&writer, &stuck, "", large.clone()).send().unwrap();
            assert_eq!(answer.headers()["retry-after"], "1");
            answer.status().as_u16()
        };
        let senders = [(); 10].map(|()| scope.spawn(send));
        wait_until(|| senders.iter().any(|sender| sender.is_finished()));
        accepted(post(&writer, &other, "", "1"));
        senders.map(|sender| sender.join().unwrap())
    });

    assert_eq!(HashSet::from(statuses), HashSet::from([429, 503]));
    proxy.hold_acks(false);
    eventually(
        || post(&writer, &stuck, "", "2").send().unwrap().status(),
        |it| *it == 200,
    );
}

#[test]
fn killing_the_server_under_load_loses_nothing_that_it_acknowledged() {
    const BATCH: u64 = 100;
    let topic = Kafka::a().fresh("events").create(3);
    let mut databus = Databus::running([Document::source(&topic)]);
    let (writer, stopped) = (databus.as_team(TEAM, "writer"), AtomicBool::new(false));
    let acknowledged = Mutex::new(Vec::new());
    let send_all = |sender: u64| {
        let starts = (sender << 32..).step_by(BATCH as usize);
        for start in starts.take_while(|_| !stopped.load(Relaxed)) {
            let numbers = Vec::from_iter(start..start + BATCH);
            let answer = post(&writer, &topic, "", json!(numbers).to_string()).send();
            if answer.is_ok_and(|answer| answer.status() == 200) {
                acknowledged.lock().unwrap().extend(numbers);
            }
        }
    };

    thread::scope(|scope| {
        (0..3).for_each(|sender| _ = scope.spawn(move || send_all(sender)));
        for _ in 0..3 {
            let before = acknowledged.lock().unwrap().len();
            wait_until(|| acknowledged.lock().unwrap().len() > before + 3000);
            databus.restart();
        }
        stopped.store(true, Relaxed);
    });

    let stored = HashSet::<_>::from_iter(topic.contents().iter().flat_map(|it| it.json().as_u64()));
    let acknowledged = acknowledged.into_inner().unwrap();
    assert_eq!(acknowledged.iter().find(|n| !stored.contains(n)), None);
}

#[test]
fn a_template_that_repeats_the_event_is_stopped_early() {
    let route = Route::new(1);
    let databus = route.run();
    let (repeats, text) = ("{$}".repeat(341), |size| {
        json!("a".repeat(size)).to_string()
    });
    for name in ["key", "id"] {
        let send = |body| {
            post(
                &databus,
                &route.input,
                &format!("invalid=skip&{name}={repeats}"),
                body,
            )
        };
        let reason = accepted(send(text(MIB / 2)))["errors"][0]["reason"].to_string();
        assert!(reason.contains("would be longer"), "{reason}");
        refused(
            send(format!("{}\n", text(2000)).repeat(100)),
            413,
            "keys and ids",
        );
    }
    assert!(databus.process.peak_memory() < 300);
}

#[test]
fn an_origin_differs_between_installations_and_counts_only_in_its_topic() {
    let (route, orders) = (Route::new(1), Kafka::a().fresh("orders").create(1));
    for _ in 0..2 {
        let databus = Databus::running([Document::source(&orders)]);
        accepted(post(&databus, &orders, "id=$.id", r#"{"id":7}"#));
    }
    let sent = orders.read(2);
    let [first, second] = [0, 1].map(|at| sent[at].header("databus-origin").unwrap());
    assert_ne!(first, second);
    let _databus = route.run();

    // As an app does that makes many records of one, and copies its headers.
    route.input.send([sent[0].clone(), sent[0].clone()]);

    let ids = ids(&route.output.read(2));
    assert_ne!(ids[0], ids[1]);
}
