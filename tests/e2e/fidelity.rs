//! A record that no step changes arrives byte for byte, where Java's producer would put it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    process::Command,
};

use databus_testkit::{
    Kafka, Record, Route, Sender, Topic, kafka_tool, numbered, succeed, wait_until,
};

#[test]
fn null_empty_and_the_text_null_stay_distinct() {
    let route = Route::new(1);
    let _databus = route.run();
    let sent = [None, Some(Vec::new()), Some(b"null".to_vec())];

    route.input.send(sent.clone().map(|bytes| Record {
        key: bytes.clone(),
        value: bytes,
        ..Record::default()
    }));

    for (record, bytes) in route.output.read(3).iter().zip(&sent) {
        assert_eq!((&record.key, &record.value), (bytes, bytes));
    }
}

#[test]
fn key_value_headers_and_timestamp_survive_with_one_header_added() {
    let route = Route::new(1);
    let _databus = route.run_rules([route.rule().when("$.id")]);
    let header = |name: &str, value: Option<&[u8]>| (name.to_owned(), value.map(Vec::from));
    let sent = Record {
        key: Some(vec![0, 0xff, b'k']),
        headers: vec![
            header("a", Some(b"1")),
            header("a", Some(b"2")),
            header("b", None),
            header("c", Some(b"\xff")),
            header("", Some(b"")),
        ],
        timestamp: Some(jiff::Timestamp::now().as_millisecond() - 3_600_000),
        ..Record::new(" {\"z\" :1.50e0,\t\"id\":9007199254740993, \"s\":\"\\u00e9é\"}\n")
    };

    route.input.send([sent.clone()]);

    let mut arrived = route.output.read(1).remove(0);
    assert_eq!(arrived.headers.pop().unwrap().0, "databus-id");
    assert_eq!(arrived, sent);
}

/// Through kcat, because the Rust client panics on such a name.
#[test]
fn a_header_name_that_is_not_utf8_survives() {
    let route = Route::new(1);
    let _databus = route.run();
    let kcat = |topic: &Topic| {
        let mut command = Command::new("kcat");
        command.args(["-b", &topic.kafka.brokers, "-t", &topic.name]);
        command
    };

    let header = OsStr::from_bytes(b"n\xff\xfe=odd");
    succeed(kcat(&route.input).args(["-P", "-H"]).arg(header), b"{}\n");

    let headers = || succeed(kcat(&route.output).args(["-C", "-e", "-f", "%h"]), b"");
    wait_until(|| !headers().is_empty());
    assert!(headers().starts_with(b"n\xff\xfe=odd,databus-id="));
}

/// Through Java's consumer, because librdkafka's cuts a name at its first NUL.
#[test]
fn a_header_name_with_a_nul_survives() {
    let route = Route::new(1);
    let _databus = route.run();

    route.input.send([Record {
        headers: vec![("a\0b".to_owned(), Some(b"1".to_vec()))],
        ..Record::new("{}")
    }]);

    route.output.read(1);
    let arguments = [
        ["--bootstrap-server", &route.output.kafka.brokers],
        ["--topic", &route.output.name],
        ["--partition", "0"],
        ["--offset", "earliest"],
        ["--max-messages", "1"],
        ["--formatter-property", "print.headers=true"],
    ];
    let printed = kafka_tool("consumer.ConsoleConsumer", arguments.as_flattened(), b"");
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("a\0b:1,databus-id:"), "{printed:?}");
}

#[test]
fn keys_land_in_the_partitions_that_javas_producer_picks() {
    let route = Route::new(1);
    route.output.grow(7);
    let by_java = route.second_output();
    let _databus = route.run();
    let keys = || (0..300).map(|n| format!("{}{n}", "kéy".repeat(n % 5)));

    route
        .input
        .send(keys().map(|key| Record::new("{}").keyed(key)));
    let arguments = [
        ["--bootstrap-server", &by_java.kafka.brokers],
        ["--topic", &by_java.name],
        ["--reader-property", "parse.key=true"],
    ];
    let lines: String = keys().map(|key| key + "\t{}\n").collect();
    kafka_tool(
        "ConsoleProducer",
        arguments.as_flattened(),
        lines.as_bytes(),
    );

    let places = |topic: &Topic| {
        let records = topic.read(300).into_iter();
        BTreeMap::from_iter(records.map(|record| (record.key, record.partition)))
    };
    assert_eq!(places(&route.output), places(&by_java));
}

#[test]
fn null_keys_spread_over_the_partitions() {
    let route = Route::new(1);
    route.output.grow(3);
    let _databus = route.run();

    // A producer may stay on one partition for a batch, so this sends many batches.
    wait_until(|| {
        route.input.send(["{}"; 100]);
        let records = route.output.contents();
        BTreeSet::from_iter(records.iter().map(|record| record.partition)).len() == 3
    });
}

#[test]
fn only_committed_transactions_are_routed() {
    let route = Route::new(1);
    let _databus = route.run();
    let sender = Sender::transactional(&route.input);

    sender.begin(["A"]).commit();
    sender.begin(["B"]).abort();
    sender.begin(["C"]).commit();

    route.output.expect(&["A", "C"]);
}

#[test]
fn every_compression_codec_is_read() {
    let route = Route::new(1);
    let _databus = route.run_rules([route.rule().when("$.odd == true")]);

    for (round, codec) in (0..).zip(["none", "gzip", "snappy", "lz4", "zstd"]) {
        let events = (round * 200..(round + 1) * 200).map(|n| numbered(n, 1));
        let sender = Sender::new(&route.input, &[("compression.type", codec)]);
        sender.send(events).flush();
    }

    route.output.expect_once((1..1000).step_by(2));
}

#[test]
fn an_event_of_many_megabytes_passes_where_both_topics_allow_it() {
    let roomy = [("max.message.bytes", "30000000")];
    let route = Route {
        input: Kafka::a().fresh("events").create_with(1, &roomy),
        output: Kafka::b().fresh("growth.out").create_with(1, &roomy),
    };
    let _databus = route.run_rules([route.rule().when("$.last == 1")]);
    let large = format!(r#"{{"padding":"{}","last":1}}"#, "x".repeat(20 << 20));

    route.input.send([large.as_str()]);

    assert!(route.output.read(1)[0].text() == large);
}

#[test]
fn every_delivery_has_an_id_of_its_own() {
    let route = Route::new(2);
    let twin = route.rule_to("twin", &route.output.name);
    let _databus = route.run_rules([route.rule(), twin]);

    route.input.send_numbered(0..50);

    let records = route.output.read(100);
    let ids = records
        .iter()
        .map(|record| record.header("databus-id").unwrap());
    assert_eq!(BTreeSet::from_iter(ids).len(), 100);
}
