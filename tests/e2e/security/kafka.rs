//! Kafka over TLS, against a broker of each test's own.

use std::fs;

use databus_testkit::{
    Databus, Document, Kafka, Method, PrivateBroker, Proxy, Route, Topic, certify, eventually,
    kafka_tool, padded, postgres_url, printed,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const MANUAL: &str = include_str!("../../../docs/security.md");

fn login(broker: &PrivateBroker, mechanism: &str, user: &str, password: &str) -> Value {
    json!({
        "brokers": broker.listener("sasl"),
        "tls": {"ca": broker.file("ca.pem")},
        "sasl": {"mechanism": mechanism, "username": user, "password": password},
    })
}

fn mutual(broker: &PrivateBroker, certificate: &str, key: &str) -> Value {
    json!({
        "brokers": broker.listener("mutual"),
        "tls": {"ca": broker.file("ca.pem"), "certificate": certificate, "key": key},
    })
}

/// A destination and a rule of one name, which copy the input to the output.
fn copying(name: &str, input: &Topic, output: &Topic, kafka: &Value) -> [Document; 2] {
    [
        Document::destination(name, "").with("kafka", kafka),
        Document::rule(name, input).to(name, &output.name),
    ]
}

/// Runs the manual's own commands.
fn grant_as_documented(broker: &PrivateBroker) {
    let lines = MANUAL.lines().filter_map(|line| line.strip_prefix("acl "));
    let grants = Vec::from_iter(lines.map(|line| line.split('#').next().unwrap()));
    assert!(grants.len() > 3, "the manual's commands have moved");
    let brokers = broker.kafka().brokers;
    for grant in grants {
        let mut arguments = vec!["--bootstrap-server", &brokers, "--add", "--allow-principal"];
        arguments.extend(grant.split_whitespace());
        kafka_tool("AclCommand", &arguments, b"");
    }
}

#[test]
fn scram_over_tls_with_only_the_documented_permissions_is_enough_for_every_feature() {
    let broker = PrivateBroker::with_tls();
    grant_as_documented(&broker);
    let topic = |name| broker.kafka().topic(name);
    let input = topic("events").create(2);
    let [plain, exact] = ["growth.plain", "growth.exact"].map(topic);
    let scram = |user| login(&broker, "scram-sha-512", user, &format!("{user}-secret"));
    let destination = |name| {
        let destination = Document::destination(name, "").with("kafka", scram("writer"));
        destination.with("create_topics", true)
    };
    let rule = Document::rule("all", &input).with("source", "firehose");
    let databus = Databus::running([
        Document::source(&input)
            .with("name", "firehose")
            .with("kafka", scram("reader")),
        destination("plain"),
        destination("exact").with("exactly_once", true),
        rule.when("$.n")
            .to("plain", &plain.name)
            .to("exact", &exact.name),
    ]);

    input.send_numbered(0..1000);
    input.send(["not JSON"]);
    plain.expect_once(0..1000);
    exact.expect_once(0..1000);
    topic("databus.dead.firehose").expect(&["not JSON"]);
    let letters = databus.cli(&["dead-letters", "list", "firehose"]);
    assert!(letters.contains("JSON"), "{letters}");

    databus.pause("all");
    let lines = (1000..1100).map(|n| format!("{{\"n\":{n},\"from\":{n}}}\n"));
    databus.http(
        Method::POST,
        "/api/v1/ingest/firehose",
        String::from_iter(lines),
    );
    let time_left = || databus.lane("all").lag.and_then(|it| it.retention_seconds);
    eventually(time_left, Option::is_some);
    databus.resume("all");
    exact.expect_once(0..1100);

    databus.cli(&["replay", "growth/all", "--from", "1h"]);
    assert_eq!(plain.expect_at_least_once(0..1100), 1100);
    let source = &databus.json(&["status"])["sources"][0];
    assert_eq!(source["problem"], Value::Null);
}

#[test]
fn every_way_to_log_in_works_and_every_wrong_one_is_named() {
    let (broker, strangers) = (PrivateBroker::with_tls(), TempDir::new().unwrap());
    certify(strangers.path());
    let stranger = |name: &str| strangers.path().join(name).display().to_string();
    let admin = |mechanism| login(&broker, mechanism, "admin", "admin-secret");
    let client = |key| mutual(&broker, &broker.file("client.pem"), &broker.file(key));
    let text = |name| fs::read_to_string(broker.file(name)).unwrap();
    let locked = |password: &str| {
        let mut settings = client("client.locked");
        settings["tls"]["key_password"] = password.into();
        settings
    };
    let right = [
        ("plain", admin("plain")),
        ("scram", admin("SCRAM-SHA-256")),
        ("mutual", client("client.key")),
        ("locked", locked("key-secret")),
        (
            "inline",
            mutual(&broker, &text("client.pem"), &text("client.key")),
        ),
    ];
    let with = |field: &str, value: Value| {
        let mut settings = admin("plain");
        settings[field] = value;
        settings
    };
    let by_name = broker.listener("sasl").replace("127.0.0.1", "localhost");
    let anonymous =
        json!({"brokers": broker.listener("mutual"), "tls": {"ca": broker.file("ca.pem")}});
    let untrusted = "the broker's certificate is";
    let wrong = [
        (
            "password",
            login(&broker, "scram-sha-512", "admin", "hunter2"),
            "refused the user name or the password",
        ),
        (
            "other-ca",
            with("tls", json!({"ca": stranger("ca.pem")})),
            untrusted,
        ),
        ("system-ca", with("tls", json!(true)), untrusted),
        ("other-host", with("brokers", json!(by_name)), untrusted),
        ("no-tls", with("tls", json!(false)), "check `tls`"),
        (
            "no-file",
            with("tls", json!({"ca": stranger("absent")})),
            "tls.ca: ",
        ),
        ("no-client", anonymous, "wants a client certificate"),
        (
            "other-client",
            mutual(&broker, &stranger("client.pem"), &stranger("client.key")),
            "wants a client certificate",
        ),
        ("other-key", client("server.key"), "`tls.key` does not fit"),
        (
            "key-password",
            locked("hunter2"),
            "`tls.key_password` is wrong",
        ),
    ];

    let input = Kafka::a().fresh("events").create(1);
    let output = |name: &str| broker.kafka().topic(&format!("growth.{name}"));
    let settings = right.iter().map(|(name, settings)| (name, settings));
    let settings = settings.chain(wrong.iter().map(|(name, settings, _)| (name, settings)));
    let documents = settings.flat_map(|(name, it)| copying(name, &input, &output(name), it));
    broker
        .kafka()
        .create(&right.each_ref().map(|(name, _)| output(name)));
    let databus = Databus::running(documents.chain([Document::source(&input)]));
    input.send_numbered(0..100);

    for (name, _) in &right {
        output(name).expect_once(0..100);
    }
    for (name, _, cause) in &wrong {
        databus.await_held(name, cause);
    }
    let key = text("client.key");
    let key = key.lines().nth(1).unwrap();
    assert_hidden(&databus, &["hunter2", "admin-secret", "key-secret", key]);
}

#[track_caller]
fn assert_hidden(databus: &Databus, secrets: &[&str]) {
    let shown = [
        databus.json(&["get"]).to_string(),
        databus.json(&["status"]).to_string(),
        databus.json(&["audit"]).to_string(),
        databus
            .json(&["history", "destination", "inline"])
            .to_string(),
        databus
            .json(&["history", "destination", "locked"])
            .to_string(),
        databus.http(Method::GET, "/metrics", ""),
        databus.process.log(),
    ];
    let shown = shown.join("\n");
    for secret in secrets {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
}

#[test]
fn a_secret_file_that_is_missing_and_then_wrong_takes_effect_once_it_is_right() {
    let route = Route {
        input: Kafka::b().fresh("events").create(1),
        output: Kafka::b().fresh("growth.out").create(1),
    };
    let folder = TempDir::new().unwrap();
    let databus = route.run();

    for (sent, document) in [(0, route.source()), (100, route.destination())] {
        let file = folder.path().join(format!("password-{sent}"));
        let login =
            json!({"username": "admin", "password": format!("${{file:{}}}", file.display())});
        let document = document.brokers(&Kafka::b_sasl_brokers());
        databus.apply_with([document.with("kafka.sasl", login)], &[]);
        databus.await_held("all", &format!("cannot read {}", file.display()));
        route.input.send_numbered(sent..sent + 100);

        fs::write(&file, "hunter2\n").unwrap();
        databus.await_held("all", "refused the user name or the password");
        fs::write(&file, "admin-secret\r\n").unwrap();

        route.output.expect_once(0..sent + 100);
    }
}

#[test]
fn a_source_keeps_its_connection_while_its_file_or_the_database_is_gone() {
    let (route, folder) = (Route::new(1), TempDir::new().unwrap());
    let file = |name: &str| folder.path().join(name);
    let named = |document: Document, name: &str| {
        fs::write(file(name), "0").unwrap();
        let id = format!("${{file:{}}}", file(name).display());
        document.with("kafka.properties", json!({"client.id": id}))
    };
    let (proxy, database) = Proxy::for_database(&postgres_url());
    let databus = Databus::start("serve", &database);
    databus.apply([
        Document::team(),
        named(route.source(), "source"),
        route.destination(),
        named(route.destination().with("name", "clock"), "clock"),
        route.rule(),
    ]);
    let changes = |of: &str| {
        databus
            .process
            .log()
            .matches(&format!("secrets of {of}"))
            .count()
    };
    // Two changes of another file span a whole look at all of them.
    let await_a_look = || {
        for _ in 0..2 {
            let before = changes("destination");
            fs::write(file("clock"), (before + 1).to_string()).unwrap();
            eventually(|| changes("destination"), |&now| now > before);
        }
    };

    fs::remove_file(file("source")).unwrap();
    await_a_look();
    proxy.cut();
    fs::write(file("source"), "1").unwrap();
    await_a_look();
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);
    assert_eq!(changes("source"), 0);

    proxy.restore();
    eventually(|| changes("source"), |&count| count == 1);
    route.input.send_numbered(100..200);
    route.output.expect_once(0..200);
}

#[test]
fn every_codec_is_written_and_read() {
    let (broker, codecs) = (PrivateBroker::start(), ["gzip", "snappy", "lz4", "zstd"]);
    let input = Kafka::a().fresh("events").create(1);
    let topic = |name: &str| broker.kafka().topic(name);
    let stages = codecs.map(|codec| topic(&format!("growth.{codec}")));
    let ends = codecs.map(|codec| topic(&format!("growth.after-{codec}")));
    broker.kafka().create(&[&stages[..], &ends].concat());
    let mut documents = vec![
        Document::source(&input),
        Document::destination("end", &broker.kafka().brokers),
    ];
    for ((codec, stage), end) in codecs.iter().zip(&stages).zip(&ends) {
        let kafka = json!({"brokers": stage.kafka.brokers, "compression": codec});
        documents.extend(copying(codec, &input, stage, &kafka));
        let rule = Document::rule(&format!("after-{codec}"), stage);
        documents.push(Document::source(stage).with("name", codec));
        documents.push(rule.with("source", codec).to("end", &end.name));
    }
    let _databus = Databus::running(documents);

    input.send((0..100).map(|n| padded(n, 1, 1000)));

    for (number, (stage, end)) in (1..).zip(stages.iter().zip(&ends)) {
        end.expect_once(0..100);
        let segment = format!("data/{}-0/{:020}.log", stage.name, 0);
        let first_batch = fs::read(broker.file(&segment)).unwrap();
        // The low bits of a record batch's attributes number its codec.
        assert_eq!(first_batch[22] & 7, number, "{}", stage.name);
    }
}

#[test]
fn a_client_property_must_be_on_the_list_and_valid() {
    let route = Route::new(1);
    let databus = route.run();
    let setting = |properties| route.destination().with("kafka.properties", properties);
    for (properties, cause) in [
        (json!({"plugin.library.paths": "x"}), "is not allowed"),
        (json!({"linger.m": "1"}), "did you mean `linger.ms`"),
        (json!({"linger.ms": "soon"}), "Invalid value"),
    ] {
        let refusal = printed(&databus.try_apply([setting(properties)], &[]));
        assert!(refusal.contains(cause), "{refusal}");
    }

    databus.apply([setting(json!({"linger.ms": 20, "client.id": "mine"}))]);
    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);
}
