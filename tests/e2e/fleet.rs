//! Several routers in one consumer group, which join, leave, die and freeze.

use databus_testkit::{
    Databus, Document, KafkaProxy, Route, Signal, Topic, Traffic, postgres_url, sql, unique,
    wait_until,
};

/// An API server and its documents: one rule that delivers both at least and exactly once.
struct Fleet {
    route: Route,
    exact: Topic,
    /// In front of the at-least-once destination.
    proxy: KafkaProxy,
    group: String,
    database: String,
    api: Databus,
}

impl Fleet {
    fn new() -> Self {
        let (route, group, database) = (Route::new(4), unique("group"), postgres_url());
        let (exact, proxy) = (route.second_output(), KafkaProxy::new(&route.output.kafka));
        let api = Databus::start("api", &database);
        let documents = [
            Document::team(),
            route.source().with("kafka.group", &group),
            route.destination().brokers(&proxy.address),
            Document::destination("exact", &exact.kafka.brokers).with("exactly_once", true),
            route.rule().to("exact", &exact.name),
        ];
        api.apply_with(documents, &[]);
        Self {
            route,
            exact,
            proxy,
            group,
            database,
            api,
        }
    }

    fn router(&self) -> Databus {
        Databus::start("router", &self.database)
    }

    /// Waits until this many routers have moved every partition on.
    #[track_caller]
    fn await_routers(&self, count: usize) {
        self.route.input.kafka.await_members(&self.group, count);
        let before = self.checkpoints();
        wait_until(|| {
            self.checkpoints()
                .iter()
                .zip(&before)
                .all(|(now, then)| now > then)
        });
    }

    fn checkpoints(&self) -> Vec<i64> {
        self.route.input.committed(&self.group)
    }

    /// For each partition, the stored offset of the lane that is furthest behind.
    fn lowest_offsets(&self) -> Vec<i64> {
        let lowest =
            "SELECT LEAST(live, (SELECT MIN(at::bigint) FROM json_object_keys(apart::json) at))
                      FROM checkpoints ORDER BY partition_id";
        let rows = sql(&self.database, lowest);
        rows.lines().map(|row| row.parse().unwrap()).collect()
    }

    #[track_caller]
    fn expect_all_of(&self, traffic: Traffic) -> usize {
        let sent = traffic.stop();
        self.api.await_caught_up();
        self.exact.expect_once(sent.clone());
        self.route.output.expect_at_least_once(sent)
    }
}

#[test]
fn routers_that_join_and_leave_neither_lose_nor_repeat() {
    let fleet = Fleet::new();
    let traffic = Traffic::numbered(&fleet.route.input, 1000);

    let mut first = fleet.router();
    fleet.await_routers(1);
    let second = fleet.router();
    fleet.await_routers(2);
    wait_until(|| second.is_ready());
    first.terminate();
    fleet.await_routers(1);

    assert_eq!(fleet.expect_all_of(traffic), 0);
}

#[test]
fn a_rolling_restart_of_three_routers_neither_loses_nor_repeats() {
    let fleet = Fleet::new();
    let traffic = Traffic::numbered(&fleet.route.input, 2000);
    let mut routers = [(); 3].map(|()| fleet.router());
    fleet.await_routers(3);

    // As Kubernetes does it: the next one stops once the last is ready, settled or not.
    for number in [0, 1, 2, 0, 1, 2] {
        routers[number].terminate();
        routers[number].restart();
        wait_until(|| routers[number].is_ready());
        traffic.let_pass(1000 * number as u64);
    }
    fleet.await_routers(3);

    assert_eq!(fleet.expect_all_of(traffic), 0);
}

#[test]
fn the_partitions_of_a_dead_router_pass_to_the_others() {
    let fleet = Fleet::new();
    let traffic = Traffic::numbered(&fleet.route.input, 1000);
    let mut routers = [fleet.router(), fleet.router()];
    fleet.await_routers(2);

    routers[0].process.kill();
    fleet.await_routers(1);

    fleet.expect_all_of(traffic);
}

#[test]
fn a_router_that_wakes_after_its_eviction_is_fenced_and_rejoins() {
    let fleet = Fleet::new();
    let traffic = Traffic::numbered(&fleet.route.input, 1000);
    let routers = [fleet.router(), fleet.router()];
    fleet.await_routers(2);

    routers[0].process.signal(Signal::STOP);
    fleet.await_routers(1);
    routers[0].process.signal(Signal::CONT);
    fleet.await_routers(2);

    fleet.expect_all_of(traffic);
}

#[test]
fn checkpoints_never_go_back_when_acknowledgements_cross_a_rebalance() {
    let fleet = Fleet::new();
    let traffic = Traffic::numbered(&fleet.route.input, 1000);
    let _first = fleet.router();
    fleet.await_routers(1);
    let offsets = || [fleet.checkpoints(), fleet.lowest_offsets()].concat();
    let mut highest = offsets();
    let mut watch_for = |events| {
        let goal = traffic.sent() + events;
        wait_until(|| {
            let now = offsets();
            let went_back = now.iter().zip(&highest).any(|(now, then)| now < then);
            assert!(!went_back, "from {highest:?} to {now:?}");
            highest = now;
            traffic.sent() >= goal
        });
    };

    fleet.proxy.hold_acks(true);
    wait_until(|| fleet.proxy.counts().held_acks > 0);
    let _second = fleet.router();
    fleet.route.input.kafka.await_members(&fleet.group, 2);
    watch_for(10_000);
    fleet.proxy.hold_acks(false);
    watch_for(3000);

    fleet.expect_all_of(traffic);
}

#[test]
fn apply_waits_for_every_router() {
    let fleet = Fleet::new();
    let _routers = [fleet.router(), fleet.router()];
    fleet.route.input.kafka.await_members(&fleet.group, 2);
    let late = fleet.route.second_output();

    fleet.api.apply([fleet.route.rule_to("late", &late.name)]);
    fleet.route.input.send_numbered(0..400);

    late.expect_at_least_once(0..400);
}
