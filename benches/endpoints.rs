//! The sink for endpoints, fed JSON events from memory, against each database's own client, which
//! loads the same rows from a file that is already in its text format.

#[path = "../cli/allocator.rs"]
mod allocator;
#[allow(dead_code)]
mod routes;

use std::{
    fs::File,
    path::Path,
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use databus_lanes::{Checkpoint, Ledger, Route};
use databus_model::{Endpoint, Event, LaneId, PartitionId, Protocol};
use databus_pipeline::{Lane, Output, Routes, Worker};
use databus_plugin_host::{Host, Options};
use databus_sink::{Closed, Origin, Rejection, Shipment, Sink, Upstream};
use databus_sink_endpoints::EndpointSink;
use databus_store::Store;
use databus_testkit::{PATIENCE, Server, ServerKind, median, workload};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const LANE: LaneId = LaneId(1);
/// About what one fetch brings.
const BATCH: usize = 2000;
/// Name, source, type, and the type in PostgreSQL and in ClickHouse.
const COLUMNS: [[&str; 5]; 9] = [
    ["id", "$.id", "string", "text", "String"],
    ["ts", "$.ts", "timestamp", "timestamptz", "DateTime"],
    ["app", "$.app", "string", "text", "String"],
    ["event", "$.event", "string", "text", "String"],
    ["user_id", "$.user.id", "int64", "bigint", "Int64"],
    ["country", "$.geo.country", "string", "text", "String"],
    ["level", "$.props.level", "int32", "integer", "Int32"],
    [
        "amount",
        "$.props.amount",
        "double",
        "float8",
        "Nullable(Float64)",
    ],
    ["rest", "rest", "json", "jsonb", "String"],
];

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 1_000_000)]
    events: usize,
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// `postgres` or `clickhouse` [default: both]
    only: Option<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Database {
    server: Arc<Server>,
    is_postgres: bool,
}

/// Every row is good, and no partition changes hands.
struct Memory;

fn main() {
    let args = Args::parse();
    let whole = Vec::from_iter(workload::events(1).take(args.events));
    let trimmed = Vec::from_iter(whole.iter().map(|event| trim(event)));
    let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
    let (host, file) = (
        Host::new(Options::default()).unwrap(),
        folder.path().join("rows"),
    );
    println!("| Database | Columns | Its client | One partition | Two partitions |");
    for kind in [ServerKind::Postgres, ServerKind::Clickhouse] {
        let is_it = |only: &String| only.eq_ignore_ascii_case(&format!("{kind:?}"));
        if !args.only.as_ref().is_none_or(is_it) {
            continue;
        }
        let database = Database {
            server: Server::shared(kind),
            is_postgres: kind == ServerKind::Postgres,
        };
        for (name, columns, values) in [
            ("8, and the rest as JSON", &COLUMNS[..], &whole),
            (
                "8, which are all that an event has",
                &COLUMNS[..8],
                &trimmed,
            ),
            ("8, and the rest left out", &COLUMNS[..8], &whole),
        ] {
            let column = |[name, from, kind, ..]: &[&str; 5]| json!({"name": name, "from": from, "type": kind});
            let written = Value::from_iter(columns.iter().map(column));
            let to = json!([{"destination": "out", "table": "events", "columns": written}]);
            let routes = routes::compile_to(&host, &["$.id"], &[], &to);
            let by_sink = |partitions| database.load(&runtime, &routes, values, partitions);
            database.create(columns);
            by_sink(1);
            database.dump(&file);
            let expected = database.digest(columns);

            let contenders: [&dyn Fn() -> Duration; 3] =
                [&|| database.load_file(&file), &|| by_sink(1), &|| {
                    by_sink(2)
                }];
            let mut rates = [const { Vec::new() }; 3];
            for _ in 0..args.runs {
                for (load, rates) in contenders.iter().zip(&mut rates) {
                    database.create(columns);
                    rates.push(args.events as f64 / load().as_secs_f64());
                    assert_eq!(database.digest(columns), expected);
                }
            }
            assert!(expected.starts_with(&args.events.to_string()), "{expected}");
            let [client, one, two] = rates.map(median);
            let [one, two] = [one, two].map(|rate| format!("{rate:.0} ({:.2}x)", rate / client));
            println!("| {kind:?} | {name} | {client:.0} | {one} | {two} |");
        }
    }
}

/// The event with only the fields that the typed columns take.
fn trim(event: &str) -> String {
    let (whole, mut trimmed): (Value, _) = (serde_json::from_str(event).unwrap(), json!({}));
    for [_, from, ..] in &COLUMNS[..8] {
        let path = || from.split('.').skip(1);
        let value = path().fold(&whole, |parent, name| &parent[name]);
        *path().fold(&mut trimmed, |parent, name| &mut parent[name]) = value.clone();
    }
    trimmed.to_string()
}

impl Database {
    fn create(&self, columns: &[[&str; 5]]) {
        let kind = if self.is_postgres { 3 } else { 4 };
        let columns = columns.iter().map(|it| format!("{} {}", it[0], it[kind]));
        let create = format!(
            "CREATE TABLE events ({})",
            Vec::from_iter(columns).join(", ")
        );
        self.server.sql("DROP TABLE IF EXISTS events");
        self.server.sql(&match self.is_postgres {
            true => format!("{create}; CHECKPOINT"),
            false => format!("{create} ENGINE = MergeTree ORDER BY (app, ts)"),
        });
    }

    /// The number of rows, and a hash of them in any order.
    fn digest(&self, columns: &[[&str; 5]]) -> String {
        // ClickHouse's client reads some doubles a bit off.
        let names = Vec::from_iter(columns.iter().map(|[name, ..]| *name)).join(", ");
        let names = names.replace("amount", "round(amount, 6)");
        let hash = match self.is_postgres {
            true => "hash_record_extended(events, 0)".to_owned(),
            false => format!("cityHash64(toString(tuple({names})))"),
        };
        (self.server).sql(&format!("SELECT count(*), sum({hash}) FROM events"))
    }

    fn dump(&self, file: &Path) {
        let mut client = self.client(match self.is_postgres {
            true => "COPY events TO STDOUT",
            false => "SELECT * FROM events FORMAT TabSeparated",
        });
        let file = File::create(file).unwrap();
        assert!(
            client
                .stdout(file.try_clone().unwrap())
                .status()
                .unwrap()
                .success()
        );
        file.sync_all().unwrap();
    }

    fn load_file(&self, file: &Path) -> Duration {
        let mut client = self.client(match self.is_postgres {
            true => "\\copy events FROM pstdin",
            false => "INSERT INTO events FORMAT TabSeparated",
        });
        let started = Instant::now();
        assert!(
            client
                .stdin(File::open(file).unwrap())
                .status()
                .unwrap()
                .success()
        );
        started.elapsed()
    }

    fn client(&self, statement: &str) -> Command {
        let (url, port) = (self.server.postgres_url(), &*self.server.second_port);
        let (program, options): (_, &[&str]) = match self.is_postgres {
            true => ("psql", &["--no-psqlrc", "--quiet", &url, "--command"]),
            false => (
                "clickhouse-client",
                &[
                    "--host",
                    "127.0.0.1",
                    "--port",
                    port,
                    "--password",
                    "secret",
                    "--query",
                ],
            ),
        };
        let mut client = Command::new(program);
        client.args(options).arg(statement);
        client
    }

    /// From the first shipment to the last acknowledgement. Matching is done before that.
    fn load(
        &self,
        runtime: &Runtime,
        routes: &Routes,
        values: &[String],
        parts: usize,
    ) -> Duration {
        let (protocol, url) = match self.is_postgres {
            true => (Protocol::Postgres, self.server.postgres_url()),
            false => (
                Protocol::Clickhouse,
                format!("http://default:secret@{}", self.server.address),
            ),
        };
        let endpoint = Endpoint {
            url,
            ..Endpoint::default()
        };
        let folder = TempDir::new().unwrap();
        let store = format!("sqlite://{}/databus.db", folder.path().display());
        let store = runtime.block_on(Store::open(&store)).unwrap();
        let sink = EndpointSink::new(protocol, &endpoint, store, runtime.handle());
        let partitions = Vec::from_iter((0..parts as i32).map(|number| PartitionId {
            number,
            ..PartitionId::default()
        }));
        let shares = partitions
            .iter()
            .zip(values.chunks(values.len().div_ceil(parts)));
        let events = Vec::from_iter(shares.map(|(id, values)| routes::events(id, values)));
        let mut worker = Worker::new();
        let mut route = |batch| worker.run(routes, batch, |_, _| true, Duration::MAX);
        let outputs = events
            .iter()
            .map(|it| Vec::from_iter(it.chunks(BATCH).map(&mut route)));
        let (outputs, own) = (Vec::from_iter(outputs), routes.lane(LANE).unwrap());

        let started = Instant::now();
        thread::scope(|scope| {
            for (events, outputs) in events.iter().zip(&outputs) {
                scope.spawn(|| feed(&sink, own, events, outputs));
            }
        });
        started.elapsed()
    }
}

/// As a router does for one partition, which it then lets go.
fn feed(sink: &dyn Sink, own: &Lane, events: &[Event], outputs: &[Output]) {
    let origin = &Origin {
        source_id: 1,
        partition: events[0].partition.clone(),
        epoch: 1,
    };
    let upstream: Arc<dyn Upstream> = Arc::new(Memory);
    let mut ledger = Ledger::resume(&Checkpoint::at(0));
    for (events, output) in events.chunks(BATCH).zip(outputs) {
        let offsets = Vec::from_iter(events.iter().map(|event| event.offset));
        let pass = ledger.begin_live(offsets[offsets.len() - 1] + 1);
        let ack = ledger.admit(&pass, LANE, offsets[0], Route(0)).unwrap();
        let deliveries = Vec::from_iter(output.deliveries(&output.parcels()[0], events));
        let mut left = &deliveries[..];
        while !left.is_empty() {
            let sent = sink.send(&Shipment {
                origin,
                upstream: &Arc::downgrade(&upstream),
                lane: LANE,
                own: Some(own),
                deliveries: left,
                events,
                offsets: &offsets,
                fixed_topics: &[],
                ack: &ack,
            });
            assert_eq!(sent.refused, []);
            (sent.closed.iter()).for_each(|closed| sink.recheck(closed, PATIENCE).unwrap());
            left = &left[sent.handled..];
        }
        ack.done();
        ledger.finish(pass);
    }
    sink.flush(&|gathered| gathered.origin == origin);
    while !ledger.is_idle() {
        thread::sleep(Duration::from_millis(1));
        ledger.settle(|_| Some(Route(0)));
    }
    assert_eq!(ledger.behind().count(), 0, "{:?}", sink.trouble(LANE));
}

impl Upstream for Memory {
    fn given(&self, _: &Origin, _: LaneId) -> Option<i64> {
        Some(0)
    }

    fn has_backlog(&self, _: &Origin, _: LaneId) -> bool {
        false
    }

    fn bury(&self, rejection: &Rejection) -> Result<(), Closed> {
        panic!("a row was refused: {}", rejection.reason)
    }

    fn is_buried(&self, _: &Rejection) -> bool {
        false
    }
}
