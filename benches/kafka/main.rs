//! Databus beside its alternatives, on real Kafka. Prints the table of `docs/performance.md`.

#[path = "../../cli/allocator.rs"]
mod allocator;
mod backlog;
mod bare_loop;
mod contender;
mod latency;
#[path = "../routes.rs"]
mod routes;
mod scaling;
mod workload;

use std::{fs, path::Path};

use clap::{Parser, ValueEnum};
use databus_testkit::median;

use crate::{backlog::Cost, contender::Contender, workload::Workload};

/// The consumers of single rules take so long that they get this part of the events.
const PER_RULE_ONE_IN: usize = 3;

#[derive(Parser)]
struct Options {
    /// Which comparisons to make [default: all]
    parts: Vec<Part>,
    /// In each timed run, after half as many to warm up
    #[arg(long, default_value_t = 1_500_000)]
    events: usize,
    /// The numbers of rules for which Kafka Streams is compared
    #[arg(long, value_delimiter = ',', default_value = "10,1000,100000")]
    rules: Vec<usize>,
    /// How many times each side runs
    #[arg(long, default_value_t = 3)]
    runs: usize,
    #[arg(long, hide = true)]
    bare_loop: Option<Box<Path>>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Streams,
    PerRule,
    BareLoop,
    Latency,
    Workers,
}

enum Target {
    AtLeast(f64),
    AtMost(f64),
}

fn main() {
    let options = Options::parse();
    if let Some(job) = options.bare_loop {
        bare_loop::run(&serde_json::from_slice(&fs::read(job).unwrap()).unwrap());
    }
    println!("| Against | Figure | Databus | The other | Ratio | Target |");
    println!("| --- | --- | ---: | ---: | ---: | --- |");
    for part in Part::value_variants() {
        if options.parts.is_empty() || options.parts.contains(part) {
            match part {
                Part::Streams => streams(&options),
                Part::PerRule => per_rule(&options),
                Part::BareLoop => bare_loops(&options),
                Part::Latency => latency(&options),
                Part::Workers => workers(&options),
            }
        }
    }
}

fn streams(options: &Options) {
    for &rules in &options.rules {
        let workload = Workload::new(rules);
        let bare = Contender::BareLoop { id_header: true };
        let sides = [Contender::Databus, Contender::Streams, bare];
        let [ours, theirs, bare] =
            options.alternate(sides, |it| backlog::cost(&workload, it, options.events));
        let (against, costs) = (format!("Kafka Streams, {rules} rules"), [ours, theirs]);
        let speeds = costs.each_ref().map(|runs| of(runs, Cost::speed));
        row(
            &against,
            "events a CPU-second",
            speeds,
            Target::AtLeast(2.0),
        );
        let memory = costs.each_ref().map(|runs| of(runs, |cost| cost.memory));
        row(&against, "peak MiB", memory, Target::AtMost(1.0 / 3.0));
        let (speed, memory) = (of(&bare, Cost::speed), of(&bare, |cost| cost.memory));
        let ratio = speed / speeds[1];
        eprintln!("The bare loop, {rules} rules: {ratio:.2}x Kafka Streams, in {memory} MiB");
    }
}

fn per_rule(options: &Options) {
    let (workload, events) = (Workload::new(20), options.events / PER_RULE_ONE_IN);
    let both = [Contender::Databus, Contender::ConsumerPerRule];
    let costs = options.alternate(both, |it| backlog::cost(&workload, it, events));
    let against = "A Java consumer per rule, 20 rules";
    let speeds = costs.each_ref().map(|runs| of(runs, Cost::speed));
    row(
        against,
        "events a CPU-second",
        speeds,
        Target::AtLeast(10.0),
    );
    let reads = both.map(|it| backlog::source_reads(&workload, it));
    let outcome = outcome(reads[0] < 1.05);
    let [ours, theirs] = reads;
    println!("| {against} | reads of the source | {ours:.1} | {theirs:.1} | | once: {outcome} |");
}

fn bare_loops(options: &Options) {
    let workload = Workload::new(1000);
    let [same, less] = [true, false].map(|id_header| Contender::BareLoop { id_header });
    let cost = |it| backlog::cost(&workload, it, options.events).nanos;
    let [ours, same, less] = options
        .alternate([Contender::Databus, same, less], cost)
        .map(median);
    for (against, theirs) in [
        ("A bare loop that writes the same records", same),
        ("The same, without the `databus-id` header", less),
    ] {
        let target = Target::AtMost(1.3);
        row(against, "CPU ns an event", [ours, theirs], target);
    }
}

fn latency(options: &Options) {
    let workload = Workload::new(1000);
    let rate = latency::highest_rate(&workload) / 2;
    let both = [Contender::Databus, Contender::BareLoop { id_header: true }];
    let p99s = options.alternate(both, |it| latency::p99(&workload, it, rate));
    let against = format!("A bare loop, at {rate} events a second");
    row(&against, "p99 ms", p99s.map(median), Target::AtMost(1.5));
}

fn workers(options: &Options) {
    let speed = scaling::events_a_second(&Workload::new(1000), options.events);
    let speeds = options.alternate([2, 1], speed).map(median);
    let against = "One worker against two, without a broker";
    row(against, "events a second", speeds, Target::AtLeast(1.7));
}

impl Options {
    /// Each side's results. The sides take turns, so that the machine's moods fall on all alike.
    fn alternate<S: Copy, T, const N: usize>(
        &self,
        sides: [S; N],
        measure: impl Fn(S) -> T,
    ) -> [Vec<T>; N] {
        let mut results = sides.map(|_| Vec::new());
        for place in (0..N).cycle().take(N * self.runs) {
            results[place].push(measure(sides[place]));
        }
        results
    }
}

fn of(runs: &[Cost], figure: fn(&Cost) -> f64) -> f64 {
    median(runs.iter().map(figure))
}

fn row(against: &str, figure: &str, [ours, theirs]: [f64; 2], target: Target) {
    let ratio = ours / theirs;
    let (sign, bound, met) = match target {
        Target::AtLeast(bound) => ('≥', bound, ratio >= bound),
        Target::AtMost(bound) => ('≤', bound, ratio <= bound),
    };
    let target = format!("{sign} {bound:.2}x: {}", outcome(met));
    println!("| {against} | {figure} | {ours:.0} | {theirs:.0} | {ratio:.2}x | {target} |");
}

fn outcome(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}
