use super::*;

/// A report on source `s`, which has two partitions.
fn report(router: &str, revision: i64, owned: &[i32]) -> RouterReport {
    let partition = |&number| PartitionReport {
        partition: PartitionId {
            number,
            ..PartitionId::default()
        },
        lag: Lag::default(),
    };
    let source = SourceReport {
        guarantees: Vec::new(),
        name: "s".parse().unwrap(),
        problem: None,
        warning: None,
        is_paced: false,
        missing_topics: Vec::new(),
        partitions: Some(2),
        owned: owned.iter().map(partition).collect(),
        lanes: Vec::new(),
        totals: Totals::default(),
    };
    RouterReport {
        router: router.to_owned(),
        revision: Revision(revision),
        sources: vec![source],
    }
}

impl Server {
    async fn report(&self, report: RouterReport) {
        self.store.report(&report).await.unwrap();
    }

    async fn lane(&self) -> LaneId {
        let rule = &self.store.list(Kind::Rule, None).await.unwrap()[0];
        *rule.bindings.lanes.values().next().unwrap()
    }

    /// Reports rule `t/r` as ten events behind, with the reason `why`.
    async fn report_lane(&self, mut report: RouterReport, state: LaneState) {
        report.sources[0].lanes.push(LaneReport {
            lane: self.lane().await,
            state,
            reason: Some("why".to_owned()),
            by_plugin: false,
            lag: Lag {
                events: 10,
                ..Lag::default()
            },
        });
        self.report(report).await;
    }

    /// Why an apply that changes nothing would have to wait.
    async fn pending(&self, patience: &str) -> String {
        let (status, receipt) =
            answer(self.request(&format!("POST apply?wait={patience}"), BASE)).await;
        assert_eq!(status, 202, "{receipt}");
        text(&receipt["pending"]).to_owned()
    }

    async fn state(&self) -> Value {
        let status = self.get(&format!("{RULE}/status")).await;
        json!([
            status["lanes"][0]["state"],
            status["lanes"][0]["lag"]["events"]
        ])
    }
}

#[tokio::test]
async fn waiting_names_each_thing_that_is_missing() {
    let server = Server::start().await;
    assert!(server.pending("0").await.contains("no router is running"));
    let mut starting = report("a", 1, &[]);
    starting.sources[0].partitions = None;
    starting.sources[0].problem = Some("cannot reach b:1".to_owned());
    server.report(starting).await;
    assert!(
        server
            .pending("0")
            .await
            .contains("source s: cannot reach b:1")
    );
    server.report(report("a", 1, &[0])).await;
    server.report(report("b", 1, &[0])).await;
    assert!(
        server
            .pending("0")
            .await
            .contains("1 of 2 partitions have no router")
    );
    server
        .report_lane(report("a", 1, &[0, 1]), LaneState::Loading)
        .await;
    assert!(
        server
            .pending("0")
            .await
            .contains("t/r are still compiling")
    );
    server.report(report("a", 1, &[0, 1])).await;
    server.report(report("b", 0, &[1])).await;
    assert!(
        server
            .pending("0")
            .await
            .contains("router b still runs revision 0")
    );

    let handing_over = server.report(report("b", 0, &[]));
    tokio::join!(server.ok("POST apply?wait=1m", BASE), handing_over);
}

#[tokio::test]
async fn a_broken_rule_ends_the_wait_and_a_held_one_passes() {
    let server = Server::start().await;
    server
        .report_lane(report("a", 1, &[0]), LaneState::Broken)
        .await;
    assert_eq!(server.pending("24h").await, "rule t/r does not load: why");
    server
        .report_lane(report("a", 1, &[0, 1]), LaneState::Held)
        .await;
    server.ok("POST apply?wait=0", BASE).await;
}

#[tokio::test]
async fn a_deleted_source_is_waited_for_until_no_router_reads_it() {
    let server = Server::start().await;
    server.report(report("a", 1, &[0, 1])).await;
    let keys = json!([{"kind": "Source", "name": "s"}, {"kind": "Rule", "team": "t", "name": "r"}]);
    let letting_go = async {
        server
            .store
            .watch()
            .wait_for(|revision| revision.0 == 2)
            .await
            .unwrap();
        server.store.retire("a").await.unwrap();
    };
    tokio::join!(server.ok("POST delete?wait=1m", keys), letting_go);
}

#[tokio::test]
async fn a_lane_is_live_only_while_routers_run_all_of_it() {
    let server = Server::start().await;
    assert_eq!(server.state().await, json!(["held", null]));
    server.report(report("a", 1, &[0])).await;
    assert_eq!(server.state().await, json!(["held", 0]));
    server.report(report("b", 0, &[1])).await;
    assert_eq!(server.state().await, json!(["loading", 0]));
    server.report(report("b", 1, &[1])).await;
    assert_eq!(server.state().await, json!(["live", 0]));
    server
        .report_lane(report("a", 1, &[0]), LaneState::CatchingUp)
        .await;
    assert_eq!(server.state().await, json!(["catching_up", 10]));
    server
        .report_lane(report("b", 1, &[1]), LaneState::Held)
        .await;
    assert_eq!(server.state().await, json!(["held", 20]));
    server.ok(&format!("POST {RULE}/pause"), "").await;
    assert_eq!(server.state().await, json!(["paused", 20]));
}

#[tokio::test]
async fn trouble_with_the_group_or_the_checkpoints_holds_no_lane_that_is_read() {
    let server = Server::start().await;
    for (owned, state) in [(&[0, 1][..], "live"), (&[0], "held")] {
        let mut troubled = report("a", 1, owned);
        troubled.sources[0].warning = Some("consumer group: no coordinator".to_owned());
        server.report(troubled).await;
        let status = server.get("status").await;
        assert_eq!(status["lanes"][0]["state"], state);
        assert!(text(&status["sources"][0]["problem"]).ends_with("no coordinator"));
    }
}

#[tokio::test]
async fn a_team_is_told_neither_the_routers_names_nor_the_brokers() {
    let server = Server::start().await;
    let mut failing = report("secret-host", 0, &[0, 1]);
    failing.sources[0].problem = Some("cannot reach Kafka at secret-broker:9092".to_owned());
    server.report(failing).await;
    let editor = server.as_team("t", "editor").await;

    let status = editor.get("status").await;
    let put = editor.request(&format!("PUT {RULE}?wait=0"), rule(json!({})).to_string());
    let (_, receipt) = answer(put).await;

    assert_eq!(status["lanes"][0]["reason"], "source s: cannot reach Kafka");
    assert!(text(&receipt["pending"]).contains("still runs revision 0"));
    assert!(!format!("{status}{receipt}").contains("secret"));
}

#[tokio::test]
async fn a_gap_names_the_rules_that_missed_it() {
    let server = Server::start().await;
    for lane in [server.lane().await, LaneId(999)] {
        let gap = Gap {
            source: "s".parse().unwrap(),
            partition: PartitionId::default(),
            from: 3,
            to: 9,
            lanes: vec![lane],
            at: jiff::Timestamp::now(),
        };
        server.store.record_gap(&gap).await.unwrap();
    }
    assert_eq!(
        server.get("teams/t/status").await["gaps"][0]["rules"],
        json!(["t/r"])
    );
    assert_eq!(
        server.get("status").await["gaps"][1]["rules"],
        json!(["t/r"])
    );
}

#[tokio::test]
async fn a_rules_timeline_adds_up_the_routers_rates_and_lags() {
    let server = Server::start().await;
    let rates = RuleRates {
        matched: 3.0,
        ..RuleRates::default()
    };
    let activity = Activity {
        rules: [("t/r".to_owned(), rates)].into(),
        ..Activity::default()
    };
    let activity = [("s".parse().unwrap(), activity)].into();

    let recorded = async {
        loop {
            for (router, partition) in [("a", 0), ("b", 1)] {
                (server.report_lane(report(router, 1, &[partition]), LaneState::Held)).await;
                (server.store.report_activity(router, &activity).await).unwrap();
            }
            let timeline = server.get(&format!("{RULE}/timeline")).await;
            let newest = timeline.as_array().unwrap().last();
            if newest.is_some_and(|it| it["matched"] == 6.0 && it["lag"] == 20) {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    };
    (tokio::time::timeout(databus_testkit::PATIENCE, recorded).await).unwrap();
}
