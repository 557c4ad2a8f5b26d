//! Rules change while events flow.

use databus_testkit::{Databus, KafkaProxy, Method, Route, Traffic};

#[test]
fn hundreds_of_changes_cause_no_rebalance_and_leave_an_untouched_rule_alone() {
    let route = Route::new(4);
    let churned = route.second_output();
    let source = KafkaProxy::new(&route.input.kafka);
    let mut databus = Databus::running([
        route.source().brokers(&source.address),
        route.destination(),
        route.rule(),
    ]);
    let joins = source.counts().group_joins;
    let traffic = Traffic::numbered(&route.input, 3000);

    for round in 0..100 {
        let rule = route.rule_to(&format!("passing-{}", round % 7), &churned.name);
        databus.put(&rule.clone().when("$.from == 1"));
        traffic.let_pass(50);
        databus.put(&rule.clone().when(format!("$.n > {round} && $.odd == true")));
        traffic.let_pass(50);
        let removal = format!("{}?discard_backlog=true", rule.path());
        databus.http(Method::DELETE, &removal, "");
    }

    route.output.expect_once(traffic.stop());
    assert!(!churned.contents().is_empty());
    assert!(databus.process.is_running());
    assert!(joins > 0);
    assert_eq!(source.counts().group_joins, joins);
}

#[test]
fn each_event_sees_both_halves_of_a_change_or_neither() {
    let route = Route::new(2);
    let halves = |flipped: bool| {
        let half = |name, odd| {
            route
                .rule_to(name, &route.output.name)
                .when(format!("$.odd == {odd}"))
        };
        [half("left", flipped), half("right", !flipped)]
    };
    let databus = route.run_rules(halves(false));
    let traffic = Traffic::numbered(&route.input, 3000);

    for round in 1..=20 {
        databus.apply(halves(round % 2 == 1));
        traffic.let_pass(100);
    }

    // Order holds for each rule, and not between the two, so this only counts.
    let sent = traffic.stop();
    let records = route.output.read(sent.end as usize);
    let mut numbers: Vec<_> = records
        .iter()
        .map(|record| record.json()["n"].as_u64())
        .collect();
    numbers.sort();
    assert!(numbers.into_iter().eq(sent.map(Some)));
}

#[test]
fn once_apply_has_waited_the_next_event_sees_the_change() {
    let route = Route::new(1);
    let witness = route.second_output();
    let databus = route.run_rules([route.rule_to("witness", &witness.name)]);
    let send = |numbers: std::ops::Range<u64>| {
        route.input.send_numbered(numbers.clone());
        witness.expect_once(0..numbers.end);
    };

    send(0..10);
    databus.apply([route.rule()]);
    send(10..20);
    databus.apply([route.rule().when("$.odd == true")]);
    send(20..30);

    route
        .output
        .expect_once((10..20).chain((21..30).step_by(2)));
}

#[test]
fn one_bad_document_keeps_all_of_them_out() {
    let route = Route::new(1);
    let databus = route.run();
    let good = route.rule().when("$.odd == true");
    let bad = route.rule_to("typo", &route.output.name).when("$.n = 1");

    let outcome = databus.try_apply([good, bad], &["--wait"]);
    route.input.send_numbered(0..10);

    assert_eq!(outcome.status.code(), Some(2));
    route.output.expect_once(0..10);
}
