//! What a large store costs: pages and applies in the API, and edits in a router on real Kafka.

mod api;
mod editor;
mod latency;
mod throughput;

use std::time::Instant;

use clap::Parser;
use databus_testkit::{Databus, Document, Kafka, Method, Topic, postgres_url, workload};
use tempfile::TempDir;

const SEED: u64 = 1;
const PARTITIONS: i32 = 4;
const OUTPUT_TOPICS: usize = 8;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 100_000)]
    rules: usize,
    /// Edits whose way to the destination is timed
    #[arg(long, default_value_t = 500)]
    edits: usize,
    /// In each run that measures throughput
    #[arg(long, default_value_t = 600_000)]
    events: usize,
    /// How many runs there are of each kind: with edits, without, and by turns
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// In place of PostgreSQL
    #[arg(long)]
    sqlite: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// An API server, and the topics and the rules of the reference workload.
struct Rig {
    api: Databus,
    database: String,
    input: Topic,
    outputs: Vec<Topic>,
    rules: Vec<workload::Rule>,
}

fn main() {
    let (options, folder) = (Options::parse(), TempDir::new().unwrap());
    let database = match options.sqlite {
        true => format!("sqlite://{}/databus.db", folder.path().display()),
        false => postgres_url(),
    };
    let output = |_| Kafka::b().fresh("growth.bench").create(1);
    let rig = Rig {
        api: Databus::start("api", &database),
        database,
        input: Kafka::a().fresh("bench").create(PARTITIONS),
        outputs: (0..OUTPUT_TOPICS).map(output).collect(),
        rules: workload::rules(SEED, options.rules),
    };
    let source = Document::source(&rig.input);
    let destination = Document::destination("analytics", &Kafka::b().brokers);
    rig.api
        .apply_with([Document::team(), source, destination], &[]);

    api::fill_and_page(&rig);
    api::apply(&rig);
    let mut router = Databus::start("router", &rig.database);
    if options.runs > 0 {
        throughput::compare(&rig, &mut router, &options);
    }
    latency::measure(&rig, &router, options.edits);

    drop(router);
    rig.outputs
        .iter()
        .chain([&rig.input])
        .for_each(Topic::delete);
}

impl Rig {
    fn rule(&self, number: usize) -> Document {
        let (rule, output) = (&self.rules[number], &self.outputs[number % OUTPUT_TOPICS]);
        let document = Document::rule(&rule.name, &self.input).when(&rule.when);
        document.to("analytics", &output.name)
    }

    fn renew_topics(&self) {
        let outputs = self.outputs.iter().map(|output| (output, 1));
        for (topic, partitions) in outputs.chain([(&self.input, PARTITIONS)]) {
            topic.delete();
            topic.create(partitions);
        }
    }

    /// Returns how long the server took, in milliseconds.
    fn post(&self, path: &str, documents: &[Document]) -> f64 {
        let (path, body) = (
            format!("/api/v1/{path}"),
            serde_json::to_vec(documents).unwrap(),
        );
        millis(|| drop(self.api.http(Method::POST, &path, body)))
    }
}

fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}
