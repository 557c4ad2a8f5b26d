//! What most tests start from: a topic on one cluster, routed to a topic on the other.

use crate::{Databus, Document, Kafka, Topic};

pub struct Route {
    pub input: Topic,
    pub output: Topic,
}

impl Route {
    /// Creates both topics.
    pub fn new(partitions: i32) -> Self {
        Self {
            input: Kafka::a().fresh("events").create(partitions),
            output: Kafka::b().fresh("growth.out").create(partitions),
        }
    }

    pub fn source(&self) -> Document {
        Document::source(&self.input)
    }

    /// The destination `analytics`.
    pub fn destination(&self) -> Document {
        Document::destination("analytics", &self.output.kafka.brokers)
    }

    /// The rule `growth/all`, which sends everything to the output.
    pub fn rule(&self) -> Document {
        self.rule_to("all", &self.output.name)
    }

    pub fn rule_to(&self, name: &str, topic: &str) -> Document {
        Document::rule(name, &self.input).to("analytics", topic)
    }

    pub fn documents(&self) -> [Document; 4] {
        [
            Document::team(),
            self.source(),
            self.destination(),
            self.rule(),
        ]
    }

    #[track_caller]
    pub fn run(&self) -> Databus {
        self.run_rules([self.rule()])
    }

    #[track_caller]
    pub fn run_rules(&self, rules: impl IntoIterator<Item = Document>) -> Databus {
        Databus::running([self.source(), self.destination()].into_iter().chain(rules))
    }

    /// Another topic beside the output.
    pub fn second_output(&self) -> Topic {
        let partitions = self.output.partitions();
        self.output.kafka.fresh("growth.other").create(partitions)
    }

    pub fn dead_letters(&self) -> Topic {
        self.input
            .kafka
            .topic(&format!("databus.dead.{}", self.input.name))
    }
}
