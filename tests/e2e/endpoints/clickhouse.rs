//! ClickHouse's own types, as the oldest server and the newest read them.

use databus_testkit::{
    Databus,
    ServerKind::{self, Chdb, Clickhouse},
    eventually,
};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::dead_letters::assert_cause;

/// A column's type, the rule's, a value as JSON, and SQL that is true of it as `c`.
type Sample = [&'static str; 4];

const UUID: &str = "\"00112233-4455-6677-8899-AABBCCDDEEFF\"";
const TIME: &str = "\"2027-01-31T12:34:56.789012Z\"";
const PLANS: &str = r"Enum8('free' = 1, 'it\'s, (paid)' = 2)";
#[rustfmt::skip]
const EVERYWHERE: &[Sample] = &[
    [PLANS, "string", "\"it's, (paid)\"", "toInt8(c) = 2"],
    ["FixedString(3)", "string", "\"ab\"", "hex(c) = '616200'"],
    ["Enum16('a\\tb' = -300)", "string", r#""a\tb""#, "toInt16(c) = -300"],
    ["UUID", "string", UUID, "toString(c) = '00112233-4455-6677-8899-aabbccddeeff'"],
    ["String", "binary", "\"AAlcCv8=\"", "hex(c) = '00095C0AFF'"],
    ["UInt8", "bool", "true", "c = 1"],
    ["Int8", "int64", "-128", "c = -128"],
    ["Nullable(UInt16)", "int32", "65535", "c = 65535"],
    ["Nullable(String)", "string", "null", "isNull(c)"],
    ["UInt64", "decimal 20 0", "18446744073709551615", "c = 18446744073709551615"],
    ["Float32", "float", "0.1", "toString(c) = '0.1'"],
    ["Float64", "double", "2.236", "reinterpretAsUInt64(reinterpretAsString(c)) = 4612217443183417623"],
    ["Float64", "float", "0.1", "toString(c) = '0.1'"],
    ["Float64", "int32", "-7", "c = -7"],
    ["Float64", "decimal 5 2", "1.25", "c = 1.25"],
    ["Decimal(9, 2)", "double", "-19.9", "toFloat64(c * 10) = -199"],
    ["Decimal(18, 4)", "int64", "12", "toInt64(c) = 12"],
    ["Decimal(38, 1)", "decimal 3 1", "-0.5", "toString(c) = '-0.5'"],
    ["DateTime", "timestamp", TIME, "toString(c, 'UTC') = '2027-01-31 12:34:56'"],
    ["Date", "date", "\"2100-02-28\"", "toString(c) = '2100-02-28'"],
];
#[rustfmt::skip]
const RECENT: &[Sample] = &[
    ["Bool", "bool", "true", "c"],
    ["Int256", "int64", "-2", "c = -2"],
    ["UInt128", "int64", "9223372036854775807", "c = 9223372036854775807"],
    ["Decimal(76, 50)", "decimal 38 20", "-1.00000000000000000001", "toString(c) = '-1.00000000000000000001'"],
    ["DateTime64(9)", "timestamp", TIME, "toString(c, 'UTC') = '2027-01-31 12:34:56.789012000'"],
    ["DateTime64(3, 'Asia/Tokyo')", "timestamp", "\"1969-12-31T23:59:59.9995Z\"", "toUnixTimestamp64Milli(c) = -1"],
    ["Date32", "date", "\"1900-01-02\"", "toString(c) = '1900-01-02'"],
    ["LowCardinality(Nullable(String))", "string", "\"low\"", "c = 'low'"],
    ["IPv4", "string", "\"192.0.2.1\"", "toString(c) = '192.0.2.1'"],
    ["IPv6", "string", "\"2001:db8::1\"", "toString(c) = '2001:db8::1'"],
    ["IPv6", "string", "\"192.0.2.1\"", "toString(c) = '::ffff:192.0.2.1'"],
    ["JSON", "json", r#"{"a": {"b": 7}}"#, "toString(c.a.b) = '7'"],
];

#[test]
fn the_oldest_server_gets_each_value_exactly() {
    each_value_arrives_exactly(Clickhouse, EVERYWHERE);
}

#[test]
fn the_newest_server_gets_each_value_exactly() {
    each_value_arrives_exactly(Chdb, &[EVERYWHERE, RECENT].concat());
}

fn each_value_arrives_exactly(kind: ServerKind, samples: &[Sample]) {
    let rig = Rig::new(kind);
    let (table, numbered) = (&rig.table, || samples.iter().enumerate());
    let declared = numbered().map(|(n, [declared, ..])| format!("c{n} {declared}"));
    let declared = Vec::from_iter(declared).join(", ");
    (rig.server).sql(&format!(
        "CREATE TABLE {table} ({declared}) ENGINE = Memory"
    ));
    let columns = Vec::from_iter(numbered().map(|(n, [_, kind, ..])| column(n, kind)));
    let [source, destination, rule] = rig.documents();
    let _databus = Databus::running([source, destination, rule.with("to.0.columns", columns)]);
    let event = Vec::from_iter(samples.iter().map(|[_, _, value, _]| *value)).join(",");
    let event = format!("[{event}]");

    rig.input.send([
        &*event.replace("it's, (paid)", "2"),
        &*event.replace("\"ab\"", "\"abcd\""),
        &*event,
    ]);

    let count = || rig.server.sql(&format!("SELECT count() FROM {table}"));
    eventually(count, |count| count.trim() == "1");
    for (n, sample @ [.., truth]) in numbered() {
        let query = format!("SELECT toUInt8({truth}) FROM (SELECT c{n} AS c FROM {table})");
        assert_eq!(rig.server.sql(&query).trim(), "1", "{sample:?}");
    }
    let mut letters = rig.input.dead_letters().read(2);
    letters.sort_by_key(|letter| letter.text().len());
    assert_cause(&letters[0], "a name that it does not list");
    assert_cause(&letters[1], "a value this long");
}

fn column(n: usize, kind: &str) -> Value {
    let mut words = kind.split(' ');
    let mut column =
        json!({"name": format!("c{n}"), "from": format!("$[{n}]"), "type": words.next()});
    for (field, digits) in ["precision", "scale"].into_iter().zip(words) {
        column[field] = digits.parse().unwrap();
    }
    column
}
