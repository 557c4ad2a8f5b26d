//! CPU per event on real Kafka: `databus serve` against a bare loop on rdkafka's safe API.
//!
//! Each run starts its process on a topic whose events are in two open transactions. It commits
//! the first as a warm-up, and then times the second. So each process meets the same backlog.

#[path = "../../cli/allocator.rs"]
mod allocator;
mod bare_loop;

use std::{env, fs, ops::Range, path::Path, process::Command};

use clap::Parser;
use databus_testkit::{
    Databus, Document, Kafka, Process, Record, Sender, Topic, command, succeed, unique, wait_until,
    workload,
};
use serde::Deserialize;

const SEED: u64 = 1;
const PARTITIONS: usize = 4;
const OUTPUT_TOPICS: usize = 8;
const WARM_UP_EVENTS: usize = 500_000;
/// The events repeat after this many.
const DISTINCT_EVENTS: usize = 50_000;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 2_000_000)]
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
    allocator::tune();
    let options = Options::parse();
    if let Some(job) = options.bare_loop {
        bare_loop::run(&serde_json::from_slice(&fs::read(job).unwrap()).unwrap());
    }
    let workload = Workload::new(&options);
    let (events, rules) = (workload.count, options.rules);
    let deliveries = workload.deliveries(WARM_UP_EVENTS..WARM_UP_EVENTS + events);
    println!("{events} events, {rules} rules, {deliveries} deliveries");
    println!("CPU ns/event  databus   bare loop, same records   bare loop, no id header");
    let row = |name: &str, [router, same, less]: [f64; 3]| {
        let [to_same, to_less] = [router / same, router / less];
        println!(
            "{name:<12} {router:>8.0} {same:>18.0} {to_same:>5.2}x {less:>18.0} {to_less:>5.2}x"
        );
    };

    let mut runs = Vec::new();
    for run in 1..=options.runs {
        let costs = [
            workload.measure(|topics| start_router(&workload, topics)),
            workload.measure(|topics| start_bare_loop(&workload, topics, true)),
            workload.measure(|topics| start_bare_loop(&workload, topics, false)),
        ];
        row(&format!("run {run}"), costs);
        runs.push(costs);
    }
    let column = |side: usize| runs.iter().map(|costs| costs[side]).collect();
    row("median", [0, 1, 2].map(column).map(median));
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

    fn deliveries(&self, events: Range<usize>) -> usize {
        events
            .map(|n| self.fan_out[n % DISTINCT_EVENTS].len())
            .sum()
    }

    /// The CPU time per event of the process that `start` returns, in nanoseconds.
    fn measure<P: AsRef<Process>>(&self, start: impl Fn(&Topics) -> P) -> f64 {
        let output = |_| Kafka::b().fresh("growth.bench").create(1);
        let topics = Topics {
            input: Kafka::a().fresh("bench").create(PARTITIONS as i32),
            outputs: (0..OUTPUT_TOPICS).map(output).collect(),
        };
        let end = WARM_UP_EVENTS + self.count;
        let senders = [0..WARM_UP_EVENTS, WARM_UP_EVENTS..end].map(|numbers| {
            let sender = Sender::transactional(&topics.input);
            sender.begin(numbers.clone().map(|n| Record {
                partition: (n % PARTITIONS) as i32,
                ..Record::new(self.events[n % DISTINCT_EVENTS].as_str()).keyed(n.to_string())
            }));
            (sender, self.deliveries(0..numbers.end))
        });
        let started = start(&topics);
        let (process, written) = (started.as_ref(), Kafka::b().counter(&topics.outputs));

        let [warm, done] = senders.map(|(sender, deliveries)| {
            sender.commit();
            wait_until(|| written() >= deliveries);
            process.cpu_time()
        });
        let spent = done - warm;

        drop(started);
        assert_eq!(written(), self.deliveries(0..end));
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

fn start_bare_loop(workload: &Workload, topics: &Topics, id_header: bool) -> Process {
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
        id_header,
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
