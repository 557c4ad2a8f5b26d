//! A topic, routed through a tripwire to a table, an index or a webhook of one test's own.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use databus_testkit::{
    Databus, Document, Kafka, Method, Record, Server,
    ServerKind::{self, Chdb, Clickhouse, Opensearch, Postgres, Starrocks, Webhook},
    Topic, Trip, Tripwire, eventually, unique,
};
use serde_json::{Value, json};

const PARTITIONS: u64 = 2;
/// As its `level`, this makes the server refuse a row that Databus finds nothing wrong with.
pub const UNSPEAKABLE: &str = "unspeakable";

pub struct Rig {
    pub server: Arc<Server>,
    pub wire: Tripwire,
    pub input: Topic,
    /// Or the index, or the webhook's path.
    pub table: String,
    is_batched: bool,
}

pub fn event(n: u64) -> Value {
    json!({"n": n, "id": n, "text": "in transit", "at": 1_700_000_000, "level": "1", "more": [n]})
}

impl Rig {
    pub fn new(kind: ServerKind) -> Self {
        let server = Server::shared(kind);
        Self {
            wire: Tripwire::new(&server.address, kind == Opensearch),
            input: Kafka::a().fresh("events").create(PARTITIONS as i32),
            table: unique("rows").replace('-', "_"),
            is_batched: false,
            server,
        }
    }

    pub fn batched_webhook() -> Self {
        let is_batched = true;
        let rig = Self::new(Webhook);
        Self { is_batched, ..rig }
    }

    pub fn kind(&self) -> ServerKind {
        self.server.kind
    }

    /// As `status` words it.
    pub fn guarantee(&self) -> &'static str {
        match self.kind() {
            Postgres | Chdb | Starrocks => "exactly_once",
            Opensearch => "no_duplicates",
            Clickhouse | Webhook => "at_least_once",
        }
    }

    /// The destination `warehouse`.
    pub fn destination(&self) -> Document {
        self.destination_with_password("secret")
    }

    /// For a webhook, any other than `secret` stands for a wrong key.
    pub fn destination_with_password(&self, password: &str) -> Document {
        let (address, table) = (&self.wire.address, &self.table);
        let login = |url| json!({"url": url, "username": "default", "password": password});
        let (field, mut endpoint) = match self.kind() {
            Postgres => {
                let url = format!("postgres://default:{password}@{address}/postgres");
                ("postgres", json!({"url": url}))
            }
            Clickhouse | Chdb => ("clickhouse", login(format!("http://{address}"))),
            Starrocks => ("starrocks", login(format!("http://{address}/analytics"))),
            Opensearch => ("opensearch", login(format!("http://{address}/"))),
            Webhook => {
                let key = if password == "secret" {
                    "c2VjcmV0"
                } else {
                    password
                };
                let url = format!("http://{address}/{table}");
                (
                    "webhook",
                    json!({"url": url, "secret": format!("whsec_{key}")}),
                )
            }
        };
        if self.is_batched {
            endpoint["batch"] = json!({"count": 200, "age": "100ms"});
        }
        let grant = match self.kind() {
            Webhook => json!("growth"),
            _ => json!({"name": "growth", "allow": [format!("{table}*")]}),
        };
        Document(json!({"kind": "Destination", "name": "warehouse", field: endpoint}))
            .with("teams", [grant])
    }

    /// The rule `growth/all`.
    pub fn rule(&self) -> Document {
        let mut target = json!({"destination": "warehouse", "columns": [
            {"name": "n", "from": "$.n", "type": "int64", "required": true},
            {"name": "id", "from": "$.id", "type": "int64"},
            {"name": "text", "from": "$.text", "type": "string"},
            {"name": "at", "from": "$.at", "type": "timestamp"},
            {"name": "level", "from": "$.level", "type": "string"},
            {"name": "rest", "from": "rest", "type": "json"},
        ]});
        match self.kind() {
            Webhook => {}
            Opensearch => target["index"] = json!(self.table),
            _ => target["table"] = json!(self.table),
        }
        Document::rule("all", &self.input).with("to", [target])
    }

    pub fn documents(&self) -> [Document; 3] {
        [
            Document::source(&self.input),
            self.destination(),
            self.rule(),
        ]
    }

    /// Creates the table, and runs the rule.
    #[track_caller]
    pub fn run(&self) -> Databus {
        self.create();
        Databus::running(self.documents())
    }

    pub fn create(&self) {
        let table = &self.table;
        let definition = match self.kind() {
            Postgres => {
                "(n bigint NOT NULL, id bigint, text text, at timestamptz, rest jsonb,
                  level text CHECK (level = '1'))"
            }
            Clickhouse => {
                "(n Int64, id Int64, text String, at DateTime, rest String, level String,
                  polite Int8 MATERIALIZED toInt8(level))
                 ENGINE = MergeTree ORDER BY n"
            }
            Chdb => {
                "(n Int64, id Int64, text String, at DateTime64(6, 'Asia/Tokyo'), rest String,
                  level LowCardinality(String), CONSTRAINT polite CHECK level = '1')
                 ENGINE = MergeTree PARTITION BY n % 3 ORDER BY n
                 SETTINGS non_replicated_deduplication_window = 1000"
            }
            Starrocks => {
                "(`n` BIGINT NOT NULL, `id` BIGINT, `text` VARCHAR(100), `at` DATETIME, `rest` JSON,
                  `level` VARCHAR(4))"
            }
            Opensearch => {
                let fields = json!({
                    "level": {"type": "integer"},
                    "at": {"type": "date_nanos"},
                    "rest": {"enabled": false},
                });
                let index = json!({"mappings": {"properties": fields}});
                return drop(self.server.http(Method::PUT, table, index));
            }
            Webhook => return,
        };
        self.server
            .sql(&format!("CREATE TABLE {table} {definition}"));
    }

    pub fn send(&self, numbers: Range<u64>) {
        self.send_events(numbers.map(event));
    }

    /// By their numbers, to the partitions in turn.
    pub fn send_events(&self, events: impl IntoIterator<Item = Value>) {
        self.input.send(events.into_iter().map(|event| Record {
            partition: (event["n"].as_u64().unwrap() % PARTITIONS) as i32,
            ..event.into()
        }));
    }

    /// For the next write of an [`event`].
    pub fn arm(&self, trip: Trip) {
        match self.kind() {
            Postgres if trip != Trip::HoldRequest => self.wire.arm("COMMIT\0", trip),
            _ => self.wire.arm("in transit", trip),
        }
    }

    /// As the server's own interface gives them, with `at` in ISO 8601.
    pub fn rows(&self) -> Vec<Value> {
        let (server, table) = (&self.server, &self.table);
        let lines = match self.kind() {
            Postgres => server.sql(&format!("SELECT to_json(whole) FROM {table} whole")),
            Clickhouse | Chdb => server.sql(&format!(
                "SELECT n, id, text, rest, concat(toString(whole.at, 'UTC'), 'Z') AS time
                 FROM {table} AS whole FORMAT JSONEachRow"
            )),
            Starrocks | Webhook => server.http(Method::GET, &format!("rows/{table}"), ""),
            Opensearch => {
                let hits = self.hits().into_iter();
                return hits.map(|mut hit| hit["_source"].take()).collect();
            }
        };
        let mut rows: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
        if matches!(self.kind(), Clickhouse | Chdb) {
            for row in &mut rows {
                row["at"] = row["time"].take();
                for quoted in ["n", "id", "rest"] {
                    let parsed = row[quoted].as_str().map(|text| text.parse().unwrap());
                    row[quoted] = parsed.unwrap_or(row[quoted].take());
                }
            }
        }
        rows
    }

    /// The documents of every index whose name starts with the rig's.
    pub fn hits(&self) -> Vec<Value> {
        let (server, table) = (&self.server, &self.table);
        server.http(Method::POST, &format!("{table}*/_refresh"), "");
        let found = server.http(Method::GET, &format!("{table}*/_search?size=10000"), "");
        let hits = found.parse::<Value>().unwrap()["hits"]["hits"].take();
        serde_json::from_value(hits).unwrap()
    }

    /// Waits for exactly these numbers, and for the rule to settle. Only an endpoint that gets
    /// events at least once may have repeats, and a webhook's must have the id of the first.
    #[track_caller]
    pub fn expect(&self, databus: &Databus, numbers: impl IntoIterator<Item = u64>) -> Vec<Value> {
        let by_number = |rows: Vec<Value>| {
            let mut copies = BTreeMap::<u64, Vec<Value>>::new();
            for row in rows {
                copies
                    .entry(row["n"].as_u64().unwrap())
                    .or_default()
                    .push(row);
            }
            copies
        };
        let numbers = Vec::from_iter(numbers);
        let missing = || {
            let copies = by_number(self.rows());
            (numbers.iter().filter(|n| !copies.contains_key(n))).count()
        };
        eventually(missing, |&missing| missing == 0);
        databus.await_caught_up();
        let copies = by_number(self.rows());
        assert!(copies.keys().eq(&numbers), "it has rows that it should not");
        for rows in copies.values().filter(|rows| rows.len() > 1) {
            assert_eq!(self.guarantee(), "at_least_once", "repeated: {rows:?}");
            assert!(rows.iter().all(|row| *row == rows[0]), "{rows:?}");
        }
        copies.into_values().map(|mut it| it.remove(0)).collect()
    }

    #[track_caller]
    pub fn expect_no_letters(&self) {
        let letters = self.input.dead_letters();
        assert!(letters.partitions() == 0 || letters.contents().is_empty());
    }
}
