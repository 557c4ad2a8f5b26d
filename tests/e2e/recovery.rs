//! A part of a router that fails is rebuilt, and the process lives on.

use std::fs;

use databus_testkit::{
    Databus, Document, Route, Topic, Traffic, command, eventually, postgres_url,
};
use tempfile::TempDir;

/// A server whose parts can be told to fail. One rule delivers both at least and exactly once.
struct Rig {
    databus: Databus,
    route: Route,
    exact: Topic,
    faults: TempDir,
}

impl Rig {
    fn new() -> Self {
        let (route, faults) = (Route::new(3), TempDir::new().unwrap());
        let exact = route.second_output();
        let mut server = command(&["serve", "--database", &postgres_url()]);
        server.env("DATABUS_FAULTS", faults.path());
        let databus = Databus::launch(server);
        databus.apply([
            Document::team(),
            route.source(),
            route.destination(),
            Document::destination("exact", &exact.kafka.brokers).with("exactly_once", true),
            route.rule().to("exact", &exact.name),
        ]);
        Self {
            databus,
            route,
            exact,
            faults,
        }
    }

    fn fail_next(&self, part: &str) {
        fs::write(self.faults.path().join(part), "").unwrap();
    }

    #[track_caller]
    fn await_rebuilds(&self, part: &str, count: u8) {
        let rebuilds = || (self.databus.scrape()).sum("databus_rebuilds_total", &[("part", part)]);
        eventually(rebuilds, |&seen| seen == f64::from(count));
    }
}

#[test]
fn a_failed_consumer_and_a_failed_worker_are_rebuilt_under_load() {
    let rig = Rig::new();
    let traffic = Traffic::numbered(&rig.route.input, 1000);

    for (part, count) in [("consumer", 1), ("worker", 1), ("consumer", 2)] {
        let sent = traffic.sent() as usize;
        rig.route.output.read_until(|records| records.len() > sent);
        rig.fail_next(part);
        rig.await_rebuilds(part, count);
    }

    let sent = traffic.stop();
    rig.route.output.expect_once(sent.clone());
    rig.exact.expect_once(sent.clone());
    let delivered = || rig.databus.metric("rule_delivered") as u64;
    eventually(delivered, |&count| count == 2 * sent.end);
}

#[test]
fn a_worker_that_fails_while_catching_up_loses_nothing() {
    let rig = Rig::new();
    rig.databus.pause("all");
    rig.route.input.send_numbered(0..3000);
    eventually(|| rig.databus.metric("events_read"), |&read| read == 3000);

    rig.fail_next("worker");
    rig.databus.resume("all");

    rig.await_rebuilds("worker", 1);
    rig.route.output.expect_once(0..3000);
    rig.exact.expect_once(0..3000);
}

#[test]
fn a_producer_that_a_refusal_ends_is_rebuilt() {
    let rig = Rig::new();
    rig.route.input.send_numbered(0..10);
    rig.route.output.expect_once(0..10);

    // The sink has the topic's old limit in mind, so the broker gets to refuse a batch.
    rig.route.output.configure(&[("max.message.bytes", "1000")]);
    let mut next = 10;
    eventually(
        || {
            rig.route.input.send_numbered(next..next + 1000);
            next += 1000;
            (rig.databus.scrape()).sum("databus_rebuilds_total", &[("part", "producer")])
        },
        |&rebuilds| rebuilds > 0.0,
    );

    rig.route.output.expect_at_least_once(0..next);
}
