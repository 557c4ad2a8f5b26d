//! What the operator's manual and `deploy/` promise, with the real tools.

use std::{collections::BTreeSet, fs, process::Command};

use databus_testkit::{
    Client, Databus, Document, Inbox, Kafka, Method, Process, Route, command, eventually,
    free_address, postgres_url, succeed,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

fn tool(name: &str) -> Command {
    let mut tool = Command::new(format!("{DEPLOY}/tool"));
    tool.arg(name);
    tool
}

fn deployed(file: &str) -> String {
    fs::read_to_string(format!("{DEPLOY}/{file}")).unwrap()
}

struct Prometheus {
    client: Client,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// With the project's alerts.
    fn scraping(servers: &[&Databus], token: &str) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), free_address());
        let targets = Vec::from_iter(servers.iter().map(|it| it.url.replace("http://", "")));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [format!("{DEPLOY}/prometheus/alerts.yml")],
            "scrape_configs": [{
                "job_name": "databus",
                "authorization": {"credentials": token},
                "static_configs": [{"targets": targets}],
            }],
        });
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut prometheus = tool("prometheus");
        prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        prometheus.arg(format!("--web.listen-address={address}"));
        let mut process = Process::spawn(prometheus.current_dir(&folder));
        process.await_log("Server is ready");
        Self {
            client: Client {
                url: format!("http://{address}"),
                token: "unused".to_owned(),
            },
            _process: process,
            _folder: folder,
        }
    }

    /// Waits until the expression has a result.
    #[track_caller]
    fn expect(&self, expression: &str) {
        let ask = || {
            let request = self.client.request(Method::GET, "/api/v1/query");
            let answer = request.query(&[("query", expression)]).send().unwrap();
            let answer: Value = answer.json().unwrap();
            assert_eq!(answer["status"], "success", "{expression}: {answer}");
            (expression, answer["data"]["result"].get(0).is_some())
        };
        eventually(ask, |&(_, found)| found);
    }
}

#[test]
fn prometheus_scrapes_all_that_the_alerts_and_the_dashboard_use() {
    let (route, database, inbox) = (Route::new(1), postgres_url(), Inbox::open());
    let [api, router] = ["api", "router"].map(|role| {
        let mut server = command(&[role, "--database", &database]);
        server.env("DATABUS_METRICS_TOKEN", "only-metrics");
        Databus::launch(server)
    });
    let prometheus = Prometheus::scraping(&[&api, &router], "only-metrics");
    let team = Document::team().with("notify.url", &inbox.url);
    api.apply([team, route.source(), route.destination()]);
    api.upload_probe("probe");
    let odd = json!({"field": "$.odd", "equals": true});
    let rejecting = json!({"do": "reject", "when": odd});
    api.apply([
        route.rule().step("probe", rejecting),
        route.rule_to("held", &Kafka::b().fresh("growth.missing").name),
    ]);
    prometheus.expect("databus_rule_dead_lettered_total");
    route.input.send_numbered(0..100);

    prometheus.expect("sum(up) == 2");
    prometheus.expect(r#"databus_rule_delivered_total{rule="all"} == 50"#);
    prometheus.expect(r#"ALERTS{alertname="DatabusRulesHeld", destination="analytics"}"#);
    assert!(router.is_ready());
    let dashboard = deployed("grafana/dashboard.json");
    let texts = dashboard.clone() + &deployed("prometheus/alerts.yml");
    let words = texts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_metric = |word: &&str| word.starts_with("databus_") || word.starts_with("process_");
    let metrics = BTreeSet::from_iter(words.filter(is_metric));
    assert!(metrics.len() > 30, "{metrics:?}");
    metrics.iter().for_each(|name| prometheus.expect(name));

    let dashboard = dashboard.replace("$__rate_interval", "5m");
    let dashboard = dashboard.replace("$source", ".*").replace("$team", ".*");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    for query in panels.flat_map(|it| it["targets"].as_array()).flatten() {
        prometheus.expect(query["expr"].as_str().unwrap());
    }
    // This also fails for a metric without help, which is one that the catalog lacks.
    for server in [&api, &router] {
        let scrape = server.scrape().0;
        succeed(
            tool("promtool").args(["check", "metrics"]),
            scrape.as_bytes(),
        );
    }
}

#[test]
fn a_restored_backup_loses_nothing_and_repeats_nothing_that_is_exactly_once() {
    let (route, database) = (Route::new(2), postgres_url());
    let exact = route.second_output();
    let mut databus = Databus::start("serve", &database);
    databus.apply(route.documents().into_iter().take(3).chain([
        Document::destination("exact", &exact.kafka.brokers).with("exactly_once", true),
        route.rule().to("exact", &exact.name),
    ]));
    route.input.send_numbered(0..100);
    exact.expect_once(0..100);
    let backup = succeed(Command::new("pg_dump").args(["--no-owner", &database]), b"");
    route.input.send_numbered(100..200);
    exact.expect_once(0..200);
    databus.terminate();

    let restored = postgres_url();
    succeed(
        Command::new("psql").args(["-v", "ON_ERROR_STOP=1", &restored]),
        &backup,
    );
    route.input.send_numbered(200..300);
    let _databus = Databus::start("serve", &restored);

    exact.expect_once(0..300);
    assert!(route.output.expect_at_least_once(0..300) >= 100);
}

#[test]
fn the_example_for_compose_routes_a_purchase() {
    let mut route = command(&["route", "-f", &format!("{DEPLOY}/example.yaml")]);

    let line = succeed(&mut route, br#"{"event":"purchase"}"#);

    let delivery: Value = serde_json::from_slice(&line).unwrap();
    assert_eq!(delivery["topic"], "growth.purchases");
}
