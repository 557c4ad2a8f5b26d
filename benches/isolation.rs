//! What one failing lane costs the others: three destinations at half the highest rate that they
//! sustain, and then the third is down, or its plugin takes 20 ms an event.

use std::{
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use databus_testkit::{
    Arrivals, Databus, Document, Kafka, KafkaProxy, PATIENCE, Record, Topic, Traffic, p99, workload,
};
use serde_json::{Value, json};

const PARTITIONS: i32 = 4;
/// Each rule takes a third of the events.
const CONDITIONS: [&str; 3] = [
    "$.props.level < 34",
    "$.props.level >= 34 && $.props.level < 67",
    "$.props.level >= 67",
];
const WARM_UP: Duration = Duration::from_secs(3);
/// How long each rate is tried for.
const STEP: Duration = Duration::from_secs(5);

#[derive(Parser)]
struct Options {
    /// How long each fault lasts. The healthy runs before and after take a fifth of that
    #[arg(long, default_value_t = 300)]
    seconds: u64,
    /// Events a second [default: half the highest rate that is found]
    #[arg(long)]
    rate: Option<u64>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    DestinationDown,
    SlowPlugin,
}

/// A router, with a proxy that counts what it fetches and one that can cut off its third lane.
struct Rig {
    databus: Databus,
    input: Topic,
    outputs: [Topic; 3],
    source: KafkaProxy,
    third: KafkaProxy,
    arrivals: [Arrivals; 3],
}

/// What was seen over a stretch of time.
struct Window {
    /// Deliveries a second.
    rates: [f64; 3],
    /// Over the first two outputs.
    p99_milliseconds: f64,
    fetched_bytes_per_event: f64,
    peak_memory: u64,
}

fn main() {
    let options = Options::parse();
    let rate = options.rate.unwrap_or_else(|| highest_rate() / 2);
    for fault in [Fault::DestinationDown, Fault::SlowPlugin] {
        println!("\n{fault:?} for {} s, at {rate} events/s", options.seconds);
        endure(fault, rate, Duration::from_secs(options.seconds));
    }
}

fn highest_rate() -> u64 {
    let rig = Rig::new();
    databus_testkit::highest_rate(|rate| {
        let traffic = rig.traffic(rate);
        rig.watch(&traffic, WARM_UP);
        let delivered = rig.watch(&traffic, STEP).rates.iter().sum();
        traffic.stop();
        delivered
    })
}

fn endure(fault: Fault, rate: u64, duration: Duration) {
    let rig = Rig::new();
    let traffic = rig.traffic(rate);
    rig.watch(&traffic, WARM_UP);
    let healthy = rig.watch(&traffic, duration / 5);

    match fault {
        Fault::DestinationDown => rig.third.cut(),
        Fault::SlowPlugin => rig.set_plugin(json!({"do": "wait", "ms": 20})),
    }
    let failing = rig.watch(&traffic, duration);
    match fault {
        Fault::DestinationDown => rig.third.restore(),
        Fault::SlowPlugin => rig.set_plugin(json!({})),
    }
    let mended = Instant::now();
    let catching_up = rig.watch_while(&traffic, || {
        assert!(
            mended.elapsed() < duration * 10 + PATIENCE,
            "it does not catch up"
        );
        rig.databus.lane("rule-2").state != "live"
    });
    let catch_up_time = mended.elapsed();
    let after = rig.watch(&traffic, duration / 5);

    println!("                   others/s   third/s others' p99 ms       peak MiB source reads");
    let windows = [
        ("healthy", &healthy),
        ("failing", &failing),
        ("catching up", &catching_up),
        ("after", &after),
    ];
    for (name, window) in windows {
        println!("{name:<12} {}", window.compared_to(&healthy));
    }
    println!("the third caught up in {catch_up_time:.1?}");
}

impl Rig {
    fn new() -> Self {
        let input = Kafka::a().fresh("bench").create(PARTITIONS);
        // They are read as they are written, so little of them need stay on disk.
        let small = [
            ("segment.bytes", "100000000"),
            ("retention.bytes", "300000000"),
        ];
        let outputs = [(); 3].map(|()| Kafka::b().fresh("growth.bench").create_with(1, &small));
        let rig = Self {
            databus: Databus::running([]),
            source: KafkaProxy::new(&input.kafka),
            third: KafkaProxy::new(&Kafka::b()),
            arrivals: outputs.each_ref().map(Arrivals::at),
            input,
            outputs,
        };
        rig.databus.upload_probe("probe");
        rig.databus.apply([
            Document::source(&rig.input).brokers(&rig.source.address),
            Document::destination("destination-0", &Kafka::b().brokers),
            Document::destination("destination-1", &Kafka::b().brokers),
            Document::destination("destination-2", &rig.third.address),
            rig.rule(0),
            rig.rule(1),
        ]);
        rig.set_plugin(json!({}));
        rig
    }

    fn rule(&self, n: usize) -> Document {
        let rule = Document::rule(&format!("rule-{n}"), &self.input).when(CONDITIONS[n]);
        rule.to(&format!("destination-{n}"), &self.outputs[n].name)
    }

    fn set_plugin(&self, config: Value) {
        self.databus.apply([self.rule(2).step("probe", config)]);
    }

    fn traffic(&self, rate: u64) -> Traffic {
        let events: Vec<_> = workload::events(1).take(10_007).collect();
        Traffic::start(&self.input, rate, move |n| Record {
            partition: (n % PARTITIONS as u64) as i32,
            ..Record::new(events[n as usize % events.len()].as_str())
        })
    }

    fn watch(&self, traffic: &Traffic, duration: Duration) -> Window {
        let start = Instant::now();
        self.watch_while(traffic, || start.elapsed() < duration)
    }

    fn watch_while(&self, traffic: &Traffic, mut going: impl FnMut() -> bool) -> Window {
        let take = || self.arrivals.each_ref().map(Arrivals::take);
        take();
        let (start, sent) = (Instant::now(), traffic.sent());
        let fetched = self.source.counts().fetched_bytes;
        while going() {
            thread::sleep(Duration::from_millis(250));
        }

        let (arrivals, seconds) = (take(), start.elapsed().as_secs_f64());
        let fetched = self.source.counts().fetched_bytes - fetched;
        Window {
            p99_milliseconds: p99(arrivals[..2].concat()),
            rates: arrivals.map(|latencies| latencies.len() as f64 / seconds),
            fetched_bytes_per_event: fetched as f64 / (traffic.sent() - sent) as f64,
            peak_memory: self.databus.process.peak_memory(),
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.databus.process.kill();
        self.outputs
            .iter()
            .chain([&self.input])
            .for_each(Topic::delete);
    }
}

impl Window {
    fn compared_to(&self, healthy: &Self) -> String {
        let cell = |figure: fn(&Self) -> f64| {
            format!(
                "{:>7.0} {:>5.2}x",
                figure(self),
                figure(self) / figure(healthy)
            )
        };
        format!(
            "{} {:>9.0} {} {} {:>12.2}",
            cell(|window| window.rates[0] + window.rates[1]),
            self.rates[2],
            cell(|window| window.p99_milliseconds),
            cell(|window| window.peak_memory as f64),
            self.fetched_bytes_per_event / healthy.fetched_bytes_per_event,
        )
    }
}
