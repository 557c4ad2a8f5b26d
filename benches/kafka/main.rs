//! CPU per event on real Kafka: `databus serve` against a bare loop on rdkafka's safe API.
//!
//! Each run starts its process on a topic whose events are in an open transaction, waits until it
//! is ready, and then commits. So start-up is not counted, and both see the same backlog.

mod bare_loop;

use std::{env, fs, path::Path, process::Command};

use clap::Parser;
use databus_testkit::{
    Databus, Document, Kafka, Process, Record, Sender, Topic, command, succeed, unique, wait_until,
    workload,
};
use serde::Deserialize;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEED: u64 = 1;
const PARTITIONS: usize = 4;
const OUTPUT_TOPICS: usize = 8;
/// The events repeat after this many.
const DISTINCT_EVENTS: usize = 50_000;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1_000_000)]
    events: usize,
    #[arg(long, default_value_t = 1000)]
    rules: usize,
    /// How many times each side runs
    #[arg(long, default_value_t = 5)]
    runs: usize,
    #[arg(long, hide = true)]
    bare_loop: Option<Box<Path>>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Workload {
    events: Vec<String>,
    rules: Vec<workload::Rule>,
    /// For each of the events, the output topic of each of its deliveries.
    fan_out: Vec<Vec<usize>>,
    count: usize,
}

/// The topics of one run.
struct Topics {
    input: Topic,
    outputs: Vec<Topic>,
}

fn main() {
    let options = Options::parse();
    if let Some(job) = options.bare_loop {
        bare_loop::run(&serde_json::from_slice(&fs::read(job).unwrap()).unwrap());
    }
    let workload = Workload::new(&options);
    let (events, deliveries) = (workload.count, workload.deliveries());
    println!(
        "{events} events, {} rules, {deliveries} deliveries",
        options.rules
    );
    println!("CPU ns/event  bare loop  databus  ratio");
    let row = |name: &str, bare: f64, router: f64| {
        println!(
            "{name:<12} {bare:>10.0} {router:>8.0} {:>6.2}",
            router / bare
        );
    };

    let (mut bare, mut router) = (Vec::new(), Vec::new());
    for run in 0..options.runs {
        bare.push(workload.measure(start_bare_loop));
        router.push(workload.measure(start_router));
        row(&format!("run {}", run + 1), bare[run], router[run]);
    }
    row("median", median(bare), median(router));
}

impl Workload {
    fn new(options: &Options) -> Self {
        let events: Vec<_> = workload::events(SEED).take(DISTINCT_EVENTS).collect();
        let rules = workload::rules(SEED, options.rules);
        let fan_out = fan_out(&events, &rules);
        Self {
            events,
            rules,
            fan_out,
            count: options.events,
        }
    }

    fn deliveries(&self) -> usize {
        self.fan_out
            .iter()
            .cycle()
            .take(self.count)
            .map(Vec::len)
            .sum()
    }

    /// The CPU time per event of the process that `start` returns, in nanoseconds.
    fn measure<P: AsRef<Process>>(&self, start: fn(&Self, &Topics) -> P) -> f64 {
        let output = |_| Kafka::b().fresh("growth.bench").create(1);
        let topics = Topics {
            input: Kafka::a().fresh("bench").create(PARTITIONS as i32),
            outputs: (0..OUTPUT_TOPICS).map(output).collect(),
        };
        let events = self.events.iter().cycle().take(self.count).enumerate();
        let sender = Sender::transactional(&topics.input);
        sender.begin(events.map(|(n, event)| Record {
            partition: (n % PARTITIONS) as i32,
            ..Record::new(event.as_str()).keyed(n.to_string())
        }));
        let started = start(self, &topics);
        let process = started.as_ref();

        let before = process.cpu_time();
        sender.commit();
        let written = Kafka::b().counter(&topics.outputs);
        wait_until(|| written() >= self.deliveries());
        let spent = process.cpu_time() - before;

        drop(started);
        assert_eq!(written(), self.deliveries());
        topics
            .outputs
            .iter()
            .chain([&topics.input])
            .for_each(Topic::delete);
        spent.as_nanos() as f64 / self.count as f64
    }
}

fn start_router(workload: &Workload, topics: &Topics) -> Databus {
    let destination = Document::destination("analytics", &Kafka::b().brokers);
    let rules = documents(&workload.rules, topics);
    Databus::running(
        [Document::source(&topics.input), destination]
            .into_iter()
            .chain(rules),
    )
}

fn start_bare_loop(workload: &Workload, topics: &Topics) -> Process {
    let job = bare_loop::Job {
        source: topics.input.kafka.brokers.clone(),
        destination: Kafka::b().brokers,
        group: unique("bare"),
        input: topics.input.name.clone(),
        outputs: topics
            .outputs
            .iter()
            .map(|topic| topic.name.clone())
            .collect(),
        fan_out: workload.fan_out.clone(),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, serde_json::to_vec(&job).unwrap()).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    let mut process = Process::spawn(command.arg("--bare-loop").arg(file.path()));
    process.await_log(bare_loop::READY);
    process
}

fn documents(rules: &[workload::Rule], topics: &Topics) -> Vec<Document> {
    let document = |(rule, output): (&workload::Rule, &Topic)| {
        let document = Document::rule(&rule.name, &topics.input).when(&rule.when);
        document.to("analytics", &output.name)
    };
    rules
        .iter()
        .zip(topics.outputs.iter().cycle())
        .map(document)
        .collect()
}

/// Asks `databus route`, so that the bare loop can write the same without looking at an event.
fn fan_out(events: &[String], rules: &[workload::Rule]) -> Vec<Vec<usize>> {
    #[derive(Deserialize)]
    struct Delivery {
        line: usize,
        topic: String,
    }
    let topics = Topics {
        input: Kafka::a().topic("bench"),
        outputs: (0..OUTPUT_TOPICS)
            .map(|n| Kafka::b().topic(&n.to_string()))
            .collect(),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        serde_json::to_vec(&documents(rules, &topics)).unwrap(),
    )
    .unwrap();
    let printed = succeed(
        command(&["route", "-f"]).arg(file.path()),
        events.join("\n").as_bytes(),
    );

    let mut fan_out = vec![Vec::new(); events.len()];
    for delivery in serde_json::Deserializer::from_slice(&printed).into_iter() {
        let Delivery { line, topic } = delivery.unwrap();
        fan_out[line - 1].push(topic.parse().unwrap());
    }
    fan_out
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
