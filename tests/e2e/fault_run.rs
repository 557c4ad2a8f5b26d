//! Three routers under a seeded run of faults, judged by what the destination ends up holding.
//! `DATABUS_SEED` chooses another run.

use databus_testkit::{
    Audit, Databus, Document, PrivateBroker, Proxy, Route, Signal, Topic, Traffic, eventually,
    numbered, postgres_url,
};
use fastrand::Rng;

const ROUTERS: usize = 3;
const PARTITIONS: i32 = 6;
const GROUP: &str = "routers";
/// They all mean the same, so that the checker knows what to expect whenever an edit lands.
const ODD: [&str; 3] = [
    "$.odd == true",
    "$.odd != false",
    "$.n > 0 && !($.odd == false)",
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillRouter,
    FreezeRouter,
    RestartSource,
    RestartDestination,
    CutDatabase,
    EditRule,
}

const FAULTS: [Fault; 6] = [
    Fault::KillRouter,
    Fault::FreezeRouter,
    Fault::RestartSource,
    Fault::RestartDestination,
    Fault::CutDatabase,
    Fault::EditRule,
];

struct Run {
    routers: [Databus; ROUTERS],
    api: Databus,
    source: PrivateBroker,
    destination: PrivateBroker,
    database: Proxy,
    route: Route,
    /// Every event exactly once, and the odd ones at least and exactly once.
    outputs: [Topic; 3],
    random: Rng,
    rate: u64,
}

#[test]
fn one_fault_of_each_kind_loses_reorders_and_repeats_nothing() {
    Run::start(500).endure(FAULTS.len(), 20_000);
}

#[test]
#[ignore = "takes half an hour"]
fn a_hundred_faults_in_five_million_events_lose_reorder_and_repeat_nothing() {
    Run::start(4000).endure(100, 5_000_000);
}

#[test]
fn the_checker_catches_a_loss_a_stranger_a_swap_and_a_repeat() {
    let judge = |arrivals: &[u64]| {
        let mut audit = Audit::expecting(0..3);
        arrivals
            .iter()
            .try_for_each(|&n| audit.note(&numbered(n, 1)))?;
        audit.verdict()
    };

    assert_eq!(judge(&[0, 1, 2]), Ok(0));
    assert_eq!(judge(&[0, 1, 0, 1, 2]), Ok(2));
    assert!(judge(&[0, 2]).unwrap_err().contains("missing"));
    assert!(judge(&[0, 1, 2, 3]).unwrap_err().contains("should not"));
    assert!(judge(&[0, 2, 1, 2]).unwrap_err().contains("after 2"));
}

impl Run {
    fn start(rate: u64) -> Self {
        let seed = std::env::var("DATABUS_SEED").map_or(1, |seed| seed.parse().unwrap());
        println!("DATABUS_SEED={seed}");
        let (source, destination) = (PrivateBroker::start(), PrivateBroker::start());
        let route = Route {
            input: source.kafka().topic("events").create(PARTITIONS),
            output: destination.kafka().topic("growth.all").create(4),
        };
        let (database, url) = Proxy::for_database(&postgres_url());
        let run = Self {
            routers: [(); ROUTERS].map(|()| Databus::start("router", &url)),
            api: Databus::start("api", &url),
            outputs: [(); 3].map(|()| route.second_output()),
            random: Rng::with_seed(seed),
            source,
            destination,
            database,
            route,
            rate,
        };
        let exact = run.route.destination().with("name", "exact");
        run.api.apply([
            Document::team(),
            run.route.source().with("kafka.group", GROUP),
            run.route.destination(),
            exact.with("exactly_once", true),
            run.route.rule().to("exact", &run.outputs[0].name),
            run.odd_rule(ODD[0]),
        ]);
        run
    }

    fn odd_rule(&self, condition: &str) -> Document {
        let rule = self.route.rule_to("odd", &self.outputs[1].name);
        rule.to("exact", &self.outputs[2].name).when(condition)
    }

    /// No fault waits for the routers to get over the one before.
    fn endure(mut self, faults: usize, events: u64) {
        let mut schedule: Vec<_> = FAULTS.into_iter().cycle().take(faults).collect();
        self.random.shuffle(&mut schedule);
        let traffic = Traffic::numbered(&self.route.input, self.rate);
        for fault in schedule {
            self.linger(&traffic);
            println!("after {} events: {fault:?}", traffic.sent());
            self.inflict(fault, &traffic);
        }
        while traffic.sent() < events {
            self.linger(&traffic);
        }

        let sent = traffic.stop();
        let odd = (1..sent.end).step_by(2);
        let repeats = self.route.output.expect_at_least_once(sent.clone());
        self.outputs[1].expect_at_least_once(odd.clone());
        self.api.await_caught_up();
        self.routers.iter_mut().for_each(Databus::terminate);
        self.outputs[0].expect_once(sent.clone());
        self.outputs[2].expect_once(odd);
        println!(
            "{} events; {repeats} repeats without exactly_once",
            sent.end
        );
    }

    fn inflict(&mut self, fault: Fault, traffic: &Traffic) {
        let router = self.random.usize(..ROUTERS);
        match fault {
            Fault::KillRouter => {
                self.routers[router].process.kill();
                self.linger(traffic);
                self.routers[router].restart();
            }
            Fault::FreezeRouter => {
                self.source.kafka().await_members(GROUP, ROUTERS);
                self.linger(traffic);
                self.routers[router].process.signal(Signal::STOP);
                self.source.kafka().await_members(GROUP, ROUTERS - 1);
                self.linger(traffic);
                self.routers[router].process.signal(Signal::CONT);
            }
            Fault::RestartSource => self.source.restart(),
            Fault::RestartDestination => self.destination.restart(),
            Fault::CutDatabase => {
                self.database.cut();
                self.linger(traffic);
                self.database.restore();
            }
            Fault::EditRule => {
                let condition = self.random.choice(ODD).unwrap();
                let salt = self.random.u32(1..);
                let rule = self.odd_rule(&format!("{condition} && $.n != -{salt}"));
                let apply = || self.api.try_apply([rule.clone()], &[]);
                eventually(apply, |outcome| outcome.status.success());
            }
        }
    }

    /// Lets up to four seconds of events pass.
    fn linger(&mut self, traffic: &Traffic) {
        traffic.let_pass(self.random.u64(1..self.rate * 4));
    }
}
