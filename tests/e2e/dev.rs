//! `databus dev`, which needs no services but may be pointed at one.

use std::{fs, path::Path, process::Command};

use databus_testkit::{
    Client, Databus, Kafka, KafkaProxy, Process, Signal, command, numbered, padded, printed, run,
    succeed,
};
use tempfile::TempDir;

const ODD: &str = "
kind: Rule
team: growth
name: odd
source: firehose
when: $.odd == true
to: [{destination: analytics, topic: growth.odd}]
";

/// It runs in `directory`, which holds its temporary files too.
fn dev(directory: &TempDir, arguments: &[&str]) -> Command {
    let mut dev = command(&["dev"]);
    dev.args(arguments).current_dir(directory);
    dev.env("TMPDIR", directory.path());
    dev
}

fn with_files(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

/// Runs until `events` events, or all of the input, are routed.
fn finish(directory: &TempDir, events: &str, arguments: &[&str], input: &str) -> String {
    let mut dev = dev(directory, &["--listen", "127.0.0.1:0", "--events", events]);
    String::from_utf8(succeed(dev.args(arguments), input.as_bytes())).unwrap()
}

/// The word that follows `label` on the first screen.
fn announced(process: &mut Process, label: &str) -> String {
    process.await_log("kcat");
    let screen = process.log();
    let (_, rest) = screen.split_once(label).unwrap();
    rest.split_whitespace().next().unwrap().to_owned()
}

fn is_empty(directory: impl AsRef<Path>) -> bool {
    fs::read_dir(directory).unwrap().next().is_none()
}

#[test]
fn the_sample_is_routed_through_a_plugin_and_ctrl_c_leaves_nothing_behind() {
    let directory = with_files(&[]);
    let mut dev = dev(&directory, &["--listen", "127.0.0.1:0"]);
    dev.env_remove("DATABUS_ADMIN_TOKEN");
    let mut process = Process::spawn(&mut dev);
    let client = Client {
        url: announced(&mut process, "DATABUS_URL="),
        token: announced(&mut process, "DATABUS_TOKEN="),
    };

    process.await_log(r#"{"event":"purchase""#);
    assert!(client.cli(&["status"]).contains("growth/big-purchases"));
    process.signal(Signal::INT);

    assert!(process.await_exit().success());
    let screen = process.log();
    let purchase = screen
        .lines()
        .find(|line| line.contains(r#""purchase""#))
        .unwrap();
    assert!(
        purchase.contains("user") && !purchase.contains("email"),
        "{screen}"
    );
    assert!(screen.trim_end().ends_with("0 dead-lettered"), "{screen}");
    assert!(is_empty(&directory));
}

#[test]
fn the_commands_that_it_suggests_work() {
    let directory = with_files(&[("events.jsonl", "{\"event\":\"login\"}\n")]);
    for arguments in [&[][..], &["--input", "events.jsonl"]] {
        let mut databus = Databus::launch(dev(&directory, arguments));
        databus.process.await_log(r#"{"event""#);
        let screen = databus.process.log();
        let suggested = screen
            .split("\n\n")
            .find(|block| block.contains("kcat"))
            .unwrap();

        let mut shell = Command::new("sh");
        shell.env("DATABUS_ADMIN_TOKEN", &databus.token);
        let printed = succeed(shell.args(["-ec", &format!("{suggested} -c 1")]), b"");

        assert!(
            String::from_utf8(printed)
                .unwrap()
                .contains(r#"{"event":"login""#)
        );
    }
}

#[test]
fn a_file_many_times_the_brokers_size_loses_nothing() {
    let events: String = (0..6000)
        .map(|n| padded(n, 1, 4000).text() + "\n")
        .collect();
    // The plugin makes the deliveries small enough that the broker keeps them all.
    let slim =
        format!("{ODD}steps: [{{plugin: builtin/reshape, config: {{remove: [$.padding]}}}}]");
    let rules = format!("{slim}\n").replace("growth.odd}", "growth.odd, key: k}");
    let directory = with_files(&[("events.jsonl", &events), ("rules.yaml", &rules)]);

    let arguments = ["--input", "events.jsonl", "-f", "rules.yaml"];
    let mut databus = Databus::launch(dev(&directory, &arguments));

    databus.process.await_log("All 6,000 events are routed");
    let broker = Kafka::at(&announced(&mut databus.process, "Broker"));
    broker.topic("growth.odd").expect_once((1..6000).step_by(2));
    assert_eq!(databus.status().gaps(), []);
}

#[test]
fn the_largest_events_all_arrive_and_a_larger_one_is_refused_by_its_line() {
    let directory = with_files(&[]);
    let line = |bytes: usize| format!("\"{}\"\n", "x".repeat(bytes - 2));
    let largest = line(2 << 20).repeat(6);

    let screen = finish(&directory, "100", &["--input", "-"], &largest);
    let mut dev = dev(&directory, &["--listen", "127.0.0.1:0", "--input", "-"]);
    let refusal = printed(&run(&mut dev, (line(10) + &line(3 << 20)).as_bytes()));

    assert!(screen.contains("6 events read, 6 delivered"), "{screen}");
    assert!(refusal.contains("standard input:2: "), "{refusal}");
}

#[test]
fn without_rules_every_line_is_delivered_however_the_file_was_saved() {
    let input = "\u{feff}{\"a\":1}\r\n\r\n[2]\r\n\"\u{9b}2J\"";

    let screen = finish(&with_files(&[]), "100", &["--input", "-"], input);

    assert!(
        screen.contains("3 events read, 3 delivered, 0 dead-lettered"),
        "{screen}"
    );
    assert!(
        screen.contains(" {\"a\":1}\n") && !screen.contains('\u{9b}'),
        "{screen:?}"
    );
}

#[test]
fn a_broken_line_is_shown_as_a_dead_letter() {
    let directory = with_files(&[("rules.yaml", ODD)]);
    let input = format!("{{\"odd\":\n{}\n", numbered(1, 1).text());

    let screen = finish(
        &directory,
        "100",
        &["--input", "-", "-f", "rules.yaml"],
        &input,
    );

    assert!(
        screen.contains("2 events read, 1 delivered, 1 dead-lettered"),
        "{screen}"
    );
    assert!(screen.contains("→ dead letter"), "{screen}");
}

#[test]
fn the_clusters_that_a_users_documents_name_are_left_alone() {
    let theirs = KafkaProxy::new(&Kafka::b());
    let output = Kafka::b().fresh("growth.real").create(1);
    let rules = format!(
        "{}---
{{kind: Source, name: firehose, kafka: {{brokers: '{address}'}}, topics: [raw], teams: [growth]}}
---
{{kind: Destination, name: analytics, kafka: {{brokers: '{address}'}}, exactly_once: true, teams: [growth]}}
",
        ODD.replace("growth.odd", &output.name),
        address = theirs.address,
    );
    let directory = with_files(&[("rules.yaml", &rules)]);

    let arguments = ["--input", "-", "-f", "rules.yaml"];
    let screen = finish(&directory, "1", &arguments, &numbered(1, 1).text());

    assert!(screen.contains("1 delivered"), "{screen}");
    assert_eq!(theirs.counts().requests, 0);
}

#[test]
fn on_a_users_cluster_it_only_reads() {
    let input = Kafka::a().fresh("events").create(2);
    let theirs = KafkaProxy::new(&input.kafka);
    input.send_numbered(0..100);
    let directory = with_files(&[("rules.yaml", ODD)]);
    let arguments = [
        "--brokers",
        &theirs.address,
        "--topic",
        &input.name,
        "-f",
        "rules.yaml",
    ];
    let mut databus = Databus::launch(dev(&directory, &arguments));
    let broker = Kafka::at(&announced(&mut databus.process, "Broker"));

    input.send_numbered(100..200);
    input.send(["not JSON"]);

    broker
        .topic("growth.odd")
        .expect_once((101..200).step_by(2));
    broker.topic("databus.dead.firehose").expect(&["not JSON"]);
    databus.terminate();
    assert_eq!(theirs.counts().changing_requests, 0);
}

#[test]
fn a_mistake_is_named_before_anything_runs() {
    let directory = with_files(&[("typo.yaml", &ODD.replace("==", "="))]);
    let (kafka, down) = (Kafka::a(), KafkaProxy::new(&Kafka::a()));
    down.cut();
    let mistakes: [(&[&str], &str); 4] = [
        (&["--input", "absent.jsonl"], "absent.jsonl"),
        (&["-f", "typo.yaml"], "typo.yaml:6"),
        (
            &["--brokers", &kafka.brokers, "--topic", "absent"],
            "topic absent",
        ),
        (
            &["--brokers", &down.address, "--topic", "events"],
            &down.address,
        ),
    ];

    for (arguments, named) in mistakes {
        let outcome = run(
            dev(&directory, arguments).args(["--listen", "127.0.0.1:0"]),
            b"",
        );
        let message = printed(&outcome);
        assert!(
            !outcome.status.success() && message.contains(named),
            "{message}"
        );
        assert_eq!(outcome.stdout, b"");
    }
}

#[test]
fn a_rule_that_writes_files_leaves_them_in_a_folder_that_is_announced() {
    let rule = ODD.replace("topic: growth.odd", "path: growth/odd, roll: {age: 1h}");
    let directory = with_files(&[("rule.yaml", &rule)]);
    let events = "{\"odd\":true}\n{\"odd\":false}\n";

    let screen = finish(
        &directory,
        "2",
        &["-f", "rule.yaml", "--input", "-"],
        events,
    );

    let folder = screen
        .split_once("Files   ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let mut files = fs::read_dir(format!("{folder}/analytics/growth/odd")).unwrap();
    let filed = fs::read_to_string(files.next().unwrap().unwrap().path()).unwrap();
    assert_eq!(filed, "{\"odd\":true}\n");
}
