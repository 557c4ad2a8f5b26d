//! What an event costs in each source format against JSON, and ingest against a bare producer.
//! After `--`: any of `pipeline`, `router` and `ingest`.

mod ingest;
mod pipeline;
mod router;
mod twins;

use databus_testkit::{Registry, median};

use self::twins::Twin;

const RUNS: usize = 3;

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let is_chosen = |part: &str| chosen.is_empty() || chosen.iter().any(|it| it == part);
    let registry = Registry::start();
    let pairs = [twins::avro(&registry), twins::delimited()];
    if is_chosen("pipeline") {
        compare("Decoding, the scan and 100 rules", &pairs, pipeline::costs);
    }
    if is_chosen("router") {
        compare("A router, from Kafka to Kafka", &pairs, router::costs);
    }
    if is_chosen("ingest") {
        ingest::compare();
    }
}

/// `costs` gives the CPU nanoseconds for an event of each twin.
fn compare(title: &str, pairs: &[[Twin; 2]], costs: fn(&[Twin; 2]) -> [f64; 2]) {
    println!("\n{title}\n\n| Format | Bytes | CPU ns | As JSON: bytes | CPU ns | Ratio |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for pair @ [own, json] in pairs {
        let runs = [(); RUNS].map(|()| costs(pair));
        let [nanos, json_nanos] = [0, 1].map(|twin| median(runs.map(|run| run[twin])));
        println!(
            "| {} | {} | {nanos:.0} | {} | {json_nanos:.0} | {:.2} |",
            own.format["format"].as_str().unwrap(),
            own.size(),
            json.size(),
            nanos / json_nanos
        );
    }
}
