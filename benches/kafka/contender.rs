//! The routers that are compared, each started as a process of its own.

use std::{env, fs, process::Command, sync::LazyLock};

use databus_testkit::{Databus, Document, Process, succeed, unique};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::workload::{PARTITIONS, Topics, Workload, documents};

/// What a peer prints once it has its partitions.
pub const READY: &str = "the peer is ready";

#[derive(Clone, Copy, Debug)]
pub enum Contender {
    Databus,
    Streams,
    ConsumerPerRule,
    BareLoop { id_header: bool },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub source: String,
    pub destination: String,
    pub group: String,
    pub input: String,
    pub partitions: usize,
    pub outputs: Vec<String>,
    /// For the Java routers.
    pub patterns: Vec<Value>,
    /// For the bare loop.
    pub fan_out: Vec<Vec<usize>>,
    /// Whether the bare loop gives each record a header as long as the router's. It is a constant.
    pub id_header: bool,
}

impl Contender {
    /// Returns once it is reading the input through the address `source`.
    pub fn start(self, workload: &Workload, topics: &Topics, source: &str) -> Process {
        let outputs = topics.outputs.iter();
        let mut job = Job {
            source: source.to_owned(),
            destination: topics.outputs[0].kafka.brokers.clone(),
            group: unique("peer"),
            input: topics.input.name.clone(),
            partitions: PARTITIONS,
            outputs: outputs.map(|topic| topic.name.clone()).collect(),
            ..Job::default()
        };
        let patterns = workload.rules.iter().map(|rule| rule.pattern.clone());
        let mut command = match self {
            Self::Databus => return router(workload, topics, &job),
            Self::Streams => {
                job.patterns = patterns.collect();
                java("StreamsRouter", "-Xmx512m")
            }
            Self::ConsumerPerRule => {
                job.patterns = patterns.collect();
                java("ConsumerPerRule", "-Xmx2g")
            }
            Self::BareLoop { id_header } => {
                (job.fan_out, job.id_header) = (workload.fan_out.clone(), id_header);
                let mut command = Command::new(env::current_exe().unwrap());
                command.arg("--bare-loop");
                command
            }
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, serde_json::to_vec(&job).unwrap()).unwrap();
        let mut process = Process::spawn(command.arg(file.path()));
        process.await_log(READY);
        process
    }
}

fn router(workload: &Workload, topics: &Topics, job: &Job) -> Process {
    let connections = [
        Document::source(&topics.input).brokers(&job.source),
        Document::destination("analytics", &job.destination),
    ];
    let rules = documents(&workload.rules, &topics.input, &topics.outputs);
    let [_api, router] = Databus::apart(connections.into_iter().chain(rules));
    router.process
}

/// With the collector that has the highest throughput, and the smallest objects.
fn java(class: &str, heap: &str) -> Command {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
        let prepare = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/java/prepare");
        String::from_utf8(succeed(&mut Command::new(prepare), b"")).unwrap()
    });
    let mut command = Command::new("java");
    command.args([heap, "-XX:+UseParallelGC", "-XX:+UseCompactObjectHeaders"]);
    command.args(["-cp", CLASS_PATH.trim()]);
    command.args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", class]);
    command
}
