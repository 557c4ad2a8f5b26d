//! What a server logs, and what it keeps out.

use databus_testkit::{
    Databus, Document, Kafka, Record, Route, command, eventually, postgres_url, printed, run,
};
use serde_json::{Value, json};

fn lines(log: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    let whole = log.rsplit_once('\n').unwrap_or_default().0;
    whole.lines().map(parse).collect()
}

fn logging_json() -> Databus {
    let mut server = command(&["serve", "--database", &postgres_url()]);
    server.env("DATABUS_LOG_JSON", "1");
    Databus::launch(server)
}

#[test]
fn a_flood_of_one_message_is_cut_short_and_counted() {
    let (route, databus) = (Route::new(1), logging_json());
    let missing = Kafka::b().fresh("growth.missing");
    let rules = (0..300).map(|n| route.rule_to(&format!("r{n}"), &missing.name));

    databus.apply(route.documents().into_iter().chain(rules));

    let counts = || {
        let lines = lines(&databus.process.log());
        let shown = lines.iter().filter(|line| line["lane"].is_string()).count();
        let suppressed = lines.iter().filter_map(|line| line["lines"].as_u64());
        (shown, suppressed.sum::<u64>() as usize)
    };
    let (shown, suppressed) = eventually(counts, |(shown, suppressed)| shown + suppressed == 300);
    assert!(shown <= 100, "{shown}");
    assert_eq!(databus.metric("log_lines_suppressed"), suppressed);
}

#[test]
fn no_event_is_quoted_even_by_a_plugin_that_fails_on_it() {
    let (route, databus) = (Route::new(1), logging_json());
    databus.apply([Document::team(), route.source(), route.destination()]);
    databus.upload_probe("probe");
    databus.apply([
        route.rule().step("probe", json!({"do": "panic"})),
        route.rule_to("named", "growth.{$.card}"),
    ]);

    let event = Record::new(r#"{"card":"4111 1111"}"#).keyed("4111 1111");
    route.input.send(vec![event; 30]);
    route.input.send(["4111 1111 is not JSON"]);

    databus.await_held("all", "the probe was told to panic");
    let log = eventually(|| databus.process.log(), |log| log.contains("held: "));
    assert!(
        !log.contains("4111 1111") && !log.contains("told to panic"),
        "{log}"
    );
    assert!(lines(&log).iter().all(|line| line["message"].is_string()));
}

#[test]
fn the_last_words_of_a_server_that_cannot_start_are_json_too() {
    let mut server = command(&["serve", "--log-json", "--listen", "127.0.0.1:0"]);

    let outcome = run(server.args(["--database", "nonsense"]), b"");

    assert_eq!(outcome.status.code(), Some(1));
    assert_eq!(lines(&printed(&outcome))[0]["level"], "ERROR");
}
