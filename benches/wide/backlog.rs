//! A router on real Kafka works off a backlog, after a tenth as much to warm up.

use std::ops::Range;

use databus_testkit::{
    Databus, Document, Kafka, Record, Sender, TEAM, Topic, eventually, wait_until,
};
use serde_json::{Value, json};

use crate::Cost;

/// The name of the first rule.
const RULE: &str = "r0";

/// Every event matches every rule.
pub struct Backlog {
    /// They repeat.
    pub values: Vec<String>,
    pub events: usize,
    pub partitions: usize,
    pub rules: usize,
    pub when: &'static str,
    /// The config of the plugin `probe`, as each rule's step.
    pub probe: Option<Value>,
    /// More than one are chosen by the events' field `topic`.
    pub topics: usize,
    pub exactly_once: bool,
    pub way: Way,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Live,
    CatchUp,
    Replay,
}

impl Backlog {
    pub fn of(values: Vec<String>, events: usize) -> Self {
        Self {
            values,
            events,
            partitions: 4,
            rules: 1,
            when: "!$.absent",
            probe: None,
            topics: 1,
            exactly_once: false,
            way: Way::Live,
        }
    }

    /// For each delivery.
    pub fn cost(self) -> Cost {
        let input = Kafka::a().fresh("bench").create(self.partitions as i32);
        let prefix = Kafka::b().fresh("growth.bench").name;
        let output = |n| Kafka::b().topic(&format!("{prefix}.{n}"));
        let outputs = Vec::from_iter((0..self.topics).map(output));
        Kafka::b().create(&outputs);

        let [api, router] = Databus::apart([]);
        api.upload_probe("probe");
        api.apply(self.documents(&input, &prefix));
        let (warm_up, total) = (self.events / 10, self.events / 10 + self.events);
        let await_metric = |name, count| {
            let mut seen = 0;
            while seen < count {
                seen = eventually(|| router.metric(name), |&now| now > seen);
            }
        };
        let await_deliveries = |events| await_metric("deliveries", events * self.rules);
        self.hold_back(&input, 0..warm_up).commit();
        await_deliveries(warm_up);

        let waiting = self.hold_back(&input, warm_up..total);
        let written = Kafka::b().counter(&outputs);
        let timed = |start: &dyn Fn(), events| {
            Cost::of(&router.process, self.events * self.rules, || {
                start();
                await_deliveries(events);
                wait_until(|| written() >= events * self.rules);
            })
        };
        let mut delivered = total;
        let cost = match self.way {
            Way::Live => timed(&|| waiting.commit(), total),
            Way::CatchUp => {
                api.pause(RULE);
                waiting.commit();
                await_metric("events_read", total);
                timed(&|| api.resume(RULE), total)
            }
            Way::Replay => {
                waiting.commit();
                await_deliveries(total);
                delivered += total;
                let replay = ["replay", &format!("{TEAM}/{RULE}"), "--from", "earliest"];
                Cost::of(&router.process, total, || drop(api.cli(&replay)))
            }
        };

        self.check(&outputs, delivered * self.rules);
        drop((router, written));
        Kafka::a().delete([&input]);
        Kafka::b().delete(&outputs);
        cost
    }

    fn documents(&self, input: &Topic, prefix: &str) -> Vec<Document> {
        let destination = Document::destination("analytics", &Kafka::b().brokers);
        let topic = match self.topics {
            1 => format!("{prefix}.0"),
            _ => format!("{prefix}.{{$.topic}}"),
        };
        let rule = |n| {
            let rule = Document::rule(&format!("r{n}"), input).when(self.when);
            let steps = self.probe.iter();
            let steps = steps.map(|config| json!({"plugin": "probe", "config": config}));
            rule.with("steps", Vec::from_iter(steps))
                .to("analytics", &topic)
        };
        let connections = [
            Document::source(input),
            destination.with("exactly_once", self.exactly_once),
        ];
        let rules = (0..self.rules).map(rule);
        connections.into_iter().chain(rules).collect()
    }

    /// Writes the events in a transaction that is left open, so that sending them is not counted.
    fn hold_back(&self, input: &Topic, numbers: Range<usize>) -> Sender {
        let sender = Sender::transactional(input);
        sender.begin(numbers.map(|n| Record {
            partition: (n % self.partitions) as i32,
            ..Record::new(self.values[n % self.values.len()].as_str())
        }));
        sender
    }

    fn check(&self, outputs: &[Topic], deliveries: usize) {
        if self.exactly_once {
            // The markers of transactions have offsets too, so the records must be read.
            outputs[0].read(deliveries);
        } else {
            let written = Kafka::b().counter(outputs);
            wait_until(|| written() >= deliveries);
            assert_eq!(written(), deliveries);
        }
    }
}
