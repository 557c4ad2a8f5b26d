use super::*;
use crate::{EARLIEST, NewReplay, ReplayState};

on_both!(
    a_source_starts_once,
    an_epoch_outranks_those_that_a_restored_backup_has_forgotten,
    a_recreated_topic_leaves_gaps_and_no_rows_or_replays,
    a_gap_waits_for_one_with_a_lower_id,
    a_new_owner_fences_the_old_one,
    only_fresh_reports_count,
    journals_keep_their_latest_entries,
    a_replay_is_done_when_all_its_lanes_are,
    removing_a_lane_cancels_its_replays,
    redrives_neither_repeat_nor_skip,
);

async fn a_source_starts_once(db: Fixture) {
    assert!(!db.store.is_started(7).await.unwrap());
    db.store
        .start_source(7, &[(partition(0), i64::MAX)])
        .await
        .unwrap();
    db.store
        .start_source(7, &[(partition(0), 9), (partition(1), 9)])
        .await
        .unwrap();
    assert!(db.store.is_started(7).await.unwrap());
    let claims = db
        .store
        .claim(7, &[partition(1), partition(0)])
        .await
        .unwrap();
    let rows = claims
        .rows
        .into_iter()
        .map(|(partition, _, at)| (partition, at));
    let expected = [
        (partition(0), Checkpoint::at(i64::MAX)),
        (partition(1), Checkpoint::at(EARLIEST)),
    ];
    assert_eq!(
        (claims.revision, rows.collect()),
        (Revision(1), Vec::from(expected))
    );
}

async fn an_epoch_outranks_those_that_a_restored_backup_has_forgotten(db: Fixture) {
    let claim = async || db.store.claim(7, &[partition(0)]).await.unwrap().rows[0].1;
    let set = async |sql| {
        db.store
            .database
            .writer()
            .await
            .unwrap()
            .script(sql)
            .await
            .unwrap()
    };
    claim().await;
    let forgotten = claim().await;
    while jiff::Timestamp::now().as_millisecond() <= forgotten {
        tokio::task::yield_now().await;
    }
    set("UPDATE checkpoints SET epoch = 1").await;
    assert!(claim().await > forgotten);
    set("UPDATE checkpoints SET epoch = 9000000000000000").await;
    assert_eq!(claim().await, 9_000_000_000_000_001);
}

async fn a_recreated_topic_leaves_gaps_and_no_rows_or_replays(db: Fixture) {
    db.apply(&rule("r", "a", "")).await.unwrap();
    let (source, lane) = (db.get("source/s").await.id, db.lane("a").await);
    let replay = db.replay(Reads::Source, 10, 50).await.unwrap();
    db.checkpoint(&[(lane, 70), (replay.lanes[&lane], 20)])
        .await;
    let topic_id = TopicId(2);
    let new = [PartitionId {
        topic_id,
        ..partition(0)
    }];
    db.store.claim(source, &new).await.unwrap();
    db.store
        .forget_partitions(source, &[partition(0)])
        .await
        .unwrap();

    let rows = db.store.checkpoints(source).await.unwrap();
    assert_eq!(rows, [(new[0].clone(), Checkpoint::at(EARLIEST))]);
    let gaps = db.store.gaps().await.unwrap().into_iter();
    assert_eq!(
        Vec::from_iter(gaps.map(|gap| (gap.from, gap.to, gap.lanes))),
        [(70, 100, vec![lane]), (20, 50, vec![replay.lanes[&lane]])]
    );
    assert_eq!(db.progress(&replay).await.0, ReplayState::Done);
    for (asked, ids) in [(replay.lanes[&lane], vec![replay.id]), (lane, vec![])] {
        let found = db.store.replays_with(&[asked]).await.unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.id)), ids);
    }
}

async fn a_gap_waits_for_one_with_a_lower_id(db: Fixture) {
    let gap = |from| databus_model::Gap {
        source: "s".parse().unwrap(),
        partition: partition(0),
        from,
        to: 9,
        lanes: Vec::new(),
        at: jiff::Timestamp::now(),
    };
    let mut slow = db.store.draft().await.unwrap();
    crate::reports::record_gaps(&mut slow, &[gap(1)])
        .await
        .unwrap();

    let second = gap(2);
    let mut recording = std::pin::pin!(db.store.record_gap(&second));
    let early = tokio::time::timeout(std::time::Duration::from_millis(300), &mut recording);
    assert!(early.await.is_err(), "it overtook the first");
    slow.session.commit().await.unwrap();
    recording.await.unwrap();

    let gaps = db.store.gaps_after(0).await.unwrap();
    assert_eq!(Vec::from_iter(gaps.iter().map(|(_, gap)| gap.from)), [1, 2]);
}

async fn a_new_owner_fences_the_old_one(db: Fixture) {
    let source = db.get("source/s").await.id;
    let all: Vec<_> = (0..1000).map(partition).collect();
    let mut rows = db.store.claim(source, &all).await.unwrap().rows;
    db.store.claim(source, &[partition(5)]).await.unwrap();
    for (_, _, checkpoint) in &mut rows {
        checkpoint.live = 9;
        checkpoint.apart.insert(3, vec![LaneId(1), LaneId(2)]);
    }
    assert_eq!(db.store.save(source, &rows).await.unwrap(), [partition(5)]);
    let now = db.store.claim(source, &all[4..6]).await.unwrap().rows;
    assert_eq!(
        [&now[0].2, &now[1].2],
        [&rows[4].2, &Checkpoint::at(EARLIEST)]
    );
    db.delete(&["source/s"]).await.unwrap();
    assert_eq!(db.store.save(source, &rows).await.unwrap(), all);
}

async fn only_fresh_reports_count(db: Fixture) {
    let report = |router: &str| RouterReport {
        router: router.to_owned(),
        ..RouterReport::default()
    };
    for router in ["running", "retired", "silent", "running"] {
        db.store.report(&report(router)).await.unwrap();
    }
    db.store.retire("retired").await.unwrap();
    let mut session = db.store.database.writer().await.unwrap();
    session
        .script("UPDATE routers SET at = at - 6000 WHERE name = 'silent'")
        .await
        .unwrap();
    assert_eq!(db.store.fresh_reports().await.unwrap(), [report("running")]);
    drop(session);

    let none = RouterActivity::new();
    assert_eq!(db.store.fresh_activity().await.unwrap(), [none]);
    let rules = (0..10_000).map(|n| (format!("t/r{n}"), RuleRates::default()));
    let of_source = Activity {
        read: 1.5,
        rules: rules.collect(),
        ..Activity::default()
    };
    let activity = RouterActivity::from([(name("s"), of_source)]);
    for router in ["running", "silent"] {
        db.store.report_activity(router, &activity).await.unwrap();
    }
    assert_eq!(db.store.fresh_activity().await.unwrap(), [activity]);
}

async fn journals_keep_their_latest_entries(db: Fixture) {
    let log = |plugin: &str, n: usize| PluginLog {
        at: jiff::Timestamp::UNIX_EPOCH,
        team: name("t"),
        rule: name("r"),
        plugin: plugin.to_owned(),
        level: "info".to_owned(),
        message: format!("{n}\0"),
    };
    let mut logs = vec![log("builtin/quiet", 0)];
    logs.extend((0..1500).map(|n| log("loud@1", n)));
    db.store.append_plugin_logs(&logs).await.unwrap();
    let loud = db.store.plugin_logs(&name("t"), "loud").await.unwrap();
    assert_eq!((loud.len(), &loud[0]), (1000, &logs[1500]));
    assert_eq!(
        db.store
            .plugin_logs(&name("t"), "builtin/quiet")
            .await
            .unwrap(),
        logs[..1]
    );
    assert_eq!(db.store.plugin_logs(&name("u"), "loud").await.unwrap(), []);
}

impl Fixture {
    /// Starts a replay of `t/r` over partition 0, and returns it as routers get it.
    async fn replay(&self, reads: Reads, start: i64, end: i64) -> Option<Replay> {
        let partition = partition(0);
        let new = NewReplay {
            rule: key("rule/t/r"),
            source: name("s"),
            reads,
            ranges: vec![OffsetRange {
                partition,
                start,
                end,
            }],
            rate: None,
            author: "ada".to_owned(),
            replaces: None,
        };
        let id = self.store.start_replay(new).await.unwrap()?;
        let running = self.store.changes_since(Revision(0)).await.unwrap().replays;
        running.into_iter().find(|replay| replay.id == id)
    }

    async fn progress(&self, replay: &Replay) -> (ReplayState, i64) {
        self.store.finish_replays().await.unwrap();
        let progress = self
            .store
            .replay(&key("rule/t/r"), replay.id)
            .await
            .unwrap();
        (progress.state, progress.done)
    }
}

async fn a_replay_is_done_when_all_its_lanes_are(db: Fixture) {
    db.apply(&rule("r", "ab", "")).await.unwrap();
    let replay = db.replay(Reads::Source, 10, 50).await.unwrap();
    let [a, b] = [db.lane("a").await, db.lane("b").await].map(|lane| replay.lanes[&lane]);
    db.checkpoint(&[(a, 50)]).await;
    assert_eq!(db.progress(&replay).await, (ReplayState::Running, 0));
    db.checkpoint(&[(a, 50), (b, 30)]).await;
    assert_eq!(db.progress(&replay).await, (ReplayState::Running, 20));
    db.checkpoint(&[(a, 50), (b, 51)]).await;
    assert_eq!(db.progress(&replay).await, (ReplayState::Done, 40));
    let changes = db.store.changes_since(Revision(3)).await.unwrap();
    assert_eq!((changes.revision, changes.replays), (Revision(4), vec![]));
}

async fn removing_a_lane_cancels_its_replays(db: Fixture) {
    db.apply(&rule("r", "ab", "")).await.unwrap();
    let replay = db.replay(Reads::Source, 0, 50).await.unwrap();
    db.apply(&rule("r", "ac", "")).await.unwrap();
    assert_eq!(db.progress(&replay).await.0, ReplayState::Running);
    db.apply(&rule("r", "a", "")).await.unwrap();
    assert_eq!(db.progress(&replay).await.0, ReplayState::Cancelled);
}

async fn redrives_neither_repeat_nor_skip(db: Fixture) {
    db.apply(&rule("r", "a", "")).await.unwrap();
    let redrive = |end| db.replay(Reads::DeadLetters, 0, end);
    let span =
        |replay: Option<Replay>| replay.map(|replay| replay.ranges[0].start..replay.ranges[0].end);
    let (first, second) = tokio::join!(redrive(10), redrive(10));
    let first = first.xor(second).unwrap();
    assert_eq!(span(redrive(20).await), Some(10..20));

    db.checkpoint(&[(first.lanes[&db.lane("a").await], 4)])
        .await;
    db.store
        .cancel_replay(&key("rule/t/r"), first.id, "ada")
        .await
        .unwrap();
    assert_eq!(span(redrive(30).await), Some(4..10));
    assert_eq!(span(redrive(30).await), Some(20..30));
    assert_eq!(span(redrive(30).await), None);
}
