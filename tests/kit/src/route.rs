//! What most tests start from: a topic on one cluster, routed to a topic on the other.

use crate::{Databus, Document, Kafka, KafkaProxy, Topic};

pub struct Route {
    pub input: Topic,
    pub output: Topic,
}

pub struct Proxied {
    pub databus: Databus,
    pub proxy: KafkaProxy,
    pub witness: Topic,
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

    /// Runs with the destination behind a proxy. The rule `growth/witness` copies every event to
    /// another topic without passing the proxy.
    #[track_caller]
    pub fn run_proxied(&self) -> Proxied {
        let (proxy, witness) = (KafkaProxy::new(&self.output.kafka), self.second_output());
        let databus = Databus::running([
            self.source(),
            self.destination().brokers(&proxy.address),
            self.rule(),
            Document::destination("direct", &witness.kafka.brokers),
            Document::rule("witness", &self.input).to("direct", &witness.name),
        ]);
        Proxied {
            databus,
            proxy,
            witness,
        }
    }

    /// Another topic beside the output.
    pub fn second_output(&self) -> Topic {
        let partitions = self.output.partitions();
        self.output.kafka.fresh("growth.other").create(partitions)
    }
}

impl Topic {
    /// Those of its [`Document::source`].
    pub fn dead_letters(&self) -> Topic {
        self.kafka.topic(&format!("databus.dead.{}", self.name))
    }
}
